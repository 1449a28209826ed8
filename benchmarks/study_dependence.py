"""How often "the model learns" is said of rows that depend on each other.

    python benchmarks/study_dependence.py [DATA_SETS] [WORD ...]

It prints the tables of docs/dependence.md, from 100 data sets a case by default, for the cases
whose names hold one of the words. The search, the splits and the rule are the audit's own. The
models are the two small ones of study_verdicts.py.
"""

import sys
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from sklearn.datasets import (
    load_breast_cancer,
    load_digits,
    load_iris,
    load_wine,
    make_blobs,
    make_circles,
    make_classification,
    make_moons,
)
from sklearn.model_selection import KFold
from study_verdicts import Centroid, Neighbour, fitted, is_learned

from pennylane_qgen.studies import Study
from pennylane_qgen.studies.building import Builder

# Each case gives the arguments of an audit. With `shift`, the second class is moved by that many
# standard deviations along the first feature.


def shifted(X, y, shift):
    X = np.array(X, float)
    X[:, 0] += shift * y
    return X, y


def plain(rng, shift, n=100, width=4):
    return shifted(rng.normal(size=(n, width)), rng.permutation(n) % 2, shift)


def mixed_up(rng, X, y, copies=1):
    """`true_groups` is read only by `ceiling`."""
    order = rng.permutation(len(y))
    return {"data": (X[order], y[order]), "true_groups": order // copies}


def drifting(rng, shift, memory, n=300, columns=1):
    noise = rng.normal(size=(n + 100, 4))
    X = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[100:]
    y = np.cumsum(rng.random(n) < 0.05) % 2
    return {"data": (X + shift * np.outer(y, np.arange(4) < columns), y)}


def windows(rng, shift, is_shuffled=False, is_scaled=False, n=300):
    """Is a random walk higher in ten steps? With `shift`, the series returns to its mean."""
    series = lfilter([1], [1, -0.5 if shift else -1], rng.normal(size=n + 13))
    X = np.lib.stride_tricks.sliding_window_view(series, 4)[:n]
    y = 1 * (series[13:] > X[:, -1])
    X = X / X.std(0) if is_scaled else X
    return mixed_up(rng, X, y) if is_shuffled else {"data": (X, y)}


def smote(rng, shift, noise=0.0, by_column=False, step=0.001):
    X, y = shifted(rng.normal(size=(200, 4)), 1 * (np.arange(200) < 40), shift)
    first = rng.integers(40, size=120)
    second = cdist(X[:40], X[:40]).argsort()[first, rng.integers(1, 6, 120)]
    new = X[first] + rng.random((120, 4 if by_column else 1)) * (X[second] - X[first])
    new += noise * rng.normal(size=new.shape)
    return {"data": ((np.r_[X, new] / step).round() * step, np.r_[y, np.ones(120, int)])}


def near_copies(rng, shift, copies=3, jitter=0.05, width=4, n=100):
    X, y = (np.repeat(each, copies, 0) for each in plain(rng, shift, n, width))
    return mixed_up(rng, X + jitter * rng.normal(size=X.shape), y, copies)


def patients(rng, shift, width, jitter, fresh=0, n=80, rows=3):
    """Shuffled rows of `n` patients, with `fresh` columns that a patient's rows don't share."""
    X, y = (np.repeat(each, rows, 0) for each in plain(rng, shift, n, width))
    X = np.c_[X + jitter * rng.normal(size=X.shape), rng.normal(size=(len(y), fresh))]
    return mixed_up(rng, X, y, rows)


def uneven_patients(rng, shift, sizes, jitter=0.2):
    owners = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X, y = (each[owners] for each in plain(rng, shift, len(sizes)))
    return {"data": (X + jitter * rng.normal(size=X.shape), y), "true_groups": owners}


def mirrored(rng, shift):
    """Each row beside its negative, for models that ignore the sign."""
    X, y = shifted(np.abs(rng.normal(size=(120, 4))), rng.permutation(120) % 2, 0.6 * shift)
    X *= rng.choice([-1, 1], X.shape)
    return mixed_up(rng, np.r_[X, -X], np.r_[y, y]) | {"first_step": np.abs, "true_groups": None}


def hidden(rng, shift, hide, first_step):
    """Patients who show only after the models' first step."""
    X, y = (arguments := patients(rng, shift, 8, 0.15))["data"]
    return arguments | {"data": (hide(X, rng), y), "first_step": first_step}


def with_factor(X, rng):
    return X + 6 * rng.normal(size=(len(X), 1))


def among_others(X, rng):
    return np.c_[X[:, :3], rng.normal(size=(len(X), 15))]


def of_ten_classes(rng, shift):
    """As patients who vary by 0.4, with each class shifted along a direction of its own."""
    y = rng.permutation(100) % 10
    centres = rng.normal(size=(100, 4)) + shift * rng.normal(size=(10, 4))[y]
    X = np.repeat(centres, 3, 0) + 0.4 * rng.normal(size=(300, 4))
    return mixed_up(rng, X, np.repeat(y, 3), 3)


def visits(rng, shift, is_shuffled=False):
    """Forty patients with eight rows each, listed class by class."""
    X, y = shifted(rng.normal(size=(40, 4)), np.arange(40) // 20, shift)
    X, y = np.repeat(X, 8, 0), np.repeat(y, 8)
    X += 0.5 * rng.normal(size=X.shape)
    listed = {"data": (X, y), "true_groups": np.arange(320) // 8}
    return mixed_up(rng, X, y, 8) if is_shuffled else listed


def images(rng, shift, moves):
    """Smooth noise. A shift brightens the middle of the second class."""
    y = rng.permutation(100) % 2
    X = 3.5 * gaussian_filter(rng.normal(size=(100, 10, 10)), (0, 1, 1), mode="wrap")
    X[:, 3:7, 3:7] += shift * y[:, None, None]
    copies = [X, *(move(X) + 0.2 * rng.normal(size=X.shape) for move in moves)]
    return mixed_up(rng, np.concatenate(copies), np.tile(y, len(copies)))


def slid(X):
    return np.pad(X, ((0, 0), (0, 0), (1, 0)))[:, :, :-1]


class Pool:
    classes = np.arange(2)

    def __init__(self, rng, shift):
        self.X, self.y = plain(rng, shift, 500)

    def sample(self, n, seed):
        rows = np.random.default_rng(seed).integers(500, size=n)
        return self.X[rows], self.y[rows]


def numbered(rng, shift):
    X, y = shifted(rng.normal(size=(200, 4)), np.arange(200) // 100, shift)
    # Standardized, as a model would have it, and with a gap.
    return {"data": (np.c_[X, np.delete(np.arange(201), 70) / 58], y)}


def in_own_folds(rng, shift, case):
    return case(rng, shift) | {"cv": KFold(5, shuffle=True, random_state=0)}


def toy(rng, shift, make, **options):
    return {"data": make(random_state=rng.integers(2**31), **options)}


def real(rng, shift, load, n):
    X, y = load(return_X_y=True)
    rows = rng.permutation(len(y))[:n]
    return {"data": (X[rows], y[rows])}


def signs(rng, shift, n, width, waves):
    """A board with 2·`waves` squares a side."""
    X = rng.uniform(-np.pi, np.pi, (n, width))
    return {"data": (X, np.sin(waves * X).prod(1) > 0)}


def by_class(rng, shift, width=4):
    return {"data": shifted(rng.normal(size=(200, width)), np.arange(200) // 100, shift)}


def clusters(rng, shift, count, is_sorted=False):
    """Tight clusters that each hold both classes."""
    cluster = np.arange(200) * count // 200
    X, y = plain(rng, shift, 200)
    X += 20 * rng.normal(size=(count, 4))[cluster] * [0, 1, 1, 1]
    return {"data": (X, y)} if is_sorted else mixed_up(rng, X, y)


large_groups = partial(patients, n=10, rows=20)
DEPENDENT = {
    "features that drift (0.95), labels in runs": partial(drifting, memory=0.95),
    "features that drift (0.8), labels in runs": partial(drifting, memory=0.8),
    "features that drift (0.95), all four shifted": partial(drifting, memory=0.95, columns=4),
    "windows of a random walk": windows,
    "windows, shuffled": partial(windows, is_shuffled=True),
    "windows, shuffled and scaled": partial(windows, is_shuffled=True, is_scaled=True),
    "patients' visits, listed by class": visits,
    "patients' visits, shuffled": partial(visits, is_shuffled=True),
    "patients who keep one of two features": partial(patients, width=1, jitter=0, fresh=1),
    "patients who nearly keep four of seven": partial(patients, width=4, jitter=0.02, fresh=3),
    "patients who vary by 1 in 50 features": partial(patients, width=50, jitter=1),
    "patients who vary by 0.25 in four": partial(patients, width=4, jitter=0.25),
    "patients who vary by 0.4 in four": partial(patients, width=4, jitter=0.4),
    "patients who vary by 0.4, in ten classes": of_ten_classes,
    "patients who vary by 0.55 in four": partial(patients, width=4, jitter=0.55),
    "patients who vary by 0.8 in four": partial(patients, width=4, jitter=0.8),
    "patients who vary by 0.8 in ten": partial(patients, width=10, jitter=0.8),
    "3 patients of about 30 rows, among 70 of 1 to 3": partial(
        uneven_patients, sizes=[40, 30, 25, *(1 + np.arange(70) % 3)]
    ),
    "60 patients, of whom the k-th has 60 / k rows": partial(
        uneven_patients, sizes=np.ceil(60 / np.arange(1, 61)).astype(int)
    ),
    "patients in skewed columns": partial(
        hidden, hide=lambda X, rng: np.exp(3 * X), first_step=np.log
    ),
    "patients under a common factor": partial(hidden, hide=with_factor, first_step=np.diff),
    "patients in 3 of 18 columns": partial(
        hidden, hide=among_others, first_step=lambda X: X[:, :3]
    ),
    "10 large groups that vary by 0.1 in four": partial(large_groups, width=4, jitter=0.1),
    "10 large groups that vary by 0.3 in four": partial(large_groups, width=4, jitter=0.3),
    "10 large groups that vary by 0.5 in four": partial(large_groups, width=4, jitter=0.5),
    "10 large groups that vary by 0.5 in eight": partial(large_groups, width=8, jitter=0.5),
    "10 large groups that vary by 1 in 20": partial(large_groups, width=20, jitter=1),
    "6 large groups that vary by 0.3 in eight": partial(
        large_groups, width=8, jitter=0.3, n=6, rows=40
    ),
    "oversampled by SMOTE, to three decimals": smote,
    "oversampled, with noise of 0.1": partial(smote, noise=0.1),
    "oversampled, each column apart": partial(smote, by_column=True),
    "oversampled, on a scale of about ten steps": partial(smote, step=0.6),
    "each row and its negative": mirrored,
    "three near-copies of each row": near_copies,
    "two near-copies, in two features": partial(near_copies, copies=2, jitter=0.02, width=2),
    "15 near-copies of each of 40 rows": partial(near_copies, copies=15, n=40),
    "flipped and noised images": partial(images, moves=[partial(np.flip, axis=2)]),
    "shifted and noised images": partial(images, moves=[slid]),
    "a task that draws from a pool of 500": lambda rng, shift: {"data": Pool(rng, shift)},
    "labels in order, and row numbers": numbered,
}
GIVEN = {
    "drift, in the user's shuffled folds": partial(
        in_own_folds, case=partial(drifting, memory=0.9)
    ),
    "near-copies, in the user's folds": partial(in_own_folds, case=near_copies),
}
INDEPENDENT = {
    "sorted by class": by_class,
    "sorted by class, two features": partial(by_class, width=2),
    "in 5 tight clusters": partial(clusters, count=5),
    "in 5 tight clusters, one after another": partial(clusters, count=5, is_sorted=True),
    "in 5 tight clusters, shifted by 3": lambda rng, shift: clusters(rng, 3, 5),
    "in 25 tight clusters": partial(clusters, count=25),
    "shifted by only 0.8": lambda rng, shift: {"data": plain(rng, 0.8, 200)},
    "moons, 40 rows": partial(toy, make=make_moons, n_samples=40, noise=0.2),
    "moons, 100 rows": partial(toy, make=make_moons, n_samples=100, noise=0.2),
    "circles, 100 rows": partial(toy, make=make_circles, n_samples=100, noise=0.05),
    "blobs, 100 rows": partial(toy, make=make_blobs),
    "make_classification, 200 rows": partial(
        toy, make=make_classification, n_samples=200, n_features=4
    ),
    "iris, 60 rows": partial(real, load=load_iris, n=60),
    "wine, 100 rows": partial(real, load=load_wine, n=100),
    "breast cancer, 200 rows": partial(real, load=load_breast_cancer, n=200),
    "digits, 100 rows": partial(real, load=load_digits, n=100),
    "XOR of two features, 100 rows": partial(signs, n=100, width=2, waves=1),
    "XOR of three features, 150 rows": partial(signs, n=150, width=3, waves=1),
    "a 4 × 4 chessboard, 200 rows": partial(signs, n=200, width=2, waves=2),
}


def flat(X):
    return X.reshape(len(X), -1)


class Prepared:
    """`model` after a first step. It is trained on images with their mirror images."""

    def __init__(self, model, first_step, seed):
        self.model, self.first_step = model(seed), first_step

    def fit(self, X, y):
        if X.ndim == 3:
            X, y = np.r_[X, X[:, :, ::-1]], np.r_[y, y]
        self.model.fit(self.first_step(X), y)

    def predict(self, X):
        return self.model.predict(self.first_step(X))


def studies(case, shift, n_data_sets, knows_groups=False, **options):
    """For each data set, its study and the two models' results."""
    for seed in range(n_data_sets):
        arguments = case(np.random.default_rng([seed, 7]), shift) | options
        groups = arguments.pop("true_groups", None)
        first_step = arguments.pop("first_step", flat)
        if knows_groups and groups is not None:
            arguments |= {"groups": groups, "independent": True}
        study = Study.of(Neighbour, seed=seed, **arguments)
        models = (Builder(partial(Prepared, each, first_step)) for each in (Neighbour, Centroid))
        yield study, [fitted(study.arm(model=each)) for each in models]


def shares(case, shift, n_data_sets, **options):
    """The share of "yes", for 1-nearest-neighbour and for the nearest centroid."""
    found = studies(case, shift, n_data_sets, **options)
    return np.mean([[is_learned(study, each) for each in results] for study, results in found], 0)


def ceiling(case, n_data_sets):
    """The power of an exact test, which knows any true groups, and the scores that noise gets."""
    noise, real = (
        [[each.scores.estimate for each in results] for _, results in studies(case, *how, True)]
        for how in ((0, 2 * n_data_sets), (2, n_data_sets))
    )
    return np.mean(real > np.quantile(noise, 0.975, axis=0), 0)


def show(name, *cells):
    pairs = (" / ".join(f"{100 * share:.0f}" for share in cell) for cell in cells)
    print(f"| {name} | {' | '.join(pairs)} |", flush=True)


if __name__ == "__main__":
    n = int(sys.argv[1]) if sys.argv[1:] else 100

    def chosen(named):
        return [(k, v) for k, v in named.items() if any(w in k for w in sys.argv[2:] or [""])]

    print("| Data | Noise, taken as independent | Noise | A shift of 2 | By an exact test |")
    for name, case in chosen(DEPENDENT):
        trusting, power = shares(case, 0, n // 5, independent=True), shares(case, 2, n // 2)
        most = ceiling(case, n) if power.min() < 0.9 else ()
        show(name, trusting, shares(case, 0, n), power, most)
    for name, case in chosen(GIVEN):
        show(name, shares(case, 0, n // 5, independent=True), shares(case, 0, n // 2), (), ())
    print("| Independent rows | Without the search | With it |")
    for name, case in chosen(INDEPENDENT):
        show(name, shares(case, 1.3, n // 2, independent=True), shares(case, 1.3, n // 2))
