"""The image classifier of the PVM paper."""

import math
from dataclasses import asdict
from typing import Any, Self

import pennylane as qml
import torch

from .._checks import Seed, check_count, to_numpy
from ..datasets.images.pixels import (
    TrainingRange,
    check_not_black,
    check_pixels,
    white_level,
)
from ..devices.plugins.profiles import QDevice
from ..devices.running.backend import Backend
from .augmentation import dropped_at_random, moved_at_random
from .circuit_bank import CircuitBank, count_parameters, initialize_banks
from .circuit_model import CircuitModel
from .classifier_circuits import ClassifierCircuits
from .hidden_circuits import HiddenCircuits
from .layouts import Layout, find_layout
from .model import Recipe
from .quanv2d import Quanv2d, as_fractions, as_pair
from .standardizing import Standardize
from .tensors import real_tensor

# How many pixels to work on at once.
_CHUNK_PIXELS = 2**21
# The root mean square of the pixels that the layouts' starting scales were chosen for.
_CONTRAST = 0.45
# Larger data sets overfit less: they get no dropout, and an epoch shifts only about this many.
_FEW_IMAGES = 16_000


class QuanvNet(CircuitModel):
    """Quanvolution layers, then classifier circuits. There is no dense layer.

    Images have shape (N, C, H, W), or (N, H, W) with one channel. They are floats in [0, 1], bools,
    or integers from 0 to `white`. A fit stores the median and the contrast of its training pixels,
    and corrects for them, unless the first layer has no scales. The output is the probability of
    each outcome of the head.

    Args:
        input_shape: (C, H, W).
        n_classes: Up to 64. The head gets as many wires as they need.
        layout: ``"default"``, the quicker ``"banded"`` and ``"small"`` (mostly classical scales),
            ``"hardware"`` (short circuits), ``"paper"`` (Yun et al.), or a :class:`Layout`. The
            first four adapt to `input_shape`.
        qdevice, shots, noise, diff_method: Where and how the circuits run.
        head: ``"pvm"`` or ``"pauli-z"``.
        beta: The temperature of a Pauli-Z head.
        shift: In training, images move at random by up to this many pixels along each side.
            It is a sixteenth of the shorter side for ``"default"`` and ``"banded"``, and else 0.
        flip: In training, half of the images are mirrored from left to right.
        white: The value of white in integer images. The default is 65,535 for ``uint16``, and 255
            for any other type.
        seed: For the initial weights.

    >>> model = qg.models.QuanvNet((1, 28, 28), n_classes=10, layout="paper")
    >>> model.count_parameters()
    {'circuit': 456, 'classical': 0}
    >>> model(torch.zeros(2, 1, 28, 28)).shape
    torch.Size([2, 16])
    """

    background: torch.Tensor
    gain: torch.Tensor

    def __init__(
        self,
        input_shape: tuple[int, int, int],
        n_classes: int,
        layout: str | Layout = "default",
        qdevice: QDevice = None,
        shots: int | None = None,
        *,
        noise: qml.NoiseModel | None = None,
        diff_method: str = "best",
        head: str = "pvm",
        beta: float = 10.0,
        shift: int | None = None,
        flip: bool = False,
        white: int | None = None,
        seed: Seed = 0,
    ) -> None:
        super().__init__()
        if len(input_shape) != 3 or input_shape[2] <= 3 < input_shape[0]:
            raise ValueError(
                f"input_shape must be (C, H, W), channels first, but got {tuple(input_shape)}."
            )
        self.input_shape = tuple(check_count("input_shape", size) for size in input_shape)
        if layout == "paper" and min(self.input_shape[1:]) < 13:
            raise ValueError(
                f"the paper's layout needs images of at least 13×13, but these are "
                f"{input_shape[1]}×{input_shape[2]}. Use the default layout, or enlarge them with "
                "--size 13 or read_images(size=13)."
            )
        self.layout = find_layout(layout, self.input_shape)
        self.backend = Backend(qdevice, shots, noise, diff_method)
        if shift is None:
            shift = min(self.input_shape[1:]) // 16 if layout in ("default", "banded") else 0
        # The layout is spelled out, so a saved model outlives a change to the named ones.
        self.config = {
            "input_shape": self.input_shape,
            "n_classes": check_count("n_classes", n_classes, 2),
            "layout": asdict(self.layout),
            "head": head,
            "beta": beta,
            "shift": check_count("shift", shift, 0),
            "flip": bool(flip),
        }
        self.white = None if white is None else check_count("white", white)
        self.config |= {"white": self.white} if self.white else {}
        #: How bright the images of its last fit from new weights were.
        self.training_range: TrainingRange | None = None
        self.layers = torch.nn.Sequential()
        self.chunk_size = min(self.chunk_size, math.ceil(_CHUNK_PIXELS / math.prod(input_shape)))
        channels, height, width = self.input_shape
        self._shrink = as_pair("shrink", self.layout.shrink)
        size = math.ceil(height / self._shrink[0]), math.ceil(width / self._shrink[1])
        self._most_patches = 1
        for spec in self.layout.layers:
            geometry = spec.channels, spec.kernel_size, spec.stride, spec.padding
            # Any seed keeps it from drawing on torch's generator. The weights are redrawn below.
            layer = Quanv2d(
                channels,
                *geometry,
                channels_per_circuit=spec.channels_per_circuit,
                amplitudes=spec.amplitudes,
                scale=spec.scale,
                image_size=None if spec.shares_scales else size,
                qdevice=self.backend,
                seed=0,
                block=self.layout.block,
                mirrored=spec.mirrored,
            )
            self.layers.append(layer)
            channels, size = spec.channels, layer.output_size(size)
            self._most_patches = max(self._most_patches, math.prod(size))
            if (pool := as_pair("pool", spec.pool)) != (1, 1):
                self.layers.append(_pooling(pool, spec.max_pool))
                size = math.ceil(size[0] / pool[0]), math.ceil(size[1] / pool[1])
            if spec.spread is not None:
                self.layers.append(Standardize(channels, spec.spread))
        n_features = channels * math.prod(size)
        self.hidden: HiddenCircuits | None = None
        if hidden := self.layout.hidden:
            self.hidden = HiddenCircuits(self.backend, n_features, hidden, self.layout.block)
            n_features = self.hidden.n_outputs
        self.classifier = ClassifierCircuits(
            self.backend,
            n_features,
            n_classes,
            head,
            n_circuits=self.layout.head_circuits,
            n_wires=4,
            scale=self.layout.head_scale,
            sharpness=self.layout.sharpness,
            beta=beta,
            n_parts=self.layout.head_parts,
            smoothing=self.layout.smoothing,
            block=self.layout.block,
            mirrored=self.layout.mirrored_head,
        )
        self.head, self.n_wires = self.classifier.head, self.classifier.circuits.n_wires
        self.register_buffer("background", torch.zeros(()))
        self.register_buffer("gain", torch.ones(()))
        # The size of its latest training set, or 0 before any fit.
        self._n_training = 0
        self.reset_parameters(seed)

    def reset_parameters(self, seed: Seed = 0) -> None:
        initialize_banks(self, seed)
        for layer in self.layers:
            if isinstance(layer, Standardize):
                layer.reset_running_stats()

    def adapt(self, batch: torch.Tensor) -> None:
        self._n_training = len(batch)
        has_scales = bool(self.layout.layers) and self.layout.layers[0].scale is not None
        images = to_numpy(batch)
        if not (has_scales or self.white):
            check_not_black(float(images.max()), white_level(images.dtype))
        self.training_range = TrainingRange.of(images, self.white)
        if has_scales:
            pixels = self._fractions(batch[:: math.ceil(batch.numel() / _CHUNK_PIXELS)])
            self.background.copy_(pixels.median())
            contrast = float((pixels - self.background).square().mean().sqrt())
            self.gain.fill_(_CONTRAST / contrast if contrast else 1)

    def warm(self, batch: torch.Tensor) -> Self:
        model = super().warm(batch)
        model._n_training = len(batch)
        return model

    def forget_inputs(self) -> None:
        self.training_range = None

    def splits_batches(self) -> bool:
        return not any(isinstance(layer, Standardize) and layer.training for layer in self.layers)

    def augment(self, batch: torch.Tensor) -> torch.Tensor:
        shift, flip = self.config["shift"], self.config["flip"]
        if not (shift or flip):
            return batch
        share = _FEW_IMAGES / max(self._n_training, _FEW_IMAGES)
        return moved_at_random(self._fractions(batch), shift, share, flip)

    def exact_recipe(self, n_samples: int) -> Recipe:
        # Smaller data sets get more epochs, to make enough steps.
        n_batches = -(-n_samples // 128)
        epochs = max(self.layout.fewest_epochs, min(50, 3000 // n_batches), 300 // n_batches)
        settings = {"epochs": epochs, "batch_size": 128, "schedule": "one-cycle"}
        return Recipe("adam", {"learning_rate": self.layout.learning_rate, **settings})

    def count_parameters(self) -> dict[str, int]:
        """The circuits' weights and the classical scales and biases, counted apart."""
        return count_parameters(self)

    def gate_counts(self) -> tuple[int, int]:
        n_gates = sum(bank.n_gates() for bank in self.modules() if isinstance(bank, CircuitBank))
        return n_gates, self._most_patches

    def prepare(self, inputs: Any) -> torch.Tensor:
        images = real_tensor("images", inputs)
        if self.input_shape[0] == 1 and images.shape[1:] == self.input_shape[1:]:
            images = images[:, None]
        if images.shape[1:] != self.input_shape:
            is_last = images.ndim == 4 and images.movedim(3, 1).shape[1:] == self.input_shape
            hint = " They have channels last: pass np.moveaxis(images, 3, 1)." if is_last else ""
            raise ValueError(
                f"images must have shape (N, {', '.join(map(str, self.input_shape))}), but got "
                f"{tuple(images.shape)}.{hint}"
            )
        check_pixels(pixels := to_numpy(images), self.white)
        level, known = white_level(pixels.dtype, self.white), self.training_range
        if known:
            known.check_batch(pixels, level)
        return images

    def _fractions(self, batch: torch.Tensor) -> torch.Tensor:
        return as_fractions(batch, self.like, self.white)

    def run(self, batch: torch.Tensor) -> torch.Tensor:
        images = self._fractions(batch).sub(self.background).mul_(self.gain)
        if self._shrink != (1, 1):
            images = torch.nn.functional.avg_pool2d(images, self._shrink, ceil_mode=True)
        for layer in self.layers.children():
            images = layer.convolve(images) if isinstance(layer, Quanv2d) else layer(images)
        by_position = self.hidden is not None or self.layout.head_parts > 1
        features = (images.movedim(1, -1) if by_position else images).flatten(1)
        if self.training and self.layout.dropout and 0 < self._n_training <= _FEW_IMAGES:
            features = dropped_at_random(features, self.layout.dropout)
        return self.classifier(features if self.hidden is None else self.hidden(features))


def _pooling(pool: tuple[int, int], keeps_largest: bool) -> torch.nn.Module:
    """A layer that divides each side by `pool`, rounded up."""
    if not keeps_largest:
        return torch.nn.AvgPool2d(pool, ceil_mode=True)
    down, across = pool
    return torch.nn.MaxPool2d((2 * down - 1, 2 * across - 1), pool, (down - 1, across - 1))
