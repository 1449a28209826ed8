import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import pennylane_qgen as qg
from pennylane_qgen.studies.controls import CorruptedLabels, RandomLabels
from pennylane_qgen.studies.data import Data
from pennylane_qgen.studies.splits import Rows, fold_numbers, holdouts

ROWS = np.random.default_rng(0).random((30, 4))
ROWS = np.vstack([ROWS, ROWS[:10]])
ROWS /= np.linalg.norm(ROWS, axis=1, keepdims=True)
LABELS = np.arange(40) % 2
FRAME = pd.DataFrame(ROWS, index=range(40, 0, -1)).assign(kind="a", gap=np.nan)
KINDS = {
    "array": ROWS,
    "images": ROWS.reshape(40, 1, 2, 2),
    "frame": FRAME,
    "objects": FRAME.to_numpy(),
    "tensor": torch.tensor(ROWS),
    "sparse": scipy.sparse.csr_matrix(ROWS),
    "text": [str(row) for row in ROWS],
    "states": qg.States(ROWS),
    "chains": qg.States.from_mps(qg.States(ROWS).to_mps()),
}


@pytest.mark.parametrize("kind", KINDS)
def test_any_input_keeps_its_type_and_its_repeats_are_found(kind):
    seen = set()

    class Spy:
        def fit(self, X, y):
            seen.add(type(X))

        def predict(self, X):
            return np.zeros(len(X) if isinstance(X, list) else X.shape[0], int)

    data = KINDS[kind], LABELS
    assert Data.of(data).fixed.groups.tolist() == [*range(30), *range(10)]
    report = qg.randomization_test(lambda seed: Spy(), data, 10, repeats=1, executor=1)
    assert seen == {type(KINDS[kind])} and report.failures.empty


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(2, 4))
def test_no_split_divides_a_group_or_a_repeated_row(seed, n_classes):
    rng = np.random.default_rng(seed)
    values, groups = rng.integers(500, size=(90, 1)), rng.integers(60, size=90)
    data = Data.of((values, np.arange(90) % n_classes), groups).fixed
    folds = pd.Series(fold_numbers(data, 5, seed))
    for together in (values[:, 0], groups):
        assert folds.groupby(together).nunique().max() == 1
        for split in holdouts(data, [7, 50], 40, seed):
            assert not set(together[split.train]) & set(together[split.test])


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(3, 150))
def test_splits_and_permuted_labels_keep_the_class_shares(seed, n_train):
    labels, shares = np.repeat([0, 1, 2], [140, 40, 20]), np.array([0.7, 0.2, 0.1])
    data = Data.of((np.arange(200)[:, None], labels)).fixed
    (split,) = holdouts(data, [n_train], 50, seed)
    for real, noise in zip(split.samples(), RandomLabels().samples(split, seed), strict=True):
        counts = np.bincount(real.labels)
        assert counts.min() > 0 and np.abs(counts - shares * len(real)).max() < 2
        assert np.array_equal(np.bincount(noise.labels), counts)


def test_a_group_gets_one_random_label_and_a_share_of_groups_is_corrupted():
    groups = np.repeat(np.arange(1000), 3)
    data = Data.of((np.arange(3000)[:, None], groups % 2), groups).fixed
    noise, _ = CorruptedLabels(0.4).samples(Rows(data, np.arange(3000)), 0)
    assert pd.Series(noise.labels).groupby(groups).nunique().max() == 1
    assert np.mean(noise.labels != data.labels) == pytest.approx(0.2, abs=0.03)
