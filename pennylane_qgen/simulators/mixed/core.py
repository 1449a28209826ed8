"""The noisy simulator's core: where to cut a circuit, so that states and observables meet."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pennylane as qml
from pennylane.typing import TensorLike

from ..._checks import check_memory
from ..circuits.factors import Factor
from ..circuits.fusion import light_cone
from ..circuits.routine import Flags
from ..readout import Readout
from .amplitudes import Amplitudes
from .blocks import PER_SAMPLE, level_of
from .channels import Transfer
from .evolution import Evolution, Workspace
from .pauli import LETTERS, grid, probabilities
from .samples import Evolved, Loaded, NamedTables
from .steps import Wires, strides_of

Array = np.ndarray

# Takes any state of a wire to |0⟩, whose Pauli vector is I + Z.
_RESET = np.outer([1.0, 0, 0, 1], [1, 0, 0, 0])
# With more observables than this, a sample's dot products cost as much as its steps would.
_MOST_OBSERVABLES = 64
_MOST_OBSERVABLE_NUMBERS = 2**27


@dataclass(frozen=True)
class PauliVector(Readout):
    """The whole state of `wires`."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (4 ** len(self.wires),)


@dataclass(frozen=True)
class Mixed:
    """Makes the cores. Their `initial` table has whole states if `is_loaded`, or else is |0…0⟩."""

    n_wires: int
    readout: Readout
    dtype: np.dtype
    is_loaded: bool

    def __call__(self, factors: list[Factor]) -> "MixedCore":
        return MixedCore(factors, self)


class _Plan(NamedTuple):
    """The samples' way to a cut, and the observables' way back to it, unless it is the end."""

    samples: Evolved | Loaded
    observables: Evolution | None = None


