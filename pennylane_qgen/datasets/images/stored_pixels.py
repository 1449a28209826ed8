"""What a pixel's value means. Models and readers take it from here."""

from typing import Any

import numpy as np

# Standardized pixels stay well below this, and 0–255 ones go far above.
_LARGEST_FLOAT = 20
# scikit-learn's digits end here.
DIGITS_WHITE = 16
# 12-bit white, 4,095, is left out, so that a table reads like a 16-bit file of the same numbers.
_STORED_WHITES = (1, DIGITS_WHITE, 255, 65535)


def white_level(dtype: np.dtype) -> int:
    """The value of white in a model's input. The type alone decides it, so no batch can."""
    return 1 if dtype.kind in "bf" else 65535 if dtype.type is np.uint16 else 255


def check_pixels(pixels: np.ndarray) -> None:
    """Refuse images whose values go beyond the `white_level` of their type."""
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


def is_dark(pixels: np.ndarray, darkest_byte: int = 1) -> bool:
    """Whether integers stay so low that they may be meant for a lower white than their type's."""
    limit = 257 if white_level(pixels.dtype) == 65535 else darkest_byte
    return pixels.dtype.kind in "iu" and bool(pixels.max() <= limit)


def check_brightness(pixels: np.ndarray, darkest_byte: int = 1) -> None:
    """Refuse images that are all so dark that their type is probably a mistake."""
    if is_dark(pixels, darkest_byte) and pixels.any():
        raise ValueError(
            f"{pixels.dtype} images run from 0 to {white_level(pixels.dtype)}, but these span only "
            f"{pixels.min()} to {pixels.max()}, so they would be read as black. Convert masks to "
            "bool, and divide others by their value for white."
        )


def shared_white_level(parts: list[np.ndarray]) -> int | None:
    """What white is in the splits of a data set. None if they hold only fractions."""
    levels = [pixels for pixels in parts if not _are_fractions(pixels)]
    if deep := [pixels for pixels in levels if white_level(pixels.dtype) == 65535]:
        check_brightness(max(deep, key=np.max))
        return 65535
    return _lowest_white(max(pixels.max() for pixels in levels)) if levels else None


def stored_white_level(pixels: np.ndarray, expected: int | None) -> int:
    """What white is in one array. The `expected` level counts only if the type doesn't say."""
    if _are_fractions(pixels) or pixels.dtype.type in (np.uint8, np.uint16):
        return white_level(pixels.dtype)
    high = float(pixels.max())
    return expected if expected and high <= expected else _lowest_white(high)


def image_white_level(image: np.ndarray, white: int, expected: int | None) -> int:
    """What white is in one image, whose file or type says `white`.

    Masks end at 1 and scikit-learn's digits at 16, which no format can say. So where one of those
    levels is `expected`, it holds for any image that stays within it.
    """
    return min(white, expected) if expected and image.max() <= expected <= DIGITS_WHITE else white


def check_stored(pixels: np.ndarray, source: Any) -> None:
    """Refuse numbers from a file that fit none of the usual scales."""
    if pixels.dtype.kind not in "biuf":
        raise ValueError(f"the pixels of {source} must be real numbers, but are {pixels.dtype}.")
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        row = np.isfinite(pixels.reshape(len(pixels), -1)).all(1).argmin()
        raise ValueError(f"image {row + 1} of {source} has a missing or infinite pixel.")
    fits = _are_fractions(pixels) or DIGITS_WHITE < high <= 255 or are_levels(pixels)
    if low < 0 or high > 65535 or not fits:
        raise ValueError(
            f"the pixels of {source} span {low:g} to {high:g}, so it is unclear what is black and "
            "what is white. Store them as fractions from 0 to 1, or as whole numbers from 0 to 255."
        )


def _are_fractions(pixels: np.ndarray) -> bool:
    return pixels.dtype.kind in "bf" and float(pixels.max()) <= 1 + 1e-6


def _lowest_white(high: float) -> int:
    return next(white for white in _STORED_WHITES if float(high) <= white)


def are_levels(pixels: np.ndarray) -> bool:
    """Whether every value is a whole number."""
    return pixels.dtype.kind != "f" or not any((image % 1).any() for image in pixels)
