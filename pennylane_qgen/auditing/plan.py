"""Which fits an audit makes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import TooLargeError
from ..studies.building import Builder, derive_seed
from ..studies.controls import Control, RandomLabels
from ..studies.fits import Fit
from ..studies.samples import Data, Sample
from ..studies.scoring import Scoring
from ..studies.splits import Draws, Rows, Split, fold_numbers, stratified_order

MOST_ROWS = 200_000
MOST_CLASSES = 100
MODEL, TWIN, BASELINE = "model", "twin", "baseline"

_FOLDS = 5
# Fits on random labels: at the audit's training size, at each other size, and how many others.
_NOISE_RUNS, _OTHER_NOISE_RUNS, _OTHER_NOISE_SIZES = 4, 2, 5
_TASK_REPEATS, _TASK_TEST_SIZE = 6, 300
# For a task, multiples of the training size and the fits at each.
_TASK_CURVE = {0.5: 2, 2: 2, 4: 2}
_TASK_NOISE = {0.5: 2, 1: _NOISE_RUNS, 2: 2, 5: 1, 20: 1}
_FOLD, _ORDER, _TRAIN, _TEST, _NOISE, _FIT = range(6)


@dataclass(frozen=True, eq=False)
class Plan:
    """The splits of an audit.

    Attributes:
        n_train: The training size that the answers are about.
        tests: The splits on which every model is scored.
        curve: More splits, for the learning curve. A fixed data set's train on the folds before
            their test fold, as its last split in `tests` does.
        noise: The training sets that get random labels.
    """

    data: Data
    n_train: int
    seed: int
    tests: list[Split]
    curve: list[Split]
    noise: list[Split]

    @property
    def is_fixed(self) -> bool:
        return self.data.fixed is not None

    @property
    def inflation(self) -> float:
        """Nadeau and Bengio's factor on a variance, for folds that share their training rows."""
        return 1 + len(self.tests) / (len(self.tests) - 1) if self.is_fixed else 1

    def fits(self, builders: Mapping[tuple[str, str], Builder], scoring: Scoring) -> list[Fit]:
        """The fits of each model, which is given by its role and its name."""
        fits = []
        groups = self.data.fixed and self.data.fixed.groups
        for (role, name), builder in builders.items():
            key = builder.model, self.data.task, groups, self.n_train, self.seed, scoring
            for purpose, repeat, split in self._splits(everything=role == MODEL):
                label: dict[str, Any] = {"role": role, "name": name, "purpose": purpose}
                label |= {"n_train": split.n_train, "repeat": repeat}
                control = RandomLabels() if purpose == "noise" else Control()
                seed = derive_seed(self.seed, _FIT, repeat, split.n_train, purpose == "noise")
                settings = self.data.classes, seed, key, label, scoring
                fits.append(Fit(builder, split, control, *settings, tests_learning=role == MODEL))
        return fits

    def _splits(self, everything: bool) -> Iterator[tuple[str, int, Split]]:
        others = {"curve": self.curve, "noise": self.noise} if everything else {}
        for purpose, splits in {"test": self.tests, **others}.items():
            yield from ((purpose, repeat, split) for repeat, split in enumerate(splits))


def make_plan(data: Data, n_train: int | None, seed: int, are_states: bool = False) -> Plan:
    """Choose the sizes and splits. The model and its twin get at most 30 fits between them."""
    if data.fixed is not None:
        return _plan_folds(data, data.fixed, n_train, seed)
    # Models of quantum states are usually trained on a few dozen.
    n_train = n_train or (20 if are_states else 100)

    def draws(multiples: Mapping[float, int], stream: int, n_test: int) -> list[Split]:
        sizes = [max(2, round(m * n_train)) for m, runs in multiples.items() for _ in range(runs)]
        return [
            Draws(
                data.task,
                size,
                derive_seed(seed, stream, k, size),
                n_test,
                derive_seed(seed, _TEST, k, size),
            )
            for k, size in enumerate(sizes)
        ]

    tests = draws({1: _TASK_REPEATS}, _TRAIN, _TASK_TEST_SIZE)
    curve = draws(_TASK_CURVE, _ORDER, _TASK_TEST_SIZE)
    return Plan(data, n_train, seed, tests, curve, draws(_TASK_NOISE, _NOISE, 0))


def check_size(n_rows: int, n_classes: int) -> None:
    if n_rows > MOST_ROWS:
        raise TooLargeError(
            f"an audit is limited to {MOST_ROWS:,} rows, but got {n_rows:,}. Audit a random sample."
        )
    if n_classes > min(MOST_CLASSES, max(2, n_rows // 2)):
        raise ValueError(
            f"the labels have {n_classes:,} different values in {n_rows:,} rows. An audit takes up "
            f"to {MOST_CLASSES} classes, with two rows a class or more. Is this the right column?"
        )


def _plan_folds(data: Data, rows: Sample, n_train: int | None, seed: int) -> Plan:
    folds = fold_numbers(rows, _FOLDS, derive_seed(seed, _FOLD))
    n_folds = int(folds.max()) + 1
    usual = round(len(rows) * (1 - 1 / n_folds))
    if n_train is not None and n_train > usual:
        raise ValueError(
            f"n_train={n_train} is more than the {usual} rows that a fold leaves for training."
        )

    def split(is_train: np.ndarray, fold: int, most: int | None) -> Split:
        train = stratified_order(rows, np.flatnonzero(is_train), derive_seed(seed, _ORDER, fold))
        return Rows(rows, train[:most], np.flatnonzero(folds == fold))

    tests = [split(folds != k, k, n_train) for k in range(n_folds)]
    curve = [
        split(folds < k, k, n_train and max(2, n_train * k // (n_folds - 1)))
        for k in range(1, n_folds - 1)
    ]
    n_train, everything = n_train or usual, np.arange(len(rows))
    sizes = [n_train] * _NOISE_RUNS + _other_sizes(data, n_train, usual) * _OTHER_NOISE_RUNS
    noise: list[Split] = [
        Rows(rows, stratified_order(rows, everything, derive_seed(seed, _NOISE, k))[:size])
        for k, size in enumerate(sizes)
    ]
    return Plan(data, n_train, seed, tests, curve, noise)


def _other_sizes(data: Data, n_train: int, usual: int) -> list[int]:
    """Evenly spaced on a logarithmic axis, from two rows a class to as many as there are."""
    smallest, largest = max(10, 2 * len(data.classes)), min(usual, 20 * n_train)
    if largest <= smallest:
        return []
    n_steps = min(_OTHER_NOISE_SIZES, int(np.ceil(np.log2(largest / smallest))))
    sizes = np.geomspace(smallest, largest, n_steps + 1).round().astype(int)
    return np.delete(sizes, np.abs(np.log(sizes / n_train)).argmin()).tolist()
