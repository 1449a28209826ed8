"""Ground states of long chains, through quimb."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from pennylane.pauli import PauliSentence
from scipy.linalg import block_diag

from ..._checks import import_extra
from ...states import States
from ...states.paulis import PAULIS

_ENERGY_TOLERANCE = 1e-8
_LOCAL_TOLERANCE = 1e-7
_CUTOFF = 1e-10
_MOST_SWEEPS = 60
_FACTORS = dict(zip("IXYZ", PAULIS * np.array([1, 1, 1j, 1])[:, None, None], strict=True))
_PRODUCT_STATES = ("0", "1", "+", "-", "01", "+-", "0011", "++--")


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


def dmrg_ground_state(
    terms: PauliSentence, n_qubits: int, max_bond: int, parities: Sequence[Sequence[int]] = ()
) -> tuple[float, States]:
    qtn = import_extra("quimb.tensor", "dmrg")
    mpo = pauli_mpo(terms, n_qubits)
    tolerance = _ENERGY_TOLERANCE * sum(map(abs, terms.values()))
    bonds = [min(bond, max_bond) for bond in (8, 16, 32, 64, max_bond)]

    def begun(start: Any) -> Any:
        dmrg = qtn.DMRG2(mpo, bond_dims=bonds, cutoffs=_CUTOFF, p0=start.astype(mpo.dtype))
        dmrg.solve(max_sweeps=3, tol=tolerance, sweep_sequence="RL", suppress_warnings=True)
        return dmrg

    rng = np.random.default_rng(0)
    shapes = [(4, 2), *[(4, 4, 2)] * (n_qubits - 2), (4, 2)]
    random = qtn.MatrixProductState([rng.normal(size=shape) / 2 for shape in shapes])
    random.normalize()
    products = [qtn.MPS_computational_state((p * n_qubits)[:n_qubits]) for p in _PRODUCT_STATES]
    product = min(
        products, key=lambda p: qtn.expec_TN_1D(*qtn.tensor_network_align(p.H, mpo, p)).real
    )

    # From a random start, an ordered chain keeps domain walls. A product state has none, but it can
    # lie in the wrong sector of a symmetry.
    dmrg = min(begun(random), begun(product), key=lambda each: each.energy.real)
    # quimb's few Lanczos steps can't part levels that nearly tie, as they do beside a ferromagnet.
    dmrg.opts.update(local_eig_tol=_LOCAL_TOLERANCE, local_eig_ncv=20)
    converged = dmrg.solve(max_sweeps=_MOST_SWEEPS, tol=tolerance, sweep_sequence="RL")
    if not converged or dmrg.state.max_bond() >= max_bond:
        raise RuntimeError(
            f"DMRG did not converge in {_MOST_SWEEPS} sweeps with a bond below {max_bond}. "
            "Raise max_bond, or use a shorter chain."
        )
    state = States.from_quimb(dmrg.state, normalize=True)
    for wires in parities:
        state = _with_parity(state, wires)
    return float(dmrg.energy.real), state


def _with_parity(state: States, wires: Sequence[int]) -> States:
    """DMRG mixes sectors whose energies tie. The even part is kept, unless it is next to none."""
    (sites,) = state.to_mps()
    turned = [PAULIS[3].real @ site if k in wires else site for k, site in enumerate(sites)]
    if state.overlaps(States.from_mps([turned])).real.item() < -0.9:
        turned[0] = -turned[0]
    summed = [
        np.stack([block_diag(a[:, bit], b[:, bit]) for bit in (0, 1)], 1)
        for a, b in zip(sites, turned, strict=True)
    ]
    summed[0], summed[-1] = summed[0].sum(0, keepdims=True), summed[-1].sum(2, keepdims=True)
    tensors, _ = States.from_mps([summed], normalize=True).chains[0].schmidt_form(_CUTOFF**0.5)
    return States.from_mps([tensors], normalize=True)
