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


def chip_noise(backend: Any, qubits: Sequence[int] | Mapping[Hashable, int]) -> qml.NoiseModel:
    """The noise of some of a chip's qubits, from its Qiskit backend's calibration.

    Each gate is followed by the depolarizing and relaxation of the chip's own gates that it takes,
    and measurements by readout errors. A gate between qubits that aren't coupled also pays for the
    SWAPs that bring them together, and a state that is given by its amplitudes for the gates that
    prepare it. As in Qiskit Aer, idle qubits and crosstalk are left out.

    Args:
        backend: A Qiskit backend, real or fake. Nothing is sent to it.
        qubits: The chip's qubit for each of the wires 0, 1, ..., as in Qiskit's
            ``initial_layout``, or a dict from wires to qubits.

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
    chip = _Chip(Calibration.of_backend(backend), layout)
    on_gates = {qml.BooleanFn(_is_gate, "AnyGate"): chip.add_gate_noise}
    on_measurements = {qml.BooleanFn(is_readout, "AnyReadout"): chip.add_readout_errors}
    return qml.NoiseModel(on_gates, on_measurements, loads_by_gates=True)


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
        with qml.QueuingManager.stop_recording():
            steps = _merged(_steps(op, op.wires))
        if steps:
            key = tuple(map(self._qubit, op.wires)), steps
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
        couplings = nx.Graph(qubits for name, qubits in self.calibration.gates if name == "cx")
        try:
            return nx.shortest_path(couplings, first, second)
        except nx.NetworkXException:
            raise ValueError(
                f"no couplings of the chip join qubits {first} and {second}."
            ) from None


def _steps(op: Operator, wires: qml.wires.Wires) -> Iterator[Step]:
    if isinstance(op, qml.ops.Conditional):
        yield from _steps(op.base, wires)
    elif op.name in _NOT_GATES:
        return
    elif len(op.wires) == 1:
        yield from (
            (name, (wires.index(op.wires[0]),)) for name in _PULSES.get(op.name, ["sx"] * 2)
        )
    elif op.name in ("CNOT", "CZ"):
        yield "cx", tuple(wires.indices(op.wires))
    else:
        for part in op.decomposition():
            yield from _steps(part, wires)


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
