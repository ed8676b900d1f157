"""Hands the twins of `minigrad_fast/tape.pyx` the classes that they work on."""

from minigrad.backends.base import gpu_backend
from minigrad.backends.reference import REFERENCE
from minigrad.core.cell import Cell, Shared
from minigrad.core.handle import Handle
from minigrad.core.primitive import PRIMITIVES
from minigrad.core.reverse import _ALREADY_FREED, Operation
from minigrad.core.spec import Size, Spec
from minigrad.ops.elementwise import Elementwise, matched
from minigrad_fast import tape

tape.meet(
    reference=REFERENCE, Tensor=Handle._public_class, Cell=Cell, Shared=Shared, Spec=Spec,
    Size=Size, Operation=Operation, Elementwise=Elementwise, matched=matched,
    primitives=PRIMITIVES, already_freed=_ALREADY_FREED, gpu_backend=gpu_backend,
)  # fmt: skip
