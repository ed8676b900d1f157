"""`Parameter`: a tensor that a module knows to be one of its weights."""

from __future__ import annotations

from minigrad.api.arguments import check_tensor
from minigrad.api.creation import zeros
from minigrad.api.tensor import Tensor
from minigrad.core.state import state

__all__ = ["Parameter"]


class Parameter(Tensor):
    """A leaf that shares the memory of `data`. Assigned to a module, it joins `parameters()`."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        source = zeros(0) if data is None else check_tensor("Parameter", data)
        self._cell, self._born = source.detach()._cell, state.level
        self.requires_grad_(requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
