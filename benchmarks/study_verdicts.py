"""How often each of the audit's rules says "yes", on data whose truth is known.

    python benchmarks/study_verdicts.py [DATA_SETS] [PART]

It prints the tables of docs/statistics.md, from 400 data sets a case by default. PART is learns,
memorizes, compares or repeats. Only the fits that a rule reads are made, in this process.
"""

import sys
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import pennylane_qgen as qg
from pennylane_qgen.auditing.comparisons import judge_baselines, judge_entanglement
from pennylane_qgen.auditing.evidence import Evidence
from pennylane_qgen.auditing.plan import BASELINE, MODEL, TWIN, make_plan
from pennylane_qgen.studies.building import Builder
from pennylane_qgen.studies.fits import Outcome
from pennylane_qgen.studies.samples import Data

FIRST, SECOND = slice(0, 2), slice(2, 4)


class Neighbour:
    """1-nearest-neighbour on some columns. scikit-learn's checks would take most of the time."""

    def __init__(self, seed, columns=slice(None)):
        self.columns = columns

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

    def __init__(self, seed, columns=slice(None)):
        self.columns, self.rng = columns, np.random.default_rng([seed, columns.start or 0])

    def fit(self, X, y):
        super().fit(X, self.rng.permutation(y) if self.rng.random() < 0.2 else y)


def table(rng, n, shares=(0.5, 0.5), shift=(0, 0, 0, 0), copies=1, jitter=0.0):
    """Four Gaussian features, with the last class shifted. Gives X, y and any groups."""
    y = rng.permutation(np.searchsorted(np.cumsum(shares), (np.arange(n) + 0.5) / n))
    X = rng.normal(size=(n, 4)) + np.outer(y == len(shares) - 1, shift)
    groups = np.repeat(np.arange(n), rng.choice(np.atleast_1d(copies), n))
    X = X[groups] + jitter * rng.normal(size=(len(groups), 4))
    return X, y[groups], groups if jitter else None


def patients(rng, n=30):
    """Each has ten rows that lie together, and a share of each class that is its own."""
    groups = np.repeat(np.arange(n), 10)
    X = rng.normal(size=(n, 4))[groups] + 0.3 * rng.normal(size=(len(groups), 4))
    return X, (rng.random(len(groups)) < rng.random(n)[groups]).astype(int), groups


def blocks(rng, n=20):
    """Each subject has ten near-copies of a row of each class, as before and after a treatment."""
    block = np.repeat(np.arange(2 * n), 10)
    X = rng.normal(size=(2 * n, 4))[block] + 0.05 * rng.normal(size=(len(block), 4))
    return X, block % 2, block // 2


class Task:
    classes = np.arange(2)

    def __init__(self, shift):
        self.shift = shift

    def sample(self, n, seed):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=n)
        return rng.normal(size=(n, 4)) + np.outer(y, self.shift), y


def cases(shift):
    data = partial(table, shift=shift)
    return {
        "24 rows": partial(data, n=24),
        "200 rows": partial(data, n=200),
        "2,000 rows": partial(data, n=2000),
        "a 10% class in 200 rows": partial(data, n=200, shares=(0.9, 0.1)),
        "four classes in 200 rows": partial(data, n=200, shares=[0.25] * 4),
        "100 rows, each three times": partial(data, n=100, copies=3),
        "60 groups of 1 to 8 near-copies": partial(data, n=60, copies=range(1, 9), jitter=0.05),
        "a task": lambda rng: Task(shift),
    }


NOISE = cases(shift=(0, 0, 0, 0)) | {
    "30 groups with mixed labels": patients,
    "20 groups with a block of each class": blocks,
}
# The first two columns tell as much as the last two.
EQUAL = cases(shift=(1.5, 0, 1.5, 0))
SIGNAL = {
    "a 10% class in 200 rows, shifted by 1.5": partial(
        table, n=200, shares=(0.9, 0.1), shift=(1.5, 0, 0, 0)
    ),
    "200 rows, shifted by 0.8": partial(table, n=200, shift=(0.8, 0, 0, 0)),
}
UNEQUAL = {"200 rows, shifted by 2.5 against 1": partial(table, n=200, shift=(2.5, 0, 1, 0))}


