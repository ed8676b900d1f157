from collections.abc import Sequence

from minigrad_fast.kernel import Kernel
from minigrad_fast.operand import Operand, Shape

class Paste(Kernel):
    def __init__(
        self,
        sources: Sequence[Operand],
        places: Sequence[Sequence[range]],
        shape: Shape,
        clear: bool,
    ) -> None: ...
