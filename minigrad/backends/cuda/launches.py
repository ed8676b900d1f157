"""A plan on the card, one launch at a time. An eager operation is a plan of one equation."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from minigrad.backends.cuda.array import DeviceArray, place
from minigrad.backends.cuda.blas import blas
from minigrad.backends.cuda.driver import card
from minigrad.backends.cuda.products import Gemm
from minigrad.backends.cuda.source import FAULT, Address, Kernel, Launch
from minigrad.backends.cuda.steps import Callback, Verdict, write_plan
from minigrad.compiler.ir import Equation, Graph, Var
from minigrad.compiler.passes.buffers import plan_buffers
from minigrad.compiler.passes.fusion import fuse
from minigrad.compiler.plan import Buffer, Plan
from minigrad.core.layout import Layout
from minigrad.core.primitive import Primitive, Settings
from minigrad.core.spec import Array, DType, Shape, Spec
from minigrad.ops.elementwise import cast
from minigrad.ops.indexing import strided

# A call takes the address of each slot, and a stream. The slots are a plan's inputs, its outputs,
# and last the arena. The slot of a number that is passed by value holds that number.
Call: TypeAlias = Callable[[Sequence[Any], Any], None]
Operand: TypeAlias = tuple[Shape, Shape | None, DType, str]  # shape, strides, dtype and device


class Launches:
    """A plan whose kernels are compiled."""

    def __init__(self, plan: Plan, baked: bool) -> None:
        self.plan, self.listing, self.card = plan, write_plan(plan, baked), card()
        kernels = self.listing.kernels
        functions = self.card.functions(kernels, self.listing.wide)
        self.functions = dict(zip(kernels, functions, strict=True))
        self.constants = [place(array, "cuda") for array in plan.constants]
        self.outputs = [(y.shape, y.dtype) for y in plan.graph.outputs]
        self.takes_numbers = not baked
        self.has_callbacks = any(isinstance(launch, Callback) for launch in self.listing.launches)
        self.calls = self.bind(lambda buffer: buffer.index)

    def bind(self, offset_of: Callable[[Buffer], int]) -> list[Call]:
        """A call for each launch, given where in the arena each temporary is."""
        first_output = len(self.plan.graph.inputs)

        def locate(address: Address) -> tuple[int | None, int]:
            """A slot and an offset, or no slot and an address that never changes."""
            buffer, offset = address
            if buffer is FAULT:
                return None, self.card.fault.ptr
            if buffer.kind == "constant":
                return None, self.constants[buffer.index].pointer + offset
            if buffer.kind == "temporary":
                return -1, offset_of(buffer) + offset
            return buffer.index + first_output * (buffer.kind == "output"), offset

        def filler(arguments: Sequence[Any]) -> Callable[[Sequence[Any]], list[Any]]:
            fixed, varying = list(arguments), []
            for k, argument in enumerate(arguments):
                if type(argument) is Address:
                    slot, fixed[k] = locate(argument)
                    varying += [] if slot is None else [(k, slot, fixed[k])]
                elif type(argument) is int and not self.listing.wide:
                    fixed[k] = np.int32(argument)

            def fill(slots: Sequence[Any]) -> list[Any]:
                filled = fixed.copy()
                for k, slot, offset in varying:
                    filled[k] = slots[slot] + offset if offset else slots[slot]
                return filled

            return fill

        return [self._call(launch, filler) for launch in self.listing.launches]

    def _call(self, launch: Launch, filler: Callable[..., Any]) -> Call:
        if isinstance(launch, Kernel):
            function, fill = self.functions[launch], filler(launch.arguments)
            grid, block = (launch.blocks,), (launch.threads,)
            return lambda slots, stream: function(grid, block, tuple(fill(slots)), stream=stream)
        if isinstance(launch, Gemm):
            multiply = functools.partial(blas().multiply, launch)
            fill = filler([launch.a.address, launch.b.address, launch.c])
            return lambda slots, stream: multiply(fill(slots), stream.ptr)
        if isinstance(launch, Verdict):
            verdict, both = self.card.verdict, (self.card.fault.ptr, self.card.outcome_address)
            return lambda slots, stream: verdict((1,), (1,), both, stream=stream)
        assert isinstance(launch, Callback)
        return self._callback(launch.equation, filler)

    def _callback(self, equation: Equation, filler: Callable[..., Any]) -> Call:
        places = [self.plan.places[x] for x in (*equation.inputs, equation.output)]
        fill, nowhere = filler([Address.of(p) for p in places]), DeviceArray((0,), places[0].dtype)

        def call(slots: Sequence[Any], stream: Any) -> None:
            *operands, result = (
                DeviceArray(p.layout.shape, p.dtype, nowhere, at - nowhere.pointer, _strides(p))
                if type(at) is int
                else np.reshape(at, p.layout.shape)
                for p, at in zip(places, fill(slots), strict=True)
            )
            result[...] = run_own_kernel(equation.primitive, operands, equation.settings)

        return call

    def check(self) -> None:
        """Wait for the verdict, and raise if a check has failed."""
        code, value = self.card.wait_for_verdict()
        if code:
            self.card.clear_fault()
            error, before, after = self.listing.errors[code - 1]
            raise error(f"{before}{value}{after}" if after else before)

    def run(self, arrays: Sequence[Array], seconds: Any = None) -> list[Array]:
        """The outputs, as new arrays."""
        operands = [
            x
            if self.takes_numbers and x.device == "cpu" and not x.shape
            else place(x, "cuda").dense()
            for x in arrays
        ]
        return self.run_at([x.pointer if type(x) is DeviceArray else x for x in operands], seconds)

    def run_at(self, slots: list[Any], seconds: Any = None) -> list[Array]:
        """Likewise, for the inputs at these addresses."""
        outputs = [DeviceArray(*y) for y in self.outputs]
        self.launch(slots + [y.pointer for y in outputs], seconds)
        return outputs

    def launch(self, slots: list[Any], seconds: Any = None) -> None:
        """Queue every launch, for the inputs and outputs at these addresses."""
        card, listing = self.card, self.listing
        if listing.arena:
            arena = card.allocate(listing.arena)
            slots.append(arena.ptr)
        with card.lock:
            try:
                if listing.errors:
                    card.outcome[0] = 0
                if seconds is None:
                    for call in self.calls:
                        call(slots, card.stream)
                else:
                    calls = [functools.partial(call, slots, card.stream) for call in self.calls]
                    for launch, spent in zip(listing.launches, card.timed(calls), strict=True):
                        seconds[launch.step] += spent
                if listing.errors:
                    self.check()
            except BaseException:
                card.clear_fault()
                raise


def _strides(place: Any) -> Shape:
    return tuple(step * place.dtype.itemsize for step in place.layout.strides)


def _span(layout: Layout) -> int:
    return 1 + sum((n - 1) * abs(step) for n, step in zip(*layout[:2], strict=True))


def run_own_kernel(primitive: Primitive, arrays: Sequence[Array], settings: Settings) -> Array:
    """A user's primitive, whose kernel takes and returns CuPy arrays."""
    if "cuda" not in primitive.kernels:
        raise NotImplementedError(
            f"{primitive.name} has no kernel for the card: declare it with "
            "kernels={'cuda': function_of_cupy_arrays}, or move its operands with .cpu()"
        )
    operands = [place(x, "cuda").to_cupy() for x in arrays]
    return DeviceArray.of_cupy(primitive.kernels["cuda"](*operands, **settings))


