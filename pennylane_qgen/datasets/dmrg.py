"""Ground states of long chains, through quimb."""

from itertools import pairwise
from typing import Any

import numpy as np
from pennylane.pauli import PauliSentence

from .._checks import import_extra
from .._threads import one_thread
from ..states import States
from ..states.paulis import PAULIS

_ENERGY_TOLERANCE = 1e-8
_CUTOFF = 1e-10
_MOST_SWEEPS = 60
_FACTORS = dict(zip("IXYZ", PAULIS * np.array([1, 1, 1j, 1])[:, None, None], strict=True))
_PRODUCT_STATES = ("0", "1", "+", "-", "01", "+-")


def pauli_mpo(terms: PauliSentence, n_qubits: int) -> Any:
    """The operator as a finite-state machine: not begun, one state a term under way, finished."""
    qtn = import_extra("quimb.tensor", "dmrg")
    # `_FACTORS` holds iY, so that terms with an even number of Ys stay real.
    words = [(w, c * (-1j) ** list(w.values()).count("Y")) for w, c in terms.items()]
    spans = [(min(word, default=0), max(word, default=0)) for word, _ in words]
    states = [
        {term: k + 1 for k, term in enumerate(t for t, (a, b) in enumerate(spans) if a < cut <= b)}
        for cut in range(n_qubits + 1)
    ]
    tensors = [np.zeros((len(a) + 2, len(b) + 2, 2, 2), complex) for a, b in pairwise(states)]
    for tensor in tensors:
        tensor[0, 0] = tensor[-1, -1] = np.eye(2)
    for term, ((word, coefficient), (first, last)) in enumerate(zip(words, spans, strict=True)):
        for site in range(first, last + 1):
            matrix = _FACTORS[word[site]]
            entry = states[site].get(term, 0), states[site + 1].get(term, -1)
            tensors[site][entry] += matrix * (coefficient if site == first else 1)
    tensors[0], tensors[-1] = tensors[0][0], tensors[-1][:, -1]
    is_real = not any(tensor.imag.any() for tensor in tensors)
    # quimb's DMRG joins the upper index to the ket, so the matrices go in transposed.
    return qtn.MatrixProductOperator([t.real if is_real else t for t in tensors], shape="lrdu")


def dmrg_ground_state(terms: PauliSentence, n_qubits: int, max_bond: int) -> tuple[float, States]:
    qtn = import_extra("quimb.tensor", "dmrg")
    mpo = pauli_mpo(terms, n_qubits)
    scale = sum(map(abs, terms.values()))
    bonds = [min(bond, max_bond) for bond in (8, 16, 32, 64, max_bond)]

    def solver(start: Any) -> Any:
        return qtn.DMRG2(mpo, bond_dims=bonds, cutoffs=_CUTOFF, p0=start.astype(mpo.dtype))

    rng = np.random.default_rng(0)
    shapes = [(4, 2), *[(4, 4, 2)] * (n_qubits - 2), (4, 2)]
    random = qtn.MatrixProductState([rng.normal(size=shape) / 2 for shape in shapes])
    random.normalize()
    products = [qtn.MPS_computational_state((p * n_qubits)[:n_qubits]) for p in _PRODUCT_STATES]
    product_energies = [qtn.expec_TN_1D(*qtn.tensor_network_align(p.H, mpo, p)) for p in products]
    lowest = int(np.argmin(np.real(product_energies)))

    with one_thread():
        dmrg = solver(random)
        dmrg.solve(max_sweeps=4, tol=_ENERGY_TOLERANCE * scale)
        # From a random start, an ordered chain keeps domain walls. A product state has none.
        if dmrg.energy.real > np.real(product_energies[lowest]):
            dmrg = solver(products[lowest])
        converged = dmrg.solve(max_sweeps=_MOST_SWEEPS, tol=_ENERGY_TOLERANCE * scale)
    if not converged or dmrg.state.max_bond() >= max_bond:
        raise RuntimeError(
            f"DMRG did not converge in {_MOST_SWEEPS} sweeps with a bond below {max_bond}. "
            "Raise max_bond, or use a shorter chain."
        )
    return float(dmrg.energy.real), States.from_quimb(dmrg.state, normalize=True)
