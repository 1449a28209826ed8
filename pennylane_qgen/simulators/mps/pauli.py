"""States and gates in the Pauli basis, where both are real.

A state is the list of its expectation values ⟨P⟩, so tracing out a wire keeps that wire's entry 0.
"""

from functools import cache, reduce

import numpy as np
import torch

from ..._checks import check_memory
from ...states.mps import Mps
from ...states.paulis import pauli_strings
from .compression import rank_at

# A QCNN reads few-body operators, so compression should favour them. Every stored tensor has this
# factor on its Paulis, and the plain norm of the result is then the one to minimize.
EMPHASIS = np.sqrt([1, 0.4, 0.4, 0.4])


@cache
def emphasis(n_wires: int) -> np.ndarray:
    return reduce(np.kron, [EMPHASIS] * n_wires, np.ones(1))


def transfer_matrix(unitary: torch.Tensor) -> torch.Tensor:
    """R with ⟨P⟩ → Σ_Q R_PQ ⟨Q⟩."""
    strings = unitary.new_tensor(pauli_strings(len(unitary).bit_length() - 1))
    images = unitary @ strings @ unitary.mH
    return (strings.flatten(1).conj() @ images.flatten(1).T).real / len(unitary)


def density_chain(state: Mps, cutoff: float, most_pairs: int) -> tuple[list[np.ndarray], bool]:
    """|ψ⟩⟨ψ| as real tensors (left, 4, right), and whether `most_pairs` limited them.

    A bond is a pair of the state's Schmidt vectors. Pairs whose values have a negligible product
    are left out, except those of a vector with itself, which carry the trace.
    """
    tensors, values = state.schmidt_form(cutoff / 2)
    bonds, is_capped = [], False
    for schmidt in [*values, np.ones(1)]:
        products = np.outer(schmidt, schmidt)
        ordered = np.sort(products, None)
        count = rank_at(cutoff, ordered**2)
        is_capped |= count > most_pairs
        floor = ordered[-min(count, most_pairs)]
        bonds.append(np.nonzero((products >= floor) | np.eye(len(schmidt), dtype=bool)))
    size = 40 * sum(len(rows) ** 2 for rows, _ in bonds)
    check_memory("This state's density operator", size, "Raise the tolerance of 'qgen.mps'.")
    chain = []
    for tensor, (i, j), (k, m) in zip(tensors, bonds, bonds[1:], strict=False):
        kets, bras = tensor[:, :, k].swapaxes(0, 1), tensor[:, :, m].swapaxes(0, 1).conj()
        (uu, ud), (du, dd) = kets[:, None, i] * bras[None, :, j]
        # A Hermitian matrix X on the bond is stored as Re X + Im X, which swaps i and j below.
        swapped = np.lexsort([i, j])
        if np.iscomplexobj(tensor):
            site = np.stack([uu + dd, ud + du, 1j * (ud - du), uu - dd], axis=1)
            site = site.real + site.imag[swapped]
        else:
            site = np.stack([uu + dd, ud + du, (ud - du)[swapped], uu - dd], axis=1)
        chain.append(np.multiply(site, EMPHASIS[:, None], order="C"))
    return chain, is_capped
