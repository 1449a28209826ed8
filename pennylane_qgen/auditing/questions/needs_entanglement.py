"""Does the model beat its twin without entangling gates, and its replay without correlations?"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pennylane.tape import QuantumScript

from ...datasets.rows import take_rows
from ...devices.running import answered, transformed
from ...studies.arms import TWIN, Arm
from ...studies.replays import Replayed, Trained
from ...studies.results import Results
from ...studies.study import Study
from ...studies.uncertainty import LEVEL
from ...studies.verdicts import Answer, Finding
from ..circuits.bit_logic import by_bit_logic
from ..circuits.fusion import respelled
from ..circuits.product_states import ProductState
from ..circuits.watching import NONE_SEEN, check_reachable, obstacle, on_numbers
from ..twin import WithoutEntanglement
from .question import Section
from .rivals import gain_text, margin_for, obstacle_of

TWIN_NAME, _REPLAY = "twin without entanglement", "replay without correlations"
_BUILT = (
    "To test the role of entanglement, we removed the model's multi-qubit gates and trained it "
    "again on the same splits (Bowles, Ahmed and Schuld, arXiv:2403.07059)."
)
_GIVEN = "To test the role of entanglement, we trained a separable twin on the same splits."
_REPLAYED = (
    " We also replayed each trained model with every qubit keeping only its own reduced state "
    "after each multi-qubit gate, and required a win over both. Neighbouring gates on the same "
    "qubits counted as one."
)
_OWN_TWIN = "pass a model without entangling gates as twin=."
_BLIND = (
    "But its entangling layers fuse into single gates, as any circuit on two qubits does, and each "
    "qubit's own state then gives its results exactly."
)
_UNTRAINED = (
    "But the twin ran no circuit in training, so it may have learned from results that were "
    f"computed with the gates. To be sure, {_OWN_TWIN}"
)
_UNREACHED = (
    "Not tested: no PennyLane circuit ran when the model predicted, so no gates could be removed. "
    f"Have its fit and predict call the QNodes, without a cache, or {_OWN_TWIN} To audit a Qiskit "
    "circuit, load it with qml.from_qiskit, as the manual's page “Models from Qiskit and "
    "elsewhere” shows."
)


@dataclass(frozen=True)
class NeedsEntanglement:
    """`twin` is the user's own, None to build one, or False for none."""

    twin: Any = None

    key: ClassVar[str] = "needs_entanglement"
    title: ClassVar[str] = "Does it need entanglement?"

    def arms(self, study: Study) -> Mapping[str, Arm]:
        if self.twin is False:
            return {}
        replays, arms = {_REPLAY: without_correlations}, {}
        if self.twin is None:
            # It is trained after the model, which has then shown whether it has a cache to spoil.
            replays[TWIN_NAME] = partial(trained_twin, study.model.model)
        else:
            arms["twin"] = study.rival(TWIN_NAME, self.twin, TWIN)
        return arms | {"model": study.arm(replays=replays, records={"obstacle": obstacle})}

    def judge(self, study: Study, results: Mapping[str, Results]) -> Section:
        if not results:
            return _not_tested("Not tested: the twin was turned off with twin=False.")
        model, is_own = results["model"], "twin" in results
        twin = results["twin"] if is_own else model.replay(TWIN_NAME)
        twin = Results(replace(twin.arm, role=TWIN), twin.outcomes)
        reason = obstacle_of(model)
        if reason and not is_own:
            sentence = f"Not tested: {reason}. Change that, or {_OWN_TWIN}"
            return _not_tested(_UNREACHED if reason == NONE_SEEN else sentence)
        if model.gain_over(twin) is None:
            advice = _OWN_TWIN.capitalize()
            return _not_tested(f"Not tested: the twin failed ({twin.first_error}). {advice}")
        rivals = [twin] if reason else [twin, model.replay(_REPLAY)]
        finding = judge_entanglement(model, rivals)
        if finding.answer == "not tested":
            return Section(finding)
        if is_own:
            remark = " The twin was supplied by the user, and not checked for entanglement."
            finding = replace(finding, sentence=finding.sentence + remark)
        methods = (_GIVEN if is_own else _BUILT) + ("" if reason else _REPLAYED)
        return Section(study.doubted(finding, model, *rivals), methods, rivals=rivals)


