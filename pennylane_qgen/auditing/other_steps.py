"""The steps before and after a model's circuits, which a replay of the circuits runs as they are.

A user's code there may simulate another circuit, or look up its results. We can't read that code,
so it passes only if a simple formula can take its place.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from pennylane.tape import QuantumScript

from .._checks import to_numpy
from ..datasets.rows import count_rows
from ..devices.running import answered
from ..states import States
from ..studies.baselines.encoders import TableEncoder
from ..studies.replays import Trained
from .circuits.imitation import best_blend, follows_from, some_rows
from .circuits.inputs import Seen, seen_by_row
from .largest_terms import LargestTerms

_SHARE, _EXACT, _SHARE_OF_BLEND = 0.95, 0.9999, 0.5
# The circuits only have to give results like their own, and may be too costly to run again.
_N_TERMS = 128


def opaque_step(trained: Trained) -> str:
    """The step that no simple formula was found for, in words, or else nothing."""
    model, inputs = trained.model, some_rows(trained).inputs
    (entering,) = seen_by_row(model, partial(_watch, False), inputs)
    with answered(LargestTerms(_N_TERMS)):
        outputs = _outputs(trained, inputs)
    if not _explains(_numbers(inputs), entering, outputs):
        return "from its input to what enters its circuits"
    (results,) = seen_by_row(model, partial(_watch, True), inputs)
    # Outputs that never change show nothing about the step.
    if not np.ptp(outputs, axis=0).any() or not follows_from(outputs, results, _SHARE):
        return "from its circuits' results to its predictions"
    return ""


def _explains(numbers: np.ndarray, entering: np.ndarray, outputs: np.ndarray) -> bool:
    """The little that a formula misses may be all that counts, as beside a skip connection."""
    if follows_from(entering, numbers, _EXACT):
        return True
    return follows_from(entering, numbers, _SHARE) and follows_from(
        best_blend(entering, outputs), numbers, _SHARE_OF_BLEND
    )


def _watch(wants_results: bool, tape: QuantumScript) -> tuple[Seen, Any]:
    results = LargestTerms(_N_TERMS)(tape)
    return Seen.of_results(tape, results) if wants_results else Seen.of_tape(tape), results


def _outputs(trained: Trained, inputs: Any) -> np.ndarray:
    """Scores if there are any, since a formula is found from fewer of them than of labels."""
    model, n_rows = trained.model, count_rows(inputs)
    if trained.train.labels.dtype.kind == "f":
        return to_numpy(model.predict(inputs)).astype(float).reshape(n_rows, -1)
    if hasattr(model, "decision_function"):
        return to_numpy(model.decision_function(inputs)).astype(float).reshape(n_rows, -1)
    labels = to_numpy(model.predict(inputs)).reshape(n_rows, 1)
    return (labels == np.unique(labels)).astype(float)


def _numbers(inputs: Any) -> np.ndarray:
    if isinstance(inputs, pd.DataFrame | list):
        return TableEncoder().fit_transform(inputs)
    if isinstance(inputs, States):
        inputs = inputs.to_vectors()
    rows = inputs.toarray() if scipy.sparse.issparse(inputs) else to_numpy(inputs)
    rows = rows.reshape(len(rows), -1)
    # Amplitude embedding gives each row the length 1.
    rows = np.hstack([rows, rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)])
    return np.hstack([rows.real, rows.imag], dtype=float)
