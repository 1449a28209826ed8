"""Running a circuit while each qubit keeps only its own state. The cost is linear in the qubits."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import reduce
from itertools import count, product
from typing import Any

import numpy as np
import pennylane as qml
import scipy.linalg
from pennylane import measurements as kinds
from pennylane.operation import Channel, Operator
from pennylane.tape import QuantumScript

from ...devices.rewriting import without_mid_measurements
from ...states.paulis import PAULIS
from ...studies.baselines import pauli_expectations
from ...templates import PrepareStates
from .fusion import INPUTS, WITHOUT_EFFECT, Block, fused
from .readout import Word, gates_of, in_runs, pulled_back, split_readout

_WIDEST_MATRIX = 8
_MOST_ENTRIES = 2**22
# A correlation below this is rounding, as from angles in single precision.
_UNCORRELATED = 1e-5
_ZERO = np.diag([1.0 + 0j, 0])[None]


class ProductState:
    """For each wire, density matrices of shape (batch, 2, 2), or (1, 2, 2) if all are alike.

    Attributes:
        is_exact: Whether nothing so far has depended on a correlation that was dropped.
        hides_layers: Whether layers of the model were fused, and so kept their correlations.
    """

    def __init__(self) -> None:
        self.qubits: dict[Hashable, np.ndarray] = defaultdict(lambda: _ZERO)
        self.is_exact, self.hides_layers = True, False
        # For each wire, the steps whose dropped correlations reach it.
        self._pasts: dict[Hashable, frozenset[int]] = defaultdict(frozenset)
        self._numbers = count()
        self._readout: list[Operator] = []

    def run(self, tape: QuantumScript) -> Any:
        """The results of a tape whose parameters are NumPy's."""
        steps = fused((tape := without_mid_measurements(tape)).operations)
        if all(map(_reads_strings, tape.measurements)):
            steps, self._readout = split_readout(steps)
        for run in in_runs(steps):
            if sum(isinstance(step, Block) for step in run) > 1:
                self._apply_cliffords([gate for step in run for gate in gates_of(step)])
            else:
                for step in run:
                    self._apply(step)
        return self.results(tape.measurements, tape.shots, tape.batch_size)

    def results(self, measurements: Sequence[Any], shots: kinds.Shots, batch: int | None) -> Any:
        """Only samples and counts have shot noise."""

        def measured(count: int | None) -> Any:
            found = tuple(self._measure(mp, count, batch) for mp in measurements)
            return found if len(found) > 1 else found[0]

        if shots.has_partitioned_shots:
            return tuple(map(measured, shots))
        return measured(shots.total_shots)

    def _apply(self, step: Operator | Block) -> None:
        if isinstance(step, WITHOUT_EFFECT):
            return
        if isinstance(step, INPUTS):
            self._load(step)
        elif isinstance(step, Channel):
            self._evolve(list(step.wires), [np.asarray(k) for k in step.kraus_matrices()])
        elif len(step.wires) > _WIDEST_MATRIX:
            for each in fused(part for gate in gates_of(step) for part in gate.decomposition()):
                self._apply(each)
        elif isinstance(step, Block):
            self.hides_layers |= any(map(step.is_layer, step.runs()))
            matrices = [qml.matrix(gate, wire_order=step.wires) for gate in step.gates]
            self._evolve(step.wires, [reduce(lambda first, then: then @ first, matrices)])
        else:
            self._evolve(list(step.wires), [qml.matrix(step)])

    def _apply_cliffords(self, gates: list[Operator]) -> None:
        """As one gate, so that a swap or a copy that is routed through neighbours loses nothing."""
        qubits, backwards = {}, gates[::-1]
        for wire in dict.fromkeys(wire for gate in gates for wire in gate.wires):
            bloch = [np.ones(1), *(self._of_word({wire: letter}, backwards) for letter in "XYZ")]
            qubits[wire] = np.tensordot(np.stack(np.broadcast_arrays(*bloch), -1), PAULIS / 2, 1)
        past = frozenset([next(self._numbers)]).union(*(self._pasts[wire] for wire in qubits))
        for wire, qubit in qubits.items():
            # A pure qubit is correlated with nothing.
            is_pure = np.abs(np.linalg.det(qubit)).max() < _UNCORRELATED / 10
            self.qubits[wire], self._pasts[wire] = qubit, frozenset() if is_pure else past

    def _evolve(self, wires: list[Hashable], operators: list[np.ndarray]) -> None:
        operators = [each.reshape(-1, *each.shape[-2:]) for each in operators]
        if len(wires) == 1:
            self.qubits[wires[0]] = _evolved(self.qubits[wires[0]], operators)
            return
        arrays = [*(self.qubits[wire] for wire in wires), *operators]
        n_rows, size = max(map(len, arrays)), max(1, _MOST_ENTRIES >> 2 * len(wires))
        parts, correlation = [], 0.0
        for start in range(0, n_rows, size):
            chunk = [each[start : start + size] if len(each) > 1 else each for each in arrays]
            joint = _evolved(_product(chunk[: len(wires)]), chunk[len(wires) :])
            parts.append(_marginals(joint))
            correlation = max(correlation, np.abs(joint - _product(parts[-1])).max())
        self._set(wires, list(map(np.concatenate, zip(*parts, strict=True))), correlation)

    def _load(self, op: Operator) -> None:
        wires = list(op.wires)
        if isinstance(op, PrepareStates):
            values = pauli_expectations(op.hyperparameters["states"][op.rows], 1)
            blochs = np.insert(values.reshape(len(values), -1, 3), 0, 1, axis=2)
            qubits = list(np.tensordot(blochs, PAULIS / 2, 1).swapaxes(0, 1))
        elif isinstance(op, qml.BasisState):
            bits = np.reshape(op.data[0], (-1, len(wires))).astype(int)
            qubits = list(np.array([_ZERO[0], _ZERO[0, ::-1, ::-1]])[bits.T])
        elif isinstance(op, qml.QubitDensityMatrix):
            qubits = _marginals(np.reshape(op.data[0], (-1, *2 * [2 ** len(wires)])))
        elif isinstance(op, qml.StatePrep | qml.MottonenStatePreparation):
            vectors = np.reshape(op.data[0], (-1, 2 ** len(wires)))
            splits = (vectors.reshape(len(vectors), 2**k, 2, -1) for k in range(len(wires)))
            qubits = [np.einsum("blir,bljr->bij", each, each.conj()) for each in splits]
        else:
            for step in fused(op.decomposition()):
                self._apply(step)
            return
        self._set(wires, qubits, max(np.abs(np.linalg.det(each)).max() for each in qubits))

    def _set(self, wires: list[Hashable], qubits: list[np.ndarray], correlation: float) -> None:
        past = self._joint_past(wires)
        if correlation > _UNCORRELATED:
            past |= {next(self._numbers)}
        for wire, qubit in zip(wires, qubits, strict=True):
            # A product multiplies the traces, so their rounding errors would double at every gate.
            self.qubits[wire] = qubit / np.trace(qubit, axis1=1, axis2=2)[:, None, None]
            self._pasts[wire] = past

    def _joint_past(self, wires: Sequence[Hashable]) -> frozenset[int]:
        """The wires are about to be used together, which is exact if their pasts don't meet."""
        pasts = [self._pasts[wire] for wire in wires]
        past = frozenset().union(*pasts)
        self.is_exact &= len(past) == sum(map(len, pasts))
        return past

    def _measure(self, mp: kinds.MeasurementProcess, shots: int | None, batch: int | None) -> Any:
        if isinstance(mp, kinds.SampleMP | kinds.CountsMP):
            ones = np.stack(np.broadcast_arrays(*self._diagonals(mp)), -1)[:, None, 1]
            draws = np.random.random((batch or 1, shots or 1, len(mp.wires)))  # noqa: NPY002
            samples = (draws < ones).astype(int)
            return mp.process_samples(samples if batch else samples[0], mp.wires)
        values = self._values(mp)
        return np.broadcast_to(values, (batch, *values.shape[1:])).copy() if batch else values[0]

    def _values(self, mp: kinds.MeasurementProcess) -> np.ndarray:
        if isinstance(mp, kinds.ExpectationMP) and mp.obs is not None:
            return self._expectation(mp.obs)
        if isinstance(mp, kinds.VarianceMP) and mp.obs is not None:
            return self._expectation(qml.prod(mp.obs, mp.obs)) - self._expectation(mp.obs) ** 2
        if isinstance(mp, kinds.ProbabilityMP) and self._readout:
            words = product("IZ", repeat=len(mp.wires))
            values = [self._of_word(dict(zip(mp.wires, word, strict=True))) for word in words]
            signs = scipy.linalg.hadamard(len(values)) / len(values)
            return (np.stack(np.broadcast_arrays(*values), -1) @ signs).clip(0, 1)
        if isinstance(mp, kinds.ProbabilityMP):
            return _product([each[:, :, None] for each in self._diagonals(mp)])[:, :, 0]
        self._joint_past(mp.wires)
        qubits = [self.qubits[wire] for wire in mp.wires]
        if isinstance(mp, kinds.DensityMatrixMP):
            return _product(qubits)
        if isinstance(mp, kinds.StateMP):
            # A vector can't hold a mixed qubit, so each gives the pure state that is nearest to it.
            return _product([_nearest_pure(each) for each in qubits])[:, :, 0]
        raise ValueError(f"the replay can't measure {mp}")

    def _expectation(self, observable: Operator) -> np.ndarray:
        if (sentence := observable.pauli_rep) is not None:
            terms = (np.real(factor) * self._of_word(word) for word, factor in sentence.items())
            return reduce(np.add, terms, np.zeros(1))
        self._joint_past(observable.wires)
        qubits = [self.qubits[wire] for wire in observable.wires]
        if isinstance(observable, qml.Projector) and len(bits := observable.data[0]) == len(qubits):
            ends = (q[:, int(bit), int(bit)].real for q, bit in zip(qubits, bits, strict=True))
            return reduce(np.multiply, ends)
        if len(qubits) > _WIDEST_MATRIX:
            raise ValueError(f"the replay can't measure a matrix on over {_WIDEST_MATRIX} wires")
        return np.einsum("bij,ji->b", _product(qubits), qml.matrix(observable)).real

    def _of_word(self, word: Word, backwards: list[Operator] | None = None) -> np.ndarray:
        """Its expectation after these Clifford gates, or by default after the readout."""
        word, sign = pulled_back(word, backwards or self._readout)
        self._joint_past(list(word))
        paulis = ((self.qubits[w], PAULIS["IXYZ".index(letter)]) for w, letter in word.items())
        traces = (np.einsum("bij,ji->b", *each).real for each in paulis)
        return reduce(np.multiply, traces, np.full(1, sign))

    def _diagonals(self, mp: kinds.MeasurementProcess) -> list[np.ndarray]:
        """The probabilities of 0 and 1 on each measured wire, in the measurement's basis."""
        self._joint_past(mp.wires)
        turned = ProductState()
        turned.qubits.update(self.qubits)
        for step in fused(mp.diagonalizing_gates()):
            turned._apply(step)
        self.is_exact &= not any(turned._pasts.values())
        return [turned.qubits[wire].diagonal(0, 1, 2).real.clip(0, 1) for wire in mp.wires]


