"""A small tensor as a grid of coloured numbers: red is positive, blue negative, deep is large."""

from __future__ import annotations

import math
from html import escape

import numpy as np

from minigrad.api import printing
from minigrad.api.tensor import Tensor
from minigrad.core.errors import TraceError
from minigrad.core.spec import Spec
from minigrad.viz.arrays import Numbers, numbers
from minigrad.viz.table import number

MOST_ELEMENTS, LONGEST_SIDE, MOST_MATRICES = 256, 16, 12
SHADES = 8  # few, so that a last bit seldom changes one
_INDEX = "padding:2px 6px;font-weight:normal;font-size:10px;opacity:0.65;text-align:right"


def tensor_html(x: Tensor) -> str | None:
    """The grid, or None where text is better: one number, many, or print options that were set."""
    if (
        not 1 < x.numel() <= MOST_ELEMENTS
        or max(x.shape[-2:]) > LONGEST_SIDE
        or math.prod(x.shape[:-2]) > MOST_MATRICES
        or printing._options != printing._DEFAULTS
    ):
        return None
    try:
        array = numbers(x)
    except TraceError:
        return None
    largest = float(np.abs(array[np.isfinite(array)].astype(float)).max(initial=0)) or 1.0
    notes = [str(Spec.of(x)), *[str(x.device)] * x.is_cuda]
    notes += [f"grad_fn={x.grad_fn}"] if x.grad_fn else ["requires_grad=True"] * x.requires_grad
    matrices = [
        _matrix(array[index], str(list(index)) if index else "", largest)
        for index in np.ndindex(array.shape[:-2])
    ]
    return "\n".join(
        [f'<div style="font-family:monospace">{escape(", ".join(notes))}</div>', *matrices]
    )


def _matrix(array: Numbers, corner: str, largest: float) -> str:
    def index(text: object) -> str:
        return f'<th style="{_INDEX}">{text}</th>'

    def row(first: object, cells: str) -> str:
        return f'<tr style="background:transparent">{index(first) * (array.ndim > 1)}{cells}</tr>'

    rows = [row(corner, "".join(map(index, range(array.shape[-1]))))]
    for i, values in enumerate(np.atleast_2d(array).tolist()):
        rows.append(row(i, "".join(_cell(value, largest) for value in values)))
    return (
        '<table style="display:inline-table;margin:0px 16px 6px 0px;font-family:monospace">\n'
        + "\n".join(rows)
        + "</table>"
    )


def _cell(value: float, largest: float) -> str:
    if math.isfinite(value):
        strength = 0.56 * round(SHADES * abs(value) / largest) / SHADES
        fill = f"{'60,130,230' if value < 0 else '235,90,50'},{strength:.2f}"
    else:
        fill = "128,128,128,0.35"
    text = number(value) if isinstance(value, float) else value
    return f'<td style="padding:4px 8px;background-color:rgba({fill})">{text}</td>'
