"""How often each of the audit's rules makes a claim, on data whose truth is known.

    python benchmarks/study_verdicts.py [DATA_SETS] [PART ...]

It prints the tables of docs/statistics.md, from 400 data sets a case by default. The parts are the
keys of PARTS. The splits and the rules are the audit's own, but the models are small stand-ins, and
only the fits that a rule reads are made. study_dependence.py measures the search for dependence
between rows, which is off here.
"""

import sys
from dataclasses import astuple, replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit

import pennylane_qgen as qg
from pennylane_qgen.auditing.pairs import judge_pairs
from pennylane_qgen.auditing.questions.beats_baselines import judge_baselines
from pennylane_qgen.auditing.questions.memorizes import Memorizes
from pennylane_qgen.studies import Results, Study
from pennylane_qgen.studies.building import Builder
from pennylane_qgen.studies.fits import Fit, Outcome
from pennylane_qgen.studies.verdicts import judge_learning, judge_memorizing, memorizing_curve

FIRST, SECOND = slice(0, 2), slice(2, 4)
RANDOM_SPLITS = ShuffleSplit(10, test_size=0.25, random_state=0)


class Neighbour:
    """1-nearest-neighbour on some columns. scikit-learn's checks would take most of the time."""

    def __init__(self, seed, columns=slice(None)):
        self.columns, self.seed = columns, seed

    def fit(self, X, y):
        self.points, self.labels = X[:, self.columns], y

    def predict(self, X):
        return self.labels[cdist(X[:, self.columns], self.points, "sqeuclidean").argmin(1)]


class Centroid(Neighbour):
    """The nearest class mean."""

    def fit(self, X, y):
        self.labels = np.unique(y)
        self.points = np.array([X[y == label, self.columns].mean(0) for label in self.labels])


class Erratic(Centroid):
    """One fit in five goes wrong and guesses, as a variational circuit's may."""

    def fit(self, X, y):
        rng = np.random.default_rng([self.seed, self.columns.start or 0])
        super().fit(X, rng.permutation(y) if rng.random() < 0.2 else y)


class Neighbours(Neighbour):
    """The mean target of the five nearest rows."""

    def predict(self, X):
        distances = cdist(X[:, self.columns], self.points, "sqeuclidean")
        return self.labels[distances.argpartition(4)[:, :5]].mean(1)


class Line(Neighbour):
    """Least squares."""

    def fit(self, X, y):
        self.weights = np.linalg.lstsq(np.c_[X[:, self.columns], np.ones(len(X))], y)[0]

    def predict(self, X):
        return X[:, self.columns] @ self.weights[:-1] + self.weights[-1]


# Each case takes a generator, and gives arguments of an audit.


def table(rng, n, shares=(0.5, 0.5), shift=(0, 0, 0, 0), copies=1, jitter=0.0):
    """Gaussian features, with the last class shifted."""
    y = rng.permutation(np.searchsorted(np.cumsum(shares), (np.arange(n) + 0.5) / n))
    X = rng.normal(size=(n, len(shift))) + np.outer(y == len(shares) - 1, shift)
    groups = np.repeat(np.arange(n), rng.choice(np.atleast_1d(copies), n))
    X = X[groups] + jitter * rng.normal(size=(len(groups), len(shift)))
    return {"data": (X, y[groups]), "groups": groups if jitter else None}


def patients(rng, n=30):
    """Each has ten rows that lie together, and a share of each class that is its own."""
    groups = np.repeat(np.arange(n), 10)
    X = rng.normal(size=(n, 4))[groups] + 0.3 * rng.normal(size=(len(groups), 4))
    y = (rng.random(len(groups)) < rng.random(n)[groups]).astype(int)
    return {"data": (X, y), "groups": groups}


def blocks(rng, n=20):
    """Each subject has ten near-copies of a row of each class, as before and after a treatment."""
    block = np.repeat(np.arange(2 * n), 10)
    X = rng.normal(size=(2 * n, 4))[block] + 0.05 * rng.normal(size=(len(block), 4))
    return {"data": (X, block % 2), "groups": block // 2}


class Task:
    classes = np.arange(2)

    def __init__(self, shift):
        self.shift = shift

    def sample(self, n, seed):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=n)
        return rng.normal(size=(n, 4)) + np.outer(y, self.shift), y


