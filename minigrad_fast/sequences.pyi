from minigrad_fast.kernel import Kernel
from minigrad_fast.operand import Operand

class AlongAxis(Kernel):
    def __init__(self, name: str, x: Operand, axis: int, backwards: bool = False) -> None: ...

class GatedScan(Kernel):
    def __init__(self, a: Operand, b: Operand, reverse: bool) -> None: ...
