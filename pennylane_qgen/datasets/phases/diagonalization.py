"""Ground states of short chains, by SciPy's sparse eigensolver."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg
import scipy.sparse.linalg
from pennylane.pauli import PauliSentence

from ...states import States

# Sectors whose energies differ by less than this share of the Hamiltonian's size are tied.
_TIE = 1e-11
# Up to this many amplitudes, a dense solver is faster.
_DENSE = 256


def sparse_ground_state(
    terms: PauliSentence, n_qubits: int, parities: Sequence[Sequence[int]] = ()
) -> tuple[float, States]:
    """The lowest state of any sector of `parities`. Of tied sectors, the most even one wins."""
    indices, size = np.arange(2**n_qubits), 1 + sum(map(abs, terms.values()))
    sectors = np.zeros_like(indices)
    for wires in parities:
        sectors = 2 * sectors + np.bitwise_count(indices & _mask(wires, n_qubits)) % 2
    bases = [indices[sectors == sector] for sector in np.unique(sectors)]
    energies, vectors = zip(
        *(_lowest(_matrix(terms, n_qubits, b), size) for b in bases), strict=True
    )
    best = int(np.argmax(np.array(energies) <= min(energies) + _TIE * size))
    vector = np.zeros(len(indices), vectors[best].dtype)
    vector[bases[best]] = vectors[best]
    return energies[best], States.from_vectors(vector)


def _mask(wires: Sequence[int], n_qubits: int) -> int:
    return sum(1 << (n_qubits - 1 - wire) for wire in wires)


def _matrix(terms: PauliSentence, n_qubits: int, basis: np.ndarray) -> scipy.sparse.csr_array:
    """Between the basis states of one sector. Words that flip the same bits share their entries."""
    entries: dict[int, np.ndarray] = {}
    for word, coefficient in terms.items():
        flips, signs = (
            _mask([w for w in word if word[w] in each], n_qubits) for each in ("XY", "YZ")
        )
        factor = coefficient * (1, -1j, -1, 1j)[(flips & signs).bit_count() % 4]
        values = np.where(np.bitwise_count(basis & signs) & 1, -factor, factor)
        entries[flips] = entries.get(flips, 0) + values
    position = np.zeros(2**n_qubits, np.int32)
    position[basis] = np.arange(len(basis))
    columns = position[basis[:, None] ^ np.array(list(entries))]
    data = np.stack(list(entries.values()), 1)
    starts = np.arange(0, data.size + 1, len(entries), dtype=np.int32)
    return scipy.sparse.csr_array((data.ravel(), columns.ravel(), starts), (len(basis),) * 2)


def _lowest(matrix: scipy.sparse.csr_array, size: float) -> tuple[float, np.ndarray]:
    start = np.random.default_rng(0).normal(size=matrix.shape[0])
    if len(start) <= _DENSE:
        energies, vectors = scipy.linalg.eigh(matrix.toarray(), subset_by_index=(0, 0))
    else:
        # ARPACK can miss an eigenvalue of exactly 0, so the whole spectrum is moved below it.
        shifted = matrix - size * scipy.sparse.eye_array(len(start))
        energies, vectors = scipy.sparse.linalg.eigsh(shifted, 1, which="SA", v0=start, tol=1e-13)
        energies += size
    # Match the phase of the start, which the solver leaves open.
    return float(energies[0]), vectors[:, 0] * np.sign(vectors[:, 0].conj() @ start)
