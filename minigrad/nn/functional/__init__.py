"""The function behind each layer and loss: `import minigrad.nn.functional as F`."""

from minigrad.nn.functional.activations import (
    gelu,
    leaky_relu,
    log_softmax,
    relu,
    sigmoid,
    silu,
    softmax,
    softplus,
    tanh,
)  # fmt: skip
from minigrad.nn.functional.convolution import (
    adaptive_avg_pool2d,
    avg_pool2d,
    conv1d,
    conv2d,
    max_pool2d,
    pad,
)
from minigrad.nn.functional.gated import fused_block
from minigrad.nn.functional.layers import (
    dropout,
    dropout2d,
    embedding,
    gated_scan,
    linear,
    one_hot,
    scaled_dot_product_attention,
)  # fmt: skip
from minigrad.nn.functional.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    l1_loss,
    mse_loss,
    nll_loss,
    smooth_l1_loss,
)  # fmt: skip
from minigrad.nn.functional.normalization import batch_norm, layer_norm, normalize, rms_norm

__all__ = [
    "adaptive_avg_pool2d", "avg_pool2d", "batch_norm", "binary_cross_entropy",
    "binary_cross_entropy_with_logits", "conv1d", "conv2d", "cross_entropy", "dropout", "dropout2d",
    "embedding", "fused_block", "gated_scan", "gelu", "l1_loss", "layer_norm", "leaky_relu",
    "linear", "log_softmax", "max_pool2d", "mse_loss", "nll_loss", "normalize", "one_hot", "pad",
    "relu", "rms_norm", "scaled_dot_product_attention", "sigmoid", "silu", "smooth_l1_loss",
    "softmax", "softplus", "tanh",
]  # fmt: skip
