"""Activations: the elementwise bends that keep a stack of linear layers from being one."""

from __future__ import annotations

import math
from typing import Any

from minigrad.api.arguments import check_tensor, floating
from minigrad.api.tensor import Tensor
from minigrad.api.views import assign
from minigrad.compiler.composite import composite, in_float32
from minigrad.core.errors import warn


@composite
def _relu(x: Tensor) -> Tensor:
    return x.relu()


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)."""
    y = _relu(check_tensor("relu", input))
    return assign(input, y) if inplace else y


@composite
def _leaky_relu(x: Tensor, *, slope: float) -> Tensor:
    return floating("leaky_relu", x).where(x > 0, x * slope)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x where it is positive, else negative_slope * x."""
    y = _leaky_relu(check_tensor("leaky_relu", input), slope=float(negative_slope))
    return assign(input, y) if inplace else y


@composite
def _tanh(x: Tensor) -> Tensor:
    return x.tanh()


def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent, between -1 and 1."""
    return _tanh(check_tensor("tanh", input))


@composite
def _sigmoid(x: Tensor) -> Tensor:
    return x.sigmoid()


def sigmoid(input: Tensor) -> Tensor:
    """1 / (1 + exp(-x)), between 0 and 1."""
    return _sigmoid(check_tensor("sigmoid", input))


@composite
@in_float32
def _silu(x: Tensor) -> Tensor:
    return x * floating("silu", x).sigmoid()


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x * sigmoid(x)."""
    y = _silu(check_tensor("silu", input))
    return assign(input, y) if inplace else y


@composite
@in_float32
def _gelu(x: Tensor, *, approximate: str) -> Tensor:
    half = floating("gelu", x) * 0.5
    if approximate == "tanh":
        return half * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).tanh())
    if approximate != "none":
        raise ValueError(f"gelu: approximate must be 'none' or 'tanh', not {approximate!r}")
    return half * (1 + (x * math.sqrt(0.5)).erf())


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x * P(a standard normal number < x), or with "tanh" the usual fit to it."""
    return _gelu(check_tensor("gelu", input), approximate=approximate)


def log_one_plus_exp(x: Tensor) -> Tensor:
    """log(1 + e^x) = x + log(1 + e^-x): each side of 0 takes the form that cannot overflow."""
    positive = x > 0
    return x.where(positive, 0) + (-x).where(positive, x).exp().log1p()


@composite
@in_float32
def _softplus(x: Tensor, *, beta: float, threshold: float) -> Tensor:
    z = floating("softplus", x) * beta
    return x.where(z > threshold, log_one_plus_exp(z) / beta)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(beta * x)) / beta, a smooth ReLU. It is x itself once beta * x > threshold."""
    return _softplus(check_tensor("softplus", input), beta=float(beta), threshold=float(threshold))


def _class_axis(name: str, x: Tensor, dim: int | None) -> int:
    ndim = check_tensor(name, x).ndim
    if dim is None:
        dim = 0 if ndim in (0, 1, 3) else 1
        warn(f"{name} was given no dim, and takes dim={dim}: say along which axis it should work")
    return dim


def softmax(input: Tensor, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    """exp(x) / sum(exp(x)) along `dim`: scores as probabilities."""
    axis = _class_axis("softmax", input, dim)
    return input.softmax(axis, dtype)


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    """The logarithm of `softmax`, which stays finite where that rounds to 0."""
    axis = _class_axis("log_softmax", input, dim)
    return input.log_softmax(axis, dtype)
