"""Views, and writing through them.

A view holds no value. It holds another cell and a `Layout`, works out its value from that cell's
whenever it is read, and writes back into it. So `x[0][1] = 5` changes `x`, and a view never keeps
an old buffer alive.
"""

from __future__ import annotations

import math
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from minigrad.api.arguments import scalar
from minigrad.api.patches import Patch, Rows
from minigrad.core.cell import Cell, Shared
from minigrad.core.dispatch import Tracer
from minigrad.core.errors import TraceError
from minigrad.core.grad_mode import enable_grad, is_grad_enabled
from minigrad.core.handle import Handle, wrap
from minigrad.core.layout import Layout
from minigrad.core.primitive import Primitive
from minigrad.core.reverse import TAPE, Node, Reverse
from minigrad.core.spec import Spec, bool_
from minigrad.core.state import is_in_body, state
from minigrad.core.twins import twin
from minigrad.ops.elementwise import stop_gradient
from minigrad.ops.indexing import strided
from minigrad.ops.linear import reshape, reshaped, stretched

if TYPE_CHECKING:
    from minigrad.api.tensor import Tensor


class ViewCell(Cell):
    """A window on the cell `root`. If it is `detached`, no derivative passes through it."""

    __slots__ = ("_root", "detached", "layout", "memo")
    root = property(attrgetter("_root"))
    trace = property(attrgetter("_root.trace"))

    def __init__(self, root: Cell, layout: Layout, detached: bool = False) -> None:
        self._root, self.layout, self.detached = root, layout, detached
        self.spec = Spec(layout.shape, root.dtype, root.device)
        self.shape, self.dtype, self.device = self.spec
        self.memo: tuple[Any, Any] = (None, None)  # a traced root value, and the view of it

    @twin
    def read(self) -> Any:
        root = self._root
        value = root.read()
        if state.staging is None and root.trace is None:
            if not value.flags.c_contiguous:
                if (axes := self.layout.as_permutation(root.shape)) is not None:
                    return value.transpose(axes)  # it may be just what puts the elements in order
                value = root.value = value.copy(order="C")
            seen = self.layout.over(value)
            # A graph that kept this view would make the next write copy the whole.
            is_small = root.is_patched and type(value) is not Shared and 8 * seen.size <= value.size
            return seen.copy() if is_small else seen
        if self.memo[0] is not value or (state.staging is not None and not hasattr(value, "owner")):
            with enable_grad():
                part = _look(wrap(value), self.layout)
                self.memo = value, (stop_gradient(part) if self.detached else part)._value
        return self.memo[1]

    value = property(read)

    def write(self, value: Any, rows: Rows | None = None) -> None:
        root = self._root
        check_no_repeats(self.layout)
        if not (rows or state.staging or root.trace or hasattr(value, "owner")):
            self.buffer()[...] = value
        elif self.detached and root.trace in state.transforms:
            raise TraceError(
                "inside a transform, a traced tensor cannot be changed through .data or detach()"
            )
        else:
            root.write(_with_part(wrap(root.read()), self.layout, wrap(value), rows)._value)

    def buffer(self) -> Any:
        return self.layout.over(self._root.buffer())


class ViewLink:
    """A view's tie to the graph of its base: when that is written to, the view's node is stale."""

    def __init__(self, base: Tensor, node: Node | None) -> None:
        self._base, self.writes, self.node = base, base._writes, node

    @property
    def base(self) -> Tensor:
        """It may have become a view in its turn, by `t_()`."""
        return self._base if self._base._link is None else self._base._link.base

    def current_node(self, view: Handle) -> Node | None:
        is_stale = self.writes != self.base._writes and self.base._cell is view._cell.root
        if is_stale and not is_in_body():
            self.writes = self.base._writes
            with enable_grad():
                whole = reshape(self.base, shape=self.base.shape)  # never the base's own node
                self.node = _succeeding(self.node, _look(whole, layout_of(view))._node)
        return self.node


class _AskTheLink:
    """Python turns to this for a tensor that has no `_node` of its own, which is a view."""

    def __get__(self, view: Viewable | None, owner: type) -> Node | None:
        return view._link.current_node(view) if view is not None and view._link else None


