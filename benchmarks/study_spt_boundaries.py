"""Compute the phase boundaries of `SPTPhases`, from level crossings on rings.

H = −Σ ZXZ − h₁ Σ X − h₂ Σ XX conserves the product of X on the even sites, and that on the odd
ones. Twist a ring by the first symmetry: one ZXZ term changes its sign. The ground state then has
an odd product on the other sites in the topological phase, and an even one in the two others. So
each boundary is a crossing of two levels, which moves very little with the length of the ring.
"""

import numpy as np
import scipy.sparse
from scipy.optimize import brentq
from scipy.sparse.linalg import eigsh


def sector(n, odd_parity):
    """The three sums of H, in the basis of X, on the states with these products of X."""
    states = np.arange(2**n)
    signs = 1 - 2 * (states[:, None] >> np.arange(n) & 1)
    is_kept = (signs[:, ::2].prod(1) == 1) & (signs[:, 1::2].prod(1) == odd_parity)
    states, signs = states[is_kept], signs[is_kept]
    flipped = [states ^ (1 << (k - 1) % n) ^ (1 << (k + 1) % n) for k in range(n)]
    # The term about the last site joins the even sites n − 2 and 0.
    values = (signs * np.r_[np.ones(n - 1), -1]).T.ravel()
    places = np.searchsorted(states, np.concatenate(flipped)), np.tile(np.arange(len(states)), n)
    bonds = (signs * np.roll(signs, 1, axis=1)).sum(1)
    return scipy.sparse.csr_array((values, places)), signs.sum(1), bonds


def boundaries(n, fields):
    """For each h₁, the h₂ of the upper and of the lower boundary. n is a multiple of 4."""
    sectors = sector(n, 1), sector(n, -1)

    def splitting(h2, h1):
        even, odd = (
            eigsh(-zxz - scipy.sparse.diags_array(h1 * x + h2 * xx), 1, which="SA", tol=1e-8)[0][0]
            for zxz, x, xx in sectors
        )
        return even - odd

    def crossing(h1, outside):
        return brentq(splitting, -0.3 - 0.4 * h1, outside, (h1,), xtol=1e-4)

    return np.array([[crossing(h1, 1.2), crossing(h1, -1.8)] for h1 in fields])


if __name__ == "__main__":
    fields = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.2, 1.4, 1.6]
    short, long = boundaries(12, fields), boundaries(16, fields)
    # The shift of a crossing at an Ising transition falls as 1/n³.
    print(np.c_[fields, long + (long - short) / ((16 / 12) ** 3 - 1)].round(3))
    print("The largest change from 12 to 16 qubits:", np.abs(long - short).max(0).round(4))
