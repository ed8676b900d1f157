"""Loss curves, after training or during it."""

from __future__ import annotations

import io
import math
import sys
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.viz.arrays import Numbers, numbers
from minigrad.viz.figures import axes, colour, lighten, plain
from minigrad.viz.table import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SECONDS_BETWEEN_DRAWINGS = 0.5


def loss_curve(
    losses: Any,
    *,
    smooth: int = 1,
    log: bool = False,
    xlabel: str = "step",
    ylabel: str = "loss",
    ax: Axes | None = None,
) -> Axes:
    """Plot a list of losses, or a dict of named curves. A curve is a list, or a dict by step.

    `smooth` draws the mean of that many latest points over a faint raw curve. `log` gives a
    logarithmic scale. A cross marks where a curve first stops being finite.
    """
    _check_smooth(smooth)
    named = isinstance(losses, Mapping) and all(isinstance(key, str) for key in losses)
    curves = {name: _points(curve) for name, curve in (losses if named else {"": losses}).items()}
    ax = axes(ax)
    for name, (steps, values) in curves.items():
        shade = colour(sum(line.get_gid() == "curve" for line in ax.lines))
        broken = ~np.isfinite(values)
        if smooth > 1 and len(values) > smooth:
            ax.plot(steps, values, color=shade, alpha=0.25, linewidth=1)
            values = np.convolve(values, np.ones(smooth))[: len(values)]
            values /= np.minimum(np.arange(len(values)) + 1, smooth)
        marker = "o" if len(values) <= 30 else ""
        ax.plot(steps, values, color=shade, marker=marker, ms=3.5, label=plain(name), gid="curve")
        if broken.any():
            step = steps[broken.argmax()]
            label = f"{plain(name)} not finite at {plain(xlabel)} {step:g}".lstrip()
            at_top = ax.get_xaxis_transform()
            ax.plot(step, 0.97, "X", color=shade, ms=9, transform=at_top, label=label)
    ax.set(xlabel=plain(xlabel), ylabel=plain(ylabel), yscale="log" if log else "linear")
    ax.locator_params(axis="x", integer=True)
    lighten(ax)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(edgecolor="none", framealpha=0.85)
    return ax


def _check_smooth(smooth: int) -> None:
    if not isinstance(smooth, int) or smooth < 1:
        raise ValueError(f"smooth is the number of points to average, 1 or more, not {smooth!r}")


def _points(curve: Any) -> tuple[Numbers, Numbers]:
    values = numbers(list(curve.values()) if isinstance(curve, Mapping) else curve).astype(float)
    if values.ndim == 0 or values.size != len(values):
        raise ValueError(f"a curve has one number for each step, and this has shape {values.shape}")
    steps = numbers(list(curve)) if isinstance(curve, Mapping) else np.arange(len(values))
    return steps, values.ravel()


class LiveLoss:
    """A `loss_curve` that is redrawn in a notebook while a loop runs. It takes the same options.

        with viz.LiveLoss(smooth=20) as plot:
            for x, y in loader:
                plot.add(step(x, y))

    The notebook keeps one picture, the last. `history` holds each curve as a dict by step, and
    outside a notebook nothing is drawn unless `ax` is given.
    """

    def __init__(
        self,
        *,
        smooth: int = 1,
        log: bool = False,
        xlabel: str = "step",
        ylabel: str = "loss",
        ax: Axes | None = None,
    ) -> None:
        _check_smooth(smooth)
        self.history: dict[str, dict[float, float]] = {}
        self._options: dict[str, Any] = dict(smooth=smooth, log=log, xlabel=xlabel, ylabel=ylabel)
        self._ax, self._step, self._due, self._stale = ax, -1.0, -math.inf, False
        self._own_lines: list[Any] = []
        self._output: Any = None
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        self._shell: Any = shell if hasattr(shell, "kernel") else None

    def add(self, loss: Any = None, *, step: float | None = None, **others: Any) -> None:
        """Record a loss, named numbers such as `validation=0.3`, or both.

        Without `step`, the count moves on whenever a curve already has a point at this step, so
        a validation loss lands beside the latest training loss.
        """
        given = others if loss is None else {"loss": loss, **others}
        arrays = {name: numbers(value) for name, value in given.items()}
        for name, array in arrays.items():
            if array.size != 1:
                raise ValueError(f"{name} must be one number, and has shape {array.shape}")
        if step is not None:
            self._step = step
        elif not self.history or any(self._step in self.history.get(name, ()) for name in given):
            self._step += 1
        for name, array in arrays.items():
            self.history.setdefault(name, {})[self._step] = float(array.item())
        if self._shell is not None and not self._stale:  # so that a loop without `with` ends whole
            self._shell.events.register("post_execute", self.close)
        self._stale = True
        if self._shell is not None and time.monotonic() >= self._due:
            self.close()

    def close(self) -> None:
        """Bring the picture up to date. The end of a `with` block, or of a cell, does so too."""
        if not self._stale:
            return
        self._stale = False
        if self._shell is None:
            if self._ax is not None:
                self._plot(self._ax)
            return
        self._shell.events.unregister("post_execute", self.close)
        started, first = time.monotonic(), self._output is None
        self._show()
        # Drawing takes about a tenth of the time at most. The first also loads matplotlib.
        now = time.monotonic()
        self._due = now + max(SECONDS_BETWEEN_DRAWINGS, 0 if first else 9 * (now - started))

    def _plot(self, ax: Axes) -> None:
        for line in self._own_lines:
            line.remove()
        ax.relim()
        before = len(ax.lines)
        only_loss = list(self.history) == ["loss"]
        loss_curve(self.history["loss"] if only_loss else self.history, ax=ax, **self._options)
        self._own_lines = list(ax.lines[before:])

    def _show(self) -> None:
        import matplotlib.pyplot as plt

        # A new figure each time, so that the last picture does not depend on how many came before.
        ax = axes(self._ax)
        self._plot(ax)
        figure: Any = ax.figure.figure  # the outermost, if the axes are in a subfigure
        plt.close(figure)  # or the notebook would show it once more when the cell ends
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=figure.dpi, bbox_inches="tight")
        # The text never changes: nbval compares the first output sent with the last one stored.
        bundle = {"image/png": image.getvalue(), "text/plain": "<live loss curves>"}
        options = {"raw": True, "metadata": {"image/png": {"alt": self._description()}}}
        if self._output is None:
            display = sys.modules["IPython.display"].display
            self._output = display(bundle, display_id=True, **options)
        else:
            self._output.update(bundle, **options)

    def _description(self) -> str:
        curves = {name: list(curve.values()) for name, curve in self.history.items()}
        ends = (f"{name} goes from {number(v[0])} to {number(v[-1])}" for name, v in curves.items())
        return f"Training curves: {', and '.join(ends)}."

    def __enter__(self) -> LiveLoss:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
