"""Does the model beat classical models that get the same rows?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from ...studies.arms import BASELINE, Arm
from ...studies.baselines import default_baselines
from ...studies.results import Results
from ...studies.study import Study
from ...studies.uncertainty import LEVEL
from ...studies.verdicts import Answer, Finding, listed
from .question import Section
from .rivals import gain_text, margin_for

_NO_BASELINES = {
    "kernel": "a precomputed kernel hides the features from classical models. Audit a model that "
    "computes its own kernel, such as SVC(kernel=function), on the features.",
    "other": "this kind of input has no default baselines. Pass yours as baselines={name: model}.",
}


@dataclass(frozen=True)
class BeatsBaselines:
    """`baselines` are the user's own, by name, or None for the defaults."""

    baselines: Mapping[str, Any] | None = None

    key: ClassVar[str] = "beats_baselines"
    title: ClassVar[str] = "Does it beat classical models?"

    def arms(self, study: Study) -> Mapping[str, Arm]:
        rivals = {f"baseline {arm.name}": arm for arm in baseline_arms(study, self.baselines)}
        return {"model": study.arm(), **rivals}

    def judge(self, study: Study, results: Mapping[str, Results]) -> Section:
        model, *rivals = results.values()
        if not rivals:
            why = _NO_BASELINES.get(study.kind, _NO_BASELINES["other"])
            why = why if self.baselines is None else "no baselines were given."
            return Section(Finding("not tested", f"Not tested: {why}"))
        finding = study.doubted(judge_baselines(model, rivals), model, *rivals)
        if not (names := [rival.name for rival in rivals if rival.done]):
            return Section(finding)
        methods = f"We compared it on the same splits with {listed(names)}"
        if self.baselines is None and study.kind != "states":
            methods += ", each tuned by cross-validation within its training rows"
        if len(names) > 1:
            methods += ". Claims against the model were Bonferroni-corrected for their number"
        return Section(finding, f"{methods}.", rivals=rivals)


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
