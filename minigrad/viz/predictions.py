"""What a model sees and what it answers: images, decision boundaries and confusion matrices."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.api.creation import tensor
from minigrad.api.tensor import Tensor
from minigrad.viz.arrays import Numbers, is_module, numbers, trial_run
from minigrad.viz.figures import axes, colour, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_IMAGES, MOST_CLASSES, MOST_NUMBERED_CLASSES = 1024, 1000, 20
MARKERS = "os^Dv"


def _labels(y: Any, what: str) -> Numbers:
    labels = numbers(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1 or not (np.isfinite(labels) & (labels == np.round(labels))).all():
        raise ValueError(
            f"{what} must be one whole number for each example, and is {labels.dtype} of shape "
            f"{labels.shape}"
        )
    return labels.astype(np.int64)


def decision_boundary(
    model: Callable[[Tensor], Any],
    x: Any,
    y: Any,
    *,
    classes: Sequence[object] | None = None,
    threshold: float = 0.0,
    resolution: int = 120,
    ax: Axes | None = None,
) -> Axes:
    """Colour the plane by the class that `model` predicts, under the points `x` with labels `y`.

    `model` takes an `[N, 2]` tensor. It returns a score for each class, or integer labels, or one
    score that means the higher of two labels above `threshold` (0.5 suits a probability). A module
    runs in eval mode. `classes` names the labels; `resolution` is the points along each side.
    """
    points, labels = numbers(x), _labels(y, "y")
    if points.shape != (len(labels), 2) or not len(labels) or not np.isfinite(points).all():
        raise ValueError(
            f"x must hold one finite 2-D point for each of {len(labels)} labels, "
            f"and has shape {points.shape}"
        )
    if not 2 <= resolution <= 2000:
        raise ValueError(f"resolution must be from 2 to 2000, not {resolution}")
    low, high = points.min(0).astype(float), points.max(0).astype(float)
    margin = np.where(high > low, 0.12 * (high - low), 1)
    across, up = np.meshgrid(*np.linspace(low - margin, high + margin, resolution).T)
    like = next(iter(model.parameters()), x) if is_module(model) else x  # type: ignore[attr-defined]
    grid = tensor(np.stack([across.ravel(), up.ravel()], 1)).float()
    if isinstance(like, Tensor) and like.is_floating_point():
        grid = grid.to(like)
    with trial_run(model, evaluate=True):
        answers = numbers(model(grid))
    known, scores = _class_scores(answers, across.size, np.unique(labels), threshold)
    shown = np.union1d(known, labels)
    if classes is not None and len(classes) != len(shown):
        raise ValueError(f"there are {len(classes)} names for the {len(shown)} classes {shown}")

    ax = axes(ax, 4.8, 3.8)
    for k, label in enumerate(known):
        # A class's lead over the best other is smooth, so its zero line has no staircase.
        lead = scores[:, k] - np.delete(scores, k, 1).max(1) if len(known) > 1 else scores[:, k]
        lead = lead.reshape(across.shape)
        if (lead > 0).any():
            shade = colour(int(np.searchsorted(shown, label)))
            ax.contourf(across, up, lead, [0, np.inf], colors=[shade], alpha=0.22)
            if (lead < 0).any():
                ax.contour(across, up, lead, [0], colors="#444444", linewidths=0.8)
    for k, label in enumerate(shown):
        style: dict[str, Any] = {"color": colour(k), "marker": MARKERS[k % len(MARKERS)], "s": 22}
        name = plain(label if classes is None else classes[k])
        ax.scatter(*points[labels == label].T, edgecolors="white", lw=0.5, label=name, **style)
    ax.locator_params(nbins=6)  # more would collide on a narrow panel
    ax.legend(fontsize="small", handletextpad=0.1, framealpha=0.85)
    return ax


def _class_scores(
    answers: Numbers, count: int, labels: Numbers, threshold: float
) -> tuple[Numbers, Numbers]:
    """The labels that a model can answer, and a column of scores for each."""
    if answers.ndim not in (1, 2) or len(answers) != count:
        raise ValueError(f"for {count} points, the model returned shape {answers.shape}")
    if np.isnan(answers).any():
        raise ValueError("the model returned NaN, so it has no boundary: has training diverged?")
    if answers.size > count:
        columns = answers.shape[1]
        return labels if len(labels) == columns else np.arange(columns), answers.astype(float)
    answers = answers.reshape(count, 1)
    if answers.dtype.kind in "iu":
        known = np.unique(answers)
        return known, (answers == known).astype(float)
    if len(labels) != 2:
        raise ValueError(f"one score chooses between two classes, and y has {len(labels)}")
    score = answers - (0.5 if answers.dtype.kind == "b" else threshold)
    return labels, np.hstack([-score, score])


def image_grid(
    images: Any,
    labels: Any = None,
    *,
    columns: int | None = None,
    cmap: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show images of shape `[N, H, W]` or `[N, C, H, W]`, with 1 or 3 channels, over their labels.

    All share one scale. Images with one channel are grey, unless they have both signs, as filters
    do: then blue is negative, white zero and red positive. `cmap` names another colour map.
    """
    stack = numbers(images)
    stack = stack[:, None] if stack.ndim == 3 else stack
    if stack.ndim != 4 or stack.shape[1] not in (1, 3) or not stack.size:
        raise ValueError(
            f"images must have shape [N, H, W], [N, 1, H, W] or [N, 3, H, W], not {stack.shape}"
        )
    count, channels, height, width = stack.shape
    if count > MOST_IMAGES:
        raise ValueError(f"a grid holds up to {MOST_IMAGES} images, not {count}: take a slice")
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    if labels is not None and len(labels) != count:
        raise ValueError(f"there are {len(labels)} labels for {count} images")
    if columns is not None and columns < 1:
        raise ValueError(f"columns must be at least 1, not {columns}")
    if cmap is not None and channels == 3:
        raise ValueError("cmap colours images with one channel, and these have three")
    columns = columns or min(count, max(8, math.ceil(math.sqrt(count))))
    rows = math.ceil(count / columns)

    finite = stack[np.isfinite(stack)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    if channels == 3:
        low, high = min(low, 0), max(high, 255 if stack.dtype == np.uint8 else 1)
    elif cmap is None and low < 0 < high:
        cmap, high = "RdBu_r", max(-low, high)
        low = -high
    pixels = np.moveaxis((stack.astype(float) - low) / ((high - low) or 1), 1, -1)

    tall = height / width  # an image is 1 wide
    pitch = tall + (0.08 if labels is None else 0.34)
    inches = min(0.9, 9 / columns)
    ax = axes(ax, inches * 1.08 * columns + 0.1, min(inches * pitch * rows + 0.1, 14))
    for i, image in enumerate(pixels):
        left, top = 1.08 * (i % columns), pitch * (i // columns)
        right, bottom = left + 1, top + tall
        style: dict[str, Any] = {"cmap": cmap or "gray", "vmin": 0, "vmax": 1}
        ax.imshow(image, extent=(left, right, bottom, top), interpolation="nearest", **style)
        ax.fill(
            [left, right, right, left], [top, top, bottom, bottom], fill=False, ec="0.7", lw=0.5
        )
        if labels is not None:
            text = plain(labels[i])
            size = min(9.0, 118 * inches / max(len(text), 1))  # no wider than its image
            ax.text(left + 0.5, bottom + 0.05, text, ha="center", va="top", fontsize=size)
    ax.set(xlim=(-0.02, 1.08 * columns - 0.06), ylim=(pitch * rows - 0.06, -0.02))
    ax.set_axis_off()
    return ax


def confusion_matrix(
    true: Any,
    predicted: Any,
    *,
    classes: Sequence[object] | None = None,
    normalize: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Count how often each true class (a row) was taken for each class (a column).

    `predicted` holds labels, or a score for each class. `normalize` shows shares of each row.
    Right answers are blue and mistakes orange, each on its own scale, so that rare mistakes show.
    """
    scores = numbers(predicted)
    has_scores = scores.ndim == 2 and scores.shape[1] > 1
    if has_scores and np.isnan(scores).any():
        raise ValueError("the predicted scores hold NaN: has training diverged?")
    rows = _labels(true, "true")
    columns = _labels(scores.argmax(1) if has_scores else scores, "predicted")
    if len(rows) != len(columns) or not len(rows):
        raise ValueError(f"there are {len(rows)} true labels and {len(columns)} predictions")
    known = np.union1d(rows, columns)
    size = len(classes) if classes is not None else scores.shape[1] if has_scores else len(known)
    if has_scores or size != len(known):  # labels are positions, and some may not occur
        if known[0] < 0 or known[-1] >= size:
            raise ValueError(f"labels from {known[0]} to {known[-1]} do not fit {size} classes")
        known = np.arange(size)
    if size > MOST_CLASSES:
        raise ValueError(f"a confusion matrix has up to {MOST_CLASSES} classes, not {size}")
    counts = np.zeros((size, size))
    np.add.at(counts, (np.searchsorted(known, rows), np.searchsorted(known, columns)), 1)
    shown = counts / np.maximum(counts.sum(1, keepdims=True), 1) if normalize else counts

    side = min(2.4 + 0.27 * size, 8)
    ax, right = axes(ax, side + 0.2, side), np.eye(size, dtype=bool)
    for part, cmap, headroom in ((right, "Blues", 1.15), (~right, "Oranges", 2.2)):
        top = headroom * shown[part].max(initial=1e-9)
        ax.imshow(np.ma.array(shown, mask=~part | (shown == 0)), cmap=cmap, vmin=0, vmax=top)
        for i, j in np.argwhere(part & (shown > 0)) if size <= MOST_NUMBERED_CLASSES else ():
            share = "<1%" if shown[i, j] < 0.005 else f"{shown[i, j]:.0%}"
            ink = "white" if shown[i, j] > 0.6 * top else "black"
            text = share if normalize else f"{shown[i, j]:.0f}"
            ax.text(j, i, text, ha="center", va="center", fontsize=8, color=ink)
    every = math.ceil(size / 30)
    names = [plain(name) for name in (known if classes is None else classes)][::every]
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(0, size, every), names, **(slant if max(map(len, names)) > 2 else {}))
    ax.set_yticks(range(0, size, every), names)
    ax.set(xlabel="predicted", ylabel="true")
    ax.set_title(f"{np.trace(counts):,.0f} of {len(rows):,} right", fontsize="medium")
    return ax
