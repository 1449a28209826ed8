"""Bringing the channels between two layers of circuits to one size."""

from typing import cast

import torch

from .._checks import check_positive


class Standardize(torch.nn.BatchNorm2d):
    """A ``BatchNorm2d`` without weights, whose outputs have a standard deviation of `spread`.

    The next circuits' scales undo any `spread`. A smaller one makes them larger, and so makes a
    step of Adam change them by a smaller share.

    Its stored statistics follow about the last tenth of the batches, and at most ten. A plain
    ``BatchNorm2d`` takes a hundred steps to forget its starting variance of 1, which is far above
    that of a circuit's outputs, so a short fit would predict badly.
    """

    def __init__(self, channels: int, spread: float) -> None:
        super().__init__(channels, affine=False)
        self.spread = check_positive("spread", spread)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        # One value a channel has no variance, so it takes the stored statistics.
        measures, momentum = self.training and images[:, 0].numel() > 1, cast(float, self.momentum)
        if measures:
            n_batches = int(cast(torch.Tensor, self.num_batches_tracked).add_(1))
            momentum = max(momentum, min(1, 10 / n_batches))
        return self.spread * torch.nn.functional.batch_norm(
            images, self.running_mean, self.running_var, training=measures, momentum=momentum
        )
