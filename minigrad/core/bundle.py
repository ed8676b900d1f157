"""One node with several results.

The backward walk knows one gradient for each node. So each result gets a small node of its own,
which passes its gradient on inside a `Bundle`; adding bundles collects them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from minigrad.core.reverse import Node


class Bundle(dict[int, Any]):
    """The gradients of a node's results, by position. A result that was not used is missing."""

    def __add__(self, other: Bundle) -> Bundle:
        return Bundle(self | other)


class Result(Node):
    """Result number `position` of `node`."""

    def __init__(self, node: Node, position: int) -> None:
        super().__init__((node,))
        self.name, self.position = node.name, position

    def backward(self, g: Any, wanted: Sequence[bool], create_graph: bool) -> Sequence[Any]:
        """Label the gradient with this result's position."""
        return (Bundle({self.position: g}),)
