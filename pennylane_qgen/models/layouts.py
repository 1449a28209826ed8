"""The architectures of `QuanvNet`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from .._checks import check_choice

Pair = int | tuple[int, int]

# The first layer has at most this many patches along a side. Larger images get larger patches.
_MOST_PATCHES = 8
# Longer sides are averaged down, so that the circuits stay short.
LONGEST_SIDE = 64
HIDDEN_WIRES = 4
HIDDEN_OUTPUTS = 2**HIDDEN_WIRES - 1


@dataclass(frozen=True)
class QuanvSpec:
    """One quanvolution layer. Its first six fields, `amplitudes` and `mirrored` are `Quanv2d`'s.

    Each position has scales of its own, unless the layer `shares_scales`. Blocks of `pool` outputs
    are then averaged into one. `max_pool` keeps the largest output instead, from windows of
    2·pool − 1 that overlap. With a `spread`, each channel is brought to a mean of 0 and that
    standard deviation, as by a ``BatchNorm2d`` without weights.
    """

    channels: int
    kernel_size: Pair
    stride: Pair
    padding: Pair = 0
    scale: float | None = None
    channels_per_circuit: int | None = None
    shares_scales: bool = False
    pool: Pair = 1
    spread: float | None = None
    amplitudes: bool = False
    max_pool: bool = False
    mirrored: bool = False


@dataclass(frozen=True)
class HiddenSpec:
    """Mirrored circuits, each of which reads one of `parts` parts of the positions, row by row.

    A circuit gives 15 values: ⟨Z⟩ of its four wires, ⟨ZZ⟩ of each pair and so on, after a ReLU.
    `scale` starts its encoding scales.
    """

    circuits: int
    parts: int = 1
    scale: float | None = None


@dataclass(frozen=True)
class Layout:
    """Quanvolution layers, any `hidden` circuits, then the mean of `head_circuits` that classify.

    `head_scale` starts the head's encoding scales, and `sharpness` is the factor in its default
    softmax loss. Before the first layer, blocks of `shrink` pixels are averaged into one. With
    `head_parts`, each classifier circuit reads one of that many parts of the last layer's
    outputs, taken row by row. `block` and `mirrored_head` are options of the circuits'
    ``DataReuploading``. The default recipe runs for `fewest_epochs` or more, up to a peak of
    `learning_rate`, and its loss spreads a share `smoothing` of each label over all the classes.
    A fit on up to 16,000 images drops a share `dropout` of the last layer's outputs at each step.
    """

    layers: tuple[QuanvSpec, ...]
    head_circuits: int = 1
    head_scale: float | None = None
    sharpness: float = 40
    shrink: Pair = 1
    head_parts: int = 1
    block: str = "u3"
    mirrored_head: bool = False
    learning_rate: float = 0.012
    hidden: HiddenSpec | None = None
    smoothing: float = 0.0
    fewest_epochs: int = 20
    dropout: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must lie in [0, 1), but got {self.dropout!r}.")
        if not isinstance(self.hidden, HiddenSpec | None):
            raise TypeError(f"hidden must be a HiddenSpec or None, but got {self.hidden!r}.")


def _fitted(
    input_shape: tuple[int, ...],
    *,
    channels: tuple[int, int],
    gains: tuple[float, float, float],
    head_circuits: int,
    is_banded: bool,
    sharpness: float,
) -> Layout:
    """Two layers that leave no pixel out, and end in at most 3×3 positions.

    A circuit that reads F values starts with the scale gain/√F, so that they turn its state by
    about as much whatever F is. If the head `is_banded`, each row of positions gets
    `head_circuits` short circuits of its own.
    """
    colours, *sides = input_shape
    shrink, *geometry, positions = zip(*map(_along_one_side, sides), strict=True)
    first, second = geometry[:3], geometry[3:]
    n_bands = positions[0] if is_banded else 1
    windows = first[0], second[0], (positions[0] // n_bands, positions[1])
    sizes = zip((colours, *channels), windows, strict=True)
    scales = [g / math.sqrt(c * h * w) for g, (c, (h, w)) in zip(gains, sizes, strict=True)]
    layers = (
        QuanvSpec(channels[0], first[0], first[1], first[2], scales[0]),
        QuanvSpec(channels[1], second[0], second[1], 0, scales[1]),
    )
    return Layout(layers, head_circuits * n_bands, scales[2], sharpness, shrink, n_bands)


def _first_layer(side: int, longest: int) -> tuple[int, ...]:
    shrink = math.ceil(side / longest)
    side = math.ceil(side / shrink)
    stride = math.ceil(side / _MOST_PATCHES)
    kernel, padding = min(side, max(2, stride)), math.ceil(-side % stride / 2)
    return shrink, kernel, stride, padding, (side + 2 * padding - kernel) // stride + 1


def _along_one_side(side: int) -> tuple[int, ...]:
    shrink, kernel, stride, padding, patches = _first_layer(side, LONGEST_SIDE)
    second_stride = 2 if patches > 5 else 1
    positions = min(3, max(1, patches - 1))
    second_kernel = patches - second_stride * (positions - 1)
    return shrink, kernel, stride, padding, second_kernel, second_stride, positions


def _for_hardware(input_shape: tuple[int, ...]) -> Layout:
    """One layer of patches of up to 4×4 pixels, and a classifier circuit for each patch.

    Two circuits give 30 channels, so no second layer is needed, and every circuit is short. The
    mean of n circuits varies 1/√n as much as one does, so the sharpness grows with √n.
    """
    colours, *sides = input_shape
    along = (_first_layer(side, longest=4 * _MOST_PATCHES) for side in sides)
    shrink, kernel, stride, padding, patches = zip(*along, strict=True)
    scale, n = 4 / math.sqrt(colours * math.prod(kernel)), math.prod(patches)
    layer = QuanvSpec(30, kernel, stride, padding, scale, 15, spread=0.25)
    return Layout((layer,), n, 0.55, 20 * math.sqrt(n), shrink, n, "rot", learning_rate=0.04)


def _pooled(input_shape: tuple[int, ...]) -> Layout:
    """Overlapping patches, two hidden circuits for each half of a pooled row, and four to classify.

    The first layer starts with small angles, from which mirrored circuits learn best.
    """
    colours, *sides = input_shape
    shrink, kernel, stride, (rows, columns) = zip(*map(_overlapping, sides), strict=True)
    layer = QuanvSpec(
        32,
        kernel,
        stride,
        padding=1,
        scale=2 / math.sqrt(colours * math.prod(kernel)),
        shares_scales=True,
        pool=2,
        spread=0.04,
        amplitudes=True,
        max_pool=True,
        mirrored=True,
    )
    hidden = HiddenSpec(4 * rows, 2 * rows, scale=12 / math.sqrt(layer.channels * columns / 2))
    return Layout(
        (layer,),
        head_circuits=4,
        head_scale=9 / math.sqrt(HIDDEN_OUTPUTS * hidden.circuits / 2),
        sharpness=50,
        shrink=shrink,
        head_parts=2,
        mirrored_head=True,
        learning_rate=0.02,
        hidden=hidden,
        smoothing=0.03,
        fewest_epochs=30,
        dropout=0.2,
    )


def _overlapping(side: int) -> tuple[int, ...]:
    shrink = math.ceil(side / (4 * _MOST_PATCHES))
    side = math.ceil(side / shrink)
    stride = math.ceil(side / (2 * _MOST_PATCHES))
    kernel = stride + 2
    patches = (side + 2 - kernel) // stride + 1
    return shrink, kernel, stride, math.ceil(patches / 2)


LAYOUTS: dict[str, Callable[[tuple[int, ...]], Layout]] = {
    "default": _pooled,
    "banded": partial(
        _fitted,
        channels=(12, 16),
        gains=(3.2, 1.56, 2.5),
        head_circuits=4,
        is_banded=True,
        sharpness=60,
    ),
    "small": partial(
        _fitted,
        channels=(8, 8),
        gains=(3.2, 2.5, 2.1),
        head_circuits=2,
        is_banded=False,
        sharpness=40,
    ),
    "hardware": _for_hardware,
    "paper": lambda _: Layout((QuanvSpec(3, 4, 3), QuanvSpec(3, 4, 3))),
}


def find_layout(layout: str | Layout | dict, input_shape: tuple[int, ...]) -> Layout:
    """A layout from its name, from itself, or from the fields that a saved model lists."""
    if isinstance(layout, Layout):
        return layout
    if isinstance(layout, dict):
        layers = tuple(QuanvSpec(**_with_tuples(spec)) for spec in layout["layers"])
        hidden = HiddenSpec(**layout["hidden"]) if layout.get("hidden") else None
        return Layout(**{**_with_tuples(layout), "layers": layers, "hidden": hidden})
    check_choice("layout", layout, LAYOUTS)
    return LAYOUTS[layout](input_shape)


def _with_tuples(fields: dict) -> dict:
    """JSON has made a list of each pair."""
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
