"""Does the model beat classical models that get the same rows, and its own classical parts?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from ...studies.arms import BASELINE, Arm
from ...studies.baselines import default_baselines
from ...studies.results import Results
from ...studies.study import Study
from ...studies.uncertainty import LEVEL
from ...studies.verdicts import Answer, Finding, doubted, listed
from ..circuits.watching import NONE_SEEN, obstacle
from .own_parts import CHANCE, by_chance, own_parts, separability
from .question import Section
from .rivals import gain_text, margin_for, obstacle_of

_NO_BASELINES = {
    "kernel": "a precomputed kernel hides the features from classical models. Audit a model that "
    "computes its own kernel, such as SVC(kernel=function), on the features.",
    "other": "this kind of input has no default baselines. Pass yours as baselines={name: model}.",
}
_ONE_BY_ONE = (
    "Its circuits turn and read each qubit alone, which a short classical formula does too, so the "
    "win may be that of its classical steps."
)
_SEPARABLE = (
    "Each qubit's own state gives its circuits' results exactly, so it is a classical model too, "
    "and this says nothing about a quantum part."
)


@dataclass(frozen=True)
class BeatsBaselines:
    """`baselines` are the user's own, by name, or None for the defaults."""

    baselines: Mapping[str, Any] | None = None

    key: ClassVar[str] = "beats_baselines"
    title: ClassVar[str] = "Does it beat classical models?"

    def arms(self, study: Study) -> Mapping[str, Arm]:
        rivals = {f"baseline {arm.name}": arm for arm in baseline_arms(study, self.baselines)}
        if not rivals:
            return {}
        replays = {CHANCE: by_chance, **own_parts(study)}
        records = {"obstacle": obstacle, "separability": separability}
        return {"model": study.arm(replays=replays, records=records), **rivals}

    def judge(self, study: Study, results: Mapping[str, Results]) -> Section:
        if not results:
            why = _NO_BASELINES.get(study.kind, _NO_BASELINES["other"])
            why = why if self.baselines is None else "no baselines were given."
            return Section(Finding("not tested", f"Not tested: {why}"))
        model, *baselines = results.values()
        if not (names := [each.name for each in baselines if each.done]):
            return Section(judge_baselines(model, baselines))
        reason, chance = obstacle_of(model), model.replay(CHANCE)
        parts = [] if reason else [model.replay(name) for name in own_parts(study)]
        rivals = [*baselines, Results(replace(chance.arm, role=BASELINE), chance.outcomes), *parts]
        finding = _on_circuits(judge_baselines(model, rivals), model, parts, reason)
        methods = f"We compared it on the same splits with {listed(names)}"
        if self.baselines is None and study.kind != "states":
            methods += ", each tuned by cross-validation within its training rows"
        methods += ", and with a constant prediction."
        if parts:
            methods += " We also compared it with itself when each circuit gives its mean result"
            if len(parts) > 1:
                methods += ", and with linear, RBF and Fourier models of what enters its circuits"
            methods += ". We did not train its classical parts again without the circuits."
        methods += " Claims against the model were Bonferroni-corrected for the number of rivals."
        finding = study.doubted(finding, model, *rivals)
        return Section(finding, methods, rivals=rivals)


def _on_circuits(
    finding: Finding, model: Results, parts: Sequence[Results], reason: str | None
) -> Finding:
    """`finding`, with what was seen of the circuits' part in the score."""
    if reason == NONE_SEEN:
        remark = " No circuit was seen to run, so this says nothing about a quantum part."
        if brought := sorted(
            {phrase for each in model.noted("prior_knowledge") for phrase in each}
        ):
            remark += f" It starts from {' and '.join(brought)}, which the baselines lack."
        return replace(finding, sentence=finding.sentence + remark)
    if reason:
        return doubted(finding, [], [f"It was not set against its own classical parts: {reason}."])
    counts = [count for part in parts for count in part.noted("n_inputs")]
    if counts and not any(counts):
        return doubted(finding, [], ["Nothing that enters its circuits depends on the input."])
    seen = model.recorded("separability")
    if finding.answer != "yes" or not all(each.get("is_exact") for each in seen):
        return finding
    if not any(each["joins_qubits"] for each in seen):
        return doubted(finding, [], [_ONE_BY_ONE])
    return replace(finding, sentence=f"{finding.sentence} {_SEPARABLE}")


def baseline_arms(study: Study, baselines: Mapping[str, Any] | None) -> list[Arm]:
    """The user's baselines, or with None the defaults for this kind of data."""
    if baselines is None:
        baselines = default_baselines(study.kind, study.scorer.deciding, study.target.name)
    if not isinstance(baselines, Mapping):
        raise TypeError(
            f"baselines must be a dict from names to models, but got {type(baselines).__name__}."
        )
    return [study.rival(str(name), model, BASELINE) for name, model in baselines.items()]


def judge_baselines(model: Results, rivals: Sequence[Results]) -> Finding:
    """It wins only by beating each. It loses by losing to any, so that level is shared out."""
    compared = {rival: gain for rival in rivals if (gain := model.gain_over(rival))}
    if not compared:
        errors = "; ".join(f"{rival.name} failed ({rival.first_error})" for rival in rivals)
        return Finding("not tested", f"Not tested: {errors}.")
    n, level, margin = len(compared), LEVEL / len(compared), margin_for(model)
    best = min(compared, key=lambda each: compared[each].estimate)
    p_value, closing = compared[best].p_value, ""
    answer: Answer
    clearest = min(compared, key=lambda each: compared[each].interval(level).high)
    if all(each.interval().low > 0 for each in compared.values()):
        answer, p_value = "yes", max(each.p_value for each in compared.values())
        opening = f"It beats {'every baseline' if n > 1 else 'the baseline'}"
    elif (most := compared[clearest].interval(level).high) < margin:
        best = best if compared[best].interval(level).high < 0 else clearest
        answer, p_value = "no", compared[best].p_value
        opening = "It does not beat the baselines"
        closing = f" Any gain over {best.name} is below {margin:.2g}."
        if most < 0:
            opening, p_value = "It loses to a baseline", n * p_value
            closing = f" The p-value is corrected for {n} baselines." if n > 1 else ""
    else:
        # The sentence shows the comparison that stands in the way of a "yes".
        best = min(compared, key=lambda each: compared[each].interval().low)
        answer, opening = "unclear", "It has not been shown to beat the baselines"
        p_value = compared[best].p_value
    sentence = f"{opening}: {gain_text(model, best, compared[best], p_value)}.{closing}"
    return Finding.of(answer, sentence, compared[best].interval(), p_value)
