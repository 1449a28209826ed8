"""Does the model beat its twin without entangling gates, and its replay without correlations?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from ...studies.arms import Arm
from ...studies.results import Results
from ...studies.study import Study
from ...studies.uncertainty import LEVEL
from ...studies.verdicts import Answer, Finding
from ..circuits.watching import NONE_SEEN
from .question import Section
from .rivals import gain_text, margin_for, not_tested, obstacle_of
from .separable import OWN_TWIN, SeparableRivals, doubts_about, is_exact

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
_FUSED = (
    "Its entangling layers fuse into single gates, as any circuit on two qubits does, and each "
    "qubit's own state then gives its results exactly."
)
_UNREACHED = (
    "no PennyLane circuit ran when the model predicted, so no gates could be removed. "
    f"Have its fit and predict call the QNodes, without a cache, or {OWN_TWIN} To audit a Qiskit "
    "circuit, load it with qml.from_qiskit, as the manual's page “Models from Qiskit and "
    "elsewhere” shows."
)
_ONLY_INPUTS = (
    "its only entanglement is in its input states, as from amplitude embedding, and those are "
    "kept. Pass a model with separable inputs as twin=."
)


@dataclass(frozen=True)
class NeedsEntanglement:
    separable: SeparableRivals

    key: ClassVar[str] = "needs_entanglement"
    title: ClassVar[str] = "Does it need entanglement?"

    def arms(self, study: Study) -> Mapping[str, Arm]:
        return {} if self.separable.twin is False else self.separable.arms(study)

    def judge(self, study: Study, results: Mapping[str, Results]) -> Section:
        if not results:
            return Section(not_tested("the twin was turned off with twin=False."))
        model, replays = results["replayed"], self.separable.replays(results)
        if not (twins := self.separable.twins(results)):
            reason = obstacle_of(model)
            why = _UNREACHED if reason == NONE_SEEN else f"{reason}. Change that, or {OWN_TWIN}"
            return Section(not_tested(why))
        if model.gain_over(twin := twins[0]) is None:
            why = f"the twin failed ({twin.first_error}). {OWN_TWIN.capitalize()}"
            return Section(not_tested(why), rivals=twins)
        finding = _judged(model, twin, replays)
        if finding.answer == "not tested":
            return Section(finding, rivals=twins)
        if self.separable.twin:
            remark = " The twin was supplied by the user, and not checked for entanglement."
            finding = replace(finding, sentence=finding.sentence + remark)
        methods = (_GIVEN if self.separable.twin else _BUILT) + (_REPLAYED if replays else "")
        rivals = [twin, *replays]
        return Section(study.doubted(finding, model, *rivals), methods, rivals=rivals)


def _judged(model: Results, twin: Results, replays: Sequence[Results]) -> Finding:
    """It wins only by beating each rival, and one that does as well gives "no"."""
    is_separable, doubts = bool(replays) and is_exact(replays[0]), doubts_about(twin, replays)
    if is_separable and any(replays[0].noted("hides_layers")):
        replays, is_separable, doubts = [], False, [_FUSED]
    compared = {rival: gain for rival in (twin, *replays) if (gain := model.gain_over(rival))}
    removed, has_states = twin.noted("removed_gates"), any(twin.noted("input_states"))
    is_unchanged = bool(removed) and not any(removed)
    if is_unchanged and has_states and not is_separable:
        return not_tested(_ONLY_INPUTS)
    margin, level = margin_for(model), LEVEL / len(compared)
    closest = min(compared, key=lambda each: compared[each].interval().low)
    clearest = min(compared, key=lambda each: compared[each].interval(level).high)
    answer: Answer = "no"
    opening, closing = "It does not need entanglement", ""
    if is_unchanged and not has_states:
        shown, closing = twin, "Its circuits have no entangling gates to remove."
    elif is_separable:
        shown = replays[0]
        closing = "Each qubit's own state is enough to give its circuits' results exactly."
        if any(shown.noted("passes_bits")):
            closing = "Its qubits pass only bits to each other, as they could without entanglement."
    elif compared[closest].interval().low > 0:
        answer, shown, opening = "yes", closest, "It needs its entangling gates"
        closing = (
            "The twin may also have fewer weights, so this does not show that no separable model "
            "could do as well."
        )
        if doubts:
            answer, opening = "unclear", "It has not been shown to need entanglement"
            closing = " ".join(doubts)
    elif (most := compared[clearest].interval(level).high) < margin:
        shown = clearest
        closing = "That does better." if most < 0 else f"Any gain is below {margin:.2g}."
    else:
        answer, shown, opening = "unclear", closest, "It has not been shown to need entanglement"
    gain = compared[shown]
    p_value = max(g.p_value for g in compared.values()) if answer == "yes" else gain.p_value
    sentence = f"{opening}: {gain_text(model, shown, gain, p_value)}. {closing}".rstrip()
    if has_states and not is_separable:
        sentence += (
            " The twin's input states kept whatever entanglement they have, and it sees only their "
            "measured qubits."
        )
    return Finding.of(answer, sentence, gain.interval(), p_value)
