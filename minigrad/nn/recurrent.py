"""Recurrent layers: a cell takes an input and a hidden state, and gives the next hidden state.

Each starts from two linear maps, one of the input and one of the state. The weights of all gates
are stacked, so that one matrix product serves them all.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from minigrad.api.arguments import check_tensor
from minigrad.api.creation import zeros
from minigrad.api.shaping import cat, stack
from minigrad.api.tensor import Tensor
from minigrad.compiler.composite import composite
from minigrad.core.errors import ShapeError, warn
from minigrad.core.spec import Shape
from minigrad.nn import functional as F
from minigrad.nn import init
from minigrad.nn.functional.checks import check_floats, check_fraction, check_shape, refuse
from minigrad.nn.layers import blank
from minigrad.nn.module import Module
from minigrad.ops.linear import along, moved, reshape, slice_

Pair = tuple[Tensor, Tensor]
WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def _maps(x: Tensor, h: Tensor, weights: Sequence[Any]) -> Pair:
    w_ih, w_hh, b_ih, b_hh = weights
    return F.linear(x, w_ih, b_ih), F.linear(h, w_hh, b_hh)


@composite
def _rnn_step(x: Tensor, h: Tensor, *weights: Tensor | None, nonlinearity: str) -> Tensor:
    a, b = _maps(x, h, weights)
    return (a + b).tanh() if nonlinearity == "tanh" else (a + b).relu()


def _gates(x: Tensor, count: int) -> list[Tensor]:
    n = x.shape[-1] // count
    parts = [along(x.shape, x.ndim - 1, range(k * n, (k + 1) * n)) for k in range(count)]
    return [slice_(x, ranges=part) for part in parts]


@composite
def _gru_step(x: Tensor, h: Tensor, *weights: Tensor | None) -> Tensor:
    (x_reset, x_keep, x_new), (h_reset, h_keep, h_new) = (
        _gates(y, 3) for y in _maps(x, h, weights)
    )
    new = (x_new + (x_reset + h_reset).sigmoid() * h_new).tanh()
    return new + (x_keep + h_keep).sigmoid() * (h - new)


@composite
def _lstm_step(x: Tensor, h: Tensor, c: Tensor, *weights: Tensor | None) -> Pair:
    a, b = _maps(x, h, weights)
    write, keep, new, show = _gates(a + b, 4)
    c = keep.sigmoid() * c + write.sigmoid() * new.tanh()
    return show.sigmoid() * c.tanh(), c


class _Recurrent(Module):
    def __init__(self, input_size: int, hidden_size: int, bias: bool) -> None:
        super().__init__()
        if hidden_size < 1:
            raise ValueError(f"hidden_size must be above 0, not {hidden_size}")
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias

    def _add_weights(self, suffix: str, gates: int, inputs: int, **options: Any) -> None:
        rows = gates * self.hidden_size
        shapes = (rows, inputs), (rows, self.hidden_size), (rows,), (rows,)
        for name, shape in zip(WEIGHTS, shapes, strict=True):
            wanted = self.bias or len(shape) == 2
            self.register_parameter(name + suffix, blank(*shape, **options) if wanted else None)

    def _weights(self, suffix: str = "") -> list[Tensor | None]:
        return [self._parameters[name + suffix] for name in WEIGHTS]

    def reset_parameters(self) -> None:
        """Draw everything evenly from within 1 / sqrt(hidden_size) of zero."""
        for p in self.parameters():
            init.uniform_(p, -(self.hidden_size**-0.5), self.hidden_size**-0.5)

    def _check_input(self, x: Tensor, ndim: int) -> None:
        name = type(self).__name__
        if check_tensor(name, x).ndim not in (ndim - 1, ndim) or x.shape[-1] != self.input_size:
            raise ShapeError(
                f"{name} takes {ndim} axes ({ndim - 1} without a batch), of which the last has "
                f"length input_size={self.input_size}, not shape {x.shape}"
            )

    def _state(self, x: Tensor, given: Tensor | None, shape: Shape) -> Tensor:
        name, shape = type(self).__name__, (*shape, self.hidden_size)
        if given is None:
            return zeros(shape, dtype=x.dtype, device=x.device)
        check_floats(name, x, given)
        check_shape(name, shape, hx=given)
        return given

    def _two_states(self, x: Tensor, given: Pair | None, shape: Shape) -> Pair:
        if given is not None and not (isinstance(given, (tuple, list)) and len(given) == 2):
            raise TypeError(f"the state of an {type(self).__name__} is a pair (h, c) of tensors")
        h, c = (None, None) if given is None else given
        return self._state(x, h, shape), self._state(x, c, shape)

    def extra_repr(self) -> str:
        usual = {
            "num_layers": 1, "bias": True, "batch_first": False, "dropout": 0,
            "bidirectional": False, "nonlinearity": "tanh",
        }  # fmt: skip
        unusual = [
            f", {k}={getattr(self, k)}" for k, v in usual.items() if getattr(self, k, v) != v
        ]
        return f"{self.input_size}, {self.hidden_size}{''.join(unusual)}"


class _Cell(_Recurrent):
    _gate_count: int

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self._add_weights("", self._gate_count, input_size, device=device, dtype=dtype)
        self.reset_parameters()


class RNNCell(_Cell):
    """h' = tanh(W_ih x + b_ih + W_hh h + b_hh), or with "relu" in place of tanh."""

    _gate_count = 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
        super().__init__(input_size, hidden_size, bias, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        """x [N, input_size] and h [N, hidden_size], zero unless given -> the next h"""
        self._check_input(input, 2)
        h = self._state(input, hx, input.shape[:-1])
        return _rnn_step(input, h, *self._weights(), nonlinearity=self.nonlinearity)


class GRUCell(_Cell):
    """A cell with a gate that decides how much of the old state to keep: h' = z h + (1 - z) new."""

    _gate_count = 3

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        """x [N, input_size] and h [N, hidden_size], zero unless given -> the next h"""
        self._check_input(input, 2)
        return _gru_step(input, self._state(input, hx, input.shape[:-1]), *self._weights())


class LSTMCell(_Cell):
    """A cell with a memory c and three gates: c' = keep c + write new, and h' = show tanh(c')."""

    _gate_count = 4

    def forward(self, input: Tensor, hx: Pair | None = None) -> Pair:
        """x [N, input_size] and (h, c), each [N, hidden_size] -> the next (h, c)"""
        self._check_input(input, 2)
        return _lstm_step(input, *self._two_states(input, hx, input.shape[:-1]), *self._weights())


def _rows(x: Tensor) -> list[Tensor]:
    """x[0], x[1], ... by halving. Taken one by one, each would get a gradient as large as x."""
    n = len(x)
    if n == 1:
        return [reshape(x, shape=x.shape[1:])]
    halves = [slice_(x, ranges=along(x.shape, 0, r)) for r in (range(n // 2), range(n // 2, n))]
    return _rows(halves[0]) + _rows(halves[1])


class LSTM(_Recurrent):
    """`LSTMCell` run over a sequence, in one or more layers and in one direction or both."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        refuse("LSTM", proj_size=proj_size or None)
        if num_layers < 1:
            raise ValueError(f"num_layers must be above 0, not {num_layers}")
        if check_fraction("dropout", dropout) and num_layers == 1:
            warn("an LSTM's dropout comes between its layers, so it needs num_layers above 1")
        self.num_layers, self.batch_first = num_layers, batch_first
        self.dropout, self.bidirectional = dropout, bidirectional
        for layer in range(num_layers):
            suffixes = self._suffixes(layer)
            for suffix in suffixes:
                inputs = hidden_size * len(suffixes) if layer else input_size
                self._add_weights(suffix, 4, inputs, device=device, dtype=dtype)
        self.reset_parameters()

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"] if self.bidirectional else [f"_l{layer}"]

    def _sweep(self, suffix: str, xs: list[Tensor], state: Pair) -> tuple[list[Tensor], Pair]:
        """One layer in one direction: h at each time, and the state at the end."""
        order, weights, hs = -1 if suffix.endswith("reverse") else 1, self._weights(suffix), []
        for x in xs[::order]:
            state = _lstm_step(x, *state, *weights)
            hs.append(state[0])
        return hs[::order], state

    def forward(self, input: Tensor, hx: Pair | None = None) -> tuple[Tensor, Pair]:
        """x [T, N, input_size] -> the last layer's h at every time, and every layer's last (h, c).

        With `batch_first`, x and the output are [N, T, ...]. Each half of a state is always
        [layers * directions, N, hidden_size].
        """
        self._check_input(input, 3)
        time = int(self.batch_first and input.ndim == 3)
        if input.shape[time] == 0:
            raise ShapeError(f"LSTM needs at least one time step, and got shape {input.shape}")
        xs = _rows(moved(input, time, 0))
        count = self.num_layers * len(self._suffixes(0))
        h, c = self._two_states(input, hx, (count, *xs[0].shape[:-1]))
        starts, ends = zip(_rows(h), _rows(c), strict=True), []
        for layer in range(self.num_layers):
            if layer:
                xs = [F.dropout(x, self.dropout, self.training) for x in xs]
            sweeps = [self._sweep(suffix, xs, next(starts)) for suffix in self._suffixes(layer)]
            ends += [end for _, end in sweeps]
            both = zip(*(hs for hs, _ in sweeps), strict=True)
            xs = [cat(parts, -1) if self.bidirectional else parts[0] for parts in both]
        return stack(xs, time), (stack([h for h, _ in ends]), stack([c for _, c in ends]))
