"""Choosing a baseline's settings by the score that it will be judged by."""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import scipy.optimize
import scipy.special
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import get_scorer, r2_score
from sklearn.model_selection import KFold, StratifiedKFold

from ..._checks import label_array, to_numpy
from ...datasets.rows import as_rows, count_rows, number_distinct_rows, take_rows
from ..scoring import Scoring
from .scales import Scale, scales_for

_MOST_SEARCH_ROWS = 1000
_FOLDS = 3


class Tuned(BaseEstimator):
    """The candidate that does best in three-fold cross-validation within the training rows.

    The search sees at most 1,000 distinct rows, and the winner is then trained on all. With too few
    rows for a search, it is the first. The folds are stretches of the rows as they come, which
    keeps a group or a period of time together.
    """

    # Outputs that stand in for the model's own, while the search scores them.
    _held_out: np.ndarray | None = None

    def __init__(self, candidates: Sequence[Any], encoder: Any, scoring: Scoring = None) -> None:
        self.candidates, self.encoder, self.scoring = candidates, encoder, scoring

    def _fit_encoder(self, X: Any, y: np.ndarray) -> Any:
        self.encoder_ = None if self.encoder is None else clone(self.encoder)
        return as_rows(X) if self.encoder_ is None else self.encoder_.fit_transform(X, y)

    def _features(self, X: Any) -> Any:
        return X if self.encoder_ is None else self.encoder_.transform(X)

    def _cross_validated(
        self, features: Any, y: np.ndarray, folds: Iterable, read: Callable[[Any, Any], np.ndarray]
    ) -> list[np.ndarray]:
        """What each candidate says about each row, when it is trained on the other folds."""
        trains, tests = zip(*folds, strict=True)
        parts = [
            [
                read(clone(each).fit(features[train], y[train]), features[test])
                for each in self.candidates
            ]
            for train, test in zip(trains, tests, strict=True)
        ]
        back = np.argsort(np.concatenate(tests))
        return [np.concatenate(each)[back] for each in zip(*parts, strict=True)]

    def _best(self, trials: Sequence[dict[str, Any]], X: Any, y: np.ndarray) -> dict[str, Any]:
        """The first of these sets of attributes with the highest score."""
        scores = []
        for attributes in trials:
            trial = copy.copy(self)
            trial.__dict__.update(attributes)
            scorer = get_scorer(self.scoring) if self.scoring else type(self)._usual_score
            scores.append(scorer(trial, X, y))
        return trials[int(np.nan_to_num(scores, nan=-np.inf).argmax())]

    def _usual_score(self, X: Any, y: np.ndarray) -> float:
        raise NotImplementedError


class TunedClassifier(ClassifierMixin, Tuned):
    """As `Tuned`. A candidate's ``decision_function`` treats the classes alike.

    That suits balanced accuracy. For any other score, the search also chooses how far to favour
    the common classes, and for two classes the threshold.
    """

    def fit(self, X: Any, y: Any) -> Self:
        y = label_array(y, count_rows(X))
        self.classes_, counts = np.unique(y, return_counts=True)
        self.log_shares_ = np.log(counts / len(y))
        self.gain_, self.favour_, self.shift_, self.choice_ = 1.0, 0.0, 0.0, 0
        with _quietly():
            features = self._fit_encoder(X, y)
            if len(self.candidates) > 1 or self.scoring:
                self._search(as_rows(X), features, y)
            is_mixed = len(self.classes_) > 1
            self.best_ = clone(self.candidates[self.choice_]).fit(features, y) if is_mixed else None
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self._leanings(X).argmax(1)]

    def decision_function(self, X: Any) -> np.ndarray:
        leanings = self._leanings(X)
        return leanings[:, 1] - leanings[:, 0] if len(self.classes_) == 2 else leanings

    def predict_proba(self, X: Any) -> np.ndarray:
        return scipy.special.softmax(self.gain_ * self._evidence(X) + self.log_shares_, axis=1)

    def _leanings(self, X: Any) -> np.ndarray:
        leanings = self.gain_ * self._evidence(X) + self.favour_ * self.log_shares_
        leanings[:, -1] += self.shift_
        return leanings

    def _evidence(self, X: Any) -> np.ndarray:
        if self._held_out is not None:
            return self._held_out
        if self.best_ is None:
            return np.zeros((count_rows(X), 1))
        return _by_class(self.best_, self._features(X))

    def _search(self, X: Any, features: Any, y: np.ndarray) -> None:
        rows = np.sort(np.unique(number_distinct_rows(features), return_index=True)[1])
        members = [rows[y[rows] == each] for each in self.classes_]
        is_searched = np.array([len(each) >= _FOLDS for each in members])
        if is_searched.sum() < 2:
            return
        share = _MOST_SEARCH_ROWS / len(rows)
        kept = [_evenly(m, max(10, int(share * len(m)))) for m in members if len(m) >= _FOLDS]
        rows = np.sort(np.concatenate(kept))
        X, y, log_shares = take_rows(X, rows), y[rows], self.log_shares_[is_searched]
        known = {"classes_": self.classes_[is_searched], "log_shares_": log_shares}
        folds = StratifiedKFold(_FOLDS).split(rows, y)
        trials = []
        for choice, each in enumerate(self._cross_validated(features[rows], y, folds, _by_class)):
            gain = _calibrated(each, np.searchsorted(known["classes_"], y), log_shares)
            trial = known | {"_held_out": each, "choice_": choice, "gain_": gain}
            trials += [trial | {"favour_": f} for f in ((0, 1, 0.5) if self.scoring else (0,))]
        best = self._best(trials, X, y)
        if self.scoring and len(self.classes_) == 2:
            best = self._best([best | {"shift_": s} for s in (0, 1, -1, 3, -3, 30, -30)], X, y)
        self.__dict__.update({k: v for k, v in best.items() if k not in (*known, "_held_out")})

    def _usual_score(self, X: Any, y: np.ndarray) -> float:
        is_right = self.predict(X) == y
        return float(np.mean([is_right[y == each].mean() for each in self.classes_]))


