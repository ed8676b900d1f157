"""Transforms: functions that take a function and return another, as in `torch.func` and JAX.

Each opens a trace, covers the arguments with its tracers, calls the function, and peels the
results. The Jacobians are then a few lines: `vmap` over `vjp` or `jvp`, one basis vector each.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from minigrad.api.arguments import axis_of, check_tensor, floating
from minigrad.api.creation import eye, zeros_like
from minigrad.api.gradients import seed
from minigrad.api.shaping import cat
from minigrad.api.tensor import Tensor
from minigrad.api.views import assign
from minigrad.core import tree
from minigrad.core.batch import Batch
from minigrad.core.errors import DTypeError, ShapeError, TraceError
from minigrad.core.forward import Forward
from minigrad.core.reverse import Node, Reverse, backpropagate
from minigrad.core.state import interruptible
from minigrad.ops.linear import broadcast, moved, reshape

Function = Callable[..., Any]
Argnums = int | tuple[int, ...]


def _tensors(name: str, nested: Any) -> tuple[list[Tensor], tree.Structure]:
    leaves, structure = tree.flatten(nested)
    return [check_tensor(name, leaf)._snapshot() for leaf in leaves], structure


def _split_aux(name: str, result: Any, has_aux: bool) -> tuple[Any, Any]:
    if has_aux and not (isinstance(result, tuple) and len(result) == 2):
        raise TypeError(f"{name} with has_aux=True needs a function that returns (result, aux)")
    return result if has_aux else (result, None)


def _peeled(trace: Reverse | Forward, nested: Any) -> Any:
    return tree.tree_map(
        lambda x: trace.peel(x)[0]._snapshot() if isinstance(x, Tensor) else x, nested
    )


def _call(name: str, func: Function, structure: tree.Structure, covered: list[Tensor]) -> Any:
    """Call `func` on tracers. They are copies, so a write to one would be lost."""
    before = [x._cell.value for x in covered]
    result = func(*tree.unflatten(structure, covered))
    if any(x._cell.value is not value for x, value in zip(covered, before, strict=True)):
        raise TraceError(
            f"inside {name}, an argument that is differentiated cannot be changed in place: "
            "write x = x + 1 for x += 1, or clone() it first"
        )
    return result


@interruptible
def vjp(func: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Reverse mode. Returns `func(*primals)`, and a function from its gradient to theirs.

    With `has_aux`, `func` returns `(result, aux)`, and `aux` comes back as a third value.
    """
    inputs, in_structure = _tensors("vjp", primals)
    leaves = [Node() for _ in inputs]
    trace = Reverse()
    with trace.opened():
        covered = [
            trace.cover(floating("a derivative", x), leaf)
            for x, leaf in zip(inputs, leaves, strict=True)
        ]
        result, aux = _split_aux("vjp", _call("grad", func, in_structure, covered), has_aux)
        outputs, out_structure = _tensors("the result of a differentiated function", result)
        peeled, aux = [trace.peel(y) for y in outputs], _peeled(trace, aux)

    def pullback(cotangents: Any) -> tuple[Any, ...]:
        given = tree.leaves_like(out_structure, cotangents, "the cotangents and the result of vjp")
        seeds = [(node, seed(y, g)) for (y, node), g in zip(peeled, given, strict=True)]
        found = backpropagate([pair for pair in seeds if pair[0]], leaves, retain_graph=True)
        pairs = zip(inputs, leaves, strict=True)
        gradients = [
            found[leaf]._snapshot() if leaf in found else zeros_like(x) for x, leaf in pairs
        ]
        return tree.unflatten(in_structure, gradients)  # type: ignore[no-any-return]

    value = tree.unflatten(out_structure, [y._snapshot() for y, _ in peeled])
    return (value, pullback, aux) if has_aux else (value, pullback)


@interruptible
def jvp(func: Function, primals: Any, tangents: Any, *, has_aux: bool = False) -> tuple[Any, ...]:
    """Forward mode. Returns `func(*primals)`, and how it moves as they move along `tangents`."""
    if not isinstance(primals, tuple):
        raise TypeError("jvp takes primals and tangents as tuples: jvp(f, (x,), (t,))")
    inputs, structure = _tensors("jvp", primals)
    directions, _ = _tensors(
        "jvp", tree.leaves_like(structure, tangents, "the primals and tangents of jvp")
    )
    trace, covered = Forward(), []
    with trace.opened():
        for x, t in zip(inputs, directions, strict=True):
            if x.shape != t.shape:
                raise ShapeError(f"jvp: a tangent of shape {t.shape} does not fit shape {x.shape}")
            covered.append(trace.cover(floating("a derivative", x), t.to(x.dtype)))
        result, aux = _split_aux("jvp", _call("jvp", func, structure, covered), has_aux)
        outputs, structure = _tensors("the result of a differentiated function", result)
        peeled, aux = [trace.peel(y) for y in outputs], _peeled(trace, aux)
    value = tree.unflatten(structure, [y._snapshot() for y, _ in peeled])
    tangent = tree.unflatten(
        structure, [zeros_like(y) if t is None else t._snapshot() for y, t in peeled]
    )
    return (value, tangent, aux) if has_aux else (value, tangent)


