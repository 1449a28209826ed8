import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import rotate
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from sklearn.datasets import (
    load_breast_cancer,
    load_diabetes,
    load_digits,
    load_iris,
    make_blobs,
    make_moons,
)
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import TimeSeriesSplit, train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import pennylane_qgen as qg
from pennylane_qgen.studies import Study
from pennylane_qgen.studies.dependence import relatives
from pennylane_qgen.studies.dependence.neighbours import nearest
from pennylane_qgen.studies.dependence.windows import window_order

NEAREST = KNeighborsClassifier(1)
ON_TABLES = make_pipeline(qg.generalization.TableEncoder(), NEAREST)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def coin(n):
    return np.random.default_rng(1).permutation(n) % 2


def learns(data, model=NEAREST, **options):
    audit = qg.audit(model, data, questions="learns", executor="serial", progress=False, **options)
    return audit.findings["learns"], " ".join(audit.notes)


def drift(n=400):
    return lfilter([0.4], [1, -0.9], noise(n, 3), axis=0), np.arange(n) // 25 % 2


def jittered():
    X = np.tile(noise(80, 5), (3, 1))
    return X + 0.03 * noise(240, 5, seed=2), np.tile(coin(80), 3)


def oversampled():
    X, y, share = noise(150, 3), 1 * (np.arange(150) < 30), np.linspace(0.1, 0.9, 90)[:, None]
    partners = nearest(X[:30], 3)[1].T.ravel()
    new = share * np.tile(X[:30], (3, 1)) + (1 - share) * X[partners]
    return np.r_[X, new].astype(np.float32), np.r_[y, np.ones(90, int)]


def shuffled_windows():
    walk, order = noise(330).cumsum(), np.random.default_rng(0).permutation(300)
    X = np.lib.stride_tricks.sliding_window_view(walk, 6)[:300]
    return X[order], (walk[25:325] > X[:, -1])[order]


