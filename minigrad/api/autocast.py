"""Mixed precision: inside `autocast`, products run on 16-bit floats and delicate steps in float32.

Which function does which depends on the device, and each says so with one of the decorators below.
The casts are ordinary operations, so a float32 parameter still gets a float32 gradient.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from minigrad.api.arguments import as_dtype
from minigrad.core.devices import DEVICES
from minigrad.core.errors import warn
from minigrad.core.handle import Handle
from minigrad.core.spec import DType, bfloat16, float32, float64, is_float
from minigrad.core.state import state
from minigrad.core.tree import flatten, unflatten
from minigrad.ops.elementwise import converted

Function = TypeVar("Function", bound=Callable[..., Any])
__all__ = ["autocast", "get_autocast_dtype", "is_autocast_enabled"]


class autocast(contextlib.ContextDecorator):
    """A `with` block or a decorator that mixes precisions on one device, such as "cuda"."""

    def __init__(
        self, device_type: str, dtype: Any = None, enabled: bool = True, cache_enabled: Any = None
    ) -> None:
        if device_type not in (*DEVICES, "mps", "xpu"):  # no tensor is on the last two
            raise RuntimeError(f"autocast takes one of {list(DEVICES)}, not {device_type!r}")
        self._device, self._dtype = str(device_type), None
        self._before: list[tuple[tuple[str, DType], ...]] = []
        if enabled:
            self._dtype = get_autocast_dtype(device_type) if dtype is None else as_dtype(dtype)
            if device_type == "cpu" and self._dtype.itemsize != 2:
                warn(f"autocast on the CPU takes a 16-bit float, so it stays off for {self._dtype}")
                self._dtype = None

    def __enter__(self) -> autocast:
        self._before.append(state.autocast)
        others = tuple(pair for pair in state.autocast if pair[0] != self._device)
        state.autocast = others if self._dtype is None else (*others, (self._device, self._dtype))
        return self

    def __exit__(self, *exception: object) -> None:
        state.autocast = self._before.pop()


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether `autocast` is on for this device."""
    return device_type in dict(state.autocast)


def get_autocast_dtype(device_type: str) -> DType:
    """What `autocast` multiplies in: unless told, bfloat16 on the CPU and float16 on the card."""
    if is_autocast_enabled(device_type):
        return dict(state.autocast)[device_type]
    return bfloat16() if device_type == "cpu" else as_dtype("float16")


def _policy(choose: Callable[..., DType]) -> Callable[..., Callable[[Function], Function]]:
    """`choose(low, dtypes)` names the dtype for the floats among a function's arguments."""

    def decorate(devices: tuple[str, ...], function: Function) -> Function:
        devices += ("webgpu",) * ("cuda" in devices)  # it follows the same lists

        @functools.wraps(function)
        def call(*args: Any, **options: Any) -> Any:
            if not state.autocast:
                return function(*args, **options)
            before, low = state.autocast, {d: t for d, t in state.autocast if d in devices}
            leaves, structure = flatten((args, options))
            found = {id(x): x for x in leaves if _may_change(x, low)}
            dtypes = {x.dtype for x in found.values()}
            new = {k: converted(x, choose(low[x._cell.device], dtypes)) for k, x in found.items()}
            args, options = unflatten(structure, [new.get(id(x), x) for x in leaves])
            try:  # the choice holds for all the steps inside
                state.autocast = tuple(pair for pair in before if pair[0] not in devices)
                return function(*args, **options)
            finally:
                state.autocast = before

        return cast(Function, call)

    return lambda *devices: functools.partial(decorate, devices)


def _may_change(x: Any, devices: dict[str, DType]) -> bool:
    is_narrow_float = isinstance(x, Handle) and is_float(x.dtype) and x.dtype != float64
    return is_narrow_float and x._cell.device in devices


# Each takes the devices on which it applies: `@casts_down("cpu", "cuda")`.
casts_down = _policy(lambda low, dtypes: low)
casts_up = _policy(lambda low, dtypes: float32)
casts_to_widest = _policy(lambda low, dtypes: low if dtypes == {low} else float32)
