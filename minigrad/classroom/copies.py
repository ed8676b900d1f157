"""The student's and the instructor's copy of an exercise set, both made from its one source."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable
from typing import Any


def _region(name: str) -> re.Pattern[str]:
    return re.compile(rf"^([ \t]*).*BEGIN {name}.*\n(?:.*\n)*?.*END {name}.*$", re.MULTILINE)


_SOLUTION, _HIDDEN_TESTS = _region("SOLUTION"), _region("HIDDEN TESTS")
_LINK_OUT = re.compile(r"\[([^\]]*)\]\((?!\w+:)[^)]*\.ipynb[^)]*\)")


def blanked(source: str, is_code: bool) -> str:
    """A cell's text as a student gets it: with nbgrader's stubs, and without hidden tests."""
    stub = r"\1# YOUR CODE HERE\n\1raise NotImplementedError()" if is_code else "YOUR ANSWER HERE"
    return _HIDDEN_TESTS.sub("", _SOLUTION.sub(stub, source)).rstrip()


def _rewritten(notebook: bytes, change: Callable[[str, dict[str, Any]], str]) -> bytes:
    content = json.loads(notebook)
    for cell in content["cells"]:
        cell["source"] = change("".join(cell["source"]), cell).splitlines(keepends=True)
    return (json.dumps(content, indent=1, sort_keys=True, ensure_ascii=False) + "\n").encode()


def for_student(notebook: bytes) -> bytes:
    """The set without solutions, rubrics or hidden tests."""
    return _rewritten(notebook, lambda source, cell: blanked(source, cell["cell_type"] == "code"))


def for_instructor(notebook: bytes, secret: str) -> bytes:
    """The set as an assignment that stands alone, with hidden seeds that follow from `secret`."""

    def private(seed: re.Match[str], cell: dict[str, Any]) -> str:
        text = f"{secret} {cell['metadata']['nbgrader']['grade_id']} {seed[0]}"
        return f"seed={int(hashlib.sha256(text.encode()).hexdigest()[:12], 16)}"

    def change(source: str, cell: dict[str, Any]) -> str:
        if cell["cell_type"] != "code":
            return _LINK_OUT.sub(r"\1", source)
        return _HIDDEN_TESTS.sub(
            lambda tests: re.sub(r"\bseed=\d+", lambda seed: private(seed, cell), tests[0]), source
        )

    return _rewritten(notebook, change)