def with_column(name, values):
    """Labels that are sorted by `values`, in a file that isn't."""
    table = pd.DataFrame({"size": noise(120), name: values}).assign(y=np.arange(120) // 30 % 2)
    table = table.sample(frac=1, random_state=0)
    return table.drop(columns="y"), table["y"]


LEAKY = {
    "time series": drift,
    "Near-copies": jittered,
    "SMOTE": oversampled,
    "its windows": shuffled_windows,
    "“sample_id”": lambda: with_column("sample_id", np.arange(120) * (np.arange(120) + 900)),
    "“day”": lambda: with_column("day", pd.date_range("2020-01-01", periods=120)),
}


@pytest.mark.parametrize("word", LEAKY)
def test_a_leak_is_found_named_and_stopped(word):
    data = LEAKY[word]()
    found, notes = learns(data, ON_TABLES)
    assert learns(data, ON_TABLES, independent=True)[0].answer == "yes" != found.answer
    assert word in notes and float(found.sentence.rstrip(".").split()[-1]) > found.estimate


@pytest.mark.parametrize("word", ["Near-copies", "SMOTE", "its windows", "“sample_id”"])
def test_a_leak_across_the_users_split_is_measured(word):
    X, X_test, y, y_test = train_test_split(*LEAKY[word](), test_size=0.4, random_state=0)
    found, notes = learns((X, y), ON_TABLES, test=(X_test, y_test))
    assert found.answer == "unclear" and "that were given" in notes


def test_a_real_effect_is_found_in_drifting_rows():
    X, y = drift()
    for options in ({}, {"cv": TimeSeriesSplit()}):
        assert learns((X + 2 * y[:, None], y), **options)[0].answer == "yes"


def test_no_model_trains_on_the_future_or_next_to_its_test_rows():
    splits = Study.of(NEAREST, drift()).design.splits
    assert len(splits) == 5 and all(each.train.max() + 3 < each.test.min() for each in splits)


def test_moved_images_stay_with_their_originals():
    digits = load_digits().images[:150]
    X = np.pad(digits, ((0, 0), (2, 2), (2, 2)))
    X = np.concatenate([X, np.roll(X, 2, 1)[:, :, ::-1], np.rot90(X, axes=(1, 2))])
    groups = Study.of(NEAREST, (X + 0.2 * noise(*X.shape), np.tile(coin(150), 3))).data.fixed.groups
    assert np.mean(np.ptp(groups.reshape(3, -1), axis=0) == 0) > 0.95 and len(set(groups)) > 130


def test_rows_of_one_patient_stay_together():
    patient = np.random.default_rng(0).permutation(200) % 30
    table = pd.DataFrame({"patient_id": patient, "age": noise(30)[patient], "pulse": noise(200)})
    assert Study.of(ON_TABLES, (table, coin(30)[patient])).data.fixed.n_groups == 30
    unnamed = np.c_[noise(30, 3)[patient], noise(200, 9, seed=1)]
    assert Study.of(NEAREST, (unnamed, coin(30)[patient])).data.fixed.n_groups == 30


PATIENT = np.random.default_rng(0).permutation(240) % 80


@pytest.mark.parametrize(
    "X",
    [
        np.c_[noise(80)[PATIENT], noise(240, seed=1)],
        pd.DataFrame({"donor": [f"D{k}" for k in PATIENT], "pulse": noise(240)}),
        np.c_[noise(80, 4)[PATIENT] + 0.01 * noise(240, 4, seed=1), noise(240, 3, seed=2)],
        (noise(80, 8)[PATIENT] + 0.1 * noise(240, 8, seed=2)) * 2 ** noise(240, 1, seed=1),
    ],
    ids=["one measurement", "a name", "some columns", "a factor"],
)
def test_rows_that_share_only_a_part_stay_together(X):
    groups = Study.of(ON_TABLES, (X, coin(80)[PATIENT])).data.fixed.groups
    assert np.mean(groups == groups[np.unique(PATIENT, return_index=True)[1]][PATIENT]) > 0.97
    assert len(set(groups)) > 60


def test_a_rounded_feature_or_a_category_is_no_patient():
    age, town = (15 * noise(600)).round(), np.arange(600) % 20
    y = age + 5 * noise(20)[town] + 5 * noise(600, seed=1) > 0
    table = pd.DataFrame({"age": age, "town": town.astype(str), "size": noise(600, seed=2)})
    assert not Study.of(ON_TABLES, (table, y)).design.notes


@pytest.mark.parametrize(("width", "spread"), [(50, 1), (4, 0.22), (4, 0.4)])
def test_loose_relatives_stop_a_false_yes(width, spread):
    X, y = noise(80, width)[PATIENT] + spread * noise(240, width, seed=1), coin(80)[PATIENT]
    assert learns((X, y), independent=True)[0].answer == "yes" != learns((X, y))[0].answer
    assert learns((X[:160], y[:160]), test=(X[160:], y[160:]))[0].answer == "unclear"
    assert learns((X + 2 * y[:, None], y))[0].answer == "yes"


def test_a_fine_pattern_is_not_called_near_copies_and_gets_no_false_no():
    X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    data = X + 0.1 * np.sign(X), X.prod(1) > 0
    finding, notes = learns(data, DummyClassifier())
    assert "Near-copies" not in notes and "independent=True" in notes
    assert finding.answer == "unclear" and "fine pattern" in finding.sentence
    assert learns(data, DummyClassifier(), independent=True)[0].answer == "no"


@pytest.mark.parametrize(
    ("hidden", "step"),
    [
        (lambda X: np.exp(3 * X), FunctionTransformer(np.log)),
        (lambda X: X + 6 * noise(240, 1, seed=2), PCA(whiten=True)),
        (
            lambda X: np.c_[X[:, :3], noise(240, 15, seed=2)],
            FunctionTransformer(lambda X: X[:, :3]),
        ),
    ],
    ids=["skewed", "under a common factor", "among other columns"],
)
def test_relatives_that_only_the_models_first_step_shows_stop_a_false_yes(hidden, step):
    X, y = noise(80, 8)[PATIENT] + 0.15 * noise(240, 8, seed=1), coin(80)[PATIENT]
    model = make_pipeline(step, NEAREST)
    assert learns((hidden(X), y), model, independent=True)[0].answer == "yes"
    assert learns((hidden(X), y), model)[0].answer != "yes"
    real = noise(240, 8) + 2 * np.outer(y, [1, -1, 0, 0, 0, 0, 0, 0])
    assert learns((hidden(real), y), model)[0].answer == "yes"


@pytest.mark.parametrize(("n_patients", "n_rows"), [(6, 40), (10, 20), (30, 50)])
def test_a_few_large_groups_stop_a_false_yes(n_patients, n_rows):
    patient = np.random.default_rng(0).permutation(n_patients * n_rows) % n_patients
    X = noise(n_patients, 8, seed=3)[patient] + 0.4 * noise(len(patient), 8, seed=1)
    y = coin(n_patients)[patient]
    found = learns((X, y))[0]
    assert found.estimate > 0.95 and found.answer == "unclear" and "groups=" in found.sentence
    assert not Study.of(NEAREST, (X, y), groups=patient).design.doubts.about([])


def test_large_groups_are_believed_if_they_predict_each_other():
    patient = np.arange(240) % 12
    X, y = noise(12, 4)[patient] + 0.1 * noise(240, 4, seed=1), coin(12)[patient]
    assert learns((X, y))[0].answer == "unclear"
    assert learns((X + np.outer(y, [5, 0, 0, 0]), y))[0].answer == "yes"
    unrelated, real = noise(12, seed=4)[patient], X[:, 0]
    assert learns((X, unrelated), KNeighborsRegressor())[0].answer == "unclear"
    assert learns((X, real), KNeighborsRegressor())[0].answer == "yes"


def test_withholding_rows_in_closed_form_equals_fitting_without_them(monkeypatch):
    X, labels = noise(40, 3), noise(40, 2, seed=1)
    distances, predicted = cdist(X, X, "sqeuclidean"), []
    kernel = 1 + np.exp(-distances / distances.mean())
    for row, rest in enumerate(distances.argsort()[:, 6:]):
        ridge = KernelRidge(0.1, kernel="precomputed").fit(kernel[np.ix_(rest, rest)], labels[rest])
        predicted.append(ridge.predict(kernel[[row]][:, rest])[0])
    monkeypatch.setattr(relatives, "_KERNELS", [(1, 0.1)])
    assert np.allclose(relatives._without_nearest(X, labels, 5), [predicted])


def test_a_fine_pattern_is_believed_of_a_model_that_far_outdoes_copying():
    X = np.random.default_rng(0).uniform(-np.pi, np.pi, (200, 2))
    y = np.sin(2 * X).prod(1) > 0
    waves = FunctionTransformer(lambda X: np.sin(2 * X).prod(1, keepdims=True))
    found = learns((X, y))[0]
    assert found.answer == "unclear" and "independent=True" in found.sentence
    assert learns((X, y), make_pipeline(waves, NEAREST))[0].answer == "yes"


def test_a_real_feature_that_looks_like_a_serial_number_never_gives_a_no():
    dose = np.random.default_rng(0).permutation(np.linspace(0, 1, 1500))
    found = learns((np.c_[dose, 0.01 * noise(1500)], dose > 0.5))[0]
    assert found.interval[1] < 0.6 and found.answer == "unclear"
    assert "independent=True" in found.sentence


@pytest.mark.parametrize("run", [15, 120])
def test_unix_times_are_times(run):
    times = 1.7e9 + np.exp(noise(240)).cumsum()
    order = np.random.default_rng(0).permutation(240)
    data = np.c_[times[order], noise(240)]
    y = (np.arange(240) // run % 2)[order]
    assert learns((data, y), independent=True)[0].answer == "yes" != learns((data, y))[0].answer


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X[:, 0] / X[:, 0].std(0),
        lambda X: X[:, 0] - X[:, 0].mean(1, keepdims=True),
        lambda X: np.c_[noise(200), X[:, 0], coin(200)],
        lambda X: X.reshape(200, -1),
    ],
    ids=["scaled", "centred", "beside other columns", "channel after channel"],
)
def test_windows_are_put_in_order_whatever_was_done_to_them(change):
    X = change(np.lib.stride_tricks.sliding_window_view(noise(209, 3).cumsum(0), 10, axis=0))
    order = np.random.default_rng(0).permutation(200)
    assert np.mean(np.diff(order[window_order(X[order])[0]]) == 1) > 0.9
    assert window_order(noise(*X.shape).cumsum(1)) is None


