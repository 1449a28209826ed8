"""The rivals that are made from a trained model's own classical parts, and chance."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ...studies.baselines import chance, on_circuit_inputs
from ...studies.replays import Replay, Replayed, Trained
from ...studies.study import Study
from ..circuits.cutting_off import cut_off
from ..circuits.inputs import circuit_inputs
from ..circuits.watching import check_reachable

CHANCE = "chance"

_inputs: WeakKeyDictionary[Trained, list[np.ndarray]] = WeakKeyDictionary()


def own_parts(study: Study) -> dict[str, Replay]:
    """By name. They fail if the model's circuits can't be reached."""
    replays: dict[str, Replay] = {"model with its circuits cut off": _without_circuits}
    # States enter a circuit as they are, and the baselines already get those.
    if study.kind != "states":
        for name in on_circuit_inputs(None, study.target.name):
            replays[f"{name} on its circuits' inputs"] = partial(_on_inputs, name)
    return replays


@contextmanager
def by_chance(trained: Trained) -> Iterator[Replayed]:
    yield Replayed(_chance(trained))


@contextmanager
def _without_circuits(trained: Trained) -> Iterator[None]:
    check_reachable(trained)
    with cut_off(trained.model, trained.tested.inputs):
        yield


@contextmanager
def _on_inputs(name: str, trained: Trained) -> Iterator[Replayed]:
    check_reachable(trained)
    if trained not in _inputs:
        rows = trained.train.inputs, trained.tested.inputs
        _inputs[trained] = circuit_inputs(trained.model, *rows)
    train, test = _inputs[trained]
    if not train.size:
        yield Replayed(_chance(trained), {"n_inputs": 0})
        return
    baseline = on_circuit_inputs(trained.scorer.deciding, trained.scorer.target.name)[name]
    # It is only asked about the test rows, whose features are at hand.
    model = make_pipeline(
        FunctionTransformer(lambda _: test), baseline.fit(train, trained.train.labels)
    )
    yield Replayed(model, {"n_inputs": train.shape[1]})


def _chance(trained: Trained) -> Any:
    model = chance(trained.scorer.deciding, trained.scorer.target.name)
    return model.fit(trained.train.inputs, trained.train.labels)
