"""The quanvolution layer."""

import math
from typing import Any

import pennylane as qml
import torch

from .._checks import Seed, check_count, to_numpy
from ..datasets.images.pixels import check_not_black, check_pixels, has_whole_image, white_level
from ..devices.plugins.profiles import QDevice
from ..devices.running.backend import Backend
from ..templates.outcomes import z_products
from .circuit_bank import CircuitBank, initialize_banks, share_out
from .layouts import Pair

# Angles wrap around at 2π. Inputs far beyond it are pixels that were never scaled.
_LARGEST_ANGLE = 100
# Added to a probability, so that its root has a finite slope at 0.
_ROOT_FLOOR = 1e-3


class Quanv2d(torch.nn.Module):
    """A ``Conv2d`` whose filter is a re-uploading circuit. An output channel is ⟨Z⟩ of a wire.

    The first six arguments are ``Conv2d``'s, and so are the shapes. Float inputs are angles in
    radians, so keep them of order 1. Bools and integers are pixels, which are scaled to [0, 1] as
    :class:`QuanvNet` scales them. Outputs lie in [−1, 1].

    Args:
        n_wires: The wires of a circuit. More channels than wires take more circuits.
        channels_per_circuit: By default `n_wires`. Up to 2^n_wires − 1 channels come from the same
            shots: after ⟨Z⟩ of each wire, ⟨ZZ⟩ of each pair, then of each triple, and so on.
        amplitudes: An output channel is instead the size of an amplitude, √(p + 0.001) for the
            probability p of an outcome. A circuit then gives up to 2^n_wires channels, by default
            all of them, which lie in (0, 1.001).
        scale: The starting value of a trainable scale, beside a bias, on each input of a patch.
            None encodes the inputs as they are.
        image_size: If given, each position of the patch gets a scale and a bias of its own, and
            the layer takes only images of this size.
        white: The value of white in integer images. By default it follows from their type.
        qdevice, shots, noise, diff_method: Where and how the circuits run.
        seed: For the initial weights. By default they follow torch's generator, as ``Conv2d``'s do.
        **options: ``rotation``, ``block``, ``repeats`` and ``mirrored`` of
            :class:`~pennylane_qgen.templates.DataReuploading`.

    >>> layer = qg.models.Quanv2d(3, 8, kernel_size=3, stride=2, padding=1)
    >>> layer(torch.zeros(2, 3, 10, 6)).shape
    torch.Size([2, 8, 5, 3])
    """

    reads_integers = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Pair | str = 0,
        dilation: Pair = 1,
        *,
        n_wires: int = 4,
        channels_per_circuit: int | None = None,
        amplitudes: bool = False,
        scale: float | None = None,
        image_size: Pair | None = None,
        white: int | None = None,
        qdevice: QDevice | Backend = None,
        shots: int | None = None,
        noise: qml.NoiseModel | None = None,
        diff_method: str = "best",
        seed: Seed = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.in_channels = check_count("in_channels", in_channels)
        self.out_channels = check_count("out_channels", out_channels)
        self.white = None if white is None else check_count("white", white)
        self.kernel_size, self.stride = (
            as_pair("kernel_size", kernel_size),
            as_pair("stride", stride),
        )
        self.dilation = as_pair("dilation", dilation)
        self._reach = [
            d * (k - 1) + 1 for d, k in zip(self.dilation, self.kernel_size, strict=True)
        ]
        self.padding = padding if isinstance(padding, str) else as_pair("padding", padding, 0)
        self._margins = self._find_margins()
        self.image_size = None if image_size is None else as_pair("image_size", image_size)
        positions = self.output_size(self.image_size) if self.image_size else ()
        n_features = in_channels * self.kernel_size[0] * self.kernel_size[1]
        if not isinstance(qdevice, Backend):
            qdevice = Backend(qdevice, shots, noise, diff_method)
        self._amplitudes = bool(amplitudes)
        each = _each_circuit(channels_per_circuit, n_wires, self._amplitudes)
        self._n_channels = share_out(out_channels, each)
        self._n_measured = [n_wires if amplitudes else min(n, n_wires) for n in self._n_channels]
        self.circuits = CircuitBank(
            qdevice, len(self._n_measured), n_wires, (*positions, n_features), scale, **options
        )
        self.reset_parameters(seed)

    def reset_parameters(self, seed: Seed = None) -> None:
        """Draw initial weights. Without a seed they follow torch's generator, as any layer's do."""
        initialize_banks(self, int(torch.randint(2**62, ())) if seed is None else seed)

    def output_size(self, image_size: tuple[int, ...]) -> tuple[int, int]:
        """The height and width of the output."""
        padded = [
            size + sum(margin) for size, margin in zip(image_size, self._margins, strict=True)
        ]
        if padded[0] < self._reach[0] or padded[1] < self._reach[1]:
            raise ValueError(
                f"the image is {padded[0]}×{padded[1]} with its padding, which is smaller than the "
                f"{self._reach[0]}×{self._reach[1]} kernel. Use a smaller kernel, or more padding."
            )
        height, width = ((padded[k] - self._reach[k]) // self.stride[k] + 1 for k in (0, 1))
        return height, width

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        shape = tuple(images.shape)
        if len(shape) not in (3, 4) or shape[-3] != self.in_channels:
            raise ValueError(
                f"images must have shape (N, {self.in_channels}, H, W), channels first, "
                f"but got {shape}."
            )
        if self.image_size not in (None, shape[-2:]):
            raise ValueError(f"this layer takes images of {self.image_size}, but got {shape[-2:]}.")
        self.output_size(shape[-2:])
        if images.numel() and images.grad_fn is None:
            _check_values(images, self.white)
        return self.convolve(as_fractions(images, self.circuits.weights, self.white)).contiguous()

    def convolve(self, images: torch.Tensor) -> torch.Tensor:
        """The output for floats that have been checked already. Its channels are last in memory."""
        if any(map(any, self._margins)):
            images = torch.nn.functional.pad(images, (*self._margins[1], *self._margins[0]))
        if images.is_cpu:
            # Several times faster than copying the patches, but a GPU would sum in no fixed order.
            *batch, channels, height, width = images.shape
            places = self._patches(torch.arange(channels * height * width).view(-1, height, width))
            picked = images.flatten(-3).gather(-1, places.flatten().expand(*batch, -1))
            patches = picked.unflatten(-1, places.shape)
        else:
            patches = self._patches(images)
        probs = self.circuits(patches, self._n_measured)
        read = _amplitude_sizes if self._amplitudes else z_products
        return torch.cat(list(map(read, probs, self._n_channels)), -1).movedim(-1, -3)

    def check_training_images(self, images: torch.Tensor) -> None:
        """Refuse a whole training set that would be read as black."""
        if self.white is None and not images.is_floating_point():
            pixels = to_numpy(images)
            check_not_black(float(pixels.max()), white_level(pixels.dtype))

    def _patches(self, images: torch.Tensor) -> torch.Tensor:
        """From (..., C, H, W) to (..., rows, columns, the values of a patch)."""
        patches = images.movedim(-3, -1)
        for k in (0, 1):
            patches = patches.unfold(-3, self._reach[k], self.stride[k])
        return patches[..., :: self.dilation[0], :: self.dilation[1]].flatten(-3)

    def _find_margins(self) -> list[tuple[int, int]]:
        if not isinstance(self.padding, str):
            return [(size, size) for size in self.padding]
        if self.padding == "valid":
            return [(0, 0), (0, 0)]
        if self.padding == "same" and self.stride == (1, 1):
            return [((reach - 1) // 2, reach // 2) for reach in self._reach]
        raise ValueError(
            f"padding must be a size, 'valid', or 'same' with a stride of 1, "
            f"but got {self.padding!r}."
        )

    def extra_repr(self) -> str:
        return (
            f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}, "
            f"stride={self.stride}, padding={self.padding}"
        )


def _amplitude_sizes(probs: torch.Tensor, count: int) -> torch.Tensor:
    # The noise of `train_shots` can push a probability below 0.
    return (probs[..., :count].relu() + _ROOT_FLOOR).sqrt()


def _each_circuit(channels: int | None, n_wires: int, amplitudes: bool) -> int:
    n_outcomes = 2 ** check_count("n_wires", n_wires)
    most = n_outcomes if amplitudes else n_outcomes - 1
    if channels is not None and check_count("channels_per_circuit", channels) > most:
        raise ValueError(
            f"channels_per_circuit is at most {most} with {n_wires} wires, but got {channels}."
        )
    return channels or (n_outcomes if amplitudes else n_wires)


def as_fractions(pixels: torch.Tensor, like: torch.Tensor, white: int | None) -> torch.Tensor:
    """Checked pixels as floats in which 1 is white, with the dtype and the device of `like`."""
    if pixels.is_floating_point():
        return pixels.to(like)
    return pixels.to(like) / white_level(to_numpy(pixels.new_empty(0)).dtype, white)


def _check_values(images: torch.Tensor, white: int | None) -> None:
    if not images.is_floating_point():
        check_pixels(to_numpy(images), white)
    elif (high := float(images.detach().max())) > math.tau and (
        high > _LARGEST_ANGLE or has_whole_image(to_numpy(images.float()), math.tau)
    ):
        raise ValueError(
            f"float inputs become angles, but these reach {high:g}. Divide 0–255 pixels by 255."
        )


def as_pair(name: str, value: Any, minimum: int = 1) -> tuple[int, int]:
    first, second = value if isinstance(value, tuple | list) and len(value) == 2 else (value, value)
    return check_count(name, first, minimum), check_count(name, second, minimum)
