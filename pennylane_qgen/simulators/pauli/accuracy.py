"""Choosing the terms: enough to keep a tolerance, or only the largest few.

The error of a value is the sum of the dropped terms, each times an expectation of at most 1. It is
estimated twice, and both estimates must be well within the tolerance, in every row:

1. The root of the dropped terms' summed squares, which holds unless their signs conspire.
2. The change from a plan that drops at least twice as much. It sees the signs, and the inputs.
"""

from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple, Self

import numpy as np

from ..._checks import TooLargeError
from ..leeway import current_leeway
from .discovery import Cutoffs
from .runs import Plan, Rows, Run
from .weights import COS, SIN

# From one level to the next, the smallest term that is kept shrinks by this factor.
_LEVEL = 2.5
_FIRST_LEVEL = -4
# The share of the tolerance that an estimate may reach.
_SAFE = 0.5
# A derivative counts this much against a value. It may be ten times as far off, which leaves room
# for its having only the first estimate.
SLOPE = 0.2
# While weights train, a plan is tried again until one of its angles has moved this far.
_NEAR = 0.5
# A caller's slack takes the tolerance no further than this.
_LOOSEST = 0.05
_ANY = 2**62


class Choice(NamedTuple):
    """What one call leaves for the next: its run, and the plans that were found at `moments`."""

    run: Run
    moments: np.ndarray
    plans: dict[int, Plan]
    #: The levels of the coarser plan, if one was needed, and of the run's.
    levels: tuple[int, ...]


@dataclass(frozen=True)
class Tolerance:
    tolerance: float
    max_terms: int

    def in_force(self) -> Self:
        """Early in a fit, the caller allows a looser tolerance."""
        leeway = current_leeway()
        if (loosened := min(leeway.slack * self.tolerance, _LOOSEST)) <= self.tolerance:
            return self
        leeway.slack_was_used = True
        return replace(self, tolerance=loosened)

    def choose(self, rows: Rows, keep: bool, last: Choice | None) -> Choice:
        """Without a gradient, the result does not depend on `last`, which only saves time."""
        first, plans = _FIRST_LEVEL, dict[int, Plan]()
        if last and keep and _distance(last.moments, rows.moments) < _NEAR:
            reused = {k: last.plans[k] for k in last.levels}
            if found := self._tried(rows, keep, reused, rows.lost_by(last.run.plan)):
                return last._replace(run=found[0])
            first = max(first, last.levels[0] - 1)
        known = last.plans if last and np.array_equal(last.moments, rows.moments) else {}
        guess = last.plans[first].size if last and first in last.plans else 0
        for level in count(first):
            cutoffs = self._cutoffs(rows, level)
            plan = known.get(level) or rows.plan(cutoffs, 4 * guess, self.max_terms, _ANY)
            if plan is None:
                raise self._refusal(plans)
            plans[level], guess = plan, plan.size
            if found := self._tried(rows, keep, plans, plan.lost):
                return Choice(found[0], rows.moments, plans, found[1])
        raise AssertionError

    def _cutoffs(self, rows: Rows, level: int) -> Cutoffs:
        """At level 0, every word of a sum may drop a term, and they are safe if they all add up."""
        n_words = np.zeros(len(rows.circuit.offsets))
        for part in rows.circuit.parts:
            n_words[part.output] += len(part.coefficients)
        smallest = self.tolerance / max(1, n_words.max()) / 2 / _LEVEL**level
        return Cutoffs(smallest**2, 0.1**2, (smallest / 4) ** 2)

    def _tried(
        self, rows: Rows, keep: bool, plans: dict[int, Plan], lost: float
    ) -> tuple[Run, tuple[int, ...]] | None:
        """The run of the last plan if it keeps the tolerance, and the levels that show it.

        `lost` is what that plan drops at the angles of `rows`, derivatives included.
        """
        (*coarser, level), safe = plans, _SAFE * self.tolerance
        if lost > safe**2:
            return None
        if (run := rows.run(plans[level], keep)).spread > safe:
            return None
        # By Cauchy and Schwarz, this bounds the error whatever the signs.
        if run.spread * run.plan.n_dropped**0.5 <= self.tolerance:
            return run, (level,)
        for other in reversed(coarser) if level >= 0 else ():
            if (coarse := rows.run(plans[other], False)).spread >= 2 * run.spread:
                is_settled = np.abs(coarse.values - run.values).max() <= safe
                return (run, (other, level)) if is_settled else None
        return None

    def _refusal(self, plans: dict[int, Plan]) -> TooLargeError:
        reached = ""
        if plans:
            plan = plans[max(plans)]
            reached = f" With {plan.size:,} terms, those dropped come to {plan.lost**0.5:.1g}."
        return TooLargeError(
            f"'qgen.pauli' needs more than max_terms={self.max_terms:,} Pauli terms to keep its "
            f"tolerance of {self.tolerance:g} on this circuit.{reached} Raise the tolerance or "
            "max_terms, or use fewer layers or smaller angles. For a deep circuit on up to about "
            "26 qubits, use 'qgen.statevector'."
        )


@dataclass(frozen=True)
class Largest:
    """The terms above the lowest cutoff that never leaves an observable more than `n_terms`."""

    n_terms: int

    def in_force(self) -> Self:
        return self

    def choose(self, rows: Rows, keep: bool, last: Choice | None) -> Choice:
        if last and np.array_equal(last.moments, rows.moments):
            return last._replace(run=rows.run(last.run.plan, keep))
        top = max((np.abs(part.coefficients).max() for part in rows.circuit.parts), default=1)

        def plan_at(level: int) -> Plan | None:
            square = (0.999 * top) ** 2 / 2 ** (level / 2)
            guess = 2 * self.n_terms * len(rows.circuit.offsets)
            plan = rows.plan(Cutoffs(square, 0.0, square), guess, _ANY, self.n_terms)
            return plan if plan and plan.peak <= self.n_terms else None

        # At the lowest level no term is kept, and at the highest none above rounding is dropped.
        low, high, best = -1, 127, plan_at(-1)
        while high - low > 1:
            middle = (low + high) // 2
            plan = plan_at(middle)
            low, high, best = (middle, high, plan) if plan else (low, middle, best)
        assert best is not None
        return Choice(rows.run(best, keep), rows.moments, {low: best}, (low,))


def _distance(moments: np.ndarray, others: np.ndarray) -> float:
    change = moments - others
    return float(np.hypot(change[:, COS], change[:, SIN]).max(initial=0))
