"""`States`: a batch of pure states."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._checks import check_memory, finite_array, to_numpy
from .._files import PathLike, read_arrays, write_arrays
from .mps import Mps
from .origin import Origin

# Wide enough for single precision, and far too narrow for a forgotten normalization.
NORM_TOLERANCE = 1e-4


class States:
    """A batch of pure states on the same number of qubits, dense or as matrix product states.

    Wire 0 is the most significant bit. Build one with a ``from_`` method, or take one from a
    data set. Indexing gives another ``States``.

    >>> states = qg.States.from_vectors([[1, 0, 0, 0], [0.6, 0, 0, 0.8]])
    >>> states
    States(2 dense states of 2 qubits)
    >>> states.overlaps()
    array([[1. , 0.6],
           [0.6, 1. ]])
    """

    def __init__(self, data: np.ndarray | Sequence[Mps], origin: Origin | None = None) -> None:
        if len(data) == 0:
            raise ValueError("states is empty. Pass at least one state.")
        self._data = data
        self.origin = origin

    @classmethod
    def from_vectors(cls, vectors: Any, *, normalize: bool = False) -> "States":
        """States from an array of shape (N, 2ⁿ), one a row. A flat array is one state."""
        array = np.atleast_2d(finite_array("states", vectors))
        size = array.shape[-1]
        if array.ndim != 2 or size < 2 or size & (size - 1):
            raise ValueError(
                f"states must have shape (N, 2**n_qubits), a power of two of amplitudes a row, "
                f"but got {array.shape}."
            )
        check_memory("These states", 16 * array.size, "Pass fewer, or use States.from_mps.")
        array = _in_double(array)
        norms = np.linalg.norm(array, axis=1)
        for row, norm in enumerate(norms):
            _check_norm(row, norm, normalize)
        return cls(array / norms[:, None])

    @classmethod
    def from_mps(cls, chains: Sequence[Sequence[Any]], *, normalize: bool = False) -> "States":
        """States from lists of (left, 2, right) tensors, in any gauge."""
        states = []
        for row, chain in enumerate(chains):
            tensors = [_in_double(finite_array(f"state {row}", tensor)) for tensor in chain]
            _check_chain(row, tensors, len(chains[0]))
            state, log_norm = Mps.canonical(tensors)
            _check_norm(row, np.exp(np.clip(log_norm, -700, 700)) * (log_norm > -np.inf), normalize)
            states.append(state)
        return cls(states)

    @classmethod
    def from_quimb(cls, chains: Any, *, normalize: bool = False) -> "States":
        """States from one open ``quimb.tensor.MatrixProductState``, or a list of them."""
        chains = [chains] if hasattr(chains, "site_ind") else chains
        return cls.from_mps([_quimb_tensors(chain) for chain in chains], normalize=normalize)

    @classmethod
    def concatenate(cls, batches: Sequence["States"]) -> "States":
        """One batch of all the states in `batches`, which is dense if they all are."""
        if not batches:
            raise ValueError("batches is empty. Pass at least one States.")
        for batch in batches:
            batches[0]._check_same_qubits(batch)
        origin = Origin.concatenate([batch.origin for batch in batches])
        if all(batch.is_dense for batch in batches):
            return cls(np.concatenate([batch.vectors for batch in batches]), origin)
        return cls([chain for batch in batches for chain in batch.chains], origin)

    @property
    def is_dense(self) -> bool:
        """Whether the states are held as vectors."""
        return isinstance(self._data, np.ndarray)

    @property
    def n_qubits(self) -> int:
        """The number of qubits of each state."""
        if isinstance(self._data, np.ndarray):
            return self._data.shape[1].bit_length() - 1
        return len(self._data[0].tensors)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of `to_vectors`, so that scikit-learn takes the batch as an array."""
        return len(self), 2**self.n_qubits

    @property
    def vectors(self) -> np.ndarray:
        """As `to_vectors`, without a copy. Don't write to it."""
        if isinstance(self._data, np.ndarray):
            return self._data
        check_memory(
            f"{len(self)} dense states of {self.n_qubits} qubits",
            16 * len(self) * 2**self.n_qubits,
            "Keep them as matrix product states, and run them on 'qgen.mps'.",
        )
        return np.stack([chain.to_vector() for chain in self._data])

    @property
    def chains(self) -> Sequence[Mps]:
        """The states in left-canonical form, without a copy."""
        if isinstance(self._data, np.ndarray):
            return [Mps.from_vector(vector) for vector in self._data]
        return self._data

    def to_vectors(self) -> np.ndarray:
        """An array of shape (N, 2ⁿ), in double precision. It is real if every amplitude is."""
        return self.vectors.copy() if self.is_dense else self.vectors

    def to_mps(self) -> list[list[np.ndarray]]:
        """For each state, its left-canonical tensors of shape (left, 2, right)."""
        return [[tensor.copy() for tensor in chain.tensors] for chain in self.chains]

    def overlaps(self, other: Any = None) -> np.ndarray:
        """The matrix ⟨self[i]|other[j]⟩. `other` defaults to these states."""
        other = self if other is None else as_states(other)
        self._check_same_qubits(other)
        if self.is_dense or other.is_dense:
            return self.vectors.conj() @ other.vectors.T
        return np.array([[bra.overlap(ket) for ket in other.chains] for bra in self.chains])

    def fidelities(self, other: Any = None) -> np.ndarray:
        """The matrix of squared overlaps, tr(ρᵢ σⱼ)."""
        return np.abs(self.overlaps(other)) ** 2

    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        """Every array that makes up the batch, under its name in a saved file."""
        if self.origin:
            yield "parameters", self.origin.parameters
        if isinstance(self._data, np.ndarray):
            yield "vectors", self._data
            return
        for row, chain in enumerate(self._data):
            yield f"bonds.{row}", np.array([*map(len, chain.tensors), 1])
            yield f"tensors.{row}", np.concatenate([tensor.ravel() for tensor in chain.tensors])

    def save(self, path: PathLike) -> None:
        """Write the batch to a safetensors file."""
        # safetensors has no complex128, so complex numbers are stored as pairs.
        arrays = {
            name: np.stack([a.real, a.imag], -1) if np.iscomplexobj(a) else a[..., None]
            for name, a in self.arrays()
        }
        origin = self.origin and {"template": self.origin.template, "options": self.origin.options}
        write_arrays(path, "states", arrays, {"n_states": len(self), "origin": origin})

    @classmethod
    def load(cls, path: PathLike) -> "States":
        """Read a file written by `save`."""
        pairs, details = read_arrays(path, "states")
        try:
            arrays = {k: a @ [1, 1j] if a.shape[-1] == 2 else a[..., 0] for k, a in pairs.items()}
            origin = _stored_origin(arrays, details)
            if "vectors" in arrays:
                cls.from_vectors(arrays["vectors"])
                return cls(arrays["vectors"], origin)
            rows = range(details["n_states"])
            chains = [_unpack(arrays[f"tensors.{row}"], arrays[f"bonds.{row}"]) for row in rows]
            return cls(chains, origin)
        except (KeyError, ValueError) as error:
            raise ValueError(f"{path} is corrupt: {error}") from error

    def __len__(self) -> int:
        return len(self._data)

    def __getitem__(self, index: Any) -> "States":
        if isinstance(index, tuple):
            index, *rest = index
            if rest not in ([], [...]):
                raise IndexError("States are indexed by row. For amplitudes, use to_vectors().")
        index = index if isinstance(index, slice) else to_numpy(index)
        if (rows := np.atleast_1d(np.arange(len(self))[index])).ndim > 1:
            raise IndexError(f"States take a flat list of rows, but got shape {rows.shape}.")
        origin = self.origin[rows] if self.origin else None
        if isinstance(self._data, np.ndarray):
            return States(self._data[index if isinstance(index, slice) else rows], origin)
        return States([self._data[row] for row in rows], origin)

    def __iter__(self) -> Iterator["States"]:
        return (self[row] for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_vectors(), dtype)

    def __repr__(self) -> str:
        form = "dense" if self.is_dense else "matrix product"
        return f"States({len(self)} {form} states of {self.n_qubits} qubits)"

    def _check_same_qubits(self, other: "States") -> None:
        if other.n_qubits != self.n_qubits:
            raise ValueError(
                f"states must have the same number of qubits, but got {self.n_qubits} "
                f"and {other.n_qubits}."
            )