def _reads_strings(mp: kinds.MeasurementProcess) -> bool:
    """Whether its result follows from the expectations of a few Pauli strings."""
    if isinstance(mp, kinds.ProbabilityMP):
        return mp.obs is None and len(mp.wires) <= _WIDEST_MATRIX
    is_moment = isinstance(mp, kinds.ExpectationMP | kinds.VarianceMP)
    return is_moment and mp.obs is not None and mp.obs.pauli_rep is not None


def _evolved(states: np.ndarray, operators: list[np.ndarray]) -> np.ndarray:
    return reduce(np.add, (k @ states @ k.conj().swapaxes(1, 2) for k in operators))


def _product(factors: Sequence[np.ndarray]) -> np.ndarray:
    """The Kronecker product of each row's matrices."""

    def joined(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        both = left[:, :, None, :, None] * right[:, None, :, None, :]
        return both.reshape(len(both), left.shape[1] * right.shape[1], -1)

    return reduce(joined, factors)


def _marginals(joint: np.ndarray) -> list[np.ndarray]:
    n_wires = joint.shape[1].bit_length() - 1
    shapes = ((2**k, 2, 2 ** (n_wires - k - 1)) for k in range(n_wires))
    return [np.einsum("blirljr->bij", joint.reshape(-1, *shape, *shape)) for shape in shapes]


def _nearest_pure(qubits: np.ndarray) -> np.ndarray:
    return np.linalg.eigh(qubits)[1][:, :, -1:]
