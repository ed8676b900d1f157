"""A compiled program as one node of the tape, with a compiled backward pass."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import ref

from minigrad.compiler.ir import Graph, Var
from minigrad.compiler.passes import lower
from minigrad.compiler.passes.dead_code import remove_dead_code
from minigrad.compiler.plan import Executable
from minigrad.compiler.staging import Staging
from minigrad.core.bundle import Bundle, Result
from minigrad.core.cell import lasting
from minigrad.core.errors import TraceError
from minigrad.core.handle import wrap
from minigrad.core.reverse import Node, backpropagate
from minigrad.core.spec import Array
from minigrad.core.state import state
from minigrad.core.twins import twin
from minigrad.ops.linear import filled

if TYPE_CHECKING:
    from minigrad.api.tensor import Tensor
    from minigrad.backends.base import Backend


def spent_among(nodes: Sequence[Node | None], since: int = 0) -> set[Node]:
    """Those that `backward()` has been through already, looking at no node older than `since`."""
    seen, stack = set(), [node for node in nodes if node]
    while stack:
        if (node := stack.pop()) not in seen and node.number >= since:
            seen.add(node)
            stack += filter(None, node.parents)
    spent: set[Node] = set()
    for node in sorted(seen, key=lambda node: node.number):
        if node.saved is None or not spent.isdisjoint(node.parents):
            spent.add(node)
    return spent.intersection(nodes)


class Pullback:
    """The backward pass of a function that `staging` is still tracing.

    It ends at `leaves`, the nodes of the inputs that require gradients. With `recompute`, it starts
    again from the inputs or the result; without, the forward pass must also return what it needs.
    """

    has_one_node_per_input = True  # else a replay cannot tell where a gradient belongs
    result: Var | None = None  # the function's own, if it is kept rather than recomputed

    def __init__(
        self,
        staging: Staging,
        results: Sequence[Tensor],
        leaves: Sequence[Node],
        recompute: bool,
        backend: Backend,
    ) -> None:
        self.backend, forward_length = backend, len(staging.equations)
        self.parts: dict[tuple[bool, ...], Graph] = {}
        self.live = [j for j, y in enumerate(results) if y._node]
        seeds = [staging.parameter(results[j]._cell.spec) for j in self.live]
        roots: list[Any] = [(results[j]._node, g) for j, g in zip(self.live, seeds, strict=True)]
        links = [(leaf, leaf.parents, leaf.hooks) for leaf in leaves]
        autocast = state.autocast
        try:
            state.autocast = ()  # it is meant for the forward pass alone
            for leaf in leaves:
                leaf.parents = leaf.hooks = ()  # the tape goes on from there, and runs their hooks
            found = backpropagate(roots, leaves, retain_graph=True)
        finally:
            state.autocast = autocast
            for leaf, parents, hooks in links:
                leaf.parents, leaf.hooks = parents, hooks
        self.reached = [k for k, leaf in enumerate(leaves) if leaf in found]
        self.seeds: list[Var] = [g._value for g in seeds]
        gradients = [staging.var_of(found[leaves[k]]._value) for k in self.reached]

        first = 0 if recompute else forward_length
        self.graph = closed(Graph(self.seeds, staging.equations[first:], gradients))
        if recompute and len(results) == 1:
            self._read_result(staging.var_of(results[0]._value))
        self.residuals = self.graph.inputs[len(seeds) :]  # the inputs, or values kept for it

    def _read_result(self, y: Var) -> None:
        """Keep the result in place of the inputs, as for tanh, if that takes no more memory."""
        rest = [equation for equation in self.graph.equations if equation.outputs != [y]]
        shorter = closed(Graph(self.seeds, rest, self.graph.outputs))
        before, after = (sum(x.spec.nbytes for x in g.inputs) for g in (self.graph, shorter))
        if len(rest) < len(self.graph.equations) and after <= before:
            self.graph, self.result = shorter, y

    @property
    def whole(self) -> Graph:
        """The backward pass as a function of the inputs, so that it can be differentiated."""
        return self.graph

    def part(self, wanted: tuple[bool, ...]) -> Graph:
        """What the `whole` does for the gradients that are wanted."""
        if wanted not in self.parts:
            whole = self.whole
            outputs = list(itertools.compress(whole.outputs, wanted))
            self.parts[wanted] = remove_dead_code(Graph(whole.inputs, whole.steps, outputs))
        return self.parts[wanted]

    @cached_property
    def executable(self) -> Executable:
        """Compiled when first needed."""
        return self.backend.load(lower(self.graph))

    def attach(
        self,
        name: str,
        results: list[Tensor],
        parents: Sequence[Node | None],
        known: dict[Var, Any],
    ) -> None:
        """Give fresh results their node. `known` has (array, node) for each input."""
        if self.reached:
            inputs, arrays = {}, []
            for x in self.residuals:
                array, parent = (results[0]._cell.value, None) if x is self.result else known[x]
                arrays.append(array := lasting(array))
                inputs[x] = array, parent
            node = _Compiled(self, name, [parents[k] for k in self.reached], (inputs, arrays))
            if self.result is not None:  # weakly, or the node would hold itself
                inputs[self.result] = inputs[self.result][0], ref(node)
            for j in self.live:
                results[j]._node = node if len(self.live) == 1 else Result(node, j)


def closed(graph: Graph) -> Graph:
    """Without dead code, and with whatever it reads but does not make added to its inputs."""
    graph = remove_dead_code(graph)
    made = {y for equation in graph.equations for y in equation.outputs}
    read = [*(x for equation in graph.equations for x in equation.inputs), *graph.outputs]
    inputs = dict.fromkeys(
        [*graph.inputs, *(x for x in read if x not in made and x.constant is None)]
    )
    return Graph(list(inputs), graph.steps, graph.outputs)


class _Compiled(Node):
    """`saved` has (array, node) for the inputs of the `whole`, and the residuals' arrays."""

    def __init__(
        self, pullback: Pullback, name: str, parents: Sequence[Node | None], saved: Any
    ) -> None:
        super().__init__(parents)
        self.pullback, self.name, self.saved = pullback, name, saved

    @twin
    def pull_back(self, g: Any, wanted: Sequence[bool], create_graph: bool) -> Sequence[Any]:
        """Run the compiled backward pass, or replay it where a trace must follow."""
        pullback, (inputs, residuals) = self.pullback, self.saved
        if create_graph and not pullback.has_one_node_per_input:
            raise TraceError(
                f"create_graph=True cannot go through the compiled {self.name}, which uses a view "
                "or a detach() of a tensor from outside (take that inside the function), or "
                "returns a copy of an input as a new leaf (make that outside)"
            )
        seeds = [g]
        if isinstance(g, Bundle):
            seeds = [
                g[j] if j in g else filled(x.spec, 0)
                for j, x in zip(pullback.live, pullback.seeds, strict=True)
            ]
        if create_graph or state.staging is not None or any([seed._cell.trace for seed in seeds]):
            pairs = [inputs[x] for x in pullback.whole.inputs[len(seeds) :]]
            given = [wrap(x, node() if isinstance(node, ref) else node) for x, node in pairs]
            sent = iter(pullback.part(tuple(wanted)).replay([*seeds, *given]))
            return [next(sent) if is_wanted else None for is_wanted in wanted]
        arrays: list[Array] = [seed._cell.value for seed in seeds] + residuals
        return list(map(wrap, state.backend.execute(pullback.executable, arrays)))

    backward = pull_back  # a twin is found by its name, and `Operation`'s has this one
