"""Images that are flipped, turned, shifted or brightened copies of each other."""

import math
from typing import Any

import numpy as np
import scipy.fft
import torch
from torch.nn import functional

from ..._checks import to_numpy
from ..baselines.encoders import flattened
from .near_copies import find_clumps, neighbour_count
from .neighbours import merged, nearest
from .views import sketched, standardized

_CHUNK, _LONGEST_SIDE, _SHORTEST_SIDE = 256, 32, 6
_HIGHEST_FREQUENCY, _COMPONENTS, _FARTHEST_SHIFT = 7, 32, 3
_RINGS, _SPOKES = 8, 48


def as_grey(inputs: Any, kind: str) -> np.ndarray | None:
    """With shape (N, height, width), and at most 32 pixels a side. A table's rows may be images."""
    if kind == "table" and isinstance(inputs, np.ndarray) and inputs.dtype.kind in "biuf":
        if (side := math.isqrt(inputs[0].size)) ** 2 != inputs[0].size:
            return None
        images = inputs.reshape(-1, 1, side, side)
    elif kind != "images" or (images := to_numpy(inputs)).ndim not in (3, 4):
        return None
    elif images.ndim == 3:
        images = images[:, None]
    elif images.shape[3] <= 4 < images.shape[1]:
        images = np.moveaxis(images, 3, 1)
    if min(images.shape[2:]) < _SHORTEST_SIDE:
        return None
    height, width = (min(side, _LONGEST_SIDE) for side in images.shape[2:])
    means = (
        np.nan_to_num(each.mean(1, dtype=np.float32), posinf=0, neginf=0)
        for each in _chunks(images)
    )
    small = (functional.adaptive_avg_pool2d(torch.from_numpy(x), (height, width)) for x in means)
    return torch.cat(list(small)).numpy()


def find_moved_copies(images: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Pairs of rows, as `find_near_copies` gives them.

    It looks for clumps in features that a move leaves alone, and then lays each image over its
    neighbours there.
    """
    if not (k := neighbour_count(len(images))):
        return np.empty((2, 0), int)
    spectra = np.concatenate([_spectra(each) for each in _chunks(images)])
    folded = images + images[:, :, ::-1]
    folded = flattened((folded + folded[:, ::-1])[:, : -(-images.shape[1] // 2)])
    found = [nearest(each, k) for each in (spectra, sketched(folded), sketched(flattened(images)))]
    candidates = np.hstack([rows for _, rows in found])
    overlaid = merged(_distances_when_moved(images, candidates), candidates, k)
    evened = standardized(images, (1, 2))
    rings = np.concatenate([_ring_spectra(each) for each in _chunks(evened)])
    relit = [nearest(each, k) for each in (sketched(flattened(evened)), rings)]
    return np.hstack([find_clumps(*each, labels) for each in (*found[:2], overlaid, *relit)])


def _ring_spectra(images: np.ndarray) -> np.ndarray:
    """A turn by any angle changes only the phases of the spectra along rings about the middle."""
    height, width = images.shape[1:]
    radii = np.linspace(0.15, 0.85, _RINGS)[:, None] * min(height, width)
    angles = np.linspace(0, 2 * np.pi, _SPOKES, endpoint=False)
    points = np.stack([radii * np.cos(angles) / width, radii * np.sin(angles) / height], -1)
    grid = torch.from_numpy(points).float().expand(len(images), -1, -1, -1)
    rings = functional.grid_sample(torch.from_numpy(images)[:, None], grid, align_corners=False)
    return flattened(np.abs(scipy.fft.rfft(rings.numpy())[..., : _HIGHEST_FREQUENCY + 1]))


def _spectra(images: np.ndarray) -> np.ndarray:
    """A shift changes only the phases of a spectrum, and a flip or a turn permutes its entries."""
    height, width = images.shape[1:]
    sizes = np.abs(scipy.fft.fft2(images - images.mean((1, 2), keepdims=True)))
    rows, columns = (np.arange(min(_HIGHEST_FREQUENCY, n // 2) + 1) for n in (height, width))
    orbit = [sizes[:, rows][:, :, sign * columns] for sign in (1, -1)]
    orbit += [each.swapaxes(1, 2) for each in orbit if height == width]
    return sketched(flattened(np.sort(np.sqrt(np.stack(orbit, -1)), -1)))


def _distances_when_moved(images: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """From the middle of each candidate to the most similar part of the image or its flips."""
    margin = int(np.clip(min(images.shape[1:]) // 5, 1, _FARTHEST_SHIFT))
    images = images - images.mean()
    middles = images[:, margin:-margin, margin:-margin]
    sample = flattened(middles[:: max(1, len(images) // 500)])
    components = np.linalg.svd(sample - sample.mean(0), full_matrices=False)[2][:_COMPONENTS]
    filters = torch.from_numpy(components.reshape(-1, 1, *middles.shape[1:]))
    known = torch.from_numpy(flattened(middles) @ components.T)
    found = []
    for chunk, others in zip(_chunks(images), _chunks(candidates), strict=True):
        upright = torch.from_numpy(chunk)[:, None]
        flips = upright, upright.flip(2), upright.flip(3), upright.flip(2, 3)
        parts = torch.cat([functional.conv2d(each, filters).flatten(2) for each in flips], 2)
        found.append(torch.cdist(known[others].double(), parts.mT.double()).amin(2))
    return torch.cat(found).numpy()


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)]