class MixedCore:
    """See `Core`. The residuals are the observables at the cut.

    Every channel preserves the trace, so only the past light cone of the readout is simulated.
    """

    def __init__(self, factors: Sequence[Factor], options: Mixed) -> None:
        self.options, self.dtype, readout = options, options.dtype, options.readout
        self.shape = readout.shape
        self._gives_probs = type(readout) is Readout and bool(readout.wires)
        in_words = sorted({wire for word in readout.words for wire, _ in word})
        self._measured = readout.wires or tuple(in_words)
        self._n_values = self.shape[0] if self.shape else 1
        # A readout of whole wires begins with the identity, which no channel changes.
        self._n_fixed = int(bool(readout.wires))
        if not options.is_loaded:
            resets = [Transfer(wires=(wire,), matrix=_RESET) for wire in range(options.n_wires)]
            factors = [*resets, *factors]
        self._factors = light_cone(factors, self._measured)

    def n_residuals(self, n_samples: int) -> int:
        evolution = self._plan(n_samples).observables
        return self._n_values * 4 ** len(evolution.end) if evolution else 0

    def forward(
        self, shared: Array, batched: Array, initial: Array, keep: bool
    ) -> tuple[Array, Array]:
        check_memory(
            f"The results of {len(batched)} samples on {len(self._measured)} wires",
            4 * len(batched) * self._n_values * self.dtype.itemsize,
            "Use a smaller batch, or measure fewer wires.",
        )
        if not len(batched):
            return np.zeros((0, *self.shape), self.dtype), np.zeros(0, self.dtype)
        plan, observables = self._plan(len(batched)), None
        if plan.observables:
            observables = np.empty((self._n_values, 4 ** len(plan.observables.end)), self.dtype)
            observables[: self._n_fixed] = np.eye(1, observables.shape[1])
            workspace = Workspace(plan.observables, False)
            workspace.forward(shared, *self._observed, observables[self._n_fixed :])
        values = plan.samples.values(NamedTables(shared, batched, initial), observables)
        if self._gives_probs:
            # Rounding can leave an impossible outcome just below 0.
            values = np.maximum(probabilities(values), 0)
        kept = observables if keep and observables is not None else np.zeros(0, self.dtype)
        return np.ascontiguousarray(values).reshape(len(batched), *self.shape), kept.ravel()

    def backward(
        self,
        shared: Array,
        batched: Array,
        initial: Array,
        residuals: Array,
        d_out: Array,
        needed: Flags,
    ) -> NamedTables:
        plan, tables = self._plan(len(batched)), NamedTables(shared, batched, initial)
        d = NamedTables(*map(np.zeros_like, tables))
        if not len(batched):
            return d
        d_values = d_out.reshape(len(batched), -1)
        d_values = probabilities(d_values) if self._gives_probs else d_values
        observables = residuals.reshape(self._n_values, -1) if plan.observables else None
        d_observables = plan.samples.pull_back(tables, observables, d_values, needed, d)
        if plan.observables and plan.observables.reads_shared and needed[0]:
            assert d_observables is not None
            (no_table, starts), d_ends = self._observed, d_observables[self._n_fixed :]
            workspace = Workspace(plan.observables, True)
            workspace.backward(shared, no_table, starts, d_ends, d.shared, no_table)
        return d

    def reference(self, shared: TensorLike, batched: TensorLike, initial: TensorLike) -> TensorLike:
        samples = self._all_forwards
        starts = initial[:, 0, :1]
        if samples.amplitudes:
            starts = samples.amplitudes.pauli_vectors(initial)
        starts = starts[np.arange(len(batched)) % len(starts)]
        values = samples.evolution.with_tensors(shared, batched, starts)
        values = probabilities(values) if self._gives_probs else values
        return qml.math.reshape(values, (len(batched), *self.shape))

    def _plan(self, n_samples: int) -> _Plan:
        is_worth_it = self._n_values < n_samples and self._n_values <= _MOST_OBSERVABLES
        return (is_worth_it and self._meeting) or _Plan(self._all_forwards)

    @cached_property
    def _all_forwards(self) -> Evolved:
        return self._evolved(self._factors, self._measured, self._words)

    @cached_property
    def _meeting(self) -> _Plan | None:
        """The cut lies right after the last gates that differ by sample."""
        own, common = _cut(self._factors)
        cut = _wires_of(common, self._measured)
        if not self.options.is_loaded:
            cut = tuple(wire for wire in _wires_of(own) if wire in cut)
        observables = Evolution(common, self._measured, cut, self.dtype, for_observables=True)
        if self._n_values * max(observables.sizes) > _MOST_OBSERVABLE_NUMBERS:
            return None
        if self.options.is_loaded and not own:
            return _Plan(Loaded(Amplitudes(self.options.n_wires, cut)), observables)
        return _Plan(self._evolved(own, cut, None), observables)

    def _evolved(self, factors: list[Factor], end: Wires, words: Array | None) -> Evolved:
        start = _wires_of(factors, end) if self.options.is_loaded else ()
        amplitudes = Amplitudes(self.options.n_wires, start) if self.options.is_loaded else None
        return Evolved(Evolution(factors, start, end, self.dtype, words), amplitudes)

    @cached_property
    def _words(self) -> Array | None:
        """Where the readout lies in the Pauli vector of the measured wires. None is all of it."""
        what = f"Measuring {len(self._measured)} qubits with noise"
        check_memory(what, 4 ** len(self._measured) * self.dtype.itemsize, "Measure fewer wires.")
        strides, words = strides_of(self._measured), self.options.readout.words
        if self._gives_probs:
            return grid(list(strides.values()), [0, LETTERS.index("Z")])
        places = [sum(LETTERS.index(letter) * strides[w] for w, letter in word) for word in words]
        return np.array(places, np.intp) if words else None

    @cached_property
    def _observed(self) -> tuple[Array, Array]:
        """An empty `batched` table for the observables that move, and their Pauli vectors."""
        words = (np.arange(self._n_values) if self._words is None else self._words)[self._n_fixed :]
        starts = np.zeros((len(words), 4 ** len(self._measured)), self.dtype)
        starts[np.arange(len(words)), words] = 1
        return np.zeros((len(words), 0), self.dtype), starts


def _cut(factors: Sequence[Factor]) -> tuple[list[Factor], list[Factor]]:
    """The factors that differ by sample with all that must come before them, and the others."""
    reached: set[int] = set()
    past, others = [], []
    for factor in reversed(factors):
        if level_of(factor) == PER_SAMPLE or not reached.isdisjoint(factor.wires):
            reached.update(factor.wires)
            past.append(factor)
        else:
            others.append(factor)
    return past[::-1], others[::-1]


def _wires_of(factors: Iterable[Factor], more: Wires = ()) -> Wires:
    return tuple(sorted({wire for factor in factors for wire in factor.wires}.union(more)))
