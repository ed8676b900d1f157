"""The activations of `functional` as layers, so that they can stand in a `Sequential`."""

from __future__ import annotations

from minigrad.api.tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.module import Module


class _MayOverwrite(Module):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def extra_repr(self) -> str:
        return "inplace=True" if self.inplace else ""


class ReLU(_MayOverwrite):
    """The rectifier: negative numbers become 0."""

    def forward(self, input: Tensor) -> Tensor:
        """max(x, 0)"""
        return F.relu(input, self.inplace)


class LeakyReLU(_MayOverwrite):
    """A rectifier that lets a little of each negative number through."""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.negative_slope = negative_slope

    def forward(self, input: Tensor) -> Tensor:
        """x where it is positive, else negative_slope * x"""
        return F.leaky_relu(input, self.negative_slope, self.inplace)

    def extra_repr(self) -> str:
        return self._settings("negative_slope", *["inplace"] * self.inplace)


class SiLU(_MayOverwrite):
    """A smooth rectifier, also called swish."""

    def forward(self, input: Tensor) -> Tensor:
        """x * sigmoid(x)"""
        return F.silu(input, self.inplace)


class GELU(Module):
    """The smooth rectifier of most transformers. `approximate` is "none" or "tanh"."""

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = approximate

    def forward(self, input: Tensor) -> Tensor:
        """x * P(a standard normal number < x)"""
        return F.gelu(input, self.approximate)

    def extra_repr(self) -> str:
        return self._settings("approximate")


class Tanh(Module):
    """Squeezes each number to between -1 and 1."""

    def forward(self, input: Tensor) -> Tensor:
        """tanh(x)"""
        return F.tanh(input)


class Sigmoid(Module):
    """Squeezes each number to between 0 and 1."""

    def forward(self, input: Tensor) -> Tensor:
        """1 / (1 + exp(-x))"""
        return F.sigmoid(input)


class _AlongAxis(Module):
    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def extra_repr(self) -> str:
        return self._settings("dim")


class Softmax(_AlongAxis):
    """Scores as probabilities. `CrossEntropyLoss` does this itself, so give that the raw scores."""

    def forward(self, input: Tensor) -> Tensor:
        """exp(x) / sum(exp(x)) along `dim`"""
        return F.softmax(input, self.dim)


class LogSoftmax(_AlongAxis):
    """Scores as log-probabilities, which is what `NLLLoss` takes."""

    def forward(self, input: Tensor) -> Tensor:
        """x - logsumexp(x) along `dim`"""
        return F.log_softmax(input, self.dim)
