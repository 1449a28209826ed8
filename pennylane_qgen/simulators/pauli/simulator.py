"""Simulating one tape by Pauli propagation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, cast

import numpy as np
import pennylane as qml
from autograd.tracer import getval
from pennylane.exceptions import DeviceError
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP
from pennylane.operation import Operator
from pennylane.tape import QuantumScript
from pennylane.typing import Result, TensorLike

from ..._checks import check_memory, to_numpy
from ...states import States
from ...templates import PrepareStates
from ...templates.outcomes import constant_like, z_string_signs
from ...templates.prepare_states import row_indices
from ..bridges import Call, simulate
from ..circuits.routine import operands_of, routine_of
from ..preparation import ZERO_STATE, initial_state, split_preparations
from ..tracing import opaque
from .accuracy import Largest, Tolerance
from .circuit import Observable
from .core import PauliCore, Propagation
from .gates import lower_for_paulis
from .loaded import Loaded, chain_table

MOST_MEASURED_WIRES = 8
_MOST_MATRIX_WIRES = 6
# Searching for the largest terms costs about as much as turning them in this many rows.
_SEARCH_ROWS = 100
# A measurement's observables, and the function from their values to its result.
_Reading = tuple[list[Observable], Callable[[TensorLike], TensorLike]]


def propagate(tape: QuantumScript, tolerance: Tolerance, interface: str, dtype: np.dtype) -> Result:
    """The results of `tape`, in the structure that a device gives them."""
    call, inputs, readings = _prepared(tape, tolerance, interface, dtype)
    return _results(readings, simulate(call, *inputs))


class Approximation:
    """A tape of NumPy values, with at most `n_terms` terms of each observable at a time."""

    def __init__(self, tape: QuantumScript, n_terms: int) -> None:
        prepared = _prepared(tape, Largest(n_terms), "numpy", np.dtype(float))
        self._call, (initial, *operands), self._readings = prepared
        self._core = cast(PauliCore, self._call.core)
        self._tables = self._call.tables(initial, operands)
        self.loads_states, circuit = initial is not ZERO_STATE, self._core.circuit
        n_terms, n_rows = min(n_terms, 4**circuit.n_wires), self._call.n_samples
        n_turns = len(circuit.angles) * (n_rows * circuit.angles.is_batched + _SEARCH_ROWS) // 2
        #: About the most multiplications that it takes.
        self.work = len(circuit.offsets) * n_terms * (n_turns + n_rows * initial.shape[1])

    def results(self) -> tuple[Result, float]:
        """Those of the tape, and the root of the dropped terms' summed squares.

        That is a share of an observable's largest coefficient, so it has no units.
        """
        run = self._core.run(self._tables)
        return _results(self._readings, run.values.reshape(self._call.shape).copy()), run.spread


def _prepared(
    tape: QuantumScript, accuracy: Tolerance | Largest, interface: str, dtype: np.dtype
) -> tuple[Call, list[TensorLike], list[_Reading]]:
    if any(type(mp) is ProbabilityMP and not mp.wires for mp in tape.measurements):
        tape = tape.map_to_standard_wires()  # That decides the order of the outcomes' bits.
    preparations, operations = split_preparations(tape.operations)
    first = [wire for op in preparations for wire in op.wires]
    places = {wire: k for k, wire in enumerate(dict.fromkeys([*first, *_in_order(tape.wires)]))}
    loaded, initial, batch_size = _start([op.map_wires(places) for op in preparations])
    rotated = [mp for mp in tape.measurements if type(mp) is ProbabilityMP and mp.obs is not None]
    if rotated and len(tape.measurements) > 1:
        raise DeviceError("Pauli propagation takes qml.probs(op=...) only as a sole measurement.")
    operations += [gate for mp in rotated for gate in mp.diagonalizing_gates()]
    gates = [
        gate._replace(wires=tuple(places[wire] for wire in gate.wires))
        for gate in lower_for_paulis(operations)
    ]
    readings = [_reading(mp, places) for mp in tape.measurements]
    if isinstance(accuracy, Tolerance):
        gain = max(map(_gain, tape.measurements))
        accuracy = replace(accuracy, tolerance=accuracy.tolerance / gain)
    else:
        readings = [_rescaled(reading) for reading in readings]

    operands, batched, batch_size = operands_of(gates, batch_size)
    observables = tuple(each for own, _ in readings for each in own)
    options = Propagation(max(1, len(places)), observables, loaded, accuracy, dtype)
    call = Call(routine_of(gates, options), batched, batch_size, interface)
    return call, [initial, *operands], readings


def _rescaled(reading: _Reading) -> _Reading:
    """The same reading, from observables whose largest coefficient is 1."""
    own, finish = reading
    scales = [max((abs(c) for word, c in each if word), default=0) or 1.0 for each in own]
    scaled = [
        tuple((word, c / scale) for word, c in each)
        for each, scale in zip(own, scales, strict=True)
    ]
    return scaled, lambda values: finish(values * scales)


def _results(readings: Sequence[_Reading], values: TensorLike) -> Result:
    results, start = [], 0
    for own, finish in readings:
        results.append(finish(values[..., start : start + len(own)]))
        start += len(own)
    return results[0] if len(results) == 1 else tuple(results)


def _in_order(wires: Sequence[Any]) -> Sequence[Any]:
    """Neighbours in a layout are usually numbered alike, and their words then share a part."""
    return sorted(wires) if all(isinstance(wire, int) for wire in wires) else wires


def _start(preparations: Sequence[Operator]) -> tuple[Loaded | None, TensorLike, int | None]:
    if not preparations:
        return None, ZERO_STATE, None
    op, n_wires = preparations[0], sum(len(op.wires) for op in preparations)
    if isinstance(op, PrepareStates) and len(preparations) == 1:
        states = op.hyperparameters["states"]
        if not states.is_dense:
            return Loaded(n_wires, is_chain=True), _chains(states, op.data[0]), op.batch_size
    what = f"Amplitudes on {n_wires} qubits"
    check_memory(what, 64 * 2**n_wires, "Load matrix product states with PrepareStates.")
    return Loaded(n_wires, is_chain=False), *initial_state(preparations, n_wires)


@opaque
def _chains(states: States, rows: TensorLike) -> np.ndarray:
    return chain_table(states[row_indices(rows)])


def _reading(mp: MeasurementProcess, places: dict[Any, int]) -> _Reading:
    if type(mp) is ProbabilityMP:
        wires = [places[wire] for wire in mp.wires or range(len(places))]
        if len(wires) > MOST_MEASURED_WIRES:
            raise DeviceError(
                f"Pauli propagation gives probabilities on up to {MOST_MEASURED_WIRES} wires, but "
                f"got {len(wires)}. Measure fewer, or use expectation values."
            )
        choices = product(*([None, (wire, "Z")] for wire in wires))
        words = [tuple(sorted(filter(None, letters))) for letters in choices]
        return [((word, 1.0),) for word in words], partial(_probabilities, len(wires))
    if type(mp) is not ExpectationMP:
        raise DeviceError(
            f"Pauli propagation gives expectation values and probabilities, but got {mp}. "
            "Use 'qgen.statevector' for that."
        )
    terms = {
        tuple(sorted((places[wire], letter) for wire, letter in word.items())): coefficient
        for word, coefficient in _pauli_sum(_observable(mp)).items()
    }
    if _are_constant(terms.values()):
        return [tuple((word, float(np.real(c))) for word, c in terms.items())], lambda x: x[..., 0]
    return [((word, 1.0),) for word in terms], lambda values: sum(
        values[..., k] * qml.math.real(c) for k, c in enumerate(terms.values())
    )


def _probabilities(n_wires: int, z_strings: TensorLike) -> TensorLike:
    """None is further off than the worst of the Z strings. Truncation can leave one below 0."""
    probs = z_strings @ constant_like(z_string_signs(n_wires) / 2**n_wires, z_strings)
    return probs * (probs >= 0)


def _observable(mp: MeasurementProcess) -> Operator:
    """A deferred mid-circuit measurement has only its value for each outcome."""
    if mp.obs is not None:
        return mp.obs
    if len(mp.wires) > _MOST_MATRIX_WIRES:
        raise DeviceError(
            f"Pauli propagation takes a function of up to {_MOST_MATRIX_WIRES} mid-circuit "
            f"measurements, but got {len(mp.wires)}. Measure each, and combine the results."
        )
    with qml.QueuingManager.stop_recording():
        return qml.Hermitian(np.diag(np.asarray(mp.eigvals(), float)), mp.wires)


def _pauli_sum(observable: Operator) -> Any:
    if observable.pauli_rep is not None:
        return observable.pauli_rep
    is_constant = isinstance(observable, qml.SparseHamiltonian) or (
        observable.has_matrix
        and all(_are_constant(np.ravel(p)) for p in map(_plain, observable.data))
    )
    if not is_constant or len(observable.wires) > _MOST_MATRIX_WIRES:
        raise DeviceError(
            "Pauli propagation measures sums of Pauli words, and constant matrices on up to "
            f"{_MOST_MATRIX_WIRES} wires, but got {observable.name}. Use 'qgen.statevector'."
        )
    matrix = np.asarray(qml.matrix(observable, wire_order=observable.wires))
    # PennyLane drops coefficients below 1e-8, whatever the size of the matrix.
    scale = float(np.abs(matrix).max()) or 1.0
    return scale * qml.pauli_decompose(matrix / scale, wire_order=observable.wires, pauli=True)


def _plain(parameter: TensorLike) -> TensorLike:
    is_hidden = qml.math.is_abstract(parameter) or qml.math.requires_grad(parameter)
    return None if is_hidden else to_numpy(parameter)


def _are_constant(numbers: Any) -> bool:
    plain = (each[()] if type(each) is np.ndarray else each for each in numbers)
    return all(isinstance(each, int | float | complex | np.number) for each in plain)


def _gain(mp: MeasurementProcess) -> float:
    """How much trainable coefficients can magnify their words' errors, as a power of 2."""
    if type(mp) is not ExpectationMP or mp.obs is None:
        return 1.0
    if _are_constant((mp.obs.pauli_rep or {}).values()):
        return 1.0
    total = sum(abs(getval(c)) for c in mp.obs.pauli_rep.values())
    if qml.math.is_abstract(total):
        raise DeviceError(
            "'qgen.pauli' can't keep its tolerance for coefficients that jax.jit hides. Measure "
            "the words, and weigh them outside the QNode."
        )
    gain = 1.0
    while gain < total:
        gain *= 2
    return gain
