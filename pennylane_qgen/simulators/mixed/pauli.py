"""States, observables and channels in the Pauli basis, where all of them are real.

The Pauli vector of a state ρ on n wires holds tr(ρP) for each of the 4ⁿ Pauli words P. A wire is a
digit of the index, which counts I, X, Y, Z. The Pauli vector of an observable holds its
coefficients, so an expectation value is a dot product. A channel is its transfer matrix, which
takes one Pauli vector to the next.

A Hermitian matrix H is *folded* into the real matrix Re H + Im H, which loses nothing.

The functions take NumPy arrays and the tensors of any framework.
"""

from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np
import pennylane as qml
from pennylane.typing import TensorLike

from ...states.paulis import PAULIS, pauli_strings
from ...templates.outcomes import constant_like, z_string_signs

LETTERS = "IXYZ"
_FOLDED_PAULIS = (PAULIS.real + PAULIS.imag).reshape(4, 4)


def transfer_matrix(kraus: TensorLike) -> TensorLike:
    """Of the channel whose Kraus matrices have shape (..., count, 2ᵏ, 2ᵏ)."""
    kraus = kraus + 0j
    *batch, _, _, dim = kraus.shape
    products = kraus[..., :, None, :, None] * qml.math.conj(kraus)[..., None, :, None, :]
    summed = qml.math.sum(products, axis=len(batch))
    return from_superoperator(qml.math.reshape(summed, (*batch, dim * dim, dim * dim)))


def from_superoperator(matrix: TensorLike) -> TensorLike:
    """The transfer matrix of a map that acts on flattened density matrices."""
    words = pauli_strings(matrix.shape[-1].bit_length() // 2).reshape(matrix.shape[-1], -1)
    to_paulis = constant_like(words.conj() / len(words) ** 0.5, matrix)
    return qml.math.real(to_paulis @ matrix @ constant_like(words.T, matrix))


def from_folded(matrices: TensorLike) -> TensorLike:
    """The Pauli vectors of a stack of folded density matrices."""
    n_wires = matrices.shape[-1].bit_length() - 1
    order, _, signs = _folding(n_wires)
    interleaved = qml.math.take(qml.math.reshape(matrices, (-1, 4**n_wires)), order, axis=1)
    return _on_each_wire(_FOLDED_PAULIS, interleaved) * constant_like(signs, matrices)


def to_folded(vectors: TensorLike) -> TensorLike:
    """The folded matrices of observables. This is the transpose of `from_folded`."""
    n_wires = vectors.shape[-1].bit_length() // 2
    _, order, signs = _folding(n_wires)
    interleaved = _on_each_wire(_FOLDED_PAULIS.T, vectors * constant_like(signs, vectors))
    return qml.math.reshape(qml.math.take(interleaved, order, axis=1), (-1, 2**n_wires, 2**n_wires))


def density_matrices(vectors: TensorLike) -> TensorLike:
    folded = to_folded(vectors)
    transposed = qml.math.transpose(folded, (0, 2, 1))
    return (folded + transposed + 1j * (folded - transposed)) / (2 * folded.shape[-1])


def probabilities(z_strings: TensorLike) -> TensorLike:
    """From the expectation values of all Z strings. The map is its own transpose."""
    n_rows, size = z_strings.shape
    n_wires = size.bit_length() - 1
    left, right = (constant_like(z_string_signs((n_wires + k) // 2), z_strings) for k in (0, 1))
    square = qml.math.reshape(z_strings, (n_rows, len(left), len(right)))
    return qml.math.reshape(left @ square @ right, (n_rows, size)) / size


def grid(strides: Sequence[int], digits: Sequence[int] = range(4)) -> np.ndarray:
    """Σ digit × stride, for every choice of a digit for each stride. The last counts fastest."""
    terms = [np.multiply(digits, stride) for stride in strides]
    return reduce(np.add.outer, terms, np.zeros(1, np.intp)).ravel()


@lru_cache(maxsize=4)
def _folding(n_wires: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The order that puts each wire's row and column bit together, its inverse, and the signs.

    A folded word is the product of its folded letters, up to a sign for each pair of Ys.
    """
    pairs = [bit for wire in range(n_wires) for bit in (wire, n_wires + wire)]
    indices = np.arange(4**n_wires).reshape((2,) * (2 * n_wires))
    signs = (1 - (grid([1] * n_wires, [0, 0, 1, 0]) & 2)).astype(np.int8)
    return indices.transpose(pairs).ravel(), indices.transpose(np.argsort(pairs)).ravel(), signs


def _on_each_wire(matrix: np.ndarray, vectors: TensorLike) -> TensorLike:
    """`matrix` times each wire's digit, for two wires at a time."""
    n_rows, size = vectors.shape
    n_pairs, n_single = divmod(size.bit_length() // 2, 2)
    pair, rest = np.kron(matrix, matrix), size
    for factor in [matrix] * n_single + [pair] * n_pairs:
        if (rest := rest // len(factor)) == 1:
            rows = qml.math.reshape(vectors, (-1, len(factor)))
            vectors = rows @ constant_like(factor.T, vectors)
        else:
            columns = qml.math.reshape(vectors, (-1, len(factor), rest))
            vectors = constant_like(factor, vectors) @ columns
    return qml.math.reshape(vectors, (n_rows, size))
