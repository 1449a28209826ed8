"""A plan for a whole circuit, and running it on the rows of one call."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._checks import check_memory
from ..._threads import thread_map
from .circuit import Angles, Circuit, Part
from .discovery import Cutoffs, Found, discover
from .lanes import WIDTH, in_lanes, in_rows
from .loaded import Loaded
from .products import Products
from .replay import turn, turn_back
from .reweighing import lost_at

Array = np.ndarray

# Below this many terms times blocks of rows, handing work to threads takes longer than doing it.
_WORTH_THREADS = 30_000


class PartPlan(NamedTuple):
    part: Part
    found: Found
    #: Its last terms, in the form in which the inputs read them.
    ending: Any


class Plan:
    def __init__(self, parts: Sequence[PartPlan], n_outputs: int) -> None:
        self.parts, self.size = parts, sum(each.found.size for each in parts)
        totals = np.zeros((3, n_outputs))
        for part, found, _ in parts:
            n_dropped = len(found.turns.singles) + len(found.dropped)
            totals[:, part.output] += found.peak, found.lost, n_dropped
        #: The largest over the observables. See `Found`.
        self.peak, self.lost, self.n_dropped = totals.max(1).tolist()


class Run(NamedTuple):
    """`spread` is the root of the dropped terms' summed squares, in the worst row of any output."""

    plan: Plan
    values: Array
    spread: float
    #: What each part's turns left, if the rows share it and a gradient is wanted.
    kept: Sequence[Any]


