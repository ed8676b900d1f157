"""Data sets small enough to look at: two that are shipped, and two that are drawn from a seed."""

from __future__ import annotations

import math
import operator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minigrad.api import creation
from minigrad.api.tensor import Tensor
from minigrad.core.spec import float32, int64
from minigrad.data.datasets import positive_count

FILES = Path(__file__).parent / "files"  # its README gives the credit and terms of each

_SPECIES = ("setosa", "versicolor", "virginica")


class Iris(NamedTuple):
    """`features` is float32 [150, 4], in centimetres, and `labels` is int64 [150]."""

    features: Tensor
    labels: Tensor

    @property
    def feature_names(self) -> tuple[str, ...]:
        """What each column measures."""
        return ("sepal_length", "sepal_width", "petal_length", "petal_width")

    @property
    def classes(self) -> tuple[str, ...]:
        """The species that each label stands for."""
        return _SPECIES


def iris() -> Iris:
    """Anderson's and Fisher's 150 flowers of three species, as `(features, labels)`."""
    table = np.loadtxt(FILES / "iris.csv", str, delimiter=",", skiprows=1)
    labels = [_SPECIES.index(species) for species in table[:, 4]]
    return Iris(creation.tensor(table[:, :4].astype(np.float32)), creation.tensor(labels))


def first_names() -> list[str]:
    """5,163 first names from the 1990 US census, in lower case and in alphabetical order."""
    return (FILES / "first_names.txt").read_text("ascii").split()


def moons(n_samples: int = 100, *, noise: float = 0.1, seed: int = 0) -> tuple[Tensor, Tensor]:
    """Two half circles that hook into each other: points [n_samples, 2], and labels 0 and 1.

    `noise` is the standard deviation of what is added to each coordinate.
    """
    labels, t = _along_curves(n_samples, 2)
    arc = np.stack([np.cos(np.pi * t), np.sin(np.pi * t)], axis=1)
    return _scattered(np.where(labels[:, None] == 0, arc, (1, 0.5) - arc), labels, noise, seed)


def spirals(
    n_samples: int = 300,
    *,
    classes: int = 3,
    turns: float = 0.75,
    noise: float = 0.03,
    seed: int = 0,
) -> tuple[Tensor, Tensor]:
    """One arm for each class, out to radius 1: points [n_samples, 2], and labels from 0.

    Each arm goes round `turns` times. `noise` is as in `moons`.
    """
    if not math.isfinite(turns):
        raise ValueError(f"turns must be a finite number, not {turns}")
    labels, t = _along_curves(n_samples, positive_count("classes", classes))
    radius = 0.1 + 0.9 * t  # not from 0, where the arms would meet
    angle = 2 * np.pi * (labels / classes + turns * t)
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
    return _scattered(points, labels, noise, seed)


def _along_curves(n_samples: int, curves: int) -> tuple[Any, Any]:
    """Deal points to curves: each point's curve, and how far along it lies, from 0 to 1."""
    step, curve = np.divmod(np.arange(positive_count("n_samples", n_samples)), curves)
    return curve, step / np.maximum(np.bincount(curve)[curve] - 1, 1)


def _scattered(points: Any, labels: Any, noise: float, seed: int) -> tuple[Tensor, Tensor]:
    """Add noise and shuffle, on NumPy's frozen stream: no backend or release can change it."""
    if not 0 <= noise < math.inf:
        raise ValueError(f"noise is a standard deviation, so it cannot be {noise}")
    stream = np.random.RandomState(operator.index(seed))
    order = stream.permutation(len(points))
    noisy = points[order] + noise * stream.standard_normal(points.shape)
    return creation.tensor(noisy, float32), creation.tensor(labels[order], int64)
