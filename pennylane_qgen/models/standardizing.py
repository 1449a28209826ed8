"""Bringing the channels between two layers of circuits to one size."""

import torch

from .._checks import check_positive


class Standardize(torch.nn.BatchNorm2d):
    """A ``BatchNorm2d`` without weights, whose outputs have a standard deviation of `spread`.

    The next circuits' scales undo any `spread`. A smaller one makes them larger, and so makes a
    step of Adam change them by a smaller share.
    """

    def __init__(self, channels: int, spread: float) -> None:
        super().__init__(channels, affine=False)
        self.spread = check_positive("spread", spread)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return super().forward(images) * self.spread
