from minigrad_fast.kernel import Kernel
from minigrad_fast.operand import Operand, Shape

class Reduce(Kernel):
    def __init__(self, how: str, x: Operand, axes: Shape) -> None: ...
