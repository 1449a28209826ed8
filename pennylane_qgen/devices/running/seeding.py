"""Letting one seed decide code that draws from global generators, or samples a device."""

import random
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from pennylane.devices import Device

from ..._checks import Seed
from ...simulators.pauli.memory import fresh_memory
from ..plugins import profiles
from ..scope import scoped

# ruff: noqa: NPY002

_entropy: ContextVar[Callable[[int], int]] = ContextVar("entropy", default=secrets.randbits)


@contextmanager
def seeded(seed: Seed) -> Iterator[None]:
    """Seed Python's, NumPy's and torch's global generators, and the shots of every circuit.

    Qiskit Machine Learning's is among them, if that package has been imported. The seed also
    decides each ``np.random.default_rng()`` that the block makes. The global generators are put
    back afterwards, so the code around the block is not affected.

    >>> def draw():
    ...     with qg.devices.seeded(7):
    ...         return np.random.rand(), torch.rand(1).item()
    >>> draw() == draw()
    True
    """
    for_python, for_numpy, for_torch, for_shots = np.random.default_rng(seed).integers(
        2**32, size=4
    )
    before = random.getstate(), np.random.get_state()
    # Reading a GPU's generator would start CUDA in a process that may never use it.
    gpus = range(torch.cuda.device_count() * torch.cuda.is_initialized())
    with (
        torch.random.fork_rng(devices=gpus),
        _qiskit_seeded(int(for_numpy) + 1),
        _entropy_seeded(int(for_python) + 1),
        fresh_memory(),
        scoped(rng=np.random.default_rng(for_shots)),
    ):
        random.seed(int(for_python))
        np.random.seed(for_numpy)
        torch.default_generator.manual_seed(int(for_torch))
        if torch.cuda.is_available():
            torch.cuda.manual_seed_all(int(for_torch))
        try:
            yield
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])


@contextmanager
def _entropy_seeded(seed: int) -> Iterator[None]:
    # NumPy asks this name for the seed of a generator that was given none. Outside the block it
    # gets the system's entropy as before, so the name can stay, whatever other threads are doing.
    vars(np.random.bit_generator)["randbits"] = lambda n_bits: _entropy.get()(n_bits)
    token = _entropy.set(random.Random(seed).getrandbits)
    try:
        yield
    finally:
        _entropy.reset(token)


@contextmanager
def _qiskit_seeded(seed: int) -> Iterator[None]:
    if not (utils := sys.modules.get("qiskit_machine_learning.utils")):
        yield
        return
    before = vars(utils.algorithm_globals).copy()
    utils.algorithm_globals.random_seed = seed
    try:
        yield
    finally:
        vars(utils.algorithm_globals).update(before)


def reseed_device(device: Device, rng: np.random.Generator) -> None:
    """Let `rng` decide the device's next samples."""
    # PennyLane's simulators have no public way to be reseeded, but they all keep an `_rng`.
    if isinstance(own := getattr(device, "_rng", None), np.random.Generator):
        # In place, because lightning shares the generator with its state vector.
        own.bit_generator.state = type(own.bit_generator)(rng.integers(2**62)).state
    elif profiles.device_name(device) == "qiskit.aer":
        # Aer starts from its seed again in every run, so each run needs another.
        device.backend.set_options(seed_simulator=int(rng.integers(2**31)))
