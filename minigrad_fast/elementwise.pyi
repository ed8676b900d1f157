from collections.abc import Sequence
from typing import Any

from minigrad_fast.kernel import Kernel
from minigrad_fast.operand import Operand, Shape

class Elementwise(Kernel):
    def __init__(
        self,
        dtype: Any,
        shape: Shape,
        inputs: Sequence[Operand],
        formula: Sequence[tuple[str, Sequence[int], bool]],
        results: Sequence[tuple[int, Any]],
        rows: Shape | None = None,
    ) -> None: ...

class Head(Kernel): ...