def single_plan(primitive: Primitive, operands: Sequence[Operand], settings: Settings) -> Plan:
    """The plan of one primitive. An operand with strides is a view of the memory that it spans."""
    inputs, equations, seen = [], [], []
    for shape, steps, dtype, device in operands:
        if steps is None:
            inputs.append(Var(Spec(shape, dtype, device)))
            seen.append(inputs[-1])
        else:
            inputs.append(Var(Spec((_span(Layout(shape, steps)),), dtype, device)))
            equations.append(Equation.of(strided, inputs[-1], layout=Layout(shape, steps)))
            seen.append(equations[-1].output)
    equations.append(Equation.of(primitive, *seen, **settings))
    return plan_buffers(fuse(Graph(inputs, equations, [equations[-1].output])))


@functools.lru_cache(maxsize=1024)
def _copier(to: Layout, steps: Shape | None, dtype: DType) -> Launches:
    plan = single_plan(cast, [(to.shape, steps, dtype, "cuda")], {"dtype": dtype})
    (y,) = plan.graph.outputs
    plan.places[y] = plan.places[y]._replace(layout=to)
    plan.places[y].buffer.nbytes = dtype.itemsize * _span(to)
    return Launches(plan, baked=False)


def copy_into(to: DeviceArray, x: DeviceArray) -> None:
    """Copy between arrays of one shape and dtype, whatever their strides."""
    assert (to.shape, to.dtype) == (x.shape, x.dtype)
    _copier(to.layout, x.steps, x.dtype).launch([x.pointer, to.pointer])
