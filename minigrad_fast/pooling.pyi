from collections.abc import Sequence

from minigrad_fast.elementwise import Elementwise, Head
from minigrad_fast.operand import Operand, Shape

class MaxPool(Head):
    def __init__(
        self,
        t: Operand,
        x: Operand,
        window: Sequence[Shape],
        spread: bool = False,
        tail: Elementwise | None = None,
    ) -> None: ...
