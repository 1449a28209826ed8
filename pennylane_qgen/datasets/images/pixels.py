"""What a pixel's value means. Models and readers take it from here.

White is 1 in bools and floats. In integers it is what the user says, or else 65,535 for ``uint16``
and 255 for any other type. Pixels that don't fit are refused, and never get another white.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._checks import check_count

# Standardized pixels stay well below this, and 0–255 ones go far above.
_LARGEST_FLOAT = 20
# Between 8 and 12 bits, or 12 and 16, lies a factor of 16.
_FAR = 3
_ROUNDED_ONE = 1 + 1e-6
# Added noise leaves an image's median above this. Standardizing takes a dark ground below it.
_BELOW_BLACK = -0.25
_RESCALE = (
    "Pass floats in [0, 1]. If the images are meant to be so, call the model's forget_inputs()."
)


def white_level(dtype: np.dtype, white: int | None = None) -> int:
    """The value of white in pixels of this type."""
    return 1 if dtype.kind in "bf" else white or (65535 if dtype.type is np.uint16 else 255)


def peaks_of(images: np.ndarray) -> np.ndarray:
    """The brightest pixel of each image. The last three axes are (C, H, W)."""
    return images.max((-3, -2, -1)).astype(float).ravel()


def has_whole_image(images: np.ndarray, above: float) -> bool:
    """Whether an image of floats holds only whole numbers, and passes `above`."""
    bright = images.reshape(-1, *images.shape[-3:])[peaks_of(images) > above]
    return any(not (image % 1).any() for image in bright)


def check_pixels(images: np.ndarray, white: int | None = None) -> None:
    """Refuse an image that doesn't fit its `white_level`. Each is judged alone."""
    low, high, level = float(images.min()), float(images.max()), white_level(images.dtype, white)
    if images.dtype.kind == "f":
        if max(-low, high) > _LARGEST_FLOAT or (high > 2 and has_whole_image(images, 2)):
            raise ValueError(
                f"float images must lie in about [0, 1], but these reach {max(-low, high):g}. "
                "Divide 0–255 values by 255, and others by their value for white."
            )
    elif low < 0 or high > level:
        raise ValueError(
            f"{images.dtype} images must span 0 to {level}, but these span {low:g} to {high:g}. "
            "Give the model their value for white as `white`, or convert them to floats in [0, 1]."
        )
    elif white is None and level > 1 and (peaks_of(images) == 1).any():
        raise ValueError(
            f"an image of {images.dtype} holds only 0 and 1, so it would be read as black. Convert "
            f"masks to bool, or give the model white={level} if the image is meant to be so dark."
        )


def check_not_black(peak: float, level: int) -> None:
    """Refuse a whole data set whose brightest pixel suggests a lower white than its type's."""
    if level > 1 and 0 < peak <= (257 if level == 65535 else 16):
        raise ValueError(
            f"white is {level:,} in pixels of this type, but the brightest is {peak:g}, so the "
            "images would be read as black. Give their value for white as `white`."
        )


class StoredWhite:
    """The same rule for files, which may also hold floats beyond 1 if their white is given.

    Args:
        given: The user's white, which holds for all numbers whose type can reach it.
        trained: The white of a model's training files. It holds for numbers that can reach it and
            don't pass it, unless they are fractions.
    """

    def __init__(self, given: int | None = None, trained: int | None = None) -> None:
        self.given = given if given is None else check_count("white", given)
        self.trained = trained
        #: Each white so far, with the brightest pixel that was divided by it.
        self.peaks: dict[int, float] = {}

    def of(self, pixels: np.ndarray) -> int:
        """The value of white in one file or array."""
        if (kind := pixels.dtype.kind) not in "biuf":
            raise ValueError(f"its pixels must be real numbers, but are {pixels.dtype}.")
        low, high = float(pixels.min()), float(pixels.max())
        if not np.isfinite([low, high]).all():
            row = np.isfinite(pixels.reshape(len(pixels), -1)).all(1).argmin()
            raise ValueError(f"image {row + 1} has a missing or infinite pixel.")
        reach = np.iinfo(pixels.dtype).max if kind in "iu" else np.inf
        level = white_level(pixels.dtype)
        if self.given and self.given <= reach and kind != "b":
            level = self.given
        elif self.trained and high <= self.trained <= reach and (level > 1 or high > _ROUNDED_ONE):
            level = self.trained
        if low < 0 or high > level * _ROUNDED_ONE:
            way_out = "Store them with black at 0" if low < 0 else "Give their own as `white`"
            raise ValueError(
                f"its pixels span {low:g} to {high:g}, and not 0 to {level:,}, which is taken as "
                f"white. {way_out}."
            )
        self.peaks[level] = max(self.peaks.get(level, 0), high)
        return level

    def check_not_black(self) -> None:
        """Judge all the pixels so far, if their type alone gave their white."""
        if self.given or self.trained:
            return
        for level, peak in self.peaks.items():
            check_not_black(peak, level)
            if 0 < _FAR * peak / level < max(other / its for its, other in self.peaks.items()):
                raise ValueError(
                    f"its images differ in bit depth, and those whose white is {level:,} reach "
                    f"only {peak:g}, so they would be far darker. Give their own as `white`."
                )


@dataclass(frozen=True)
class TrainingRange:
    """How bright a model's training images were: their white, and their peaks as shares of it."""

    white: int
    lowest: float
    highest: float
    is_standardized: bool = False

    @classmethod
    def of(cls, images: np.ndarray, white: int | None) -> Self | None:
        """None for images that are all black, which have no such range."""
        level = white_level(images.dtype, white)
        peaks = peaks_of(images) / level
        if not (lit := peaks[peaks > 0]).size:
            return None
        return cls(level, float(lit.min()), float(lit.max()), bool(images.min() < _BELOW_BLACK))

    def check_batch(self, images: np.ndarray, white: int) -> None:
        """Refuse images that seem to be on another scale than the training images were."""
        if images.dtype.kind == "f" and not self.is_standardized:
            self._check_not_standardized(images)
        peaks = peaks_of(images) / white
        # Integers of another type than in training may mix bit depths, so each is judged alone.
        for peak in [peaks.max()] if white in (1, self.white) else np.unique(peaks):
            self.check(peak, f"an image of {images.dtype}", _RESCALE)

    def _check_not_standardized(self, images: np.ndarray) -> None:
        dark = images[images.min((-3, -2, -1)) < _BELOW_BLACK]
        if len(dark) and (median := np.median(dark, (-3, -2, -1)).min()) < _BELOW_BLACK:
            raise ValueError(
                f"the model was trained on pixels with black at 0, but an image's median pixel is "
                f"{median:.2g}. Pass floats in [0, 1] without standardizing them, or train a new "
                "model on standardized ones."
            )

    def check(self, peak: float, what: str, way_out: str) -> None:
        """Refuse a peak far outside the range. An image that is all black is alike at any scale."""
        if peak > 0 and not self.lowest / _FAR <= peak <= self.highest * _FAR:
            raise ValueError(
                f"{what} is far {'darker' if peak < self.lowest else 'brighter'} than the model's "
                f"training images: its brightest pixel is {peak:.1%} of white, and theirs were "
                f"{self.lowest:.1%} to {self.highest:.1%}. Its scale may differ. {way_out}"
            )
