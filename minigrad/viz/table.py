"""A table that prints as text and shows in a notebook as HTML. It needs only the standard library.

Styles are inline and colours are translucent, so a table takes the colours of the notebook's theme,
and looks the same before the notebook is trusted.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from html import escape
from numbers import Integral, Real

__all__ = ["Table"]

_NUMERIC = re.compile(r"[-+]?(\d|\.\d|nan$|inf$)|-?$")  # "1.5 ms" and "12%" line up as numbers do
_BAR_CHARACTERS, _BAR_PIXELS = 20, 120


def number(x: float, digits: int = 3) -> str:
    """A number in few digits, so that rounding in its last bits does not show. Never "-0"."""
    if 10**digits - 0.5 <= abs(x) < 1e6:
        return f"{x:.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{x + 0.0:.{digits}g}")


def _cell(value: object) -> str:
    if isinstance(value, Integral) and not isinstance(value, bool):
        return f"{int(value):,}"
    if isinstance(value, Real) and not isinstance(value, bool):
        return number(float(value))
    return "" if value is None else str(value).replace("\n", " ")


class Table:
    """Rows under named columns. Floats show three digits; pass strings for any other format.

    `highlight` is the index of a row to mark. `bars` holds a size for each row, drawn beside it
    relative to the largest. `note` is a line that goes underneath.
    """

    def __init__(
        self,
        title: str,
        columns: Sequence[str],
        rows: Iterable[Sequence[object]],
        *,
        highlight: int | None = None,
        bars: Iterable[float] | None = None,
        note: str = "",
    ) -> None:
        self.title, self.columns, self.rows = title, list(columns), [list(row) for row in rows]
        self.highlight, self.note = highlight, note
        self.bars = None if bars is None else [float(size) for size in bars]
        for i, row in enumerate(self.rows):
            if len(row) != len(self.columns):
                raise ValueError(f"row {i} has {len(row)} cells for {len(self.columns)} columns")
        if highlight is not None and not 0 <= highlight < len(self.rows):
            raise IndexError(f"there is no row {highlight} to highlight among {len(self.rows)}")
        if self.bars is not None and len(self.bars) != len(self.rows):
            raise ValueError(f"there are {len(self.bars)} bars for {len(self.rows)} rows")

    def _cells(self) -> tuple[list[list[str]], list[bool]]:
        """The text of the heading and of each row, and which columns hold numbers."""
        body = [[_cell(value) for value in row] for row in self.rows]
        numeric = [all(_NUMERIC.match(row[j]) for row in body) for j in range(len(self.columns))]
        return [[_cell(name) for name in self.columns], *body], numeric

    def _bar_lengths(self, full: int) -> list[int]:
        sizes = self.bars or [0.0] * len(self.rows)
        largest = max((size for size in sizes if 0 < size < math.inf), default=1.0)
        return [round(full * min(size / largest, 1)) if size > 0 else 0 for size in sizes]

    def __repr__(self) -> str:
        cells, numeric = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [self.title]
        for i, (row, bar) in enumerate(
            zip(cells, [0, *self._bar_lengths(_BAR_CHARACTERS)], strict=True), start=-1
        ):
            padded = [
                text.rjust(width) if right else text.ljust(width)
                for text, width, right in zip(row, widths, numeric, strict=True)
            ]
            mark = "" if self.highlight is None else "> " if i == self.highlight else "  "
            lines.append((mark + "  ".join([*padded, "#" * bar])).rstrip())
        return "\n".join([*lines, self.note]).strip("\n")

    def _repr_html_(self) -> str:
        (heading, *body), numeric = self._cells()

        def line(tag: str, row: list[str]) -> str:
            return "".join(
                f'<{tag} style="text-align:{"right" if right else "left"};white-space:pre">'
                f"{escape(text)}</{tag}>"
                for text, right in zip(row, numeric, strict=True)
            )

        rows = []
        for i, (row, length) in enumerate(zip(body, self._bar_lengths(_BAR_PIXELS), strict=True)):
            marked = ' style="background-color:rgba(240,140,0,0.3);font-weight:bold"'
            bar = f'<td><div style="width:{length}px;height:10px;background:#4c8fd6"></div></td>'
            rows.append(
                f"<tr{marked * (i == self.highlight)}>{line('td', row)}{bar * bool(self.bars)}</tr>"
            )
        return "\n".join(
            [
                f"<div><b>{escape(self.title)}</b></div>",
                '<table style="margin:4px 0px">',
                f"<thead><tr>{line('th', heading)}{'<th></th>' * bool(self.bars)}</tr></thead>",
                "<tbody>",
                *rows,
                "</tbody></table>",
                f"<div>{escape(self.note)}</div>",
            ]
        )
