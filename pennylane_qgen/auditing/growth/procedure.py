"""`scaling`: fit a family of models at several sizes, and see what changes exponentially."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.svm import SVC, SVR

from ..._checks import check_count
from ..._files import PathLike
from ...models import Model, QuantumKernel
from ...studies.running import Running, run_arms
from ...studies.study import Study
from ...sweeps import Workers
from ...training import Classifier, Regressor
from .quantities import measure
from .result import Scaling
from .trends import FEWEST_SIZES, QUANTITIES, judge_trend


def scaling(
    family: Callable[[int], Any],
    data: Any,
    qubits: Iterable[int],
    *,
    repeats: int = 3,
    n_train: int | None = None,
    target: str | None = None,
    seed: int = 0,
    executor: Workers = None,
    out: PathLike | None = None,
    progress: bool | None = None,
) -> Scaling:
    """Ask what happens to a model as it gets more qubits.

    At each size it measures the variance of the gradient at initial weights. After a fit, it
    measures the variance of the circuits' outputs or of the kernel over unseen rows, and the shots
    and the Pauli terms that keep the predictions. The models must run on an exact simulator.

    Args:
        family: A function from a number of qubits to anything that `audit` takes. A bare model
            gets a ``Classifier`` or a ``Regressor``, and a ``QuantumKernel`` a support vector
            machine.
        data: A task or a pair (X, y), or a function from a number of qubits to one.
        qubits: At least three sizes. It takes four to show an exponential, and more help.
        repeats: The fits at each size, at least 2. Each has its own seed and split.
        n_train, target, seed, executor, out, progress: As in `audit`.

    Returns:
        A :class:`~pennylane_qgen.auditing.Scaling`, whose ``findings`` hold the answers.
    """
    sizes = sorted({check_count("a number of qubits", n) for n in qubits})
    if len(sizes) < FEWEST_SIZES:
        raise ValueError(f"qubits must have at least {FEWEST_SIZES} sizes, but got {sizes}.")
    if not callable(family) or isinstance(family, Model | QuantumKernel):
        raise TypeError(
            "family must be a function from a number of qubits to a model, such as "
            f"lambda n: qg.models.PhaseQCNN(n), but got {type(family).__name__}."
        )
    check_count("repeats", repeats, 2)
    arms = []
    for n in sizes:
        model, rows = _estimator(family(n), target), data(n) if callable(data) else data
        options: dict[str, Any] = {"target": target, "n_train": n_train, "repeats": repeats}
        study = Study.of(model, rows, name=f"{n} qubits", seed=seed, **options)
        arms.append(study.arm(trials=study.design.trials[:repeats], records={"scaling": measure}))
    fits = []
    for n, results in zip(sizes, run_arms(arms, Running(executor, out, progress)), strict=True):
        results.require(everything=True)
        for _, outcome in results.done:
            found = {key: outcome.records["scaling"][key] for key in QUANTITIES}
            fits.append({"qubits": n, "score": outcome.tested.score, **found})
    table = pd.DataFrame(fits, dtype=float).astype({"qubits": int})
    table[["shots", "terms"]] = table[["shots", "terms"]].replace(-1, np.inf)
    by_size = table.set_index("qubits")
    findings = {key: judge_trend(each, by_size[key]) for key, each in QUANTITIES.items()}
    settings = {"family": family, "data": data, "qubits": sizes, "seed": seed, **options}
    result = Scaling(findings, table, settings)
    if out is not None:
        result.save(out)
    return result


def _estimator(model: Any, target: str | None) -> Any:
    if isinstance(model, QuantumKernel):
        return (SVR if target == "regression" else SVC)(kernel=model)
    if isinstance(model, Model):
        return (Regressor if target == "regression" else Classifier)(model, progress=False)
    return model