def test_turned_and_brightened_images_stay_with_their_originals():
    X = np.pad(load_digits().images[:100], ((0, 0), (2, 2), (2, 2))).repeat(2, 1).repeat(2, 2)
    X = np.r_[X, 1.5 * rotate(X, 25, (1, 2), reshape=False) + 4]
    groups = Study.of(NEAREST, (X, np.tile(coin(100), 2))).data.fixed.groups
    assert np.mean(groups[:100] == groups[100:]) > 0.95 and len(set(groups)) > 80


def test_a_task_that_repeats_its_samples():
    class Pool:
        def sample(self, n, seed=None):
            rows = np.random.default_rng(seed).integers(150, size=n)
            return noise(150, 3)[rows], coin(150)[rows]

    found, notes = learns(Pool())
    assert found.answer != "yes" and "repeats its samples" in notes
    assert Study.of(NEAREST, qg.datasets.CorruptedLabels(Pool(), 0.1)).data.fixed is not None


FEWER_FLOWERS = np.s_[:100], np.s_[50:], np.random.default_rng(0).permutation(150)[:80]


def test_independent_rows_are_left_alone():
    grid = np.linspace(0, 6, 100)[:, None]
    loaded = [each(return_X_y=True) for each in (load_iris, load_breast_cancer)]
    cases = [(NEAREST, each) for each in (*loaded, make_moons(300, noise=0.02, random_state=0))]
    cases += [(NEAREST, tuple(part[rows] for part in loaded[0])) for rows in FEWER_FLOWERS]
    cases += [(NEAREST, make_blobs(120, centers=k, random_state=0)) for k in (2, 4)]
    cases += [(NEAREST, make_moons(60, noise=0.1, random_state=k)) for k in range(3)]
    numbers = load_diabetes(return_X_y=True), (grid, np.sin(3 * grid[:, 0]))
    for model, data in cases + [(KNeighborsRegressor(), each) for each in numbers]:
        design = Study.of(model, data).design
        assert not design.notes and not design.doubts.about([])


