"""Does the model beat its twin, which has no entangling gates?"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import pandas as pd

from ...studies.arms import TWIN, Arm
from ...studies.building import Builder
from ...studies.replays import Trained
from ...studies.results import Results
from ...studies.study import Study
from ...studies.verdicts import Answer, Finding
from ..twin import WithoutEntanglement
from .question import Section
from .rivals import gain_text, margin_for

_NAME = "twin without entanglement"
_BUILT = (
    "To test the role of entanglement, we removed the model's multi-qubit gates and trained it "
    "again on the same splits (Bowles, Ahmed and Schuld, arXiv:2403.07059)."
)
_GIVEN = "To test the role of entanglement, we trained a separable twin on the same splits."


@dataclass(frozen=True)
class NeedsEntanglement:
    """`twin` is the user's own, None to build one, or False for none."""

    twin: Any = None

    key: ClassVar[str] = "needs_entanglement"
    title: ClassVar[str] = "Does it need entanglement?"

    def arms(self, study: Study) -> Mapping[str, Arm]:
        if self.twin is False:
            return {}
        twin = self.twin
        if twin is None:
            twin = Builder(
                partial(WithoutEntanglement, study.model.model), study.model.takes_kernel
            )
        arm = study.rival(_NAME, twin, TWIN, records={"circuits": _circuit_counts})
        return {"model": study.arm(), "twin": arm}

    def judge(self, study: Study, results: Mapping[str, Results]) -> Section:
        if not results:
            return Section(
                Finding("not tested", "Not tested: the twin was turned off with twin=False.")
            )
        model, twin = results["model"], results["twin"]
        finding = study.doubted(judge_entanglement(model, twin), model, twin)
        if finding.answer == "not tested":
            return Section(finding)
        return Section(finding, _BUILT if self.twin is None else _GIVEN, rivals=[twin])


def _circuit_counts(trained: Trained) -> dict[str, int]:
    return getattr(trained.model, "circuit_counts_", {})


def judge_entanglement(model: Results, twin: Results) -> Finding:
    if (difference := model.gain_over(twin)) is None:
        advice = "Pass a model without entangling gates as twin=."
        return Finding("not tested", f"Not tested: the twin failed ({twin.first_error}). {advice}")
    counts = pd.DataFrame(twin.recorded("circuits")).sum()
    if counts.get("circuits") == 0:
        return Finding(
            "not tested",
            "Not tested: the model ran no PennyLane circuit that the audit could reach, so no "
            "gates could be removed. Have its fit and predict call the QNodes, or pass a model "
            "without entangling gates as twin=. To audit a Qiskit circuit, load it with "
            "qml.from_qiskit, as the manual's page “Models from Qiskit and elsewhere” shows.",
        )
    if counts.get("removed_gates") == 0 and counts["input_states"]:
        return Finding(
            "not tested",
            "Not tested: its only entanglement is in its input states, as from amplitude "
            "embedding, and those are kept. Pass a model with separable inputs as twin=.",
        )
    found, margin = difference.interval(), margin_for(model)
    gain = gain_text(model, twin, difference, difference.p_value)
    answer: Answer
    if counts.get("removed_gates") == 0:
        answer = "no"
        sentence = "It does not need entanglement: its circuits have no entangling gates to remove."
    elif found.low > 0:
        answer, sentence = "yes", f"It needs its entangling gates: {gain}."
        sentence += (
            " The twin may also have fewer weights, and its measured qubits may see less of the "
            "input, so this does not show that entanglement itself is the cause."
        )
    elif found.high < margin:
        answer = "no"
        closing = "The twin does better" if found.high < 0 else f"Any gain is below {margin:.2g}"
        sentence = f"It does not need entanglement: {gain}. {closing}."
    else:
        answer, sentence = "unclear", f"It has not been shown to need entanglement: {gain}."
    if "circuits" not in counts:
        sentence += " The twin was supplied by the user, and not checked for entanglement."
    elif counts["input_states"]:
        sentence += " The twin's input states kept whatever entanglement they have."
    return Finding.of(answer, sentence, found, difference.p_value)