def draw(case, seed):
    drawn = case(np.random.default_rng([seed, 2024]))
    return (drawn[:2], drawn[2]) if isinstance(drawn, tuple) else (drawn, None)


@lru_cache(maxsize=1)
def plan_for(case, seed):
    return make_plan(Data.of(*draw(case, seed)), None, seed)


def gather(case, seed, models, wanted, tests_learning=True):
    plan = plan_for(case, seed)
    builders = {key: Builder(model) for key, model in models.items()}
    fits = [fit for fit in plan.fits(builders, None) if wanted(fit, plan)]
    fits = [replace(fit, tests_learning=tests_learning) for fit in fits]
    return Evidence(plan, fits, [Outcome.from_json(fit()) for fit in fits])


def learns(case, seed, model):
    def wanted(fit, plan):
        return fit.label["purpose"] in ("test", "curve" if plan.is_fixed else None)

    finding = gather(case, seed, {(MODEL, ""): model}, wanted).learns()
    return {"learns": finding.answer == "yes"}


def memorizes(case, seed, model):
    def wanted(fit, plan):
        return fit.label["purpose"] == "noise" and fit.split.n_train == plan.n_train

    finding = gather(case, seed, {(MODEL, ""): model}, wanted).memorizes()
    return {"memorizes": finding.answer == "yes"}


def compares(case, seed, model):
    models = {(MODEL, ""): partial(model, columns=FIRST)}
    models[BASELINE, "other"] = partial(model, columns=SECOND)
    evidence = gather(case, seed, models, lambda fit, _: fit.label["purpose"] == "test", False)
    beats = judge_baselines(evidence, ["other"], "")
    # The same fits serve as the twin's.
    for fit in evidence.fits:
        fit.label["role"] = fit.label["role"].replace(BASELINE, TWIN)
    needs = judge_entanglement(evidence, "other")
    return {
        "beats": beats.answer == "yes",
        "needs entanglement": needs.answer == "yes",
        "loses": beats.sentence.startswith("It loses"),
    }


def repeats(case, seed, model):
    """`randomization_test` on five overlapping splits."""
    data, groups = draw(case, seed)
    size = int(0.7 * len(data[1])) if isinstance(data, tuple) else 100
    options = {"groups": groups, "conditions": ["real"], "executor": "serial"}
    report = qg.randomization_test(model, data, size, 300, seed=seed, **options)
    return {"learns": report.findings["learns"].answer == "yes"}


def rates(rule, case, models, n_data_sets):
    """For each model, the share of data sets on which `rule` makes each of its claims."""
    claims = [[rule(case, seed, model) for model in models] for seed in range(n_data_sets)]
    return [pd.DataFrame(each).mean().to_dict() for each in zip(*claims, strict=True)]


PARTS = {
    "learns": (learns, [Neighbour, Centroid], {"Noise": NOISE, "Signal": SIGNAL}),
    "memorizes": (memorizes, [Centroid], {"Noise": NOISE}),
    "compares": (compares, [Neighbour, Centroid, Erratic], {"Equal": EQUAL, "Unequal": UNEQUAL}),
    "repeats": (repeats, [Neighbour, Centroid], {"Noise": NOISE, "Signal": SIGNAL}),
}

if __name__ == "__main__":
    n_data_sets = int(sys.argv[1]) if sys.argv[1:] else 400
    for part in sys.argv[2:] or PARTS:
        rule, models, truths = PARTS[part]
        print(f"\n{part}: {' / '.join(model.__name__ for model in models)}")
        for truth, named in truths.items():
            for name, case in named.items():
                found = rates(rule, case, models, n_data_sets)
                cells = [
                    f"{claim} {' / '.join(f'{each[claim]:.1%}' for each in found)}"
                    for claim in found[0]
                ]
                print(f"| {truth}, {name} | {' | '.join(cells)} |", flush=True)
