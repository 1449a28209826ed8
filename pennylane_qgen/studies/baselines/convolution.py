"""Convolutional features that need no training (Coates, Lee and Ng, AISTATS 2011)."""

from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from torch.nn import functional

from ..._checks import to_numpy

_FILTERS_OF_SIZE = {3: 24, 7: 24}
_LONGEST_SIDE = {False: 32, True: 512}
_CHUNK = 256


class PatchFeatures(TransformerMixin, BaseEstimator):
    """Matches with random patches of the training images, pooled over the whole and over parts.

    Args:
        along_time: Whether the inputs are sequences, of shape (N, steps, features).
    """

    def __init__(self, along_time: bool = False) -> None:
        self.along_time = along_time

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        rng, inputs = np.random.default_rng(0), to_numpy(X)
        images = self._images(inputs[rng.permutation(len(inputs))[:_CHUNK]])
        self.centre_ = images.mean((0, 2, 3), keepdim=True)
        self.spread_ = images.std((0, 2, 3), keepdim=True, correction=0).clamp_min(1e-12)
        images = (images - self.centre_) / self.spread_
        self.filters_ = [_patches(images, size, n, rng) for size, n in _FILTERS_OF_SIZE.items()]
        self.mean_, self.scale_ = 0.0, 1.0
        features = self.transform(inputs)
        self.mean_, self.scale_ = features.mean(0), 10 * features.std(0) + 1e-3
        return (features - self.mean_) / self.scale_

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def transform(self, X: Any) -> np.ndarray:
        inputs = to_numpy(X)
        chunks = (inputs[start : start + _CHUNK] for start in range(0, len(inputs), _CHUNK))
        features = np.concatenate([self._pooled(self._images(each)) for each in chunks])
        return (features - self.mean_) / self.scale_

    def _images(self, inputs: np.ndarray) -> torch.Tensor:
        """With shape (N, channels, height, width), and no side too long."""
        images = torch.from_numpy(inputs.astype(np.float32))
        if self.along_time:
            images = images.reshape(*images.shape[:2], -1).movedim(1, 2)[:, :, None]
        elif images.ndim == 3:
            images = images[:, None]
        elif images.shape[3] <= 4 < images.shape[1]:
            images = images.movedim(3, 1)
        size = [min(side, _LONGEST_SIDE[self.along_time]) for side in images.shape[2:]]
        return functional.adaptive_avg_pool2d(images, (size[0], size[1]))

    def _pooled(self, images: torch.Tensor) -> np.ndarray:
        images, parts = (images - self.centre_) / self.spread_, []
        grid = (1, 4) if self.along_time else (3, 3)
        for filters in self.filters_:
            matches = functional.conv2d(images, filters, padding="same")
            for signed in (matches.relu(), (-matches).relu()):
                parts += [signed.mean((2, 3)), signed.amax((2, 3))]
                parts.append(functional.adaptive_avg_pool2d(signed, grid).flatten(1))
        return torch.cat(parts, 1).double().numpy()


def _patches(images: torch.Tensor, size: int, count: int, rng: np.random.Generator) -> torch.Tensor:
    """Filters of norm 1. Patches are drawn by their contrast, so that few are blank."""
    height, width = (min(size, side - 1 + side % 2) for side in images.shape[2:])
    patches = functional.unfold(images[:64], (height, width)).movedim(1, 2).flatten(0, 1)
    if patches.shape[1] > 1:
        patches = patches - patches.mean(1, keepdim=True)
    norms = patches.norm(dim=1).double().numpy() + 1e-12
    chosen = patches[rng.choice(len(patches), count, p=norms / norms.sum())]
    return functional.normalize(chosen).reshape(count, -1, height, width)
