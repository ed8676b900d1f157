"""The student's copy of an exercise set, made from its one source in nbgrader's format."""

from __future__ import annotations

import re


def _region(name: str) -> re.Pattern[str]:
    return re.compile(rf"^([ \t]*).*BEGIN {name}.*\n(?:.*\n)*?.*END {name}.*$", re.MULTILINE)


_SOLUTION, _HIDDEN_TESTS = _region("SOLUTION"), _region("HIDDEN TESTS")
_MARK_SCHEME = _region("MARK SCHEME")


def blanked(source: str, is_code: bool) -> str:
    """A cell's text as a student gets it: with nbgrader's stubs, and nothing that is hidden."""
    stub = r"\1# YOUR CODE HERE\n\1raise NotImplementedError()" if is_code else "YOUR ANSWER HERE"
    source = _SOLUTION.sub(stub, source)
    return _MARK_SCHEME.sub("", _HIDDEN_TESTS.sub("", source)).rstrip()
