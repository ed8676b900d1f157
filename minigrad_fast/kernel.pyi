from minigrad_fast.operand import Operand

class Kernel:
    ports: tuple[Operand, ...]
    written: tuple[int, ...]
    inputs: int
