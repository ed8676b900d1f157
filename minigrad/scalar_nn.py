"""A neural network made of single numbers: every weight is a `Value`.

    neuron(x) = activation(w1 x1 + ... + wn xn + b)

A layer is neurons side by side, and a multi-layer perceptron is layers one after another.

>>> model = MLP(2, [4, 1], seed=0)
>>> loss = (model([1.0, -2.0]) - 1) ** 2
>>> loss.backward()
>>> for p in model.parameters():
...     p.data -= 0.01 * p.grad
>>> model.zero_grad()
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from itertools import pairwise

from minigrad.scalar import Value

__all__ = ["MLP", "Layer", "Module", "Neuron"]

_ACTIVATIONS = ("relu", "tanh", "sigmoid", None)


class Module:
    """Anything that has parameters."""

    def parameters(self) -> list[Value]:
        """The values that training changes."""
        raise NotImplementedError(f"{type(self).__name__} must define parameters()")

    def zero_grad(self) -> None:
        """Forget the gradients, which `backward` would otherwise add to."""
        for parameter in self.parameters():
            parameter.grad = 0.0


class Neuron(Module):
    """A weighted sum of `n_inputs` numbers, put through "relu", "tanh", "sigmoid" or None.

    The same `seed` gives the same weights. With none, `random.seed` decides them.
    `value_class` is `minigrad.Value` or its compiled twin, `minigrad_fast.Value`.
    """

    def __init__(
        self,
        n_inputs: int,
        activation: str | None = "relu",
        *,
        seed: int | None = None,
        value_class: Callable[[float], Value] = Value,
    ) -> None:
        if n_inputs < 1:
            raise ValueError(f"a neuron needs at least one input, not {n_inputs}")
        if activation not in _ACTIVATIONS:
            raise ValueError(f"activation must be one of {_ACTIVATIONS}, not {activation!r}")
        uniform = random.uniform if seed is None else random.Random(seed).uniform
        bound = math.sqrt(3 / n_inputs)  # variance 1 / n: the sum is as large as one input
        self.weights = [value_class(uniform(-bound, bound)) for _ in range(n_inputs)]
        self.bias = value_class(0.0)
        self.activation = activation

    def __call__(self, inputs: Sequence[Value | float]) -> Value:
        if len(inputs) != len(self.weights):
            raise ValueError(f"{self} takes {len(self.weights)} inputs, and got {len(inputs)}")
        total = self.bias
        for w, x in zip(self.weights, inputs, strict=True):
            total = total + w * x
        return getattr(total, self.activation)() if self.activation else total

    def parameters(self) -> list[Value]:
        """The weights, then the bias."""
        return [*self.weights, self.bias]

    def __repr__(self) -> str:
        return f"Neuron({len(self.weights)}, {self.activation!r})"


class Layer(Module):
    """`n_outputs` neurons that all see the same inputs. The other arguments are `Neuron`'s."""

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        activation: str | None = "relu",
        *,
        seed: int | None = None,
        value_class: Callable[[float], Value] = Value,
    ) -> None:
        if n_outputs < 1:
            raise ValueError(f"a layer needs at least one neuron, not {n_outputs}")
        self.neurons = [
            Neuron(n_inputs, activation, seed=own_seed, value_class=value_class)
            for own_seed in _seeds(seed, n_outputs)
        ]

    def __call__(self, inputs: Sequence[Value | float]) -> list[Value]:
        return [neuron(inputs) for neuron in self.neurons]

    def parameters(self) -> list[Value]:
        """Those of each neuron in turn."""
        return [parameter for neuron in self.neurons for parameter in neuron.parameters()]

    def __repr__(self) -> str:
        first = self.neurons[0]
        return f"Layer({len(first.weights)}, {len(self.neurons)}, {first.activation!r})"


class MLP(Module):
    """Layers of the given `sizes`. The last has no activation, so it can give any number.

    A call returns a list of values, or just the value if the last size is 1.
    """

    def __init__(
        self,
        n_inputs: int,
        sizes: Sequence[int],
        activation: str | None = "relu",
        *,
        seed: int | None = None,
        value_class: Callable[[float], Value] = Value,
    ) -> None:
        if not sizes:
            raise ValueError("an MLP needs the size of at least one layer")
        activations = [activation] * (len(sizes) - 1) + [None]
        self.layers = [
            Layer(n_in, n_out, own_activation, seed=own_seed, value_class=value_class)
            for (n_in, n_out), own_activation, own_seed in zip(
                pairwise([n_inputs, *sizes]), activations, _seeds(seed, len(sizes)), strict=True
            )
        ]

    def __call__(self, inputs: Sequence[Value | float]) -> Value | list[Value]:
        outputs = self.layers[0](inputs)
        for layer in self.layers[1:]:
            outputs = layer(outputs)
        return outputs[0] if len(outputs) == 1 else outputs

    def parameters(self) -> list[Value]:
        """Those of each layer in turn."""
        return [parameter for layer in self.layers for parameter in layer.parameters()]

    def __repr__(self) -> str:
        return f"MLP({', '.join(map(repr, self.layers))})"


def _seeds(seed: int | None, count: int) -> list[int]:
    """A seed for each part: neurons that start alike get the same gradients, and stay alike."""
    bits = random.getrandbits if seed is None else random.Random(seed).getrandbits
    return [bits(64) for _ in range(count)]
