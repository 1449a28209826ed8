"""Random changes to training images and their features that keep their labels."""

import torch


def moved_at_random(images: torch.Tensor, shift: int, share: float, flip: bool) -> torch.Tensor:
    """Images (N, C, H, W), of which a `share` move by up to `shift` pixels. `flip` mirrors half.

    The pixels at an edge are repeated to fill the gap. It draws from torch's CPU generator, so a
    seed gives the same moves on any device.
    """
    n_images, _, height, width = images.shape
    is_moved = torch.rand(n_images, 1) < share
    down, across = torch.randint(-shift, shift + 1, (2, n_images, 1)) * is_moved
    rows = (torch.arange(height) + down).clamp(0, height - 1)
    columns = (torch.arange(width) + across).clamp(0, width - 1)
    if flip:
        columns = columns.where(torch.rand(n_images, 1) < 0.5, columns.flip(1))
    images = images.gather(2, rows.to(images.device)[:, None, :, None].expand_as(images))
    return images.gather(3, columns.to(images.device)[:, None, None].expand_as(images))


def dropped_at_random(features: torch.Tensor, rate: float) -> torch.Tensor:
    """Dropout that also draws from the CPU's generator."""
    is_kept = torch.rand(features.shape) >= rate
    return features * is_kept.to(features.device) / (1 - rate)
