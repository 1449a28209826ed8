"""Any measurement, from the density matrix of the measured wires."""

import pennylane as qml
from pennylane.devices import qubit_mixed
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP, VarianceMP
from pennylane.typing import TensorLike

from ...templates.outcomes import constant_like


def measure_exactly(mp: MeasurementProcess, matrices: TensorLike) -> TensorLike:
    """`matrices` has shape (2ⁿ, 2ⁿ), behind any batch axis.

    PennyLane gets probabilities through a square root, whose gradient is NaN at an impossible
    outcome. So the measurements that are made of probabilities are worked out here.
    """
    is_dense = mp.obs is None or mp.obs.has_matrix
    if type(mp) not in (ProbabilityMP, ExpectationMP, VarianceMP) or not is_dense:
        return qubit_mixed.measure(mp, as_tensor(matrices), is_state_batched=matrices.ndim > 2)
    if mp.wires:
        matrices = qml.math.reduce_dm(matrices, mp.wires.tolist(), c_dtype=_dtype_of(matrices))
    if type(mp) is ProbabilityMP:
        gates = qml.tape.QuantumScript(mp.diagonalizing_gates())
        if gates.operations:
            basis = _like(qml.matrix(gates, wire_order=mp.wires), matrices)
            matrices = basis @ matrices @ qml.math.conj(qml.math.T(basis))
        return _diagonal(matrices)
    if mp.obs is None:
        probs = _diagonal(matrices)
        values = _like(mp.eigvals(), probs)
        mean, square = probs @ values, probs @ values**2
    else:
        wires = mp.wires or range(matrices.shape[-1].bit_length() - 1)
        observable = _like(qml.matrix(mp.obs, wire_order=wires), matrices)
        product = matrices @ observable
        mean, square = (
            qml.math.sum(_diagonal(m), axis=-1) for m in (product, product @ observable)
        )
    return mean if type(mp) is ExpectationMP else square - mean**2


def as_tensor(matrices: TensorLike) -> TensorLike:
    """With an axis for each row bit and each column bit, as PennyLane keeps a density matrix."""
    n_wires = matrices.shape[-1].bit_length() - 1
    return qml.math.reshape(matrices, (*matrices.shape[:-2], *[2] * (2 * n_wires)))


def _diagonal(matrices: TensorLike) -> TensorLike:
    dim = matrices.shape[-1]
    return qml.math.real(qml.math.reshape(matrices, (*matrices.shape[:-2], -1))[..., :: dim + 1])


def _dtype_of(tensor: TensorLike) -> str:
    return qml.math.get_dtype_name(tensor)


def _like(values: TensorLike, tensor: TensorLike) -> TensorLike:
    if qml.math.get_interface(values) == "numpy":
        return constant_like(qml.math.asarray(values), tensor)
    return qml.math.cast(values, _dtype_of(tensor))
