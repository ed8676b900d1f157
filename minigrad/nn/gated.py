"""The gated recurrent block as a layer. Its arithmetic is in `functional/gated.py`."""

from __future__ import annotations

from typing import Any

from minigrad.api.tensor import Tensor
from minigrad.nn import init
from minigrad.nn.functional.gated import EPS, fused_block
from minigrad.nn.layers import blank
from minigrad.nn.module import Module


class GatedBlock(Module):
    """Mixes [..., T, width] along T with a gated scan, then each position with two dense layers.

    Position t sees only positions up to t. `parameters()` come in the order of `F.fused_block`.
    """

    def __init__(
        self, width: int, eps: float = EPS, device: str | None = None, dtype: Any = None
    ) -> None:
        super().__init__()
        if width < 1:
            raise ValueError(f"GatedBlock needs a width of at least 1, not {width}")
        self.width, self.eps = width, eps
        self.wa, self.wb, self.wo, self.wf1, self.wf2 = (
            blank(rows * width, columns * width, device=device, dtype=dtype)
            for rows, columns in ((1, 1), (1, 1), (1, 1), (1, 2), (2, 1))
        )
        self.g1, self.g2, self.g3, self.g4 = (
            blank(width, device=device, dtype=dtype) for _ in range(4)
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw each matrix evenly from within 1 / sqrt(fan in) of zero, and set the gains to 1."""
        for w in (self.wa, self.wb, self.wo, self.wf1, self.wf2):
            init.uniform_(w, -(len(w) ** -0.5), len(w) ** -0.5)
        for gain in (self.g1, self.g2, self.g3, self.g4):
            init.ones_(gain)

    def forward(self, input: Tensor) -> Tensor:
        """[..., T, width] -> [..., T, width]"""
        matrices = self.wa, self.wb, self.wo, self.wf1, self.wf2
        return fused_block(input, *matrices, self.g1, self.g2, self.g3, self.g4, self.eps)

    def extra_repr(self) -> str:
        return self._settings("width", "eps")
