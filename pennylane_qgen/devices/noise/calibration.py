"""The errors of a Qiskit backend's gates and readout, as channels.

A channel is a matrix that acts on a flattened density matrix, so channels compose by `@`.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np

_ENTANGLERS = ("cx", "ecr", "cz")


@dataclass(frozen=True)
class Gate:
    """The infidelity of one of the chip's own gates, and its duration in seconds."""

    error: float
    duration: float


@dataclass(frozen=True)
class Calibration:
    """Plain numbers, keyed by the chip's qubits, so that it can be copied and compared."""

    #: Those that work, by name and qubits. The entangling gate is named "cx", whichever it is.
    gates: dict[tuple[str, tuple[int, ...]], Gate]
    #: T1 and T2, in seconds.
    lifetimes: dict[int, tuple[float, float]]
    #: The probabilities of reading a 0 as 1, and a 1 as 0.
    misreadings: dict[int, tuple[float, float]]
    #: The name of each coupler's own gate, such as "ecr".
    entanglers: dict[tuple[int, ...], str]

    @classmethod
    def of_backend(cls, backend: Any) -> Self:
        target = backend.target
        # A target has no entry for a faulty qubit or gate, and an error of 1 for a dead one.
        working = [
            (name, qubits, Gate(each.error or 0, each.duration or 0))
            for name in ("sx", "x", *_ENTANGLERS)
            for qubits, each in sorted(target.get(name, {}).items(), key=str)
            if qubits and each and (each.error or 0) < 1
        ]
        gates = {("cx" if len(on) == 2 else name, on): gate for name, on, gate in working}
        entanglers = {on: name for name, on, _ in working if len(on) == 2}
        if len({name for (name, _), gate in gates.items() if gate.error}) < 3:
            raise ValueError(
                f"the backend {backend.name!r} reports no errors for its x, sx or two-qubit gates. "
                "Pass a real backend, or a fake one such as FakeGuadalupeV2()."
            )
        lifetimes = {}
        for qubit in range(target.num_qubits):
            known = target.qubit_properties[qubit] if target.qubit_properties else None
            t1, t2 = (getattr(known, name, None) or np.inf for name in ("t1", "t2"))
            # The two are measured apart, and a larger T2 would not be physical.
            lifetimes[qubit] = t1, min(t2, 2 * t1)
        return cls(gates, lifetimes, _misreadings(backend), entanglers)

    def works(self, qubit: int) -> bool:
        has_pulses = all((name, (qubit,)) in self.gates for name in ("sx", "x"))
        return has_pulses and qubit in self.misreadings

    def entangler(self, qubits: tuple[int, ...]) -> str | None:
        return self.entanglers.get(qubits) or self.entanglers.get(qubits[::-1])

    def gate(self, name: str, qubits: tuple[int, ...]) -> Gate:
        """A pair that is calibrated one way only is turned round by one-qubit gates."""
        return self.gates.get((name, qubits)) or self.gates[name, qubits[::-1]]

    def after_gate(self, name: str, qubits: tuple[int, ...]) -> np.ndarray:
        """Relaxation while the gate lasts, and enough depolarizing to reach its infidelity."""
        gate, size = self.gate(name, qubits), 2 ** len(qubits)
        relaxing = side_by_side([self._relaxation(qubit, gate.duration) for qubit in qubits])
        fidelity = (np.trace(relaxing) / size + 1) / (size + 1)
        rest = min(gate.error, size / (size + 1)) - (1 - fidelity)
        strength = np.clip(size * rest / (size * fidelity - 1), 0, size**2 / (size**2 - 1))
        return relaxing @ depolarizing(strength, size)

    def before_readout(self, qubit: int) -> np.ndarray:
        up, down = self.misreadings[qubit]
        return _one_qubit(up, down, np.sqrt((1 - up) * (1 - down)))

    def _relaxation(self, qubit: int, duration: float) -> np.ndarray:
        survival, coherence = np.exp(-duration / np.array(self.lifetimes[qubit]))
        return _one_qubit(0, 1 - survival, coherence)


def depolarizing(strength: float, size: int) -> np.ndarray:
    """With probability `strength`, the state becomes the maximally mixed one."""
    identity = np.eye(size).ravel()
    return (1 - strength) * np.eye(size**2) + strength * np.outer(identity, identity) / size


def side_by_side(channels: list[np.ndarray]) -> np.ndarray:
    """One channel from those of one or two single qubits."""
    if len(channels) == 1:
        return channels[0]
    return (
        reduce(np.kron, channels).reshape([2] * 8).transpose(0, 2, 1, 3, 4, 6, 5, 7).reshape(16, 16)
    )


def turned_round(channel: np.ndarray) -> np.ndarray:
    """A channel of two qubits, with the qubits exchanged."""
    return channel.reshape([2] * 8).transpose(1, 0, 3, 2, 5, 4, 7, 6).reshape(16, 16)


def kraus_matrices(channel: np.ndarray) -> list[np.ndarray]:
    size = round(len(channel) ** 0.5)
    choi = channel.reshape([size] * 4).transpose(0, 2, 1, 3).reshape(channel.shape)
    weights, vectors = np.linalg.eigh(choi)
    pairs = zip(weights[::-1], vectors.T[::-1], strict=True)
    return [np.sqrt(weight) * each.reshape(size, size) for weight, each in pairs if weight > 1e-14]


def _one_qubit(up: float, down: float, coherence: float) -> np.ndarray:
    channel = np.diag([1 - up, coherence, coherence, 1 - down])
    channel[3, 0], channel[0, 3] = up, down
    return channel


def _misreadings(backend: Any) -> dict[int, tuple[float, float]]:
    # The target has only the mean of the two. IBM's backends give each among their properties.
    properties = backend.properties() if hasattr(backend, "properties") else None
    misreadings = {}
    for (qubit,), measuring in backend.target["measure"].items():
        mean = getattr(measuring, "error", None) or 0
        known = properties.qubit_property(qubit) if properties else {}
        up, down = (known.get(name, [mean])[0] for name in ("prob_meas1_prep0", "prob_meas0_prep1"))
        misreadings[qubit] = up, down
    return misreadings