def as_states(states: Any) -> States:
    """`states` itself, the concatenation of a list of batches, or the rows of an array."""
    if isinstance(states, States):
        return states
    if isinstance(states, list | tuple) and states and isinstance(states[0], States):
        return States.concatenate(states)
    return States.from_vectors(states)


def _in_double(array: np.ndarray) -> np.ndarray:
    if np.iscomplexobj(array) and array.imag.any():
        return np.asarray(array, np.complex128, order="C")
    return np.asarray(array.real, np.float64, order="C")


def _check_norm(row: int, norm: float, normalize: bool) -> None:
    if norm == 0:
        raise ValueError(f"states must be normalized, but state {row} is all zeros: its norm is 0.")
    if not normalize and abs(norm - 1) > NORM_TOLERANCE:
        raise ValueError(
            f"states must be normalized, but state {row} has norm {norm:.6g}. "
            "Rescale it, or build the States with normalize=True."
        )


def _check_chain(row: int, tensors: list[np.ndarray], n_qubits: int) -> None:
    shapes = [tensor.shape for tensor in tensors]
    if len(shapes) != n_qubits or not shapes:
        raise ValueError(f"state {row} has {len(shapes)} qubits, but state 0 has {n_qubits}.")
    bond = 1
    for site, shape in enumerate(shapes):
        if len(shape) != 3 or shape[:2] != (bond, 2) or (site == n_qubits - 1 and shape[2] != 1):
            raise ValueError(
                f"tensor {site} of state {row} has shape {shape}. Tensors must be (left, 2, right) "
                "with bonds that match their neighbours', and a bond of 1 at both ends."
            )
        bond = shape[2]


