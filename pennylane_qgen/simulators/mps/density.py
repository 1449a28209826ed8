"""A state's density operator as a chain of real tensors in the Pauli basis.

The chain lists the expectation value of every Pauli string, so a wire's entry 0 traces it out.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...states.mps import Mps
from ..compiling import cached
from .compression import allowed_loss

_FEW_PAIRS = 60
# Two Schmidt values count as equal if their ratio is above this.
_EQUAL = 0.9


class DensityChain(Sequence[np.ndarray]):
    """|ψ⟩⟨ψ| as tensors (left, 4, right). They are large, so each is made when it is asked for.

    A bond is a pair of the state's Schmidt vectors. Pairs whose values have a negligible product
    are left out, and `losses` holds the norm that this takes from the bond before each site.
    Each X, Y and Z holds the root of `discount`, so the plain norm is the one to compress in.
    """

    def __init__(self, state: Mps, cutoff: float, discount: float) -> None:
        self._scale = discount**0.5
        self._tensors, spectra = state.schmidt_form()
        self._pairs, losses = zip(*(_pairs(s, cutoff) for s in [*spectra, np.ones(1)]), strict=True)
        self.losses = np.array(losses[:-1])
        self.bonds = [len(kets) for kets, _ in self._pairs]

    def __len__(self) -> int:
        return len(self._tensors)

    def __getitem__(self, site: int) -> np.ndarray:  # type: ignore[override]
        site = range(len(self))[site]
        tensor, (kets, bras) = self._tensors[site], self._pairs[site + 1]
        columns = np.take(tensor, kets, 2), np.take(tensor, bras, 2).conj()
        return _site(*columns, *self._pairs[site], self._scale)


def _pairs(values: np.ndarray, cutoff: float) -> tuple[tuple[np.ndarray, np.ndarray], float]:
    """The indices of the pairs to keep, and the norm of the others."""
    products = np.outer(values, values)
    rising = np.sort(products, None)
    allowed = allowed_loss(cutoff, np.arange(len(rising))[::-1], _FEW_PAIRS)
    smallest = rising[np.argmax(np.cumsum(rising**2) > allowed**2)]
    kept = products >= smallest
    # Pairs of equal values carry the trace and any long-range order, so their losses would pile up.
    are_equal = np.minimum.outer(values, values) > _EQUAL * np.maximum.outer(values, values)
    kept |= are_equal & np.outer(kept[0], kept[0])
    kets, bras = np.divmod(np.flatnonzero(kept), len(values))
    return (kets, bras), float(np.linalg.norm(products[~kept]))


@partial(cached, fastmath=True)
def _site(
    kets: np.ndarray, bras: np.ndarray, rows: np.ndarray, columns: np.ndarray, scale: float
) -> np.ndarray:
    """A Hermitian matrix X on a bond is stored as Re X + Im X, which swaps i and j below."""
    site = np.empty((len(rows), 4, kets.shape[2]))
    for a in range(len(rows)):
        i, j = rows[a], columns[a]
        for b in range(kets.shape[2]):
            uu, ud = kets[i, 0, b] * bras[j, 0, b], kets[i, 0, b] * bras[j, 1, b]
            du, dd = kets[i, 1, b] * bras[j, 0, b], kets[i, 1, b] * bras[j, 1, b]
            uu_t, ud_t = kets[j, 0, b] * bras[i, 0, b], kets[j, 0, b] * bras[i, 1, b]
            du_t, dd_t = kets[j, 1, b] * bras[i, 0, b], kets[j, 1, b] * bras[i, 1, b]
            site[a, 0, b] = (uu + dd).real + (uu_t + dd_t).imag
            site[a, 1, b] = scale * ((ud + du).real + (ud_t + du_t).imag)
            site[a, 2, b] = scale * ((ud_t - du_t).real - (ud - du).imag)
            site[a, 3, b] = scale * ((uu - dd).real + (uu_t - dd_t).imag)
    return site
