"""What a pixel's value means. Models and readers take it from here."""

from typing import Any

import numpy as np

# Standardized pixels stay well below this, and 0–255 ones go far above.
_LARGEST_FLOAT = 20
# scikit-learn's digits, then 8, 12 and 16 bits.
_STORED_WHITES = (16, 255, 4095, 65535)


def white_level(dtype: np.dtype) -> int:
    """The value of white in a model's input. The type alone decides it, so no batch can."""
    return 1 if dtype.kind in "bf" else 65535 if dtype == np.uint16 else 255


def check_pixels(pixels: np.ndarray) -> None:
    """Refuse images whose values contradict the `white_level` of their type."""
    if pixels.dtype == bool:
        return
    low, high, white = pixels.min(), pixels.max(), white_level(pixels.dtype)
    if pixels.dtype.kind == "f":
        if (largest := max(-low, high)) > _LARGEST_FLOAT or (high > 2 and are_levels(pixels)):
            raise ValueError(
                f"float images must lie in about [0, 1], but these reach {largest:g}. "
                "Divide 0–255 values by 255, and others by their value for white."
            )
    elif low < 0 or high > white:
        raise ValueError(
            f"{pixels.dtype} images must span 0 to 255, but these span {low} to {high}. "
            "Convert them to floats in [0, 1]."
        )
    elif 0 < high <= white // 255:
        raise ValueError(
            f"{pixels.dtype} images run from 0 to {white}, but these span only {low} to {high}, so "
            "they would be read as black. Convert masks to bool, and others to floats in [0, 1]."
        )


def stored_white_level(pixels: np.ndarray, source: Any, expected: int | None = None) -> int:
    """The value that stands for white in a whole data set, whose type may say nothing about it.

    That is the lowest usual level that no pixel exceeds, unless the pixels fit the `expected` one.
    """
    if pixels.dtype.kind not in "biuf":
        raise ValueError(f"the pixels of {source} must be real numbers, but are {pixels.dtype}.")
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        row = np.isfinite(pixels.reshape(len(pixels), -1)).all(1).argmin()
        raise ValueError(f"image {row + 1} of {source} has a missing or infinite pixel.")
    if low >= 0 and high <= 1 + 1e-6:
        return 1
    if low >= 0 and (are_levels(pixels) or 16 < high <= 255):
        for white in (expected or 0, *_STORED_WHITES):
            if high <= white:
                return white
    raise ValueError(
        f"the pixels of {source} span {low:g} to {high:g}, so it is unclear what is black and what "
        "is white. Store them as fractions from 0 to 1, or as whole numbers from 0 to 255."
    )


def are_levels(pixels: np.ndarray) -> bool:
    """Whether every value is a whole number."""
    return pixels.dtype.kind != "f" or not any((image % 1).any() for image in pixels)
