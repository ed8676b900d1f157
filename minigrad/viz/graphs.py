"""The picture of a computation, and of its backward pass one step at a time."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any, overload

from minigrad.api.gradients import seed
from minigrad.core.bundle import Bundle
from minigrad.core.grad_mode import no_grad
from minigrad.core.spec import Spec
from minigrad.viz.readers import Reader, TapeReader, TensorReader, ValueReader, reader_of
from minigrad.viz.svg import Arrow, Box, Diagram, Picture, draw, shortened

SHOWN_OF_HUGE = 6  # the nodes next to the result that a summary still draws
MOST_COUNTED = 8
MOST_STEP_NODES = 60


def graph(
    subject: Any,
    names: Any = None,
    *,
    partials: bool = False,
    direction: str | None = None,
    max_nodes: int = 120,
) -> Picture:
    """Draw the graph of a `Value`, a tensor, a `Program`, or one of a program's `stages()`.

    `names` labels the nodes: a dict such as `{"w": w}` or `locals()`, a module, or a list of those.
    `partials` writes each local derivative on its edge, for a `Value`. `direction` is "right" or
    "down"; by default it is whichever fits the page. Past `max_nodes`, the graph is summarised.
    """
    reader = reader_of(subject, names)
    if partials and not isinstance(reader, ValueReader):
        raise ValueError("partials=True needs a Value: a tensor's local derivative is a matrix")
    if max_nodes < 1:
        raise ValueError(f"max_nodes must be at least 1, not {max_nodes}")
    count = len(reader.nodes)
    description = f"The graph of {reader.subject}, with {count:,} node{'s' * (count != 1)}"
    if count <= max_nodes:
        diagram = [reader.box(node) for node in reader.nodes], _arrows(reader, partials)
        return draw([diagram], [description], direction)[0]
    summary = _summary(reader, min(SHOWN_OF_HUGE, max_nodes - 1))
    return draw([summary], [f"{description}, summarised"], direction)[0]


def _arrows(reader: Reader, partials: bool) -> list[Arrow]:
    index = {node: i for i, node in enumerate(reader.nodes)}
    return [
        Arrow(index[parent], i, ValueReader.show(node.partials[k]) if partials else "")
        for node, i in index.items()
        for k, parent in enumerate(reader.parents(node))
        if parent is not None
    ]


def _summary(reader: Reader, kept: int) -> Diagram:
    """The last nodes in full, and one box that counts all those before them."""
    hidden = len(reader.nodes) - kept
    counts = Counter(map(reader.operation, reader.nodes[:hidden])).most_common()
    if len(counts) > MOST_COUNTED:
        counts[MOST_COUNTED - 1 :] = [("others", sum(n for _, n in counts[MOST_COUNTED - 1 :]))]
    width, blank = max(len(f"{n:,}") for _, n in counts), "\xa0"  # a browser drops plain spaces
    lines = tuple(f"{n:{blank}>{width},} {shortened(operation)}" for operation, n in counts)
    index = {node: i for i, node in enumerate(reader.nodes[hidden:], start=1)}
    arrows = dict.fromkeys(
        Arrow(index.get(parent, 0), i)
        for node, i in index.items()
        for parent in reader.parents(node)
        if parent is not None
    )
    return [Box(f"{hidden:,} earlier nodes", lines, "summary"), *map(reader.box, index)], [*arrows]


class Steps(Sequence[Picture]):
    """The pictures of a backward pass. A notebook lists the steps, and a click opens each."""

    def __init__(self, pictures: list[Picture], captions: list[list[str]]) -> None:
        self._pictures, self._captions = pictures, captions

    @overload
    def __getitem__(self, i: int) -> Picture: ...
    @overload
    def __getitem__(self, i: slice) -> Steps: ...
    def __getitem__(self, i: int | slice) -> Picture | Steps:
        if isinstance(i, slice):
            return Steps(self._pictures[i], self._captions[i])
        return self._pictures[i]

    def __len__(self) -> int:
        return len(self._pictures)

    def __repr__(self) -> str:
        return "\n".join("\n    ".join(caption) for caption in self._captions)

    def _repr_html_(self) -> str:
        parts = []
        for i, (picture, (title, *sums)) in enumerate(zip(self, self._captions, strict=True)):
            lines = "".join(f"<br>{escape(line)}" for line in sums)
            parts.append(
                f'<details{" open" * (i in (1, len(self) - 1))} style="margin:4px 0px">'
                f'<summary style="cursor:pointer;font-family:monospace"><b>{escape(title)}</b>'
                f"{lines}</summary>{picture._repr_html_()}</details>"
            )
        return "\n".join(parts)


def backward_steps(result: Any, names: Any = None, *, direction: str | None = None) -> Steps:
    """Draw the backward pass from a `Value` or a one-element tensor, one picture for each node.

    It starts from gradients of zero, and changes no `.grad`. `names` and `direction` are as in
    `graph`. For a tensor, call it before `backward()`, which frees what the pass needs.
    """
    reader = reader_of(result, names)
    if not isinstance(reader, (ValueReader, TensorReader)):
        raise TypeError("a program has no backward pass to step through: draw program.grad()")
    if len(reader.nodes) > MOST_STEP_NODES:
        raise ValueError(
            f"backward_steps draws up to {MOST_STEP_NODES} nodes, and this graph has "
            f"{len(reader.nodes):,}. Take a smaller example, or see it whole with viz.graph."
        )
    boxes = [reader.box(node) for node in reader.nodes]
    arrows = _arrows(reader, partials=isinstance(reader, ValueReader))
    walk = _value_walk(reader) if isinstance(reader, ValueReader) else _tensor_walk(reader, result)
    frames: list[Diagram] = []
    captions = []
    with no_grad():
        for step, (active, gradients, sums) in enumerate(walk):
            i = reader.nodes.index(active)
            shown = [
                dataclasses.replace(box, gradient=f"grad {gradients.get(node, '?')}")
                for node, box in zip(reader.nodes, boxes, strict=True)
            ]
            shown[i] = dataclasses.replace(shown[i], kind="active")
            sending = [dataclasses.replace(a, active=step > 0 and a.end == i) for a in arrows]
            frames.append((shown, sending))
            what = f"back through {boxes[i].title}" if step else "start at the result"
            captions.append([f"Step {step}: {what}", *sums])
    return Steps(draw(frames, [". ".join(lines) for lines in captions], direction), captions)


Walk = Iterator[tuple[Any, dict[Any, str], list[str]]]  # a node, the gradients so far, what it did


def _start(reader: TapeReader) -> list[str]:
    return [f"{reader.operand(reader.nodes[-1])}.grad = 1"]


def _value_walk(reader: ValueReader) -> Walk:
    root, show = reader.nodes[-1], reader.show
    gradients = dict.fromkeys(reader.nodes, 0.0) | {root: 1.0}
    yield root, {x: show(g) for x, g in gradients.items()}, _start(reader)
    for node in reversed(reader.nodes):
        sums = []
        for parent, partial in zip(node.parents, node.partials, strict=True):
            gradients[parent] += gradients[node] * partial
            y, x = reader.operand(node), reader.operand(parent)
            sums.append(
                f"{x}.grad += {y}.grad * ∂{y}/∂{x} = {show(gradients[node])} * {show(partial)}"
                f", which makes it {show(gradients[parent])}"
            )
        if sums:
            yield node, {x: show(g) for x, g in gradients.items()}, sums


def _tensor_walk(reader: TensorReader, result: Any) -> Walk:
    if any(node.saved is None for node in reader.nodes):
        raise RuntimeError(
            "backward() has freed the tensors that this graph saved. Call backward_steps first, "
            "or pass retain_graph=True to backward()."
        )
    if any(node.hooks for node in reader.nodes):
        raise RuntimeError("backward_steps cannot follow a tensor's hooks: remove them first")
    if result.numel() != 1:
        raise ValueError(
            f"a backward pass starts from one number, not from shape {result.shape}: use .sum()"
        )

    def show(g: Any) -> str:
        return "one for each result" if isinstance(g, Bundle) else reader.show(g)

    root = reader.nodes[-1]
    gradients = {root: seed(result, None)}
    yield root, {root: show(gradients[root])}, _start(reader)
    for node in reversed(reader.nodes):
        if node.parents and node in gradients:
            wanted = [parent is not None for parent in node.parents]
            sent, sums = node.backward(gradients[node], wanted, False), []
            for parent, g in zip(node.parents, sent, strict=True):
                if parent is not None and g is not None:
                    gradients[parent] = gradients[parent] + g if parent in gradients else g
                    spec = "" if isinstance(g, Bundle) else f"{Spec.of(g)}: "
                    sums.append(f"{reader.operand(parent)}.grad += {spec}{show(g)}")
            yield node, {x: show(g) for x, g in gradients.items()}, sums