class Viewable(Handle):
    """What a tensor needs beyond a handle, to be a view or to have some."""

    _node = _AskTheLink()
    _link: ViewLink | None = None  # a view's way to the tensor that it looks into
    _unrecorded = False  # a view, taken under `no_grad`, of a tensor that requires grad
    _writes = 0  # how often the node was replaced by a write, which views must follow
    _resting: Node | None = None  # a leaf's node, while `requires_grad` is switched off


def _link(view: Tensor, base: Tensor) -> None:
    view._link = ViewLink(base, view._node)
    del view._node


def _succeeding(old: Node | None, new: Node | None) -> Node | None:
    if old is not None and new is not None and old.holder is not None:
        old.holder, new.holder = None, old.holder  # retain_grad follows the tensor
    return new


def layout_of(x: Handle) -> Layout:
    """Where the elements of `x` lie in its root cell."""
    cell = x._cell if state.staging is None else x._touch()
    return cell.layout if isinstance(cell, ViewCell) else Layout.dense(cell.shape)


def _is_whole(layout: Layout, root: Any) -> bool:
    return layout.is_dense and math.prod(layout.shape) == math.prod(root.shape)


def _look(root: Tensor, layout: Layout) -> Tensor:
    return reshaped(root, layout.shape) if _is_whole(layout, root) else strided(root, layout=layout)


def _with_part(root: Tensor, layout: Layout, part: Tensor, rows: Rows | None) -> Tensor:
    """The new value of `root`, when the view at `layout`, or its `rows`, become `part`."""
    if rows is None and _is_whole(layout, root):
        return reshaped(part, root.shape)
    return (rows or Rows(root._cell.spec, layout)).written(root, part)


def check_no_repeats(layout: Layout) -> None:
    """A write needs a place of its own for each element."""
    if layout.repeats:
        raise RuntimeError(
            "several elements of this expanded tensor share one place: clone() it before writing"
        )


def _is_leaf(x: Tensor) -> bool:
    return type(x._node) is Node


def _graph_base(x: Tensor) -> Tensor:
    """The tensor whose node stands for all of the memory that `x` looks into."""
    if x._link is None and isinstance(x._cell, ViewCell) and x._node is None:
        _link(x, wrap(None, cell=x._cell.root))  # detached, so the graph starts afresh
    return x if x._link is None else x._link.base


def as_view(y: Tensor, x: Tensor, layout: Layout) -> Tensor:
    """Make `y`, which a view primitive has just computed from `x`, a live view of it."""
    source = x._touch()
    cell = ViewCell(source.root, layout, isinstance(source, ViewCell) and source.detached)
    if y._cell.trace is not None:
        cell.memo = cell.root.read(), y._cell.value
    y._cell = cell
    if x._unrecorded if x._node is None else not TAPE.records:
        y._unrecorded = True
    else:
        _link(y, _graph_base(x))
    return y


@twin
def view_by(primitive: Primitive, x: Tensor, layout: Layout, **settings: Any) -> Tensor:
    """`primitive(x, **settings)` as a live view, whose elements lie at `layout`."""
    return as_view(primitive(x, **settings), x, layout)


def detach(input: Tensor) -> Tensor:
    """The same memory, cut off from the graph."""
    cell = input._touch()
    if state.transforms or state.staging is not None:
        cell = ViewCell(cell.root, layout_of(input), detached=True)
    return wrap(None, cell=cell)


def clone(input: Tensor, *, memory_format: Any = None) -> Tensor:
    """A copy that later writes do not reach. Gradients flow through it."""
    copy = reshape(input, shape=input.shape)  # free: the value is shared until either is written
    value = copy._cell.value
    if copy._cell.trace is None and (type(value) is Shared or isinstance(input._cell, ViewCell)):
        copy._cell.value = (value.__array__() if type(value) is Shared else value).copy(order="C")
    return copy


def is_concrete(x: Tensor) -> bool:
    """Whether `x` can be changed as a plain array, because nothing is following it."""
    return state.staging is None and x._cell.trace is None and not (TAPE.records and x._node)