def fixed_test(rng, case):
    """The last 100 rows of a case as its test set."""
    options = case(rng)
    X, y = options["data"]
    return options | {"data": (X[:-100], y[:-100]), "test": (X[-100:], y[-100:])}


def amounts(rng, n=200, slopes=(0, 0, 0, 0), freedom=None):
    """A line, with Gaussian noise or with Student's."""
    X = rng.normal(size=(n, 4))
    noise = rng.standard_t(freedom, n) if freedom else rng.normal(size=n)
    return {"data": (X, X @ slopes + noise), "target": "regression"}


def forecast(rng, memory=1.0, steps=10, direction=False, n=300):
    """From the last four values of a series, its change over some steps. A walk's is noise."""
    series = lfilter([1], [1, -memory], rng.normal(size=n + 3 + steps))
    X = np.lib.stride_tricks.sliding_window_view(series, 4)[:n]
    change = series[3 + steps :] - X[:, -1]
    y, target = (change > 0, "classification") if direction else (change, "regression")
    return {"data": (X, y), "target": target, "cv": TimeSeriesSplit()}


def two_walks(rng, slope=0.0, n=300):
    """Random walks as features, and another as the target: the classic nonsense correlation."""
    X = rng.normal(size=(n, 4)).cumsum(0)
    y = slope * X[:, 0] + rng.normal(size=n).cumsum()
    return {"data": (X, y), "target": "regression", "cv": TimeSeriesSplit()}


def runs(rng, shift=0.0, n=300):
    """Features that drift, and labels that come in runs."""
    X = lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], rng.normal(size=(n, 4)), axis=0)
    y = np.cumsum(rng.random(n) < 0.05) % 2
    return {"data": (X + np.outer(y, [shift, 0, 0, 0]), y), "cv": TimeSeriesSplit()}


def given(case, **options):
    return lambda rng: case(rng) | options


def accuracy(model, X, y):
    return (model.predict(X) == y).mean()


def some(named, *names):
    return {name: named[name] for name in names}


def cases(shift):
    data = partial(table, shift=shift)
    return {
        "24 rows": partial(data, n=24),
        "200 rows": partial(data, n=200),
        "1,000 rows": partial(data, n=1000),
        "a 10% class in 200 rows": partial(data, n=200, shares=(0.9, 0.1)),
        "four classes in 200 rows": partial(data, n=200, shares=[0.25] * 4),
        "100 rows, each three times": partial(data, n=100, copies=3),
        "60 groups of 1 to 8 near-copies": partial(data, n=60, copies=range(1, 9), jitter=0.05),
        "a task": lambda rng: {"data": Task(shift)},
        "a fixed test set of 100 rows": partial(fixed_test, case=partial(data, n=260)),
        "200 rows, in ten random splits": given(partial(data, n=200), cv=RANDOM_SPLITS),
        "100 rows, by a user's scorer": given(partial(data, n=100), scoring=accuracy),
    }


NOISE = cases(shift=(0, 0, 0, 0)) | {
    "30 groups with mixed labels": patients,
    "20 groups with a block of each class": blocks,
}
SHIFTED = partial(table, n=200, shift=(0.8, 0, 0, 0))
SIGNAL = {
    "a 10% class in 200 rows, shifted by 1.5": partial(
        table, n=200, shares=(0.9, 0.1), shift=(1.5, 0, 0, 0)
    ),
    "200 rows, shifted by 0.8": SHIFTED,
    "a fixed test set of 100 rows, shifted by 1.2": partial(
        fixed_test, case=partial(table, n=260, shift=(1.2, 0, 0, 0))
    ),
}
# The first two columns tell as much as the last two.
EQUAL = cases(shift=(1.5, 0, 1.5, 0)) | {"200 rows, both at chance": NOISE["200 rows"]}
del EQUAL["1,000 rows"], EQUAL["100 rows, each three times"], EQUAL["four classes in 200 rows"]
# Its shuffles call the scorer 1,000 times a data set.
del NOISE["100 rows, by a user's scorer"]
# The nearest centroid scores 0.90 on the first two columns, and 0.80 on the last two.
UNEQUAL = {"200 rows, 0.90 against 0.80": partial(table, n=200, shift=(2.58, 0, 1.71, 0))}