class TunedRegressor(RegressorMixin, Tuned):
    """As `Tuned`. A candidate gets standardized targets, in columns.

    Where targets have a long upper tail, it is also tried on their logarithms.
    """

    def fit(self, X: Any, y: Any) -> Self:
        y = to_numpy(y).astype(float)
        columns, self.shape_ = y.reshape(len(y), -1), y.shape[1:]
        ways: list[dict[str, Any]] = []
        with _quietly():
            for scale in scales_for(columns):
                features = self._fit_encoder(X, scale.encode(columns))
                ways.append({"scale_": scale, "encoder_": self.encoder_, "features": features})
            rows = np.sort(np.unique(number_distinct_rows(features), return_index=True)[1])
            best: dict[str, Any] = ways[0] | {"choice": 0}
            if len(rows := _evenly(rows, _MOST_SEARCH_ROWS)) >= 2 * _FOLDS:
                trials = [trial for way in ways for trial in self._trials(way, columns, rows)]
                best = self._best(trials, take_rows(as_rows(X), rows), y[rows])
            self.scale_: Scale = best["scale_"]
            self.encoder_ = best["encoder_"]
            targets = self.scale_.encode(columns)
            self.best_ = clone(self.candidates[best["choice"]]).fit(best["features"], targets)
        return self

    def predict(self, X: Any) -> np.ndarray:
        standard = self._held_out
        if standard is None:
            standard = _by_target(self.best_, self._features(X))
        return self.scale_.decode(standard).reshape(len(standard), *self.shape_)

    def _trials(self, way: dict[str, Any], columns: np.ndarray, rows: np.ndarray) -> list[dict]:
        features, targets = way["features"][rows], way["scale_"].encode(columns[rows])
        outputs = self._cross_validated(features, targets, KFold(_FOLDS).split(rows), _by_target)
        return [way | {"_held_out": each, "choice": k} for k, each in enumerate(outputs)]

    def _usual_score(self, X: Any, y: np.ndarray) -> float:
        return float(r2_score(y, self.predict(X)))


def _by_class(model: Any, features: Any) -> np.ndarray:
    scores = model.decision_function(features)
    return np.c_[-scores, scores] / 2 if scores.ndim == 1 else scores


def _by_target(model: Any, features: Any) -> np.ndarray:
    return model.predict(features).reshape(len(features), -1)


def _calibrated(evidence: np.ndarray, codes: np.ndarray, log_shares: np.ndarray) -> float:
    """The factor on `evidence` that makes the best probabilities of it."""

    def loss(log_gain: float) -> float:
        logs = scipy.special.log_softmax(np.exp(log_gain) * evidence + log_shares, axis=1)
        return -logs[np.arange(len(codes)), codes].mean()

    found = scipy.optimize.minimize_scalar(loss, bounds=(-6, 3), options={"xatol": 0.05})
    return float(np.exp(found.x))


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]


@contextmanager
def _quietly() -> Iterator[None]:
    """A candidate that hasn't converged is judged by its score, and the user can't mend it."""
    with (
        warnings.catch_warnings(action="ignore"),
        sklearn.config_context(skip_parameter_validation=True),
    ):
        yield
