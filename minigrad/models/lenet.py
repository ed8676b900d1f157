"""LeNet-5, with ReLU and max pooling: two convolutions and three dense layers."""

from __future__ import annotations

from minigrad import nn


class LeNet5(nn.Sequential):
    """From images [N, 1, 28, 28] to a score for each of ten classes."""

    def __init__(self) -> None:
        super().__init__(
            nn.Conv2d(1, 6, 5),  # [N, 6, 24, 24]
            nn.ReLU(),
            nn.MaxPool2d(2),  # [N, 6, 12, 12]
            nn.Conv2d(6, 16, 5),  # [N, 16, 8, 8]
            nn.ReLU(),
            nn.MaxPool2d(2),  # [N, 16, 4, 4]
            nn.Flatten(),
            nn.Linear(256, 120),
            nn.ReLU(),
            nn.Linear(120, 84),
            nn.ReLU(),
            nn.Linear(84, 10),
        )