SIX_EQUAL = {"200 rows": partial(table, n=200, shift=(1.71, 0) * 6)}
ONE_BETTER = {
    "200 rows, one at 0.90 and five at 0.80": partial(table, n=200, shift=(2.58, 0, *(1.71, 0) * 5))
}

NUMERIC_NOISE = {
    "30 rows": partial(amounts, n=30),
    "200 rows": amounts,
    "200 rows, heavy tails (Student's, 2 degrees of freedom)": partial(amounts, freedom=2),
    "200 rows, Cauchy": partial(amounts, freedom=1),
    "a fixed test set of 100 rows": partial(fixed_test, case=partial(amounts, n=260)),
    "a random walk's change in 10 steps, split in time": forecast,
    "one random walk from four others, split in time": two_walks,
}
NUMERIC_SIGNAL = {
    "200 rows, R² = 0.2": partial(amounts, slopes=(0.5, 0, 0, 0)),
    "200 rows, R² = 0.5": partial(amounts, slopes=(1, 0, 0, 0)),
    "200 rows, a slope of 2 under heavy tails": partial(amounts, slopes=(2, 0, 0, 0), freedom=2),
    "a fixed test set of 100 rows, R² = 0.5": partial(
        fixed_test, case=partial(amounts, n=260, slopes=(1, 0, 0, 0))
    ),
    "a series that returns to its mean, split in time": partial(forecast, memory=0.7),
    "a walk that follows another, split in time": partial(two_walks, slope=3),
}
NUMERIC_EQUAL = {
    "200 rows": partial(amounts, slopes=(1, 0, 1, 0)),
    "200 rows, heavy tails": partial(amounts, slopes=(1, 0, 1, 0), freedom=2),
}
NUMERIC_UNEQUAL = {"200 rows, R² of 0.53 against 0.13": partial(amounts, slopes=(1.26, 0, 0.63, 0))}
TIMED_NOISE = {
    "a random walk's direction in 10 steps": partial(forecast, direction=True),
    "features that drift, and labels in runs": runs,
}
TIMED_SIGNAL = {
    "the direction of a series that returns to its mean": partial(
        forecast, memory=0.7, direction=True
    ),
    "labels in runs, shifted by 3": partial(runs, shift=3),
}


def draw(case, seed):
    return case(np.random.default_rng([seed, 2024]))


@lru_cache(maxsize=1)
def study_of(case, seed):
    return Study.of(Neighbour, seed=seed, independent=True, **draw(case, seed))


def fitted(arm):
    """The arm's results, without the seeding and the checks that these models don't need."""
    outcomes, luck = [], np.random.default_rng(0) if arm.role == "model" else None
    for trial in arm.trials:
        train, test = Fit.of(arm, trial).samples()
        model = arm.model.build(trial.seed)
        model.fit(train.inputs, train.labels)
        scored = arm.scorer.evaluate(model, test or train, train, luck)
        outcomes.append(Outcome(None if test else scored, test and scored, {}, {}, {}))
    return Results(arm, outcomes)


def is_learned(study, tests):
    """A "yes" needs an interval above chance, so the shuffles of most data sets can be saved."""
    if tests.scores.interval().low <= tests.scores.chance:
        return False
    return study.doubted(judge_learning(tests, study.design.n_train), tests).answer == "yes"


def learns(case, seed, model):
    study = study_of(case, seed)
    tests = fitted(study.arm(model=Builder(model)))
    return {"learns": is_learned(study, tests), "score": astuple(tests.scores.interval())}


def memorizes(case, seed, model):
    study = replace(study_of(case, seed), model=Builder(model))
    arm, n_train = Memorizes().arms(study)["noise"], study.design.n_train
    noise = fitted(replace(arm, trials=[t for t in arm.trials if t.split.n_train == n_train]))
    return {"memorizes": judge_memorizing(noise, memorizing_curve(noise), n_train).answer == "yes"}


