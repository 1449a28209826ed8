"""Tightening each state's cutoffs until the error of its probabilities is within the tolerance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

import cachetools
import numpy as np
import torch

from ..._checks import check_memory
from ..._threads import one_thread, thread_limit, thread_map
from ...states.mps import Mps
from .coarse_graining import Run, coarse_grain
from .compression import RESOLUTION, Compressed, compress
from .density import DensityChain
from .measuring import Measurements
from .plan import Plan

# The first cutoffs, as multiples of the tolerance: for the state, the first stage and the later
# ones. Bonds shrink from stage to stage, so the later ones can afford more care.
_FIRST_CUTOFFS = 2.2, 0.8, 0.2
# No run aims above this error. Its bonds would be too small to show what the results depend on.
LOOSEST = 0.016
# Losses at alike bonds add up with one sign, and the others as independent errors do. These are
# the factors on the two sums. benchmarks/study_tolerance.py measures the margin that they leave.
_ALIKE, _INDEPENDENT = 1.2, 7.0
# On a very long chain the second sum is small, so the first needs a margin of its own.
_ALL_ALIKE = 2.2
# A single stage compresses only a few bonds, so a misjudged one is not averaged out.
_SINGLE_STAGE = 2.0
# Few-body operators see little of a lost pair of Schmidt vectors, so more of those may go.
_SEEN_OF_PAIRS, _PAIRS_CUTOFF = 0.4, 2.0
_PAIRS_A_BOND = 8
# Above this cutoff and bond, single precision is enough to steer the compression of a state.
_ROUGH, _MANY_PAIRS = 2e-4, 64


class BondLimitError(RuntimeError):
    """The tolerance can't be met within the device's ``max_bond``, or in double precision."""


@dataclass(frozen=True)
class Solver:
    """Runs states through a plan.

    `margin` takes a state's probabilities and returns an error that they may have, although it is
    above the tolerance. Each state then starts coarse, and is refined only as far as that asks.
    """

    plan: Plan
    measurements: Measurements
    tolerance: float
    max_bond: int
    margin: Callable[[np.ndarray], float] | None = None

    def __call__(self, states: Sequence[Mps]) -> torch.Tensor:
        """The results for each state, differentiable in the plan's numbers."""
        return _Solved.apply(self.plan.numbers, self, states)

    def solve(self, state: Mps) -> Run:
        cutoffs, outcomes = self._first_cutoffs(), self.measurements.outcomes
        while True:
            compressed = compressed_state(state, cutoffs[0], self.max_bond, self.plan.discount)
            run = coarse_grain(compressed, self.plan, outcomes, cutoffs[1:], self.max_bond)
            error, allowed = error_bound(np.hstack(run.effects)), self.tolerance
            if len(self.plan.stages) < 2:
                error *= _SINGLE_STAGE
            if self.margin:
                probs = self.measurements.offsets + outcomes @ run.values
                allowed = max(allowed, self.margin(probs))
            if error <= allowed:
                return run
            cutoffs = self._tightened(cutoffs, run, error, allowed)

    def _tightened(self, cutoffs: np.ndarray, run: Run, error: float, allowed: float) -> np.ndarray:
        """Smaller cutoffs for the levels that cause the error, which falls about as they do."""
        shares = np.array([error_bound(effects) for effects in run.effects])
        shares *= error / shares.sum()
        has_room = (np.array(run.largest_bonds) < self.max_bond) & (cutoffs > RESOLUTION)
        if not (spare := allowed - shares[~has_room].sum()) > 0 or np.isnan(error):
            reason = f"The error was still up to {error:.1e}."
            if max(run.largest_bonds) >= self.max_bond:
                raise _beyond(self.max_bond, reason)
            raise BondLimitError(
                f"qgen.mps can't meet its tolerance in double precision. {reason} Raise the "
                "tolerance, or use 'qgen.statevector' if the states fit in memory."
            )
        is_cause = has_room & (shares > spare / (4 * len(shares)))
        excess = shares[is_cause].sum() / (0.9 * spare - shares[has_room & ~is_cause].sum())
        # Powers of two, so that a state's compressed forms are found again in the cache.
        return cutoffs / 2 ** (is_cause * np.ceil(np.log2(excess)).clip(1, 5))

    def _first_cutoffs(self) -> np.ndarray:
        levels = np.arange(max(len(self.plan.stages), 1))
        # What a faint gate adds to a bond is small, but its derivative is not.
        strengths = np.minimum.accumulate([1.0, *self.plan.strengths[:-1]])
        aim = LOOSEST if self.margin else min(self.tolerance, LOOSEST)
        # With few stages, the results depend more on each bond of the state.
        aim /= {1: 8, 2: 2}.get(len(levels), 1)
        return aim * np.take(_FIRST_CUTOFFS, levels, mode="clip") * (8 * strengths).clip(0.03, 1)


