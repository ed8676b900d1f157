"""What the plots share: colours, axes, and labels that stay text."""

from __future__ import annotations

import base64
import io
import sys
from typing import TYPE_CHECKING

from minigrad.viz.svg import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart under colour blindness, and three more.
PALETTE = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#b8ad1f", "#555555",
    "#6a3d9a", "#8c564b",
)  # fmt: skip


def colour(i: int) -> str:
    """The colour of curve or class number `i`."""
    return PALETTE[i % len(PALETTE)]


def axes(ax: Axes | None, width: float = 6.0, height: float = 3.4) -> Axes:
    """The axes that were given, or those of a new figure of this size in inches."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def lighten(ax: Axes) -> None:
    """Faint lines behind the data, in place of a frame."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", alpha=0.25)
    ax.set_axisbelow(True)


def plain(label: object) -> str:
    """A user's label, safe from matplotlib, which reads $...$ as a formula and hides _names."""
    text = shortened(label, 40).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def show(description: str) -> None:
    """`plt.show()` for the current figure, with a description for readers who cannot see it.

    In a notebook the description is the picture's alt text and its plain-text form.
    """
    import matplotlib.pyplot as plt

    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        plt.show()
        return
    figure, picture = plt.gcf(), io.BytesIO()
    figure.savefig(picture, format="png", dpi=90, bbox_inches="tight", metadata={"Software": None})
    plt.close(figure)
    sys.modules["IPython"].display.display(
        {"image/png": base64.b64encode(picture.getvalue()).decode(), "text/plain": description},
        metadata={"image/png": {"alt": description}},
        raw=True,
    )
