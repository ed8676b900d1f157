"""The errors of the engine, and a way to point at the user's own line."""

from __future__ import annotations

import linecache
import os
import sys
import warnings
from types import FrameType

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class ShapeError(RuntimeError, ValueError):
    """Shapes that do not fit. PyTorch raises the first base class and NumPy the second."""


class DTypeError(RuntimeError, TypeError):
    """A dtype that an operation does not take."""


class TraceError(RuntimeError):
    """Something that cannot be done inside `jit`, `trace` or a transform."""


def _user_frame() -> tuple[FrameType, int]:
    """The nearest frame outside minigrad, and how many calls away from our caller it is."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back is not None and (
        frame.f_code.co_filename.startswith(_PACKAGE)
        or frame.f_globals.get("__name__") == "contextlib"
    ):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def user_line() -> str:
    """The line of the user's code that led here, as a traceback would show it."""
    frame, _ = _user_frame()
    path, number = frame.f_code.co_filename, frame.f_lineno
    return f'  File "{path}", line {number}\n    {linecache.getline(path, number).strip()}'


def warn(message: str) -> None:
    """Warn, naming the user's line rather than ours."""
    warnings.warn(message, UserWarning, stacklevel=_user_frame()[1])
