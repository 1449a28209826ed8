"""A classical shadow as ordinary circuits, which can be counted, bundled and kept like any other.

Plugins send a job for each shot of a shadow, from inside what looks like one circuit.
"""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.measurements import ClassicalShadowMP, ShadowExpvalMP
from pennylane.tape import QuantumScript

from ..rewriting import by_sample

_SHADOWS = ClassicalShadowMP, ShadowExpvalMP
Split = tuple[Sequence[QuantumScript], Callable[[Sequence[Any]], Any]]


@qml.transform
def shadows_as_samples(tape: QuantumScript) -> Split:
    if not any(isinstance(each, _SHADOWS) for each in tape.measurements):
        return [tape], lambda results: results[0]
    if len(tape.measurements) > 1 or not tape.shots or tape.shots.has_partitioned_shots:
        raise ValueError(
            "on a paid device, a classical shadow must be its circuit's only measurement, and "
            f"needs one number of shots, but got {tape.measurements} with {tape.shots}."
        )
    samples, stack = by_sample(tape)
    parts = list(map(_split, samples))

    def join(results: Sequence[Any]) -> Any:
        rest = iter(results)
        return stack([each(list(islice(rest, len(tapes)))) for tapes, each in parts])

    return [each for tapes, _ in parts for each in tapes], join


def _split(tape: QuantumScript) -> Split:
    """A circuit for each choice of bases that was drawn, with as many shots as drew it."""
    (shadow,), n_shots = tape.measurements, tape.shots.total_shots
    wires = shadow.wires
    # The generator of default.qubit, so that a seed draws the same bases.
    rng = np.random.RandomState(shadow.seed)
    recipes = rng.randint(0, 3, (n_shots, len(wires)))
    choices, which, counts = np.unique(recipes, axis=0, return_inverse=True, return_counts=True)

    def measuring(bases: np.ndarray, shots: int) -> QuantumScript:
        paulis = ((qml.X, qml.Y, qml.Z)[basis] for basis in bases)
        pairs = zip(paulis, wires, strict=True)
        turns = [gate for pauli, wire in pairs for gate in pauli.compute_diagonalizing_gates(wire)]
        # Braket's plugin gives no samples of bits on a machine without program sets.
        return QuantumScript([*tape.operations, *turns], [qml.counts(wires=wires)], int(shots))

    def join(results: Sequence[Any]) -> Any:
        bits = np.zeros_like(recipes)
        for k, found in enumerate(results):
            outcomes = [list(map(int, outcome)) for outcome in found]
            # A median of means needs the samples in no order.
            samples = rng.permutation(np.repeat(outcomes, list(found.values()), axis=0))
            # IonQ makes them from rounded probabilities, so there can be a few more or fewer.
            bits[which.ravel() == k] = np.resize(samples, (counts[k], len(wires)))
        if isinstance(shadow, ClassicalShadowMP):
            return np.stack([bits, recipes]).astype(np.int8)
        return qml.ClassicalShadow(bits, recipes, wires.tolist()).expval(shadow.H, shadow.k)

    with qml.QueuingManager.stop_recording():
        return list(map(measuring, choices, counts)), join
