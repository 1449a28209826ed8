"""Quantum kernels for scikit-learn's kernel methods."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pennylane as qml
import torch
from autograd.tracer import getval, isbox
from pennylane.operation import Operator
from pennylane.tape import QuantumScript
from pennylane.typing import TensorLike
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
from .broadcasting import RowByRow, circuit_of_rows, stacked

# One call of the device holds at most this many amplitudes, and this many features.
_CHUNK_AMPLITUDES = 2**22


class QuantumKernel(BaseEstimator):
    """The similarity of rows, by the states ψ(x) that a feature map prepares from them.

    The fidelity kernel is k(x, y) = ``|⟨ψ(x)|ψ(y)⟩|²`` (Havlíček et al., arXiv:1804.11326). An
    exact simulator prepares each row's state once. With shots, with noise or on hardware, each pair
    has a circuit, which applies the map of x and undoes that of y.

    The projected kernel is k(x, y) = exp(−γ Σ ‖ρₖ(x) − ρₖ(y)‖²), where ρₖ is the density matrix of
    wire k and the norm is Frobenius's (Huang et al., arXiv:2011.01938). It measures each row alone
    on every device.

    The matrix is differentiable under torch and autograd, in the rows and in any weights that the
    feature map reads. It is a tensor if the rows are, or if it has a gradient under torch.

    Args:
        feature_map: A function that applies gates to wires 0, 1, …, given a row. That is a
            tensor if the rows are one, and otherwise a NumPy array.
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
        self.feature_map, self.n_wires = feature_map, n_wires
        self.qdevice, self.shots = qdevice, shots
        self.kind, self.gamma, self.noise, self.seed = kind, gamma, noise, seed
        self.max_circuits = max_circuits
        self._checked_backend()

    def __call__(self, X: Any, Y: Any = None) -> Any:
        """The (len(X), len(Y)) matrix of k. `Y` defaults to `X`. Single rows give a number."""
        left = _checked("X", X)
        right = left if Y is None or Y is X else _checked("Y", Y)
        are_single = left.ndim == right.ndim == 1
        is_square = right is left or (
            not (_has_gradient(left) or _has_gradient(right))
            and np.array_equal(to_numpy(left), to_numpy(right))
        )
        left, right = (rows[None] if rows.ndim < 2 else rows for rows in (left, right))
        if left.shape[1:] != right.shape[1:]:
            raise ValueError(
                f"the rows of X and Y must be alike, but have shapes {tuple(left.shape[1:])} and "
                f"{tuple(right.shape[1:])}."
            )
        check_memory("This kernel matrix", 32 * len(left) * len(right), "Pass fewer rows.")
        backend = self._checked_backend()

        def work() -> TensorLike:
            if self.seed is not None:
                backend.reseed(self.seed)
            return self._matrix(backend, left, None if is_square else right)

        matrix = within_budget(work, "this kernel matrix", self.max_circuits)
        matrix = _alike([matrix[0, 0] if are_single else matrix], left, right)[0]
        is_torchs = isinstance(matrix, torch.Tensor) and matrix.requires_grad
        return matrix.as_subclass(_ReadableTensor) if is_torchs else matrix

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

    def _matrix(self, backend: Backend, X: TensorLike, Y: TensorLike | None) -> TensorLike:
        if self.kind == "projected":
            wires = range(self.n_wires)
            paulis = [qml.expval(pauli(w)) for pauli in (qml.X, qml.Y, qml.Z) for w in wires]
            left, right = self._of_rows(backend, X, Y, paulis)
            norms = (left**2).sum(1)[:, None] + (right**2).sum(1)
            return qml.math.exp(self.gamma * (left @ right.T - norms / 2))
        gives_states = (
            backend.in_force().noise is None and backend.profile(self.n_wires).growth == 2
        )
        if not gives_states or backend.shots_taken(self.n_wires):
            return self._of_pairs(backend, X, Y)
        n_states = len(X) + (0 if Y is None else len(Y))
        check_memory(f"{n_states} states", 32 * n_states * 2**self.n_wires, "Pass fewer rows.")
        left, right = self._of_rows(backend, X, Y, [qml.state()])
        overlaps = qml.math.conj(left) @ right.T
        return qml.math.real(overlaps) ** 2 + qml.math.imag(overlaps) ** 2

    def _of_rows(
        self, backend: Backend, X: TensorLike, Y: TensorLike | None, measurements: list
    ) -> tuple[TensorLike, TensorLike]:
        """The results of each row of `X`, and of each of `Y`."""
        parts = [
            self._run(backend, gates, measurements, n)
            for rows in ([X] if Y is None else [X, Y])
            for gates, n in self._circuits((rows, np.arange(len(rows))))
        ]
        table = _joined(parts)
        return (table, table) if Y is None else (table[: len(X)], table[len(X) :])

    def _of_pairs(self, backend: Backend, X: TensorLike, Y: TensorLike | None) -> TensorLike:
        # Noise lowers the diagonal too. Left at 1, it would let a model recognize its own rows.
        i, j = (
            np.triu_indices(len(X)) if Y is None else np.divmod(np.arange(len(X) * len(Y)), len(Y))
        )
        probs = [qml.probs(range(self.n_wires))]
        circuits = self._circuits((X, i), (X if Y is None else Y, j))
        # The product is a copy, which lets go of the other outcomes.
        values = _joined([self._run(backend, gates, probs, n)[:, 0] * 1.0 for gates, n in circuits])
        if Y is not None:
            return values.reshape((len(X), len(Y)))
        places = np.empty((len(X), len(X)), int)
        places[i, j] = places[j, i] = np.arange(len(i))
        return values[places]

    def _circuits(
        self, *sides: tuple[TensorLike, np.ndarray]
    ) -> Iterator[tuple[list[Operator], int]]:
        """The gates that apply the first side's map and undo the second's, and their samples.

        A side is some rows, and the index of the one that each sample takes.
        """
        rows, indices = sides[0]
        size = max(1, _CHUNK_AMPLITUDES // max(2**self.n_wires, math.prod(rows.shape[1:])))
        for start in range(0, len(indices), size):
            part = slice(start, start + size)
            built = [_built(self.feature_map, rows, indices[part]) for rows, indices in sides]
            batches, circuits = zip(*built, strict=True)
            if all(batches):
                yield _there_and_back(*batches), len(indices[part])
            else:
                alone = (
                    own or _one_by_one(self.feature_map, rows, indices[part])
                    for own, (rows, indices) in zip(circuits, sides, strict=True)
                )
                yield from ((_there_and_back(*gates), 1) for gates in zip(*alone, strict=True))

    def _run(self, backend: Backend, gates: list, measurements: list, n_rows: int) -> TensorLike:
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
        parts = [part if _has_gradient(part) else to_numpy(part) for part in parts]
        return _joined([qml.math.reshape(part, (n_rows, -1)) for part in parts], axis=1)

    def __sklearn_clone__(self) -> Self:
        # A copy talks to the same device, which can't always be copied.
        return type(self)(**self.get_params(deep=False))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__sklearn_clone__()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"qdevice": profiles.picklable(self.qdevice)}