class Rows:
    """The tables of one call. `slope` is the weight of a derivative against a value."""

    def __init__(
        self, circuit: Circuit, start: Products | Loaded, tables: Sequence[Array], slope: float
    ) -> None:
        self.circuit, self.start, self.slope = circuit, start, slope
        shared, batched, initial = tables
        angles, self.n_rows = circuit.angles, len(batched)
        check_memory(
            f"{self.n_rows:,} rows on {circuit.n_wires} qubits",
            self.n_rows * 64 * (2 * circuit.n_wires + len(angles) * angles.is_batched),
            "Use a smaller batch.",
        )
        shared, blocks = np.asarray(shared, float), in_lanes(batched)
        self._shapes, self._n_blocks = (shared.shape, blocks.shape), len(blocks)
        self.inputs: Any = start.inputs(shared, blocks, initial)
        # Each job is the blocks that it serves, with their cosines and sines.
        if angles.is_batched:
            self.cos, self.sin = angles.of_rows(shared, blocks)
            self._jobs = [(slice(k, k + 1), self.cos[k], self.sin[k]) for k in range(len(blocks))]
        else:
            self.cos, self.sin = angles.of_shared(shared)
            self._jobs = [(slice(None), self.cos, self.sin)]

    def equals(self, other: "Rows") -> bool:
        """Whether the angles and the inputs are the same, for the same circuit."""
        if self.n_rows != other.n_rows:
            return False
        ours, theirs = ((each.cos, each.sin, *each.inputs.content) for each in (self, other))
        return all(map(np.array_equal, ours, theirs))

    @cached_property
    def moments(self) -> Array:
        c, s, angles = self.cos, self.sin, self.circuit.angles
        columns = [c, s, c * c, c * s, s * s]
        if angles.is_batched:
            columns = [in_rows(each, self.n_rows).mean(0) for each in columns]
        return np.stack([*columns, self.slope**2 * angles.varies], 1)

    def plan(self, cutoffs: Cutoffs, guess: int, most: int, most_alive: int) -> Plan | None:
        """None if its size would pass `most`. `guess` is the size to make room for at first."""
        parts, moments, sizes = self.circuit.parts, self.moments, list[int]()

        def of_part(part: Part) -> PartPlan | None:
            room, share = most - sum(sizes), guess // len(parts) + 256
            found = discover(part, moments, cutoffs, share, room, most_alive)
            sizes.append(found.size if found else most + 1)
            if found is None:
                return None
            ending = self.start.ending(part, found)
            return PartPlan(part, found._replace(strings=np.empty(0)), ending)

        plans = _map(of_part, parts, guess)
        return Plan(plans, len(self.circuit.offsets)) if sum(sizes) <= most else None

    def lost_by(self, plan: Plan) -> float:
        """`plan.lost`, at the angles of this call."""
        moments, lost = self.moments, np.zeros(len(self.circuit.offsets))
        found = _map(lambda each: lost_at(each.part, each.found, moments), plan.parts, plan.size)
        for each, own in zip(plan.parts, found, strict=True):
            lost[each.part.output] += own
        return float(lost.max())

    def run(self, plan: Plan, keep: bool) -> Run:
        varies, keep = self.circuit.angles.varies, keep and not self.circuit.angles.is_batched

        def of_job(job: tuple[PartPlan, slice, Array, Array]) -> tuple[Array, Array, Any]:
            (part, found, ending), blocks, cos, sin = job
            values, saved, squares = _turned(part, found, cos, sin, keep)
            angles = found.turns.steps[:, 0]
            leaks = sin[angles].T ** 2 + self.slope**2 * varies[angles] * cos[angles].T ** 2
            lost = (leaks * squares.T).sum(-1) + np.square(values[found.dropped]).sum(0)
            return self.inputs.read(ending, values, blocks), lost, (values, saved) if keep else None

        jobs = [(each, *job) for each in plan.parts for job in self._jobs]
        results = _map(of_job, jobs, plan.size * self._n_blocks)
        out, lost = np.zeros((2, self._n_blocks, len(self.circuit.offsets), WIDTH))
        for (each, blocks, _, _), (values, own, _) in zip(jobs, results, strict=True):
            out[blocks, each.part.output] += values
            lost[blocks, each.part.output] += own
        values = in_rows(out, self.n_rows) + self.circuit.offsets
        return Run(plan, values, float(lost.max()) ** 0.5, [each[2] for each in results])

    def pull(self, run: Run, d_out: Array, needed: Sequence[bool]) -> tuple[Array, Array]:
        """The cotangents of the shared and the batched table."""
        spare = np.zeros((-self.n_rows % WIDTH, d_out.shape[1]))
        d_out, d_state = in_lanes(np.concatenate([d_out, spare])), self.inputs.new_cotangent(needed)

        def of_job(job: tuple[PartPlan, slice, Array, Array, Any]) -> tuple[Array, Any]:
            (part, found, ending), blocks, cos, sin, kept = job
            values, saved = (
                (kept[0].copy(), kept[1]) if kept else _turned(part, found, cos, sin)[:2]
            )
            d_own = d_out[blocks, part.output].copy()
            d_values, d_inputs = self.inputs.pull(ending, values, blocks, d_own, d_state)
            d_angles = np.zeros(cos.shape)
            turn_back(*found.turns, 1, cos, sin, values, saved, d_values, d_angles)
            return d_angles[found.turns.steps[:, 0]], d_inputs

        jobs: list = [(each, *job) for each in run.plan.parts for job in self._jobs]
        jobs = [(*job, kept) for job, kept in zip(jobs, run.kept, strict=True)]
        results = _map(of_job, jobs, run.plan.size * self._n_blocks)
        d_angles = np.zeros(self.cos.shape)
        for ((_, found, ending), blocks, *_), (own, d_inputs) in zip(jobs, results, strict=True):
            target = d_angles if blocks.start is None else d_angles[blocks.start]
            target[found.turns.steps[:, 0]] += own
            if d_state is not None:
                d_state[blocks, ending.components] += d_inputs
        pulled: list[tuple[Angles, Array]] = [(self.circuit.angles, d_angles)]
        pulled += [] if d_state is None else [self.inputs.pull_angles(d_state)]
        d_shared, d_batched = map(np.zeros, self._shapes)
        for angles, each in pulled:
            angles.pull_shared(each if each.ndim == 1 else each.sum(0).sum(1), d_shared)
            if needed[1] and angles.is_batched:
                angles.pull_batched(each, d_batched)
        return d_shared, in_rows(d_batched, self.n_rows)


def _turned(
    part: Part, found: Found, cos: Array, sin: Array, keep: bool = True
) -> tuple[Array, Array, Array]:
    lanes, n_saved = cos.shape[1:], 1 + keep * (1 + len(found.turns.singles))
    n_bytes = 8 * (3 * found.n_slots + n_saved) * (WIDTH if lanes else 1)
    check_memory(f"{found.n_slots:,} Pauli terms", n_bytes, "Raise the tolerance.")
    values, saved = np.zeros((found.n_slots, *lanes)), np.empty((n_saved, *lanes))
    values.T[..., 1 : 1 + len(part.coefficients)] = part.coefficients
    squares = np.empty((len(found.turns.steps), *lanes))
    turn(*found.turns, 1, cos, sin, values, saved, squares)
    return values, saved, squares


def _map(function: Callable[[Any], Any], jobs: Sequence[Any], work: int) -> list[Any]:
    return thread_map(function, jobs, None if work > _WORTH_THREADS else 1)
