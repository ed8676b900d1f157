"""The student's and the instructor's copy of a notebook, both made from its one source."""

from __future__ import annotations

import hashlib
import json
import posixpath
import re
from collections.abc import Callable
from typing import Any


def _region(name: str) -> re.Pattern[str]:
    return re.compile(rf"^([ \t]*).*BEGIN {name}.*\n(?:.*\n)*?.*END {name}.*$", re.MULTILINE)


_SOLUTION, _HIDDEN_TESTS = _region("SOLUTION"), _region("HIDDEN TESTS")
_FILE_LINK = re.compile(r"(?<!!)\[([^\]]*)\]\((?!\w+:)([\w./-]+\.ipynb|\.\./[\w./-]+)(?:#[^)]*)?\)")


def blanked(source: str, is_code: bool) -> str:
    """A cell's text as a student gets it: with nbgrader's stubs, and without hidden tests."""
    stub = r"\1# YOUR CODE HERE\n\1raise NotImplementedError()" if is_code else "YOUR ANSWER HERE"
    return _HIDDEN_TESTS.sub("", _SOLUTION.sub(stub, source)).rstrip()


def _relinked(text: str, name: str, alone: bool = False) -> str:
    """Links that would lead nowhere in a copy of the notebook `name`, turned into words."""

    def words(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), link[2]))
        if target.startswith("../"):
            return f"{link[1]} (`{target.removeprefix('../')}` in minigrad's repository)"
        return link[1] if alone else link[0]

    return _FILE_LINK.sub(words, text)


def _rewritten(notebook: bytes, change: Callable[[str, dict[str, Any]], str]) -> bytes:
    content = json.loads(notebook)
    for cell in content["cells"]:
        cell["source"] = change("".join(cell["source"]), cell).splitlines(keepends=True)
    return (json.dumps(content, indent=1, sort_keys=True, ensure_ascii=False) + "\n").encode()


def for_student(notebook: bytes, name: str) -> bytes:
    """A lesson, or a set without solutions, rubrics or hidden tests. `name` is its path."""

    def change(source: str, cell: dict[str, Any]) -> str:
        is_code = cell["cell_type"] == "code"
        if "nbgrader" in cell["metadata"]:
            cell["metadata"]["deletable"] = False  # marks go to this cell, and not to a new one
            source = blanked(source, is_code)
        return source if is_code else _relinked(source, name)

    return _rewritten(notebook, change)


def for_instructor(notebook: bytes, name: str, secret: str) -> bytes:
    """The set as an assignment that stands alone, with hidden seeds that follow from `secret`."""

    def private(seed: re.Match[str], cell: dict[str, Any]) -> str:
        text = f"{secret} {name} {cell['metadata']['nbgrader']['grade_id']} {seed[0]}"
        return f"seed={int(hashlib.sha256(text.encode()).hexdigest()[:12], 16)}"

    def change(source: str, cell: dict[str, Any]) -> str:
        if cell["cell_type"] != "code":
            return _relinked(source, name, alone=True)
        return _HIDDEN_TESTS.sub(
            lambda tests: re.sub(r"\bseed=\d+", lambda seed: private(seed, cell), tests[0]), source
        )

    return _rewritten(notebook, change)
