from minigrad_fast.elementwise import Elementwise, Head
from minigrad_fast.operand import Operand

class Matmul(Head):
    def __init__(self, a: Operand, b: Operand, tail: Elementwise | None = None) -> None: ...