@contextmanager
def trained_twin(model: Any, trained: Trained) -> Iterator[Replayed]:
    check_reachable(trained)
    inputs = take_rows(trained.train.inputs, np.arange(len(trained.train)))
    with transformed(respelled):
        twin = WithoutEntanglement(model, trained.seed).fit(inputs, trained.train.labels.copy())
        replayed = Replayed(twin, {"circuits_in_fit": twin.circuit_counts_["circuits"]})
        yield replayed
    replayed.notes |= twin.circuit_counts_


@contextmanager
def without_correlations(trained: Trained) -> Iterator[Replayed]:
    check_reachable(trained)
    replayed = Replayed(notes={"is_exact": True, "hides_layers": False, "passes_bits": False})

    def run(tape: QuantumScript) -> Any:
        results = (state := ProductState()).run(tape)
        if not state.is_exact and (exact := by_bit_logic(tape)) is not None:
            replayed.notes["passes_bits"] = True
            return exact
        replayed.notes["is_exact"] &= bool(state.is_exact)
        replayed.notes["hides_layers"] |= state.hides_layers
        return results

    with answered(partial(on_numbers, run)):
        yield replayed


def judge_entanglement(model: Results, rivals: list[Results]) -> Finding:
    """The twin comes first. It wins only by beating each, and one that does as well gives "no"."""
    twin, replay = rivals[0], rivals[-1]
    compared = {rival: gain for rival in rivals if (gain := model.gain_over(rival))}
    is_exact = not replay.failed and all(replay.noted("is_exact") or [False])
    is_blind = is_exact and any(replay.noted("hides_layers"))
    if is_blind:
        compared, is_exact = {twin: compared[twin]}, False
    removed, has_states = twin.noted("removed_gates"), any(twin.noted("input_states"))
    if removed and not any(removed) and has_states and not is_exact:
        return Finding(
            "not tested",
            "Not tested: its only entanglement is in its input states, as from amplitude "
            "embedding, and those are kept. Pass a model with separable inputs as twin=.",
        )
    margin, level = margin_for(model), LEVEL / len(compared)
    closest = min(compared, key=lambda each: compared[each].interval().low)
    clearest = min(compared, key=lambda each: compared[each].interval(level).high)
    answer: Answer = "no"
    opening, closing = "It does not need entanglement", ""
    if removed and not any(removed) and not has_states:
        shown, closing = twin, "Its circuits have no entangling gates to remove."
    elif is_exact:
        shown = replay
        closing = "Each qubit's own state is enough to give its circuits' results exactly."
        if any(replay.noted("passes_bits")):
            closing = "Its qubits pass only bits to each other, as they could without entanglement."
    elif compared[closest].interval().low > 0:
        answer, shown, opening = "yes", closest, "It needs its entangling gates"
        closing = (
            "The twin may also have fewer weights, and its measured qubits may see less of the "
            "input, so this does not show that no separable model could do as well."
        )
        if is_blind or 0 in twin.noted("circuits_in_fit"):
            answer, opening = "unclear", "It has not been shown to need entanglement"
            closing = _BLIND if is_blind else _UNTRAINED
    elif (most := compared[clearest].interval(level).high) < margin:
        shown = clearest
        closing = "That does better." if most < 0 else f"Any gain is below {margin:.2g}."
    else:
        answer, shown, opening = "unclear", closest, "It has not been shown to need entanglement"
    gain = compared[shown]
    p_value = max(g.p_value for g in compared.values()) if answer == "yes" else gain.p_value
    sentence = f"{opening}: {gain_text(model, shown, gain, p_value)}. {closing}".rstrip()
    if has_states and not is_exact:
        sentence += " The twin's input states kept whatever entanglement they have."
    return Finding.of(answer, sentence, gain.interval(), p_value)


def _not_tested(sentence: str) -> Section:
    return Section(Finding("not tested", sentence))
