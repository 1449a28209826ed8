"""The conditions of the test: the real data, and the kinds of noise that it is set against."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import scipy.sparse

from .._checks import check_choice, check_fraction
from ..datasets import randomized
from ..datasets.phases.task import MOST_DENSE_QUBITS
from ..datasets.rows import number_distinct_rows
from ..states import as_states
from .building import Builder
from .data import Data
from .samples import Sample
from .splits import Draws, Split
from .targets import Classification

Samples = tuple[Sample, Sample | None]


@dataclass(frozen=True)
class Control:
    """The data as it is. Subclasses alter a task, or the rows of a fixed data set."""

    name: ClassVar[str] = "real"
    # The share of the labels that is random.
    ratio: float = 0.0

    def samples(self, split: Split, seed: int) -> Samples:
        """The training set and the test set, which are altered alike."""
        return split.samples()


@dataclass(frozen=True)
class CorruptedLabels(Control):
    """A task's labels are redrawn as in the paper. Numbers, and fixed data's, are permuted."""

    name: ClassVar[str] = "corrupted_labels"

    def samples(self, split: Split, seed: int) -> Samples:
        if isinstance(split, Draws) and isinstance(split.target, Classification):
            task = randomized.CorruptedLabels(split.task, self.ratio)
            train, test = replace(split, task=task).samples()
            return with_copies_alike(train), test
        (train, test), rng = split.samples(), np.random.default_rng(seed)
        train = with_copies_alike(train) if isinstance(split, Draws) else train
        return self._permuted(train, rng), test and self._permuted(test, rng)

    def _permuted(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if len(sample.groupings()) > 1:
            # Labels belong to rows here, and a group's own would keep some of their pattern.
            sample = replace(sample, groups=sample.copies)
        groups = rng.permutation(np.unique(sample.groups))
        rows = np.flatnonzero(np.isin(sample.groups, groups[: round(self.ratio * len(groups))]))
        labels = sample.labels.copy()
        if len(rows):
            chosen = replace(sample, inputs=sample.rows).take(rows)
            labels[rows] = chosen.labels[chosen.shuffles(1, rng)[0]]
        return replace(sample, labels=labels)


@dataclass(frozen=True)
class RandomLabels(CorruptedLabels):
    name: ClassVar[str] = "random_labels"
    ratio: float = 1.0


@dataclass(frozen=True)
class RandomStates(Control):
    """Noise for inputs. `takes_states` says that the rows of a real array are amplitudes."""

    name: ClassVar[str] = "random_states"
    takes_states: bool = False

    def samples(self, split: Split, seed: int) -> Samples:
        if isinstance(split, Draws) and not self.takes_states:
            return replace(split, task=randomized.RandomStates(split.task)).samples()
        (train, test), rng = split.samples(), np.random.default_rng(seed)

        def noise(sample: Sample) -> Sample:
            inputs = as_states(sample.inputs) if self.takes_states else sample.inputs
            inputs = randomized.random_inputs(inputs, (test or train).inputs, rng)
            return replace(sample, inputs=inputs)

        return noise(train), test and noise(test)


def with_copies_alike(sample: Sample) -> Sample:
    """A task may repeat an input, and no model can give its copies different labels."""
    _, first, copy = np.unique(number_distinct_rows(sample.inputs), True, True)
    copies = sample.rows[first[copy]]
    return replace(sample, labels=sample.labels[first[copy]], groups=copies, copies=copies)


CONDITIONS = tuple(kind.name for kind in (Control, RandomLabels, RandomStates, CorruptedLabels))


def choose_controls(
    data: Data, builder: Builder, names: Sequence[str] | None, ratios: Sequence[float]
) -> list[Control]:
    """The controls for the `conditions` and `ratios` of :func:`randomization_test`."""
    shares, example = sorted({check_fraction("ratio", r) for r in ratios}), data.example()
    n_qubits = getattr(example, "n_qubits", 0)
    has_features = not builder.takes_kernel and not scipy.sparse.issparse(example)
    if names is None:
        names = ["real", "random_labels"]
        if has_features and n_qubits <= MOST_DENSE_QUBITS:
            names.append("random_states")
        if shares:
            names.append("corrupted_labels")
    if not (names := [names] if isinstance(names, str) else names):
        raise ValueError("conditions is empty. Pass at least one.")
    for name in names:
        check_choice("a condition", name, CONDITIONS)
    if ("corrupted_labels" in names) != bool(shares):
        raise ValueError(
            "the condition 'corrupted_labels' and ratios=[...] must be given together."
        )
    if "random_states" in names:
        randomized.check_random_qubits(n_qubits)
        if not has_features:
            raise ValueError("'random_states' needs dense inputs, not a kernel or a sparse matrix.")
    takes_states = not n_qubits and builder.takes_states
    controls = [Control(), RandomLabels(), RandomStates(takes_states=takes_states)]
    return [c for c in [*controls, *map(CorruptedLabels, shares)] if c.name in names]
