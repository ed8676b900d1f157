"""`Function`: an operation with a backward pass of one's own, written as in PyTorch.

This file speaks PyTorch's language of contexts and mixed arguments, and checks what the user's
rules return. `calls.py` takes the call through the traces.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from minigrad.api.arguments import check_tensor
from minigrad.api.tensor import Tensor
from minigrad.api.views import assign
from minigrad.autograd.calls import Call, Derivatives, Tensors, dispatch
from minigrad.core import tree
from minigrad.core.errors import ShapeError
from minigrad.core.spec import Shape
from minigrad.core.state import state
from minigrad.ops.elementwise import converted
from minigrad.ops.linear import filled, unbroadcast


class Context:
    """The `ctx` that carries things from `forward` to the rules. It takes any attribute.

    `needs_input_grad[i]` says whether argument i wants a gradient.
    """

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._for_jvp: tuple[Any, ...] | None = None
        self._constant: tuple[Tensor, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._materialize = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep these tensors, as `ctx.saved_tensors`."""
        self.saved_tensors = _tensors_or_none("save_for_backward", tensors)

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep these tensors as the `ctx.saved_tensors` of `jvp`, in place of backward's."""
        self._for_jvp = _tensors_or_none("save_for_forward", tensors)

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """These results do not require gradients."""
        self._constant = outputs

    def mark_dirty(self, *inputs: Tensor) -> None:
        """These arguments were changed in place, and are among the results."""
        self._dirty = inputs

    def set_materialize_grads(self, value: bool) -> None:
        """With False, the rules get None for a derivative that is all zeros."""
        self._materialize = value


def _tensors_or_none(action: str, tensors: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(None if x is None else check_tensor(action, x) for x in tensors)


class Function:
    """Subclass it with a static `forward` and `backward`, and call `apply`.

    >>> import minigrad as mg
    >>> class Cube(mg.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         ctx.save_for_backward(x)
    ...         return x**3
    ...     @staticmethod
    ...     def backward(ctx, g):
    ...         (x,) = ctx.saved_tensors
    ...         return g * 3 * x**2
    >>> mg.grad(Cube.apply)(mg.tensor(2.0))
    tensor(12.)
    """

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "vmap"):
            raise TypeError(
                f"{cls.__name__}.vmap is not supported: vmap batches forward and backward by "
                "itself. For a NumPy kernel with a batching rule, use mg.primitive."
            )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """An instance is no use: this explains the mistake."""
        raise RuntimeError(f"use {type(self).__name__}.apply(...), without making an instance")

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """`forward(ctx, *args)`, or `forward(*args)` beside `setup_context`: the results."""
        raise NotImplementedError("a Function needs a static method forward(ctx, *args)")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Optional: fill `ctx` here, and leave it out of `forward`."""

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """From a gradient for each result, return one (or None) for each argument."""
        raise NotImplementedError("this Function has no static method backward(ctx, *gradients)")

    @staticmethod
    def jvp(ctx: Any, *grad_inputs: Any) -> Any:
        """Optional, for forward mode: from a tangent for each argument, one for each result."""
        raise NotImplementedError(
            "forward mode (jvp, jacfwd, hessian) needs the Function to have a static method "
            "jvp(ctx, *tangents). Reverse mode does not: jacrev(jacrev(f)) is a Hessian too."
        )

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and arrange for derivatives to come from this class's rules."""
        if cls.setup_context is not Function.setup_context:
            bound = inspect.signature(cls.forward).bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        if kwargs:
            raise TypeError(f"{cls.__name__}.apply takes its arguments by position")
        inputs = [x for x in args if isinstance(x, Tensor)]
        call = _UserCall(cls, args)
        results = list(dispatch(call, inputs))
        for i, k in call.changed.items():
            assign(inputs[i], results[k])
            results[k] = inputs[i]
        outputs = [results[y.index] if isinstance(y, _Slot) else y for y in call.outputs]
        return tuple(outputs) if call.returns_tuple else outputs[0]