def error_bound(effects: np.ndarray) -> float:
    """The error allowed for in the worst outcome, from an array (outcomes, bonds) of effects."""
    total, spread = effects.sum(1), np.linalg.norm(effects, axis=1)
    return float(np.maximum(_ALIKE * total + _INDEPENDENT * spread, _ALL_ALIKE * total).max())


def _beyond(max_bond: int, reason: str) -> BondLimitError:
    return BondLimitError(
        f"qgen.mps can't meet its tolerance with bonds of up to max_bond={max_bond}. {reason} "
        "Raise max_bond or the tolerance, or use 'qgen.statevector' if the states fit in memory."
    )


def _size(state: Compressed) -> int:
    return sum(site.nbytes for site in state.sites)


# Training meets the same states at every step, and a sweep tests each fit on the same ones.
@cachetools.cached(
    cachetools.LRUCache(2**29, _size),
    key=lambda state, *settings: (state.digest, *settings),
    lock=Lock(),
)
def compressed_state(state: Mps, cutoff: float, max_bond: int, discount: float) -> Compressed:
    chain = DensityChain(state, _PAIRS_CUTOFF * cutoff, discount)
    if (pairs := max(chain.bonds)) > _PAIRS_A_BOND * max_bond:
        raise _beyond(max_bond, f"The state's density operator alone has a bond of {pairs}.")
    size = 8 * sum(bond**2 for bond in chain.bonds)
    check_memory("This state's density operator", size, "Raise the tolerance of 'qgen.mps'.")
    is_rough = cutoff > _ROUGH and pairs > _MANY_PAIRS
    compressed = compress(chain, cutoff, max_bond, discount, np.float32 if is_rough else np.float64)
    spectra = [
        spectrum._replace(lost=np.hypot(spectrum.lost, _SEEN_OF_PAIRS * loss))
        for spectrum, loss in zip(compressed.spectra, chain.losses, strict=True)
    ]
    return replace(compressed, spectra=spectra, narrow=[], widen=[])


class _Solved(torch.autograd.Function):
    """The error's estimate needs the way back anyway, so each state's Jacobian comes with it."""

    @staticmethod
    def forward(ctx: Any, _: torch.Tensor, solver: Solver, states: Sequence[Mps]) -> torch.Tensor:
        # The matrices are too small to share out, so each thread takes whole states.
        n_threads = thread_limit()
        with one_thread():
            runs = thread_map(solver.solve, states, n_threads)
        ctx.jacobians = [run.jacobian for run in runs]
        return torch.tensor(np.array([run.values for run in runs]))

    @staticmethod
    def backward(ctx: Any, d_values: torch.Tensor) -> Any:
        if torch.is_grad_enabled():
            raise RuntimeError("qgen.mps has no second derivatives. Use 'qgen.statevector'.")
        total = np.zeros(ctx.jacobians[0].shape[1])
        # A Jacobian of the results asks for one state at a time.
        for row in np.flatnonzero(d_values.any(1)):
            total += d_values[row].numpy() @ ctx.jacobians[row]
        return torch.from_numpy(total), None, None
