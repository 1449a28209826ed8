"""Does the model beat classical models that get the same rows, and classical versions of itself?"""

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
from .out_of_order import OUT_OF_ORDER, out_of_order, uses_earlier_rows
from .own_parts import CHANCE, by_chance, own_parts
from .question import Section
from .rivals import gain_text, margin_for, not_tested, obstacle_of
from .separable import SeparableRivals, doubts_about, is_exact

_NO_BASELINES = {
    "kernel": "a precomputed kernel hides the features from classical models. Audit a model that "
    "computes its own kernel, such as SVC(kernel=function), on the features.",
    "other": "this kind of input has no default baselines. Pass yours as baselines={name: model}.",
}
_SEPARABLE = (
    "Each qubit's own state gives its circuits' results exactly, so it is a classical model too."
)
_HAS_MEMORY = (
    "It draws on the rows before each one, and the default baselines see one row at a time. Put "
    "the past into each row, as a window, or pass baselines= that have the same memory."
)
_NO_TWIN = (
    "With twin=False, its classical parts were not trained again without entangling gates, and "
    "they may do all the work."
)


@dataclass(frozen=True)
class BeatsBaselines:
    """`baselines` are the user's own, by name, or None for the defaults."""

    baselines: Mapping[str, Any] | None
    separable: SeparableRivals

    key: ClassVar[str] = "beats_baselines"
    title: ClassVar[str] = "Does it beat classical models?"

    def arms(self, study: Study) -> Mapping[str, Arm]:
        rivals = {f"baseline {arm.name}": arm for arm in baseline_arms(study, self.baselines)}
        if not rivals:
            return {}
        replays = {CHANCE: by_chance, **own_parts(study)}
        if self.baselines is None:
            replays[OUT_OF_ORDER] = out_of_order
        model = study.arm(replays=replays, records={"obstacle": obstacle})
        return {"model": model, **rivals, **self.separable.arms(study)}

    def judge(self, study: Study, results: Mapping[str, Results]) -> Section:
        if not results:
            why = _NO_BASELINES.get(study.kind, _NO_BASELINES["other"])
            return Section(
                not_tested(why if self.baselines is None else "no baselines were given.")
            )
        model, twins = results["model"], self.separable.twins(results)
        baselines = [each for each in results.values() if each.arm.role == BASELINE]
        if not (names := [each.name for each in baselines if each.done]):
            return Section(judge_baselines(model, baselines), rivals=twins)
        chance, replays = model.replay(CHANCE), self.separable.replays(results)
        baselines.append(Results(replace(chance.arm, role=BASELINE), chance.outcomes))
        parts = [] if obstacle_of(model) else [model.replay(name) for name in own_parts(study)]
        rivals = [*baselines, *parts, *twins, *replays]
        finding = judge_baselines(model, rivals)
        if finding.answer == "yes":
            unfair = [_HAS_MEMORY] if uses_earlier_rows(model) else []
            finding = doubted(finding, [], unfair + _doubts(model, parts, twins, replays))
        elif judge_baselines(model, baselines).answer == "yes":
            remark = " It beats the ordinary baselines, but not every rival that is made from it."
            finding = replace(finding, sentence=finding.sentence + remark)
        finding = replace(finding, sentence=finding.sentence + _on_circuits(model))

        methods = f"We compared it on the same splits with {listed(names)}"
        if self.baselines is None and study.kind != "states":
            methods += ", each tuned by cross-validation within its training rows"
        methods += ", and with a constant prediction."
        if others := [f"the {each.name}" for each in (*parts, *twins, *replays)]:
            methods += f" We also compared it with {listed(others)}."
        methods += " Claims against the model were Bonferroni-corrected for the number of rivals."
        return Section(study.doubted(finding, model, *rivals), methods, rivals=rivals)


def _doubts(
    model: Results, parts: Sequence[Results], twins: Sequence[Results], replays: Sequence[Results]
) -> list[str]:
    """Why a win over every rival may still be that of the model's classical parts."""
    if reason := obstacle_of(model):
        untried = f"It was not set against its own classical parts: {reason}."
        return [] if reason == NONE_SEEN else [untried]
    counts = [count for part in parts for count in part.noted("n_inputs")]
    if counts and not any(counts):
        return ["Nothing that enters its circuits depends on the input."]
    if is_exact(replays[0]):
        return [_SEPARABLE]
    return doubts_about(twins[0], replays) if twins else [_NO_TWIN]


def _on_circuits(model: Results) -> str:
    if obstacle_of(model) != NONE_SEEN:
        return ""
    remark = " No circuit was seen to run, so this says nothing about a quantum part."
    if brought := sorted({phrase for each in model.noted("prior_knowledge") for phrase in each}):
        remark += f" It starts from {' and '.join(brought)}, which the baselines lack."
    return remark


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
        return not_tested(f"{errors}.")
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
        closing = f" Any gain is below {margin:.2g}."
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
