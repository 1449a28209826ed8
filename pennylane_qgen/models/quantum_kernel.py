"""Quantum kernels for scikit-learn's kernel methods."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
import pennylane as qml
import torch
from pennylane.operation import Operator
from pennylane.tape import QuantumScript
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator

from .._checks import (
    Seed,
    check_choice,
    check_count,
    check_memory,
    check_positive,
    finite_array,
    to_numpy,
)
from ..devices.hardware.ledger import within_budget
from ..devices.plugins import profiles
from ..devices.plugins.profiles import QDevice
from ..devices.running.backend import Backend
from .broadcasting import RowByRow, circuit_of_rows

# One call of the device holds at most this many amplitudes.
_CHUNK_AMPLITUDES = 2**22


class QuantumKernel(BaseEstimator):
    """The similarity of rows, by the states ψ(x) that a feature map prepares from them.

    The fidelity kernel is k(x, y) = ``|⟨ψ(x)|ψ(y)⟩|²`` (Havlíček et al., arXiv:1804.11326). An
    exact simulator prepares each row's state once. With shots, with noise or on hardware, each pair
    has a circuit, which applies the map of x and undoes that of y.

    The projected kernel is k(x, y) = exp(−γ Σ ‖ρₖ(x) − ρₖ(y)‖²), where ρₖ is the density matrix of
    wire k and the norm is Frobenius's (Huang et al., arXiv:2011.01938). It measures each row alone
    on every device.

    Args:
        feature_map: A function that applies gates to wires 0, 1, …, given a row as a NumPy array.
        n_wires: The number of wires.
        qdevice: A PennyLane device, its name or a factory. The default is ``qgen.statevector``.
        shots: Samples a circuit, or None for exact values.
        kind: ``"fidelity"`` or ``"projected"``.
        gamma: γ, for the projected kernel.
        noise: A ``qml.NoiseModel``.
        seed: For the shots.
        max_circuits: The most circuits that one matrix may send to a paid device.

    >>> kernel = qg.models.QuantumKernel(lambda x: qml.AngleEmbedding(x, [0, 1]), n_wires=2)
    >>> kernel([[0, 0], [np.pi / 2, 0]], [[0, 0], [np.pi / 2, np.pi / 2], [np.pi, 0]]).round(2)
    array([[1.  , 0.25, 0.  ],
           [0.5 , 0.5 , 0.5 ]])
    >>> from sklearn.svm import SVC
    >>> SVC(kernel=kernel).fit(np.array([[0, 0], [3, 0]]), [0, 1]).predict(np.array([[2.5, 0]]))
    array([1])
    """

    def __init__(
        self,
        feature_map: Callable[[np.ndarray], Any],
        n_wires: int,
        qdevice: QDevice = None,
        shots: int | None = None,
        *,
        kind: str = "fidelity",
        gamma: float = 1.0,
        noise: qml.NoiseModel | None = None,
        seed: Seed = None,
        max_circuits: int | None = None,
    ) -> None:
        self.feature_map, self.n_wires, self.qdevice, self.shots = (
            feature_map,
            n_wires,
            qdevice,
            shots,
        )
        self.kind, self.gamma, self.noise, self.seed = kind, gamma, noise, seed
        self.max_circuits = max_circuits
        self._checked_backend()

    def __call__(self, X: Any, Y: Any = None) -> Any:
        """The (len(X), len(Y)) matrix of k. `Y` defaults to `X`. Single rows give a number."""
        left = finite_array("X", X)
        right = left if Y is None else finite_array("Y", Y)
        are_single = left.ndim == right.ndim == 1
        left, right = np.atleast_2d(left, right)
        if left.shape[1:] != right.shape[1:]:
            raise ValueError(
                f"the rows of X and Y must be alike, but have shapes {left.shape[1:]} and "
                f"{right.shape[1:]}."
            )
        check_memory("This kernel matrix", 24 * len(left) * len(right), "Pass fewer rows.")
        backend, other = self._checked_backend(), None if np.array_equal(left, right) else right

        def work() -> np.ndarray:
            if self.seed is not None:
                backend.reseed(self.seed)
            with torch.no_grad():
                return self._matrix(backend, left, other)

        matrix = within_budget(work, "this kernel matrix", self.max_circuits)
        return matrix[0, 0] if are_single else matrix

    def _checked_backend(self) -> Backend:
        """A new one for each call, since ``set_params`` may have changed any setting."""
        if not callable(self.feature_map) or isinstance(self.feature_map, qml.QNode):
            raise TypeError(
                "feature_map must be a plain function that applies gates, but got "
                f"{type(self.feature_map).__name__}. For a QNode, pass its .func."
            )
        check_count("n_wires", self.n_wires)
        check_choice("kind", self.kind, ["fidelity", "projected"])
        check_positive("gamma", self.gamma)
        backend = Backend(self.qdevice, self.shots, self.noise)
        backend.reseed(None)
        return backend

    def _matrix(self, backend: Backend, X: np.ndarray, Y: np.ndarray | None) -> np.ndarray:
        wires = range(self.n_wires)
        if self.kind == "projected":
            paulis = [qml.expval(pauli(w)) for pauli in (qml.X, qml.Y, qml.Z) for w in wires]
            left = self._of_rows(backend, X, paulis)
            right = left if Y is None else self._of_rows(backend, Y, paulis)
            return np.exp(-self.gamma / 2 * cdist(left, right, "sqeuclidean"))
        gives_states = (
            backend.in_force().noise is None and backend.profile(self.n_wires).growth == 2
        )
        if not gives_states or backend.shots_taken(self.n_wires):
            return self._of_pairs(backend, X, Y)
        n_states = len(X) + (0 if Y is None else len(Y))
        check_memory(f"{n_states} states", 32 * n_states * 2**self.n_wires, "Pass fewer rows.")
        left = self._of_rows(backend, X, [qml.state()])
        overlaps = left.conj() @ (left if Y is None else self._of_rows(backend, Y, [qml.state()])).T
        return overlaps.real**2 + overlaps.imag**2

    def _of_rows(self, backend: Backend, rows: np.ndarray, measurements: list) -> np.ndarray:
        tables = [self._run(backend, gates, measurements, n) for gates, n in self._circuits(rows)]
        return np.concatenate(tables)

    def _of_pairs(self, backend: Backend, X: np.ndarray, Y: np.ndarray | None) -> np.ndarray:
        # Noise lowers the diagonal too. Left at 1, it would let a model recognize its own rows.
        matrix = np.empty((len(X), len(X if Y is None else Y)))
        i, j = np.triu_indices(len(X)) if Y is None else np.indices(matrix.shape).reshape(2, -1)
        values, probs = [np.zeros(0)], [qml.probs(range(self.n_wires))]
        for gates, n in self._circuits(X[i], (X if Y is None else Y)[j]):
            values.append(self._run(backend, gates, probs, n)[:, 0].copy())
        matrix[i, j] = np.concatenate(values)
        if Y is None:
            matrix[j, i] = matrix[i, j]
        return matrix

    def _circuits(self, *sides: np.ndarray) -> Iterator[tuple[list[Operator], int]]:
        """The gates that apply the first side's map and undo the second's, and their rows."""
        size = max(1, _CHUNK_AMPLITUDES >> self.n_wires)
        for start in range(0, len(sides[0]), size):
            chunks = [side[start : start + size] for side in sides]
            batches = [_gates_of_batch(self.feature_map, chunk) for chunk in chunks]
            if all(batches):
                yield _there_and_back(*batches), len(chunks[0])
            else:
                for rows in zip(*chunks, strict=True):
                    yield _there_and_back(*(_gates(self.feature_map, row) for row in rows)), 1

    def _run(self, backend: Backend, gates: list, measurements: list, n_rows: int) -> np.ndarray:
        if strays := {wire for op in gates for wire in op.wires} - set(range(self.n_wires)):
            raise ValueError(
                f"feature_map must act on wires 0 to {self.n_wires - 1}, but used "
                f"{sorted(strays, key=str)}. Raise n_wires."
            )
        with qml.QueuingManager.stop_recording():
            # Every row's state must have every wire, whichever of them its gates reach.
            tape = QuantumScript([*gates, *map(qml.Identity, range(self.n_wires))], measurements)
        results = backend.run(tape)
        parts = results if len(measurements) > 1 else [results]
        return np.hstack([to_numpy(part).reshape(n_rows, -1) for part in parts])

    def __sklearn_clone__(self) -> Self:
        # A copy talks to the same device, which can't always be copied.
        return type(self)(**self.get_params(deep=False))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__sklearn_clone__()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"qdevice": profiles.picklable(self.qdevice)}


def _gates(feature_map: Callable, x: np.ndarray) -> list[Operator]:
    return qml.tape.make_qscript(feature_map)(x.copy()).operations


def _gates_of_batch(feature_map: Callable, rows: np.ndarray) -> list[Operator] | None:
    try:
        return circuit_of_rows(feature_map, rows).tape.operations
    except RowByRow:
        return None


def _there_and_back(there: Any, back: Any = ()) -> list[Operator]:
    with qml.QueuingManager.stop_recording():
        return [*there, *map(qml.adjoint, reversed(back))]
