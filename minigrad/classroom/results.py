"""What a check found, how that is shown, and the list of what is left to do."""

from __future__ import annotations

import dataclasses
import os
from typing import Literal

Status = Literal["passed", "not started", "wrong", "raised", "refused", "skipped"]

_MARKS = {"passed": "✓", "not started": "○", "skipped": "○"}
_latest: dict[str, Result] = {}


@dataclasses.dataclass(frozen=True, repr=False)
class Result:
    """The outcome of one check. It prints as the feedback that a student sees.

    `status` is "passed", "not started", "wrong", "raised", "refused" (it used what the exercise
    forbids) or "skipped" (a compiled answer, on a machine with no compiler).
    """

    title: str
    status: Status
    details: str = ""
    hint: str = ""

    def __repr__(self) -> str:
        body = [*self.details.splitlines(), *([f"Hint: {self.hint}"] if self.hint else [])]
        return "\n".join([_headline(self), *(f"  {line}".rstrip() for line in body)])


class CheckFailed(AssertionError):
    """What `Exercise.check` raises under nbgrader. `result` holds the feedback."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the checker's own frames."""
        return str(self.result).splitlines()


def _headline(result: Result) -> str:
    return f"{_MARKS.get(result.status, '✗')} {result.title}: {result.status}"


def report(result: Result) -> None:
    """Print a result. Under nbgrader, which gives marks to any cell that ends quietly, raise."""
    _latest[result.title] = result
    if result.status != "passed" and os.environ.get("NBGRADER_EXECUTION"):
        raise CheckFailed(result)
    print(result)


def summary() -> None:
    """Print how many of the exercises checked so far have passed, and list the others."""
    left = [result for result in _latest.values() if result.status != "passed"]
    if not _latest:
        print("Nothing has been checked yet. Run the cells above first.")
        return
    print(f"{len(_latest) - len(left)} of {len(_latest)} passed.", end=" ")
    print("Still to do:" if left else "Well done! Only written answers are not checked here.")
    for result in left:
        print(f"  {_headline(result)}")
