"""The rivals that are made from a trained model's own classical parts, and chance."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from pennylane.tape import QuantumScript
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ..._checks import to_numpy
from ...datasets.rows import take_rows
from ...devices.running import answered
from ...studies.baselines import chance, on_circuit_inputs
from ...studies.replays import Replay, Replayed, Trained
from ...studies.study import Study
from ..circuits.cutting_off import cut_off
from ..circuits.inputs import circuit_inputs
from ..circuits.product_states import ProductState
from ..circuits.watching import check_reachable, obstacle, on_numbers

CHANCE, CUT_OFF = "chance", "model with its circuits cut off"
_PROBED_ROWS = 4

_inputs: WeakKeyDictionary[Trained, list[np.ndarray]] = WeakKeyDictionary()


def own_parts(study: Study) -> dict[str, Replay]:
    """By name. They fail if the model's circuits can't be reached."""
    replays: dict[str, Replay] = {CUT_OFF: _without_circuits}
    # States enter a circuit as they are, and the baselines already get those.
    if study.kind != "states":
        for name in on_circuit_inputs(None, study.target.name):
            replays[f"{name} on its circuits' inputs"] = partial(_on_inputs, name)
    return replays


def separability(trained: Trained) -> dict[str, bool]:
    """Whether each qubit's own state gives the results of some test rows, and if qubits meet."""
    if obstacle(trained):
        return {}
    assert trained.test is not None
    found = {"is_exact": True, "joins_qubits": False}

    def run(tape: QuantumScript) -> Any:
        results = (state := ProductState()).run(tape)
        found["is_exact"] &= bool(state.is_exact) and not state.hides_layers
        found["joins_qubits"] |= state.joins_qubits
        return results

    rows = take_rows(trained.test.inputs, np.arange(min(_PROBED_ROWS, len(trained.test))))
    try:
        with answered(partial(on_numbers, run)):
            # Reading the result waits for any compiled code to finish.
            to_numpy(trained.model.predict(rows))
    except Exception:
        # The replay takes neither every gate nor every measurement.
        return {}
    return found


@contextmanager
def by_chance(trained: Trained) -> Iterator[Replayed]:
    yield Replayed(_chance(trained))


@contextmanager
def _without_circuits(trained: Trained) -> Iterator[None]:
    check_reachable(trained)
    assert trained.test is not None
    with cut_off(trained.model, trained.test.inputs):
        yield


@contextmanager
def _on_inputs(name: str, trained: Trained) -> Iterator[Replayed]:
    check_reachable(trained)
    assert trained.test is not None
    if trained not in _inputs:
        _inputs[trained] = circuit_inputs(trained.model, trained.train.inputs, trained.test.inputs)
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
