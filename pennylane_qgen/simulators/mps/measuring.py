"""Measurements as rows on the Pauli vector of the measured wires."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pennylane as qml
import torch
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP

from ...states.paulis import pauli_strings
from ..readout import frequencies
from .schedule import unsupported

MOST_MEASURED_WIRES = 4


class Measurements:
    """Each measurement has outcomes, whose probabilities the simulation computes.

    Attributes:
        rows: The trace, and then as few observables as give every probability.
        outcomes: The weight of each of those observables in each probability.
        offsets: The rest of each probability, which is constant.
    """

    def __init__(self, measurements: Sequence[MeasurementProcess]) -> None:
        for mp in measurements:
            is_plain_probs = isinstance(mp, ProbabilityMP) and mp.obs is None and mp.mv is None
            if not (is_plain_probs or (isinstance(mp, ExpectationMP) and mp.obs is not None)):
                raise unsupported(f"the measurement {mp}")
            if mp.obs is not None and any(getattr(p, "requires_grad", False) for p in mp.obs.data):
                raise unsupported("an observable with trainable coefficients")
        self.wires = tuple(dict.fromkeys(wire for mp in measurements for wire in mp.wires))
        if len(self.wires) > MOST_MEASURED_WIRES or not all(mp.wires for mp in measurements):
            raise unsupported(f"measurements of more than {MOST_MEASURED_WIRES} wires")
        self._bases = [self._basis(mp) for mp in measurements]
        n, projectors = len(self.wires), np.concatenate([each for each, _ in self._bases])
        rows = np.einsum("kij,pji->kp", projectors, pauli_strings(n)).real / 2**n
        self.offsets, rows[:, 0] = rows[:, 0].copy(), 0
        _, values, basis = np.linalg.svd(rows)
        basis = basis[: max(1, np.count_nonzero(values > 1e-12))]
        self.rows, self.outcomes = np.vstack([np.eye(1, 4**n), basis]), rows @ basis.T

    def results(self, observed: torch.Tensor, shots: int | None, rng: np.random.Generator) -> Any:
        """What a device returns, from the expectation values of the observables in `rows`."""
        probs = observed.new_tensor(self.offsets) + observed @ observed.new_tensor(self.outcomes).T
        results = []
        sizes = [len(projectors) for projectors, _ in self._bases]
        for part, (_, values) in zip(probs.split(sizes, -1), self._bases, strict=True):
            # Truncation can leave a probability of 0 a little below it.
            valid = part.detach().clamp(min=0)
            valid /= valid.sum(-1, keepdim=True)
            if shots:
                valid = part.new_tensor(frequencies(valid.numpy(force=True), shots, rng))
            part = valid + (part - part.detach())
            results.append(part if values is None else part @ part.new_tensor(values))
        return results[0] if len(results) == 1 else tuple(results)

    def _basis(self, mp: MeasurementProcess) -> tuple[np.ndarray, np.ndarray | None]:
        """The projector on each outcome, and the outcomes' values for an expectation."""
        if mp.obs is None:
            values, vectors = None, np.eye(2 ** len(mp.wires))
        else:
            matrix = qml.math.unwrap([qml.matrix(mp.obs, wire_order=mp.wires)])[0]
            values, vectors = np.linalg.eigh(matrix)
        projectors = np.einsum("ik,jk->kij", vectors, vectors.conj())
        if values is not None:
            starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > 1e-12 * np.abs(values).max())
            values, projectors = values[starts], np.add.reduceat(projectors, starts)
        return qml.math.expand_matrix(projectors, mp.wires, self.wires), values
