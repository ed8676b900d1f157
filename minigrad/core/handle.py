"""A tensor is a handle on two things: a value, and the node of the graph that made it.

`Handle` is that much and no more. `minigrad.Tensor` adds PyTorch's methods and operators to it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from minigrad.core.cell import Cell, lasting
from minigrad.core.errors import TraceError, user_line
from minigrad.core.spec import Array, DType, Shape
from minigrad.core.state import state

if TYPE_CHECKING:
    from minigrad.api.tensor import Tensor
    from minigrad.api.views import ViewLink
    from minigrad.core.reverse import Node


class Handle:
    """The state of a tensor."""

    _public_class: ClassVar[type[Tensor]]  # the class that `wrap` makes

    _cell: Cell  # holds the value: see `cell.py`
    _born: int  # the level of the innermost trace when the handle was made
    _own_node: Node | None = None  # None: no gradient is wanted
    _grad: Tensor | None = None
    _link: ViewLink | None = None  # a view's way to the tensor that it looks into
    _resting: Node | None = None  # a leaf's node, while `requires_grad` is switched off
    _unrecorded = False  # a view, taken under `no_grad`, of a tensor that requires grad
    _writes = 0  # how often the node was replaced by a write, which views must follow

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self._cell.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._cell.shape)

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._cell.dtype

    @property
    def _node(self) -> Node | None:
        return self._own_node if self._link is None else self._link.current_node(self)

    def _touch(self) -> Cell:
        """The cell. `jit`, if it is tracing, learns that its function uses this tensor."""
        if state.staging is not None:
            state.staging.touch(self)
        return self._cell

    @property
    def _value(self) -> Any:
        """An array, or a tracer while a trace follows this tensor."""
        return self._cell.value if state.staging is None else self._touch().read()

    def _snapshot(self) -> Tensor:
        """The same value and node, out of reach of later writes to this tensor."""
        return wrap(lasting(self._value), self._node)

    def _array(self, action: str) -> Array:
        """The actual numbers, for an `action` such as `.item()` that cannot do without them."""
        value = self._value
        while (trace := getattr(value, "owner", None)) is not None:
            trace.check_open()
            if trace.hides_numbers:
                raise TraceError(
                    f"{action} needs a tensor's numbers, which are not known inside {trace.name}:"
                    f"\n{user_line()}\nReturn the tensor and read it outside. To choose between "
                    "values, use mg.where(condition, a, b) in place of `if` or a mask."
                )
            value = value.inner._value
        return value


def wrap(value: Any, node: Node | None = None, cell: Cell | None = None) -> Tensor:
    """A new tensor around a value, or around an existing `cell`."""
    tensor = object.__new__(Handle._public_class)
    tensor._cell = cell or Cell(value)
    tensor._born = state.level
    tensor._own_node = node
    return tensor