def _quimb_tensors(chain: Any) -> list[np.ndarray]:
    if chain.cyclic:
        raise ValueError("from_quimb takes open chains, but got an MPS with cyclic=True.")
    tensors = []
    for site in range(chain.L):
        left = [chain.bond(site - 1, site)] if site else []
        right = [chain.bond(site, site + 1)] if site < chain.L - 1 else []
        data = to_numpy(chain[site].transpose(*left, chain.site_ind(site), *right).data)
        data = data if left else data[None]
        tensors.append((data if right else data[..., None]) * 10 ** (chain.exponent / chain.L))
    return tensors


def _stored_origin(arrays: dict[str, np.ndarray], details: dict[str, Any]) -> Origin | None:
    if details.get("boundary"):
        # Format 1 knew only this template.
        return Origin("ClusterGroundState", arrays["couplings"], {"boundary": details["boundary"]})
    origin = details.get("origin")
    return origin and Origin(origin["template"], arrays["parameters"], origin["options"])


def _unpack(values: np.ndarray, bonds: np.ndarray) -> Mps:
    pieces = np.split(values, np.cumsum(2 * bonds[:-1] * bonds[1:])[:-1])
    tensors = [piece.reshape(left, 2, -1) for piece, left in zip(pieces, bonds, strict=False)]
    for tensor in tensors:
        columns = tensor.reshape(-1, tensor.shape[2])
        if not np.abs(columns.conj().T @ columns - np.eye(tensor.shape[2])).max() < 1e-9:
            raise ValueError("a tensor is not in canonical form.")
    return Mps(tuple(tensors))