@dataclass(frozen=True)
class _Slot:
    """Stands for an input or a result, which each trace will supply with its own layers."""

    index: int
    is_input: bool = False


class _UserCall(Call):
    def __init__(self, function: type[Function], args: Sequence[Any]) -> None:
        self.function, self.name = function, function.__name__
        self.positions = [i for i, x in enumerate(args) if isinstance(x, Tensor)]
        self.args = [None if isinstance(x, Tensor) else x for x in args]
        # A program may be differentiated later, with respect to anything.
        traced = state.staging is not None or bool(state.transforms)
        tensors = [args[i] for i in self.positions]
        self.needs = [x.is_floating_point() if traced else x.requires_grad for x in tensors]
        self.tracked = [x.requires_grad for x in tensors]

    def spread(self, values: Sequence[Any], others: Sequence[Any]) -> tuple[Any, ...]:
        """One item for each argument: `values` for the tensors, and `others` for the rest."""
        given = dict(zip(self.positions, values, strict=True))
        return tuple(given.get(i, other) for i, other in enumerate(others))

    def forward(self, xs: Tensors) -> Tensors:
        own = [x._snapshot() for x in xs]
        before = [x._value for x in own]
        args = self.spread(own, self.args)
        ctx = Context(self.spread(self.needs, [False] * len(args)))
        if self.function.setup_context is Function.setup_context:
            returned = self.function.forward(ctx, *args)
        else:
            returned = self.function.forward(*args)
            self.function.setup_context(ctx, args, returned)
        self.returns_tuple = isinstance(returned, tuple)
        outputs = returned if self.returns_tuple else (returned,)
        if any(
            isinstance(leaf, Tensor) and leaf is not y
            for y in outputs
            for leaf in tree.flatten(y)[0]
        ):
            raise TypeError(f"{self.name}.forward must return a tensor or a flat tuple of them")

        results: list[Tensor] = []
        slots: dict[int, _Slot] = {}  # by the id of the tensor

        def new_slot(y: Tensor) -> _Slot:
            results.append(y)
            slots[id(y)] = _Slot(len(results) - 1)
            return slots[id(y)]

        def slot(x: Any) -> Any:
            return (slots.get(id(x)) or new_slot(x)) if isinstance(x, Tensor) else x

        self.outputs = [new_slot(y) if isinstance(y, Tensor) else y for y in outputs]
        self.smooth = [
            k
            for k, y in enumerate(results)
            if y.is_floating_point() and not any(y is marked for marked in ctx._constant)
        ]
        self.changed: dict[int, int] = {}  # the result that each overwritten input becomes
        for i, x in enumerate(own):
            is_dirty = id(x) in slots and any(x is marked for marked in ctx._dirty)
            if not is_dirty and _is_same(before[i], x._value):
                slots[id(x)] = _Slot(i, is_input=True)
            elif is_dirty or not self.tracked[i]:
                self.changed[i] = slot(x).index
            else:
                raise RuntimeError(
                    f"{self.name}.forward changed argument {self.positions[i]} in place: work on "
                    "a clone(), or call ctx.mark_dirty on it and return it"
                )
        ctx._constant = ctx._dirty = ()
        self.attributes = self.mapped(slot, vars(ctx))
        return results

    def mapped(self, function: Callable[[Any], Any], attributes: dict[str, Any]) -> dict[str, Any]:
        """`tree_map`, but arguments and containers without tensors stay the user's own objects."""

        def is_ours(value: Any) -> bool:
            holds = any(isinstance(leaf, (Tensor, _Slot)) for leaf in tree.flatten(value)[0])
            return holds and not any(value is argument for argument in self.args)

        return {k: tree.tree_map(function, v) if is_ours(v) else v for k, v in attributes.items()}

    @contextmanager
    def context(self, xs: Tensors, ys: Tensors) -> Iterator[Context]:
        """The `ctx` that forward left, around copies of the tensors that the asking trace has."""
        lent = []

        def fill(leaf: Any) -> Any:
            if not isinstance(leaf, _Slot):
                return leaf
            x = (xs if leaf.is_input else ys)[leaf.index]._snapshot()
            if leaf.is_input:
                lent.append((x, x._value))
            return x

        ctx = Context(())
        vars(ctx).update(self.mapped(fill, self.attributes))
        yield ctx
        if not all(_is_same(before, x._value) for x, before in lent):
            raise RuntimeError(
                f"a rule of {self.name} changed a saved argument in place, and the caller would "
                "not see it: work on a clone()"
            )

    def backward(
        self, xs: Tensors, ys: Tensors, gs: Derivatives, wanted: Sequence[bool]
    ) -> Derivatives:
        with self.context(xs, ys) as ctx:
            ctx.needs_input_grad = self.spread(wanted, [False] * len(self.args))
            given = [
                _given(ctx, gs[y.index], ys[y.index]) if isinstance(y, _Slot) else None
                for y in self.outputs
            ]
            returned = self.counted("backward", self.function.backward(ctx, *given), len(self.args))
        for i, g in enumerate(returned):
            if g is not None and i not in self.positions:
                raise RuntimeError(
                    f"{self.name}.backward must return None for argument {i}, which is no tensor"
                )
        return [
            self.fitted("backward", i, returned[i], x) if want else None
            for i, x, want in zip(self.positions, xs, wanted, strict=True)
        ]

    def jvp(self, xs: Tensors, ys: Tensors, ts: Derivatives) -> Derivatives:
        with self.context(xs, ys) as ctx:
            if ctx._for_jvp is not None:
                ctx.saved_tensors = ctx._for_jvp
            given = [_given(ctx, t, x) for t, x in zip(ts, xs, strict=True)]
            returned = self.function.jvp(ctx, *self.spread(given, [None] * len(self.args)))
        tangents: list[Tensor | None] = [None] * len(ys)
        for k, t in enumerate(self.counted("jvp", returned, len(self.outputs))):
            if isinstance(y := self.outputs[k], _Slot) and y.index in self.smooth:
                tangents[y.index] = self.fitted("jvp", k, t, ys[y.index])
        return tangents

    def counted(self, rule: str, returned: Any, count: int) -> Sequence[Any]:
        """What a rule returned, as `count` items. As in PyTorch, more Nones do no harm."""
        items = returned if isinstance(returned, tuple) else (returned,)
        if len(items) < count or any(item is not None for item in items[count:]):
            each = "argument" if rule == "backward" else "result"
            raise RuntimeError(
                f"{self.name}.{rule} returned {len(items)} value(s), and must return {count}: "
                f"a tensor or None for each {each} of forward"
            )
        return items[:count]

    def fitted(self, rule: str, position: int, d: Any, x: Tensor) -> Tensor | None:
        """The derivative `d` for `x`. As in PyTorch, a gradient is summed over broadcast axes."""
        if d is None:
            return None
        d = check_tensor(f"the result of {self.name}.{rule}", d)
        if d.shape != x.shape and not (rule == "backward" and _stretches(x.shape, d.shape)):
            raise ShapeError(
                f"{self.name}.{rule} returned shape {d.shape} at position {position}, "
                f"for a tensor of shape {x.shape}"
            )
        return converted(unbroadcast(d._snapshot(), x.shape), x.dtype)


def _given(ctx: Context, derivative: Tensor | None, x: Tensor) -> Tensor | None:
    if derivative is not None:
        return derivative._snapshot()
    return filled(x, 0) if ctx._materialize else None


def _stretches(shape: Shape, to: Shape) -> bool:
    pairs = zip(shape[::-1], to[::-1], strict=False)
    return len(shape) <= len(to) and all(n in (1, m) for n, m in pairs)


def _is_same(old: Any, new: Any) -> bool:
    """Taking a view or calling `numpy()` may move an array without changing it."""
    if old is new or hasattr(old, "owner") or hasattr(new, "owner"):
        return old is new
    return bool(old.tobytes() == new.tobytes())
