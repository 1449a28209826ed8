"""The rivals without entanglement: the twin, and the replay without correlations.

They are classical models too, so two questions ask for them, and they are made only once.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from ...datasets.rows import take_rows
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
from ..circuits.imitation import some_rows
from ..circuits.product_states import ProductState
from ..circuits.readout import is_read_by_qubit
from ..circuits.undoing import MOST_WIRES, undoes_entanglement
from ..circuits.watching import check_reachable, has_added_noise, obstacle, on_numbers
from ..lost_inputs import loses_inputs
from ..twin import WithoutEntanglement
from .rivals import obstacle_of

TWIN_NAME = "twin without entanglement"
OWN_TWIN = "pass a model without entangling gates as twin=."

_REPLAY, _NOISY_REPLAY = "replay without correlations", "noisy replay without correlations"
_UNTRAINED = (
    "The twin ran no circuit in training, so it may have learned from results that were computed "
    f"with the gates. To be sure, {OWN_TWIN}"
)
_LOST = (
    "Some of what enters its circuits never reaches the twin's results, so the twin has lost more "
    f"than entanglement. To be sure, {OWN_TWIN}"
)
_UNCHECKED = "Whether the twin sees all that enters its circuits is not known ({}). To be sure, "
_UNDONE = (
    "Its circuits entangle a qubit and later undo that, as when gates cancel or a circuit is "
    "mirrored, and the replay without correlations can't follow them. Leave out any gates that "
    "do nothing together."
)
_JOINT = (
    "An observable of its circuits can't be read one qubit at a time, so it holds entangling gates "
    f"of its own, which may cancel the circuit's. Write them as gates, or {OWN_TWIN}"
)
_TOO_WIDE = (
    f"On more than {MOST_WIRES} qubits, the audit can't check that its gates don't cancel. To be "
    f"sure, {OWN_TWIN}"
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
        has_noise = any(_NOISY_REPLAY in outcome.replays for _, outcome in model.done)
        names = [_REPLAY, _NOISY_REPLAY] if has_noise else [_REPLAY]
        return [model.replay(name) for name in names]


def doubts_about(twin: Results, replays: Sequence[Results]) -> list[str]:
    """Why a win over these rivals may show nothing: they may lack more than entanglement."""
    doubts = [*dict.fromkeys(filter(None, twin.noted("handicap")))]
    undoes = replays[0].noted("undoes") if replays else []
    if any(undoes):
        return [*doubts, _UNDONE]
    if not (replays and twin.noted("handicap")):
        # The user vouches for a twin of their own.
        return doubts
    doubts += [_JOINT] if any(replays[0].noted("reads_jointly")) else []
    return [*doubts, _TOO_WIDE] if None in undoes else doubts


def is_exact(replay: Results) -> bool:
    """Whether no result depended on a correlation that the replay dropped."""
    return not replay.failed and all(replay.noted("is_exact"))


@contextmanager
def _trained_twin(model: Any, trained: Trained) -> Iterator[Replayed]:
    check_reachable(trained)
    inputs = take_rows(trained.train.inputs, np.arange(len(trained.train)))
    with transformed(respelled):
        twin = WithoutEntanglement(model, trained.seed)
        twin.fit(inputs, trained.train.labels.copy(), trained.train.groups)
        notes: dict[str, Any] = {"handicap": _handicap(twin, trained)}
        yield Replayed(twin, notes, is_new_fit=True)
    notes |= twin.circuit_counts_


def _handicap(twin: WithoutEntanglement, trained: Trained) -> str:
    """What a twin that was just trained may have lost besides entanglement, or else nothing."""
    if not twin.circuit_counts_["circuits"]:
        return _UNTRAINED
    try:
        return _LOST if loses_inputs(twin.model_, some_rows(trained).inputs) else ""
    except Exception as error:
        return _UNCHECKED.format(str(error).partition("\n")[0].rstrip(".")) + OWN_TWIN


@contextmanager
def _without_correlations(trained: Trained) -> Iterator[Replayed]:
    check_reachable(trained)
    notes: dict[str, Any] = {"is_exact": True, "hides_layers": False, "passes_bits": False}
    inexact: list[QuantumScript] = []

    def run(tape: QuantumScript) -> Any:
        results = (state := ProductState()).run(tape)
        if not state.is_exact and (exact := by_bit_logic(tape)) is not None:
            notes["passes_bits"] = True
            return exact
        notes["is_exact"] &= bool(state.is_exact)
        notes["hides_layers"] |= state.hides_layers
        inexact.extend([] if state.is_exact else [tape])
        return results

    with answered(partial(on_numbers, run)):
        yield Replayed(notes=notes)
    notes["undoes"] = undoes_entanglement(inexact)
    read = (mp.obs for tape in inexact for mp in tape.measurements)
    notes["reads_jointly"] = not all(map(is_read_by_qubit, read))


def _with_noise(trained: Trained) -> AbstractContextManager | None:
    """A head that was trained on noisy results may misread clean ones."""
    if obstacle(trained) or not has_added_noise(trained):
        return None

    def run(noise: qml.NoiseModel | None, tape: QuantumScript) -> Any:
        if not noise:
            return ProductState().run(tape)
        tapes, join = with_noise(without_mid_measurements(tape), noise, must_match=False)
        return join([ProductState().run(each) for each in tapes])

    def answer(tape: QuantumScript, usual: Any) -> Any:
        return on_numbers(partial(run, current().skipped_noise), tape, usual)

    return answered(answer)