def check_writable(x: Tensor) -> None:
    """Refuse a write that the tensor which `x` came from, or its graph, would not see."""
    if x._unrecorded and TAPE.records:
        raise RuntimeError(
            "this view was taken under no_grad, so the graph would miss a write through it: "
            "take the view and write to it both inside no_grad, or both outside"
        )


@twin
def assign(x: Tensor, new: Tensor, rows: Rows | None = None) -> Tensor:
    """Overwrite `x` with `new`, which has its dtype and broadcasts to its shape.

    With `rows`, overwrite only those of its elements. `new` then has one for each.
    """
    cell = x._touch()
    check_writable(x)
    if isinstance(new._cell, ViewCell):
        new = clone(new)  # it may look into x, and would hold x's buffer while we write
    if new._cell.device != cell.device:
        new = new.to(x.device)
    if rows is None and new._cell.shape != cell.shape:
        new = stretched(new, cell.shape)
    if TAPE.records and (x._node or new._node):
        cell.root.pass_on(_assign_in_graph(x, new, rows))
        return x
    if cell.trace is not None:
        _check_history_survives(cell.root.value)
    if (state.transforms or (state.staging and is_in_body())) and not is_grad_enabled():
        new = clone(new)  # an operation, so that `no_grad` cuts its derivative off
    if rows is None:
        cell.write(new._value)
    else:
        detached = isinstance(cell, ViewCell) and cell.detached
        ViewCell(cell.root, layout_of(x), detached).write(new._value, rows)
    cell.root.pass_on(None)
    return x


def _check_history_survives(value: Any) -> None:
    while isinstance(value, Tracer):
        if isinstance(value.owner, Reverse) and not value.owner.records:
            raise TraceError("inside grad, a traced tensor cannot be written to under no_grad")
        value = value.inner._value


def _assign_in_graph(x: Tensor, new: Tensor, rows: Rows | None) -> Tensor:
    base = _graph_base(x)
    if _is_leaf(base):
        raise RuntimeError(
            f"{'a view of ' * (base is not x)}a leaf tensor that requires grad cannot be changed "
            "in place while gradients are recorded. Put the update under `with mg.no_grad():`."
        )
    if base._touch() is not x._cell.root:
        raise RuntimeError(
            "this view is older than an assignment to its base's .data: take it again"
        )
    if state.staging is not None and base._born < state.staging.level:
        raise TraceError(
            "inside jit, a value that requires grad cannot be written into a tensor from outside: "
            "write value.detach(), or return the value"
        )
    layout, root = layout_of(x), base._cell
    check_no_repeats(layout)
    if rows is None and not _is_whole(layout, base):
        rows = Rows(root.spec, layout)
    if rows is not None and rows.are_at_hand(base, new):
        node: Node | None = Patch(rows, new, base)
        rows.of(base)[rows.index._value[0]] = new._value.reshape(rows.part.shape[1:])
        root.is_patched = True
    else:
        new = _with_part(base, layout, new, rows)
        if new._node is None:  # constants replace it all: a gradient of zero is not no gradient
            new = base.where(scalar(False, bool_), new)
        new = reshape(new, shape=new.shape)  # a node of the base's own, for its hooks and its .grad
        root.write(new._value)
        node = new._node
    base._node, base._link = _succeeding(base._node, node), None
    base._writes += 1
    return base


def set_data(x: Tensor, new: Tensor) -> None:
    """`x.data = new`: from now on the two share their memory."""
    old, cell = x._touch(), new._touch()
    if cell is old or (cell.root is old.root and layout_of(new) == layout_of(x)):
        return  # the second half of `x.data -= step`
    if cell.trace in state.transforms or old.trace in state.transforms or is_in_body():
        raise TraceError(".data cannot be assigned inside a transform: use functional_call")
    if x._link is not None or (x._node is not None and not _is_leaf(x)):
        if x._node is not None and (isinstance(cell, ViewCell) or new.shape != x.shape):
            raise RuntimeError(
                "the .data of a tensor inside a graph cannot become a view or change shape"
            )
        x._node, x._link = x._node, None
    x._cell = cell
