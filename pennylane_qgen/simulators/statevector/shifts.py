"""A core whose probabilities are sampled, and whose gradient is the parameter-shift rule.

The numbers have the distribution that hardware would give: each shifted circuit of each sample is
measured with shots of its own. Only the Python between those circuits is saved.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pennylane as qml

from ..circuits.factors import Phase, Unitary
from ..circuits.fusion import light_cone
from ..circuits.routine import Core, Flags, Routine, Tables
from ..readout import sampled

Array = np.ndarray

# A batch of more amplitudes than this fills the kernels alone, and should keep its shared gates.
_FEW_AMPLITUDES, _FEW_SAMPLES = 2**13, 8
# The angles and the probabilities of one call of the kernels.
_MOST_NUMBERS = 2**21


@dataclass(frozen=True, eq=False)
class SampledRoutine:
    """Stands in for a routine that gives the probabilities of the `measured` wires."""

    exact: Routine
    n_wires: int
    measured: tuple[int, ...]
    shots: int
    rng: np.random.Generator

    def core(self, batched: Flags) -> "SampledCore":
        return SampledCore(self, batched)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.exact, name)


class _Shifts(NamedTuple):
    """A core in which some phases have a column each, after those of the tables.

    Phase p has its angle from column `sources[p]` of the two tables side by side. Circuit k adds
    `steps[k]` to phase `phases[k]`, and counts `weights[k]` times in that phase's derivative.
    """

    core: Core
    sources: Array
    phases: Array
    steps: Array
    weights: Array
    #: The columns that hold elements of matrices, which have no shift rule.
    elements: list[int]


class SampledCore:
    """See `Core`."""

    def __init__(self, routine: SampledRoutine, batched: Flags) -> None:
        self._routine, self._batched, self._exact = routine, batched, routine.exact.core(batched)
        self.dtype, self.shape = self._exact.dtype, self._exact.shape

    def n_residuals(self, n_samples: int) -> int:
        return 0

    def forward(self, shared: Array, batched: Array, initial: Array, keep: bool) -> Tables:
        return self._sampled(self._exact, shared, batched, initial), np.zeros(0, self.dtype)

    def backward(
        self, shared: Array, batched: Array, initial: Array, _: Array, d_out: Array, needed: Flags
    ) -> Tables:
        if needed[2]:
            raise ValueError("the amplitudes of a state have no gradient with shots.")
        routine, n_shared = self._routine, shared.shape[1]
        d_out = d_out.reshape(len(batched), *self.shape)
        # A Jacobian asks for one sample at a time.
        rows = np.flatnonzero(d_out.any(1))
        initial = initial if len(initial) == 1 else initial[rows % len(initial)]
        is_few = len(rows) < _FEW_SAMPLES or len(rows) << routine.n_wires <= _FEW_AMPLITUDES
        shifts = _shifts(routine.exact, self._batched, routine.measured, needed[:2], is_few)
        grads = np.zeros((n_shared + batched.shape[1], len(batched)), self.dtype)
        if len(rows) and len(shifts.steps):
            run = self._in_one_batch if is_few else self._one_by_one
            terms = run(shifts, shared, batched[rows], initial, d_out[rows])
            places = shifts.sources[shifts.phases, None], rows
            np.add.at(grads, places, shifts.weights[:, None] * terms)
        grads[shifts.elements] = np.nan
        return grads[:n_shared].sum(1)[None], np.ascontiguousarray(grads[n_shared:].T), initial

    def reference(self, *_: Any) -> NoReturn:
        raise RuntimeError(
            "with shots, second derivatives need a QNode with max_diff=2, outside torch.func, and "
            "forward mode needs JAX. Or run without shots, where 'qgen.statevector' has both."
        )

    def _in_one_batch(
        self, shifts: _Shifts, shared: Array, batched: Array, initial: Array, d_out: Array
    ) -> Array:
        """The product of each circuit's frequencies with `d_out`, for each sample."""
        both = np.hstack([np.repeat(shared, len(batched), 0), batched])
        table, terms = np.hstack([batched, both[:, shifts.sources]]), []
        size = max(1, _MOST_NUMBERS // (table.size + d_out.size))
        for start in range(0, len(shifts.steps), size):
            phases, steps = shifts.phases[start : start + size], shifts.steps[start : start + size]
            tables = np.repeat(table[None], len(steps), 0)
            tables[np.arange(len(steps)), :, batched.shape[1] + phases] += steps[:, None]
            found = self._sampled(shifts.core, shared, tables.reshape(-1, table.shape[1]), initial)
            terms.append(np.einsum("kbo,bo->kb", found.reshape(len(steps), *d_out.shape), d_out))
        return np.concatenate(terms)

    def _one_by_one(
        self, shifts: _Shifts, shared: Array, batched: Array, initial: Array, d_out: Array
    ) -> Array:
        own = shifts.sources - shared.shape[1]
        tables = (
            np.hstack([shared, shared[:, shifts.sources[own < 0]]]),
            np.hstack([batched, batched[:, own[own >= 0]]]),
        )
        terms = []
        for phase, step in zip(shifts.phases, shifts.steps, strict=True):
            is_batched = int(own[phase] >= 0)
            # The shared phases come first, and the others end their table.
            column = phase - len(own) if is_batched else shared.shape[1] + phase
            angles = tables[is_batched][:, column]
            before = angles.copy()
            angles += step
            terms.append(np.einsum("bo,bo->b", self._sampled(shifts.core, *tables, initial), d_out))
            angles[:] = before
        return np.array(terms)

    def _sampled(self, core: Core, shared: Array, batched: Array, initial: Array) -> Array:
        # Indexing by columns can leave a table in an order that the kernels would recompile for.
        shared, batched, initial = map(np.ascontiguousarray, (shared, batched, initial))
        probs = core.forward(shared, batched, initial, False)[0]
        return sampled(probs, self._routine.shots, self._routine.rng)


@lru_cache(maxsize=64)
def _shifts(
    routine: Routine, batched: Flags, measured: Sequence[int], needed: Flags, per_sample: bool
) -> _Shifts:
    """Of the phases in the `needed` tables. With `per_sample`, all their columns are batched."""
    factors = light_cone(routine.factors_for(batched), measured)
    n_shared, n_batched = routine.widths(batched)

    def source(entry: int) -> int:
        return entry if entry >= 0 else n_shared + ~entry

    moving = [
        (k, f)
        for k, f in enumerate(factors)
        if isinstance(f, Phase) and needed[f.entry < 0] and _rule(f)
    ]
    moving.sort(key=lambda pair: pair[1].entry < 0)
    n_first = 0 if per_sample else sum(phase.entry >= 0 for _, phase in moving)
    for p, (k, phase) in enumerate(moving):
        factors[k] = replace(
            phase, entry=n_shared + p if p < n_first else ~(n_batched + p - n_first)
        )
    terms = [(p, *term) for p, (_, phase) in enumerate(moving) for term in _rule(phase)]
    phases, weights, steps = np.reshape(terms, (-1, 3)).T
    sources = np.array([source(phase.entry) for _, phase in moving], int)
    elements = [source(e) for f in factors if isinstance(f, Unitary) for e in f.entries.flat]
    return _Shifts(
        routine.make_core(factors), sources, phases.astype(int), steps, weights, elements
    )


def _rule(phase: Phase) -> list[list[float]]:
    """The weight and the step of each shifted circuit. A global phase has none."""
    signs = {*phase.signs, *[0] * bool(phase.controls)}
    gaps = sorted({(a - b) * abs(phase.scale) for a in signs for b in signs if a > b})
    return qml.gradients.generate_shift_rule(tuple(gaps)).tolist() if gaps else []
