"""minigrad: a deep-learning framework that is small enough to read and fast enough to use.

It has PyTorch's tensors and layers, JAX's transforms, and a compiler that can be looked into.
"""

import importlib as _importlib
import os as _os
import sys as _sys
import typing as _typing
from math import e, inf, nan, pi

from minigrad.api.arguments import device
from minigrad.api.arithmetic import (
    abs, add, allclose, ceil, clamp, cos, div, eq, equal, erf, exp, expm1, floor, floor_divide, ge,
    gt, isclose, isfinite, isinf, isnan, le, log, log1p, log2, log10, lt, masked_fill, maximum,
    minimum, mul, ne, neg, pow, reciprocal, relu, remainder, round, rsqrt, sigmoid, sign, sin, sqrt,
    square, sub, tanh, where,
)  # fmt: skip
from minigrad.api.creation import (
    arange, as_tensor, empty, empty_like, eye, from_numpy, full, full_like, linspace, ones,
    ones_like, tensor, zeros, zeros_like,
)  # fmt: skip
from minigrad.api.indexing import gather, nonzero
from minigrad.api.ordering import argsort, bincount, histogram, sort, topk
from minigrad.api.printing import set_printoptions
from minigrad.api.products import bmm, dot, einsum, matmul, mm, outer
from minigrad.api.random import (
    Generator, get_rng_state, manual_seed, multinomial, rand, rand_like, randint, randint_like,
    randn, randn_like, randperm, set_rng_state,
)  # fmt: skip
from minigrad.api.random import default_generator as _default_generator
from minigrad.api.reductions import (
    all, amax, amin, any, argmax, argmin, cumsum, log_softmax, logsumexp, max, mean, min, norm,
    prod, softmax, std, sum, var,
)  # fmt: skip
from minigrad.api.shaping import (
    cat, chunk, flatten, flip, narrow, permute, reshape, roll, split, squeeze, stack, t, transpose,
    tril, triu, unbind, unsqueeze,
)  # fmt: skip
from minigrad.api.tensor import Tensor
from minigrad.api.views import clone, detach
from minigrad.backends.choose import (
    backend, backends, get_backend, get_num_threads, set_backend, set_num_threads,
)  # fmt: skip
from minigrad.backends.choose import choose_default as _choose_default
from minigrad.compiler.jit import jit
from minigrad.compiler.program import Program, trace
from minigrad.core.grad_mode import (
    enable_grad, inference_mode, is_grad_enabled, no_grad, set_grad_enabled,
)  # fmt: skip
from minigrad.core.spec import bool_ as bool
from minigrad.core.spec import float32, float64, int32, int64, uint8
from minigrad.named_axes import Named, named, spec
from minigrad.scalar import Value
from minigrad.transforms import grad, hessian, jacfwd, jacrev, jvp, value_and_grad, vjp, vmap

__version__ = "0.1.0"

float, double, long = float32, float64, int64

# Loaded on first use, so that `import minigrad` stays quick.
_SUBMODULES = (
    "autograd", "classroom", "cluster", "cuda", "data", "dense", "distributed", "models", "nn",
    "optim", "scalar_nn", "utils", "viz",
)  # fmt: skip
_ELSEWHERE = {
    "BatchRunner": "batch_runner",
    "compare_gradients": "gradient_report",
    "from_dlpack": "interop",
    "functional_call": "nn.stateless",
    "load": "checkpoint",
    "primitive": "custom",
    "profile": "profiler",
    "save": "checkpoint",
}


def __getattr__(name: str) -> _typing.Any:
    if name in _SUBMODULES:
        return _importlib.import_module(f"minigrad.{name}")
    if name in _ELSEWHERE:
        return getattr(_importlib.import_module(f"minigrad.{_ELSEWHERE[name]}"), name)
    raise AttributeError(f"minigrad has no {name!r}: docs/api.md lists what it has")


_choose_default()
_default_generator()
if _os.environ.get("MINIGRAD_PROFILE", "0") not in ("", "0"):
    _importlib.import_module("minigrad.profiler").profile_until_exit()
if "IPython" in _sys.modules:
    _importlib.import_module("minigrad.viz.notebook").install()
