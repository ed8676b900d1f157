from typing import Any

from minigrad_fast.kernel import Kernel
from minigrad_fast.operand import Operand, Shape

class Random(Kernel):
    def __init__(self, key: Operand, shape: Shape, dtype: Any) -> None: ...
