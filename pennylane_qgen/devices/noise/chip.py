"""A real chip's noise, as a noise model for simulators."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np
import pennylane as qml
from pennylane.measurements import MeasurementProcess
from pennylane.operation import Channel, Operator, StatePrepBase
from pennylane.ops.qubit.observables import BasisStateProjector

from .calibration import Calibration, depolarizing, kraus_matrices, side_by_side, turned_round
from .readout_errors import is_readout

# A turn about Z is done in software, and any other one-qubit gate takes at most two pulses.
_PULSES = {
    **dict.fromkeys(["RZ", "PhaseShift", "U1", "PauliZ", "S", "T", "Adjoint(S)", "Adjoint(T)"], ()),
    **dict.fromkeys(["SX", "Adjoint(SX)", "Hadamard", "U2"], ("sx",)),
    **dict.fromkeys(["PauliX", "PauliY"], ("x",)),
}
_NOT_GATES = ("Identity", "GlobalPhase", "Barrier", "WireCut", "Snapshot", "Projector")
_BASES = {
    "X": np.array([[1, 1], [1, -1]]) / np.sqrt(2),
    "Y": np.array([[1, 1], [1j, -1j]]) / np.sqrt(2),
    "Z": np.eye(2),
}

# One of the chip's own gates: its name, and its positions among the wires of a larger gate.
Step = tuple[str, tuple[int, ...]]


def chip_noise(
    backend: Any, qubits: Sequence[int] | Mapping[Hashable, int], *, noisy_preparation: bool = True
) -> qml.NoiseModel:
    """The noise of some of a chip's qubits, from its Qiskit backend's calibration.

    Each gate is followed by the depolarizing and relaxation of the chip's own gates that it takes,
    and measurements by readout errors. A gate between qubits that aren't coupled also pays for the
    SWAPs that bring them together, along the working couplers of least error. As in Qiskit Aer,
    idle qubits and crosstalk are left out.

    Args:
        backend: A Qiskit backend, real or fake. Nothing is sent to it.
        qubits: The chip's qubit for each of the wires 0, 1, ..., as in Qiskit's
            ``initial_layout``, or a dict from wires to qubits. A faulty qubit is refused.
        noisy_preparation: Whether an input state pays for the gates that prepare it, as it does on
            the chip. That can be simulated up to about 12 qubits, and ``qgen.mps`` refuses it.

    Returns:
        A noise model for ``noise=``, or for ``qml.add_noise``.

    >>> from qiskit_ibm_runtime.fake_provider import FakeManilaV2
    >>> noise = qg.devices.chip_noise(FakeManilaV2(), qubits=[0, 1])
    >>> pair = lambda: (qml.Hadamard(0), qml.CNOT([0, 1]), qml.probs([0, 1]))[-1]
    >>> qml.add_noise(qml.QNode(pair, qml.device("default.mixed")), noise)().round(2)
    array([0.49, 0.04, 0.03, 0.45])
    """
    layout: dict[Any, int] = (
        dict(qubits) if isinstance(qubits, Mapping) else dict(enumerate(qubits))
    )
    chosen = set(layout.values())
    if not chosen or len(chosen) < len(layout) or not chosen <= set(range(backend.num_qubits)):
        raise ValueError(
            f"qubits must be different numbers from 0 to {backend.num_qubits - 1}, the qubits of "
            f"{backend.name!r}, but got {qubits}."
        )
    calibration = Calibration.of_backend(backend)
    if faulty := sorted(qubit for qubit in chosen if not calibration.works(qubit)):
        raise ValueError(
            f"qubits {faulty} of {backend.name!r} are faulty: its calibration has no working gates "
            "or no readout for them. Choose other qubits."
        )
    chip = _Chip(calibration, layout)
    on_gates = {qml.BooleanFn(_is_gate, "AnyGate"): chip.add_gate_noise}
    on_measurements = {qml.BooleanFn(is_readout, "AnyReadout"): chip.add_readout_errors}
    return qml.NoiseModel(on_gates, on_measurements, noisy_preparation=noisy_preparation)


@dataclass(frozen=True)
class _Chip:
    calibration: Calibration
    layout: dict[Hashable, int]

    def add_gate_noise(self, op: Operator, **_: Any) -> None:
        if len(op.wires) > 2:
            with qml.QueuingManager.stop_recording():
                parts = op.decomposition()
            for part in filter(_is_gate, parts):
                self.add_gate_noise(part)
            return
        qubits = tuple(map(self._qubit, op.wires))
        with qml.QueuingManager.stop_recording():
            steps = _merged(_steps(op, op.wires, self.calibration.entangler(qubits)))
        if steps:
            key = qubits, steps
            if key not in self._kraus:
                self._kraus[key] = kraus_matrices(self._channel(*key))
            qml.QubitChannel(self._kraus[key], op.wires)

    def add_readout_errors(self, measurement: MeasurementProcess, **_: Any) -> None:
        for wire in measurement.wires or self.layout:
            qubit, basis = self._qubit(wire), _basis(measurement, wire)
            if basis is None:  # Each basis then gets the mean of the two errors.
                matrices = kraus_matrices(depolarizing(sum(self.calibration.misreadings[qubit]), 2))
            else:
                in_z = kraus_matrices(self.calibration.before_readout(qubit))
                matrices = [basis @ each @ basis.conj().T for each in in_z]
            qml.QubitChannel(matrices, wire)

    @cached_property
    def _kraus(self) -> dict[Any, list[np.ndarray]]:
        return {}

    def _qubit(self, wire: Hashable) -> int:
        if wire not in self.layout:
            raise ValueError(
                f"the circuit uses wire {wire!r}, but chip_noise got qubits only for the wires "
                f"{list(self.layout)}. Give it a qubit for each wire."
            )
        return self.layout[wire]

    def _channel(self, qubits: tuple[int, ...], steps: tuple[Step, ...]) -> np.ndarray:
        idle = channel = np.eye(4)
        if len(qubits) == 2:
            # The first wire is swapped along until it is beside the second, at three CNOTs a hop.
            *route, last = self._route(*qubits)
            errors = np.array([self.calibration.gate("cx", hop).error for hop in pairwise(route)])
            kept = np.prod(np.maximum(1 - 4 / 3 * errors, 0)) ** 3
            channel, qubits = side_by_side([depolarizing(1 - kept, 2), idle]), (route[-1], last)
        for name, positions in steps:
            noise = self.calibration.after_gate(name, tuple(qubits[k] for k in positions))
            if len(positions) < len(qubits):
                noise = side_by_side([noise, idle])
            channel = (turned_round(noise) if positions[0] else noise) @ channel
        return channel

    def _route(self, first: int, second: int) -> list[int]:
        couplings, calibration = nx.Graph(), self.calibration
        for pair in calibration.entanglers:
            if all(map(calibration.works, pair)):
                couplings.add_edge(*pair, loss=-np.log1p(-calibration.gate("cx", pair).error))
        if couplings.has_edge(first, second):
            return [first, second]
        try:
            return nx.shortest_path(couplings, first, second, weight="loss")
        except nx.NetworkXException:
            raise ValueError(
                f"no working couplers of the chip join qubits {first} and {second}. Choose other "
                "qubits."
            ) from None


def _steps(op: Operator, wires: qml.wires.Wires, entangler: str | None) -> Iterator[Step]:
    if isinstance(op, qml.ops.Conditional):
        yield from _steps(op.base, wires, entangler)
    elif op.name in _NOT_GATES:
        return
    elif len(op.wires) == 1:
        yield from (
            (name, (wires.index(op.wires[0]),)) for name in _PULSES.get(op.name, ["sx"] * 2)
        )
    elif op.name in ("CNOT", "CZ") or (op.name, entangler) == ("ECR", "ecr"):
        yield "cx", tuple(wires.indices(op.wires))
    else:
        for part in op.decomposition():
            yield from _steps(part, wires, entangler)


def _merged(steps: Iterator[Step]) -> tuple[Step, ...]:
    """A compiler joins the one-qubit gates between two entangling gates into two pulses."""
    merged: list[Step] = []
    start = 0
    for step in steps:
        if step[0] == "cx" or merged[start:].count(step) < 2:
            merged.append(step)
        start = len(merged) if step[0] == "cx" else start
    return tuple(merged)


def _is_gate(op: Operator) -> bool:
    """A state's preparation is not one, so that it is broken into gates first."""
    return op.name not in _NOT_GATES and not isinstance(
        op, Channel | StatePrepBase | qml.ops.MidMeasure
    )


def _basis(measurement: MeasurementProcess, wire: Hashable) -> np.ndarray | None:
    """The states that read as 0 and 1, as columns, unless `wire` is measured in several bases."""
    if measurement.obs is None or isinstance(measurement.obs, BasisStateProjector):
        return _BASES["Z"]
    letters = {word[wire] for word in measurement.obs.pauli_rep or () if wire in word}
    return _BASES[letters.pop()] if len(letters) == 1 else None