def compares(case, seed, model):
    study = study_of(case, seed)
    ours, theirs = (
        fitted(study.rival("", Builder(partial(model, columns=each)), "baseline"))
        for each in (FIRST, SECOND)
    )
    finding = judge_baselines(ours, [theirs])
    return {"beats": finding.answer == "yes", "loses": finding.sentence.startswith("It loses")}


def six_models(case, seed, model):
    """`compare`'s tests on six models, of which each reads its own two columns."""
    study = study_of(case, seed)
    builders = [Builder(partial(model, columns=slice(2 * k, 2 * k + 2))) for k in range(6)]
    results = [fitted(study.arm(name=str(k), model=each)) for k, each in enumerate(builders)]
    better = judge_pairs({"": results})["better"]
    return {"any difference": better.notna().any(), "the first beats one": (better == "0").any()}


def randomization(case, seed, model):
    """`randomization_test` on five overlapping splits."""
    options = draw(case, seed)
    size = int(0.7 * len((data := options.pop("data"))[1]))
    options |= {"conditions": ["real"], "executor": "serial", "independent": True}
    report = qg.randomization_test(model, data, size, 300, seed=seed, **options)
    return {"learns": report.findings["learns"].answer == "yes"}


def rates(rule, case, models, n_data_sets):
    """For each model, the share of data sets on which `rule` makes each of its claims."""
    claims = [[rule(case, seed, model) for model in models] for seed in range(n_data_sets)]
    return [shares(pd.DataFrame(each)) for each in zip(*claims, strict=True)]


def shares(claims):
    """The true score is taken to be the mean over the data sets."""
    if "score" in claims:
        estimates, low, high = np.array(claims.pop("score").tolist()).T
        claims["covers"] = (low <= estimates.mean()) & (estimates.mean() <= high)
    return claims.mean().to_dict()


CLASSIFIERS, REGRESSORS = [Neighbour, Centroid], [Neighbours, Line]
PARTS = {
    "learns": (learns, CLASSIFIERS, {"Noise": NOISE, "Signal": SIGNAL}),
    "time": (learns, CLASSIFIERS, {"Noise": TIMED_NOISE, "Signal": TIMED_SIGNAL}),
    "regression": (learns, REGRESSORS, {"Noise": NUMERIC_NOISE, "Signal": NUMERIC_SIGNAL}),
    "memorizes": (memorizes, [Centroid], {"Noise": some(NOISE, "24 rows")}),
    "memorizes-numbers": (
        memorizes,
        [Line],
        {"Noise": some(NUMERIC_NOISE, "30 rows")},
    ),
    "compares": (compares, [*CLASSIFIERS, Erratic], {"Equal": EQUAL, "Unequal": UNEQUAL}),
    "compares-numbers": (
        compares,
        REGRESSORS,
        {"Equal": NUMERIC_EQUAL, "Unequal": NUMERIC_UNEQUAL},
    ),
    "six": (six_models, CLASSIFIERS, {"Equal": SIX_EQUAL, "Unequal": ONE_BETTER}),
    "randomization": (
        randomization,
        CLASSIFIERS,
        {"Noise": some(NOISE, "200 rows"), "Signal": some(SIGNAL, "200 rows, shifted by 0.8")},
    ),
}

if __name__ == "__main__":
    n_data_sets = int(sys.argv[1]) if sys.argv[1:] else 400
    for part in sys.argv[2:] or PARTS:
        rule, models, truths = PARTS[part]
        print(f"\n{part}: {' / '.join(model.__name__ for model in models)}")
        for truth, named in truths.items():
            for name, case in named.items():
                # Power needs less precision than a rate near 5%, and every "yes" costs shuffles.
                n = max(1, n_data_sets // 4) if truth == "Signal" else n_data_sets
                found = rates(rule, case, models, n)
                cells = [
                    f"{claim} {' / '.join(f'{each[claim]:.1%}' for each in found)}"
                    for claim in found[0]
                ]
                print(f"| {truth}, {name} | {' | '.join(cells)} |", flush=True)