def _chosen(
    func: Function, argnums: Argnums, args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[Function, Any]:
    """`func` as a function of one argument, which stands for those that `argnums` names."""
    numbers = [argnums] if isinstance(argnums, int) else list(argnums)
    if not all(-len(args) <= i < len(args) for i in numbers) or len(
        {i % len(args) for i in numbers}
    ) < max(len(numbers), 1):
        raise ValueError(
            f"argnums={argnums} must name different ones of the {len(args)} positional argument(s)"
        )

    def partial(picked: Any) -> Any:
        filled = list(args)
        for i, value in zip(numbers, [picked] if isinstance(argnums, int) else picked, strict=True):
            filled[i] = value
        return func(*filled, **kwargs)

    return partial, args[argnums] if isinstance(argnums, int) else tuple(args[i] for i in numbers)


def value_and_grad(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `grad`, giving `(value, gradient)`, or with `has_aux`, `((value, aux), gradient)`."""

    @functools.wraps(func, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        partial, x = _chosen(func, argnums, args, kwargs)
        value, pullback, *aux = vjp(partial, x, has_aux=has_aux)
        if not isinstance(value, Tensor) or value.shape != ():
            got = (
                f"shape {value.shape}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
            )
            raise ShapeError(
                f"grad needs a function that returns one number, and this one returns {got}: "
                "sum it, pass has_aux=True, or use jacrev"
            )
        if not value.is_floating_point():
            raise DTypeError(f"grad needs a function that returns a float, not {value.dtype}")
        return (value, *aux) if has_aux else value, pullback(None)[0]

    return transformed


def grad(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The gradient of a function that returns one number, with respect to the arguments `argnums`.

    With `has_aux`, `func` returns `(number, aux)`, and the new function `(gradient, aux)`.
    """
    both = value_and_grad(func, argnums, has_aux)

    @functools.wraps(func, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return transformed


def vmap(
    func: Function,
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Function:
    """Turn a function of one example into a function of a batch, with no Python loop.

    `in_dims` gives the batch axis of each argument, or None for one that all examples share, and
    `out_dims` where the results get theirs. `randomness` is "error", "same" or "different".
    `chunk_size` limits how many examples are in memory at once.
    """
    if randomness not in ("error", "same", "different"):
        raise ValueError(f"randomness must be 'error', 'same' or 'different', not {randomness!r}")
    if chunk_size is not None and chunk_size < 1:
        raise ValueError(f"chunk_size must be at least 1, not {chunk_size}")

    @functools.wraps(func, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = tree.flatten(args)
        dims = tree.leaves_like(
            structure, in_dims, "in_dims and the arguments of vmap", spread=True
        )
        if any(isinstance(dim, str) for dim in dims):
            raise TypeError("in_dims takes positions: for a named axis, pass x.axis(name)")
        structure = tree.without_axes(structure, dims)
        mapped = {
            i: _batch_first(x, dim)
            for i, (x, dim) in enumerate(zip(leaves, dims, strict=True))
            if dim is not None
        }
        sizes = sorted({len(x) for x in mapped.values()})
        if len(sizes) != 1:
            raise ShapeError(
                f"vmap needs one batch size among its mapped arguments, and found {sizes}"
            )

        @interruptible
        def run(start: int, size: int) -> tuple[list[Any], tree.Structure]:
            trace, covered = Batch(size, randomness), list(leaves)
            with trace.opened():
                for i, x in mapped.items():
                    covered[i] = trace.cover(
                        x if size == len(x) else x[start : start + size].clone()
                    )
                before = {i: covered[i]._cell.value for i in mapped}
                results, nesting = _tensors(
                    "the result of vmap", func(*tree.unflatten(structure, covered), **kwargs)
                )
                peeled = [trace.peel(y) for y in results]
                changed = [i for i in mapped if covered[i]._cell.value is not before[i]]
                writes = {i: trace.peel(covered[i]) for i in changed}
            for i, part in writes.items():  # such as the running statistics of stacked models
                x = leaves[i]
                target = x if size == total else x.narrow(dims[i], start, size)
                assign(target, _joined([part], [(start, size)], dims[i]))
            return peeled, nesting

        total, step = sizes[0], chunk_size or max(sizes[0], 1)
        spans = [(start, min(step, total - start)) for start in range(0, max(total, 1), step)]
        if randomness == "same" and len(spans) > 1:
            raise ValueError("randomness='same' cannot be kept across chunks: leave chunk_size out")
        chunks = [run(*span) for span in spans]
        nesting = chunks[0][1]
        places = tree.leaves_like(nesting, out_dims, "out_dims and the result of vmap", spread=True)
        columns = zip(*(results for results, _ in chunks), strict=True)
        return tree.unflatten(
            nesting,
            [_joined(parts, spans, dim) for parts, dim in zip(columns, places, strict=True)],
        )

    return transformed


def _batch_first(x: Any, dim: int) -> Tensor:
    if not isinstance(x, Tensor) or x.ndim == 0:
        raise ValueError(f"vmap cannot map over {x!r:.40}, which has no axes: give it in_dims None")
    return moved(x._snapshot(), axis_of(dim, x.ndim), 0)


def _joined(
    parts: Sequence[tuple[Tensor, Any]], spans: list[tuple[int, int]], dim: int | None
) -> Tensor:
    """One result of vmap, from its chunks."""
    if dim is None:
        if parts[0][1] is not None:
            raise ValueError("out_dims is None for a result that differs from example to example")
        return parts[0][0]._snapshot()
    pairs = zip(parts, spans, strict=True)
    batches = [
        y if layer else broadcast(y, shape=(size, *y.shape)) for (y, layer), (_, size) in pairs
    ]
    whole = cat(batches) if len(batches) > 1 else batches[0]
    return moved(whole, 0, axis_of(dim, whole.ndim))._snapshot()


def _basis(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Every way to put a 1 in one element of these tensors, stacked along a new first axis."""
    sizes = [x.numel() for x in tensors]
    blocks = eye(sum(sizes), device=tensors[0].device).split(sizes, dim=1)
    return [
        reshape(block.to(x.dtype), shape=(sum(sizes), *x.shape))
        for block, x in zip(blocks, tensors, strict=True)
    ]


def _nested(blocks: list[list[Tensor]], outputs: Any, inputs: Any) -> Any:
    """blocks[output][input], reshaped and nested: the outputs' structure around the inputs'."""
    (ys, outer), (xs, inner) = tree.flatten(outputs), tree.flatten(inputs)
    shaped = [
        [block.reshape(y.shape + x.shape).clone() for block, x in zip(row, xs, strict=True)]
        for row, y in zip(blocks, ys, strict=True)
    ]
    return tree.unflatten(outer, [tree.unflatten(inner, row) for row in shaped])


def jacrev(
    func: Function, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Function:
    """The Jacobian, row by row in reverse mode: best with fewer outputs than inputs."""

    @functools.wraps(func, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        partial, x = _chosen(func, argnums, args, kwargs)
        value, pullback, *aux = vjp(partial, x, has_aux=has_aux)
        ys, structure = tree.flatten(value)
        stacks, _ = tree.flatten(
            vmap(pullback, chunk_size=chunk_size)(tree.unflatten(structure, _basis(ys)))
        )
        by_input = [stack.split([y.numel() for y in ys]) for stack in stacks]
        jacobian = _nested([list(row) for row in zip(*by_input, strict=True)], value, x)
        return (jacobian, *aux) if has_aux else jacobian

    return transformed


def jacfwd(
    func: Function, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    """The Jacobian, column by column in forward mode: best with fewer inputs than outputs."""

    @functools.wraps(func, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        partial, x = _chosen(func, argnums, args, kwargs)
        xs, structure = _tensors("jacfwd", x)

        def pushforward(t: Any) -> Any:
            return jvp(partial, (x,), (t,), has_aux=has_aux)

        own = 0 if randomness == "different" else None  # else all columns share value and aux
        out_dims = (own, -1, own) if has_aux else (own, -1)
        batched = vmap(pushforward, out_dims=out_dims, randomness=randomness)
        value, stacks, *aux = batched(tree.unflatten(structure, _basis(xs)))
        if own is not None:
            value, aux = tree.tree_map(lambda copies: copies[0], (value, aux))
        blocks = [
            list(stack.split([v.numel() for v in xs], dim=-1)) for stack in tree.flatten(stacks)[0]
        ]
        jacobian = _nested(blocks, value, x)
        return (jacobian, *aux) if has_aux else jacobian

    return transformed


def hessian(func: Function, argnums: Argnums = 0) -> Function:
    """The matrix of second derivatives: forward mode over reverse mode."""
    return jacfwd(jacrev(func, argnums), argnums)
