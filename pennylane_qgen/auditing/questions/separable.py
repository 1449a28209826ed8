"""The rivals without entanglement: the twin, and the replay without correlations.

They are classical models too, so two questions ask for them, and they are made only once.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from ..._checks import to_numpy
from ...datasets.rows import take_rows
from ...devices import seeded
from ...devices.noise.insertion import with_noise
from ...devices.rewriting import without_mid_measurements
from ...devices.running import answered, transformed
from ...devices.scope import current
from ...studies.arms import TWIN, Arm
from ...studies.building import Builder
from ...studies.replays import Replay, Replayed, Trained
from ...studies.results import Results
from ...studies.study import Study
from ..circuits.bit_logic import by_bit_logic
from ..circuits.fusion import respelled
from ..circuits.product_states import ProductState
from ..circuits.watching import check_reachable, obstacle, on_numbers
from ..twin import WithoutEntanglement
from .rivals import obstacle_of

TWIN_NAME = "twin without entanglement"
OWN_TWIN = "pass a model without entangling gates as twin=."

_REPLAY, _NOISY_REPLAY = "replay without correlations", "noisy replay without correlations"
_PROBED_ROWS = 8
_UNTRAINED = (
    "The twin ran no circuit in training, so it may have learned from results that were computed "
    f"with the gates. To be sure, {OWN_TWIN}"
)
_BLIND = (
    "No input reaches the twin's measured qubits, so it doesn't show what the model could learn "
    f"without its entangling gates. To be sure, {OWN_TWIN}"
)


@dataclass(frozen=True)
class SeparableRivals:
    """`twin` is the user's own, None to build one, or False for none."""

    twin: Builder | Literal[False] | None = None

    def arms(self, study: Study) -> dict[str, Arm]:
        replays: dict[str, Replay] = {_REPLAY: _without_correlations, _NOISY_REPLAY: _with_noise}
        arms = {}
        if self.twin is None:
            # It is trained after the model, which has then shown whether it has a cache to spoil.
            replays[TWIN_NAME] = partial(_trained_twin, study.model.model)
        elif self.twin:
            arms["twin"] = study.rival(TWIN_NAME, self.twin, TWIN)
        return arms | {"replayed": study.arm(replays=replays, records={"obstacle": obstacle})}

    def twins(self, results: Mapping[str, Results]) -> list[Results]:
        """The twin, if there is one, from the results of `arms`."""
        if self.twin:
            return [results["twin"]]
        if self.twin is False or obstacle_of(model := results["replayed"]):
            return []
        twin = model.only(trial for trial, _ in model.done).replay(TWIN_NAME)
        return [Results(replace(twin.arm, role=TWIN), twin.outcomes)]

    def replays(self, results: Mapping[str, Results]) -> list[Results]:
        """If the circuits were reached: the replay, and then the same under any added noise."""
        if obstacle_of(model := results["replayed"]):
            return []
        # Noise keeps gates from fusing, so either of the two may be the better rival.
        has_noise = any(model.replay(_REPLAY).noted("has_noise"))
        names = [_REPLAY, _NOISY_REPLAY] if has_noise else [_REPLAY]
        return [model.replay(name) for name in names]


def doubts_about(twin: Results) -> list[str]:
    """Why a win over a twin that we built may show nothing."""
    if 0 in twin.noted("circuits_in_fit"):
        return [_UNTRAINED]
    return [_BLIND] if any(twin.noted("is_blind")) else []


def is_exact(replay: Results) -> bool:
    """Whether no result depended on a correlation that the replay dropped."""
    return not replay.failed and all(replay.noted("is_exact"))


@contextmanager
def _trained_twin(model: Any, trained: Trained) -> Iterator[Replayed]:
    check_reachable(trained)
    inputs = take_rows(trained.train.inputs, np.arange(len(trained.train)))
    with transformed(respelled):
        twin = WithoutEntanglement(model, trained.seed).fit(inputs, trained.train.labels.copy())
        notes = {"circuits_in_fit": twin.circuit_counts_["circuits"]}
        yield Replayed(twin, notes, is_new_fit=True)
        # Circuits that the replay can't run make the replay fail, which stops a "yes" anyway.
        with suppress(Exception):
            notes["is_blind"] = _ignores_inputs(twin, trained)
    notes |= twin.circuit_counts_


def _ignores_inputs(twin: WithoutEntanglement, trained: Trained) -> bool:
    """Whether its circuits give the same results when the rows change places."""

    def results_for(rows: np.ndarray) -> np.ndarray:
        found: list[np.ndarray] = []

        def run(tape: QuantumScript) -> Any:
            results = ProductState().run(tape)
            found.extend(map(np.ravel, qml.pytrees.flatten(results)[0]))
            return results

        with seeded(trained.seed), answered(partial(on_numbers, run)):
            # Reading the result waits for any compiled code to finish.
            to_numpy(twin.predict(take_rows(trained.tested.inputs, rows)))
        return np.concatenate(found)

    rows = np.arange(min(_PROBED_ROWS, len(trained.tested)))
    return len(rows) > 1 and np.allclose(results_for(rows), results_for(np.roll(rows, 1)), 0, 1e-6)


@contextmanager
def _without_correlations(trained: Trained) -> Iterator[Replayed]:
    check_reachable(trained)
    notes = {"is_exact": True, "hides_layers": False, "passes_bits": False, "has_noise": False}

    def run(tape: QuantumScript) -> Any:
        results = (state := ProductState()).run(tape)
        if not state.is_exact and (exact := by_bit_logic(tape)) is not None:
            notes["passes_bits"] = True
            return exact
        notes["is_exact"] &= bool(state.is_exact)
        notes["hides_layers"] |= state.hides_layers
        return results

    def answer(tape: QuantumScript, usual: Any) -> Any:
        notes["has_noise"] |= bool(current().skipped_noise)
        return on_numbers(run, tape, usual)

    with answered(answer):
        yield Replayed(notes=notes)


@contextmanager
def _with_noise(trained: Trained) -> Iterator[None]:
    """A head that was trained on noisy results may misread clean ones."""
    check_reachable(trained)

    def run(noise: qml.NoiseModel, tape: QuantumScript) -> Any:
        tapes, join = with_noise(without_mid_measurements(tape), noise, must_match=False)
        return join([ProductState().run(each) for each in tapes])

    def answer(tape: QuantumScript, usual: Any) -> Any:
        if not (noise := current().skipped_noise):
            raise ValueError("one of its circuits has no added noise")
        return on_numbers(partial(run, noise), tape, usual)

    with answered(answer):
        yield