class _ReadableTensor(torch.Tensor):
    """A matrix with a gradient, which an ``SVC`` can still read once the weights are trained."""

    __torch_function__: Any = torch._C._disabled_torch_function_impl

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.numpy(force=True), dtype, copy=copy)


def _checked(name: str, rows: Any) -> TensorLike:
    array = finite_array(name, getval(rows))
    return rows if isbox(rows) or isinstance(rows, torch.Tensor) else array


def _has_gradient(values: Any) -> bool:
    return isbox(values) or (isinstance(values, torch.Tensor) and values.requires_grad)


def _alike(parts: Sequence[TensorLike], *others: TensorLike) -> Sequence[TensorLike]:
    """`parts` as tensors, if there is any among them or among the `others`."""
    for each in *parts, *others:
        if isinstance(each, torch.Tensor):
            return [torch.as_tensor(part, device=each.device) for part in parts]
    return parts


def _joined(parts: Sequence[TensorLike], axis: int = 0) -> TensorLike:
    return parts[0] if len(parts) == 1 else qml.math.concatenate(_alike(parts), axis)


def _built(feature_map: Callable, rows: TensorLike, indices: np.ndarray) -> tuple[Any, Any]:
    """One batch of gates for these rows, or None, and each row's own gates if they were needed."""
    if not isbox(rows):
        with suppress(RowByRow):
            return circuit_of_rows(feature_map, rows[indices]).tape.operations, None
    circuits = _one_by_one(feature_map, rows, indices)
    return stacked(circuits), circuits


def _one_by_one(feature_map: Callable, rows: TensorLike, indices: np.ndarray) -> list[list]:
    distinct, places = np.unique(indices, return_inverse=True)
    copies, build = rows[distinct], qml.tape.make_qscript(feature_map)
    tapes = [build(copies[k]) for k in range(len(distinct))]
    if (size := max(tape.batch_size or 1 for tape in tapes)) > 1:
        raise ValueError(
            f"feature_map must make one state of a row, but made {size} of a row of shape "
            f"{tuple(rows.shape[1:])}. Give each gate one angle, as in x[0], and X a row a sample."
        )
    return [tapes[place].operations for place in places]


def _there_and_back(there: Any, back: Any = ()) -> list[Operator]:
    with qml.QueuingManager.stop_recording():
        return [*there, *map(qml.adjoint, reversed(back))]
