"""The architectures of `QuanvNet`."""

from dataclasses import dataclass

from .._checks import check_choice


@dataclass(frozen=True)
class QuanvSpec:
    """One quanvolution layer. `scale` starts its trainable encoding scales, if it has any."""

    channels: int
    kernel_size: int
    stride: int
    padding: int = 0
    scale: float | None = None


@dataclass(frozen=True)
class Layout:
    """Quanvolution layers, then the mean of `head_circuits` classifier circuits.

    `head_scale` starts the head's encoding scales, and `sharpness` is the factor in its default
    softmax loss.
    """

    layers: tuple[QuanvSpec, ...]
    head_circuits: int = 1
    head_scale: float | None = None
    sharpness: float = 40


LAYOUTS = {
    "default": Layout((QuanvSpec(12, 4, 4, 0, 0.8), QuanvSpec(16, 3, 2, 0, 0.15)), 4, 0.12, 60),
    "small": Layout((QuanvSpec(8, 4, 4, 0, 0.8), QuanvSpec(8, 3, 2, 0, 0.3)), 2, 0.25),
    "paper": Layout((QuanvSpec(3, 4, 3), QuanvSpec(3, 4, 3))),
}


def find_layout(layout: str | Layout | dict) -> Layout:
    """A layout from its name, from itself, or from the fields that a saved model lists."""
    if isinstance(layout, Layout):
        return layout
    if isinstance(layout, dict):
        return Layout(**{**layout, "layers": tuple(QuanvSpec(**spec) for spec in layout["layers"])})
    check_choice("layout", layout, LAYOUTS)
    return LAYOUTS[layout]
