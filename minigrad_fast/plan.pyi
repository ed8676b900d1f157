from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from minigrad_fast.kernel import Kernel
from minigrad_fast.operand import Shape

class Plan:
    def __init__(
        self,
        inputs: Sequence[tuple[Any, Shape]],
        constants: Sequence[NDArray[Any]],
        outputs: Sequence[tuple[Any, Shape]],
        arena: int,
        steps: Sequence[tuple[Kernel | Callable[..., None], Sequence[Any]]],
        updates: Sequence[tuple[int, int, bool]] = (),
    ) -> None: ...
    def run(
        self, arrays: Sequence[NDArray[Any]], seconds: NDArray[Any] | None = None
    ) -> list[NDArray[Any]]: ...
    def update(
        self, holders: list[Any], attribute: str, seconds: NDArray[Any] | None = None
    ) -> list[NDArray[Any]] | None: ...

def all_identical(
    holders: list[Any], keys: list[Any], expected: list[Any], missing: object
) -> bool: ...
