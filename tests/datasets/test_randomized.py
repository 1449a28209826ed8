import numpy as np
import pandas as pd
import pytest
import scipy.stats

from pennylane_qgen import States
from pennylane_qgen.datasets import ClusterPhases, CorruptedLabels, RandomLabels, RandomStates

TASK = ClusterPhases(6)


def test_random_labels_are_uniform_and_independent_of_the_states():
    states, labels = TASK.sample(2000, seed=0)
    same_states, noise = RandomLabels(TASK).sample(2000, seed=0)
    assert np.array_equal(states.to_vectors(), same_states.to_vectors())
    assert scipy.stats.chisquare(np.bincount(noise)).pvalue > 0.01
    assert (
        scipy.stats.chi2_contingency(scipy.stats.contingency.crosstab(labels, noise).count).pvalue
        > 0.01
    )


@pytest.mark.parametrize("ratio", [0, 0.25, 1 / 3, 1])
def test_exactly_the_stated_share_is_redrawn(ratio):
    class Unlabelled:
        classes = np.arange(3)

        def sample(self, n, seed):
            return np.zeros((n, 1)), np.full(n, -1)

    assert np.sum(CorruptedLabels(Unlabelled(), ratio).sample(12, seed=0)[1] >= 0) == round(
        12 * ratio
    )


def test_nested_corruption_is_independent():
    labels = TASK.sample(4000, seed=0)[1]
    twice = CorruptedLabels(CorruptedLabels(TASK, 0.5), 0.5).sample(4000, seed=0)[1]
    assert np.mean(twice != labels) == pytest.approx(0.75 * 0.75, abs=0.025)


def test_random_states_keep_the_mean_and_spread_of_the_amplitudes():
    vectors = np.abs(np.random.default_rng(0).normal(size=(3, 2**14))) + np.arange(3)[:, None]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    noise, labels = RandomStates((States(vectors), [0, 1, 2])).sample(3, seed=0)
    noise = noise.to_vectors()
    assert np.allclose(np.linalg.norm(noise, axis=1), 1)
    assert np.allclose(noise.mean(1), vectors[labels].mean(1), rtol=0.03)
    assert np.allclose(noise.std(1), vectors[labels].std(1), rtol=0.03)
    assert abs(np.corrcoef(noise[0], vectors[labels[0]])[0, 1]) < 0.03


def test_classical_features_become_noise_that_says_nothing_about_the_label():
    labels = np.arange(4000) % 2
    features = (5 * labels[:, None] + [0, 10, 20]).astype(np.float32)
    noise, labels = RandomStates((features, labels.astype(str))).sample(4000, seed=0)
    assert noise.dtype == np.float32
    for label in "01":
        assert np.allclose(noise[labels == label].mean(0), [2.5, 12.5, 22.5], atol=0.2)
    assert np.allclose(noise.std(0), 2.5, atol=0.1)


def test_a_table_whose_rows_have_norm_1_is_not_taken_for_states():
    labels = np.arange(2000) % 2
    rows = np.random.default_rng(0).normal(4 * labels[:, None] - 2, size=(2000, 4))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    noise, labels = RandomStates((rows, labels)).sample(2000, seed=0)
    assert abs(np.corrcoef(noise.mean(1), labels)[0, 1]) < 0.07


def test_a_table_with_text_and_gaps_keeps_its_columns():
    labels = np.arange(2000) % 2
    table = pd.DataFrame({"kind": np.array(["a", "b"])[labels], "mass": labels / 1, "n": labels})
    table = table.assign(
        gappy=table["mass"].mask(table.index < 500), group=table["kind"].astype("category")
    )
    noise, labels = RandomStates((table, labels)).sample(2000, seed=0)
    pd.testing.assert_series_equal(noise.dtypes, table.dtypes)
    assert np.mean((noise["kind"] == "b") == labels) == pytest.approx(0.5, abs=0.04)
    assert noise["gappy"].isna().mean() == pytest.approx(0.25, abs=0.04)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CorruptedLabels(TASK, 1.5), r"ratio must be a number in \[0, 1\]"),
        (lambda: CorruptedLabels(TASK, np.nan), "ratio"),
        (lambda: RandomStates(ClusterPhases(32)), "no compact MPS"),
        (lambda: RandomStates(RandomLabels(ClusterPhases(1024))), "no compact MPS"),
        (lambda: RandomLabels(([[0], [1]], [0])), "2 samples but 1 labels"),
        (lambda: RandomLabels(([[0], [1]], [0, 1])).sample(3), "only 2"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