def test_near_copies_are_found_among_many_rows():
    X = np.tile(noise(4500, 12), (2, 1)) + 0.02 * noise(9000, 12, seed=1)
    distances, rows = nearest(X, 5)
    assert np.mean(rows[:, 0] == (np.arange(9000) + 4500) % 9000) > 0.99
    assert np.allclose(distances, np.linalg.norm(X[rows] - X[:, None], axis=2))
    assert (np.diff(distances) > 0).all()


def test_large_families_among_small_ones_give_no_yes():
    owners = np.repeat(np.arange(73), [40, 30, 25, *(1 + np.arange(70) % 3)])
    for seed in range(4):
        rows = np.random.default_rng(seed).permutation(owners)
        data = noise(73, 4, seed=seed)[rows] + 0.2 * noise(234, 4, seed=9), coin(73)[rows]
        assert learns(data, independent=True)[0].answer == "yes" != learns(data)[0].answer


def test_a_row_stays_with_its_negative():
    X = np.r_[noise(100, 3), -noise(100, 3)] + 0.001 * noise(200, 3, seed=1)
    groups = Study.of(NEAREST, (X, np.tile(coin(100), 2))).data.fixed.groups
    assert np.array_equal(groups[:100], groups[100:]) and len(set(groups)) > 90


def test_oversampled_scores_give_no_yes():
    X, y, share = noise(150, 5), 1 * (np.arange(150) < 25), np.linspace(0.1, 0.9, 100)[:, None]
    new = share * np.tile(X[:25], (4, 1)) + (1 - share) * X[nearest(X[:25], 4)[1].T.ravel()]
    order = np.random.default_rng(0).permutation(250)
    data = (2 * np.r_[X, new]).round().clip(-4, 4)[order], np.r_[y, np.ones(100, int)][order]
    assert "nearest rows" in learns(data)[0].sentence
    assert learns((data[0] + 4 * data[1][:, None], data[1]))[0].answer == "yes"
