"""The rules that say whether a model beats its baselines, and whether it beats its twin."""

from collections.abc import Sequence

import pandas as pd

from ..studies.scoring import score_name
from ..studies.statistics import LEVEL, Difference
from ..studies.verdicts import (
    Answer,
    Finding,
    estimate_score,
    mean_score,
    more_rows,
    with_interval,
)
from .evidence import Evidence
from .plan import BASELINE, MODEL, TWIN

# "No" claims that any gain in score is smaller than this.
MARGIN = 0.05


def judge_baselines(evidence: Evidence, names: Sequence[str], why_none: str) -> Finding:
    """It wins only by beating each. It loses by losing to any, so that level is shared out."""
    differences = {name: evidence.difference(BASELINE, name) for name in names}
    compared = {name: each for name, each in differences.items() if each is not None}
    failed = "".join(
        f" The baseline {name} failed, and is left out ({evidence.first_error(BASELINE, name)})."
        for name in names
        if name not in compared
    )
    if not compared:
        return Finding("not tested", f"Not tested.{failed}" if names else f"Not tested: {why_none}")
    n, level = len(compared), LEVEL / len(compared)
    name = min(compared, key=lambda each: compared[each].estimate)
    p_value = compared[name].p_value
    answer: Answer
    if all(each.interval().low > 0 for each in compared.values()):
        answer, p_value = "yes", max(each.p_value for each in compared.values())
        opening = f"It beats {'every baseline' if n > 1 else 'the baseline'}"
        closing = ""
        if failed:
            answer, opening = "unclear", "It beats the baselines that ran, but not all of them did"
    else:
        clearest = min(compared, key=lambda each: compared[each].interval(level).high)
        if (most := compared[clearest].interval(level).high) < MARGIN:
            name = name if compared[name].interval(level).high < 0 else clearest
            answer, p_value = "no", compared[name].p_value
            opening = "It does not beat the baselines"
            closing = f" Any gain over {name} is below {MARGIN}."
            if most < 0:
                opening, p_value = "It loses to a baseline", n * p_value
                closing = f" The p-value is corrected for {n} baselines." * (n > 1)
        else:
            answer, opening = "unclear", "It has not been shown to beat the baselines"
            closing = f" {_more_rows(evidence, compared[name])}"
    gain = _gain(evidence, BASELINE, name, compared[name], p_value)
    sentence = f"{opening}: {gain}.{closing}{failed}"
    return Finding.of(answer, sentence, compared[name].interval(), p_value)


def judge_entanglement(evidence: Evidence, name: str | None) -> Finding:
    """`name` is the twin's, or None if there is none."""
    if name is None:
        return Finding("not tested", "Not tested: the twin was turned off with twin=False.")
    if (difference := evidence.difference(TWIN, name)) is None:
        error = evidence.first_error(TWIN, name)
        advice = "Pass a model without entangling gates as twin=."
        return Finding("not tested", f"Not tested: the twin failed ({error}). {advice}")
    counts = pd.DataFrame([done.extras for _, done in evidence.done("test", TWIN)]).sum()
    if counts.get("circuits") == 0:
        return Finding(
            "not tested",
            "Not tested: the model ran no PennyLane circuit that the audit could reach, so no "
            "gates could be removed. Have its fit and predict call the QNodes, or pass a model "
            "without entangling gates as twin=.",
        )
    if counts.get("removed_gates") == 0 and counts["input_states"]:
        return Finding(
            "not tested",
            "Not tested: its only entanglement is in its input states, as from amplitude "
            "embedding, and those are kept. Pass a model with separable inputs as twin=.",
        )
    found = difference.interval()
    gain = _gain(evidence, TWIN, name, difference, difference.p_value)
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
    elif found.high < MARGIN:
        answer = "no"
        closing = "The twin does better" if found.high < 0 else f"Any gain is below {MARGIN}"
        sentence = f"It does not need entanglement: {gain}. {closing}."
    else:
        answer = "unclear"
        sentence = f"It has not been shown to need entanglement: {gain}. "
        sentence += _more_rows(evidence, difference)
    if "circuits" not in counts:
        sentence += " The twin was supplied by the user, and not checked for entanglement."
    elif counts["input_states"]:
        sentence += " The twin's input states kept whatever entanglement they have."
    return Finding.of(answer, sentence, found, difference.p_value)


def comparison_table(evidence: Evidence, models: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """Each model's score and, for the others, by how much the audited model exceeds it."""
    rows = []
    for role, name in models:
        if not (tests := list(evidence.tests(role, name).values())):
            continue
        score = estimate_score(tests, evidence.scoring, evidence.plan.inflation)
        row = {"name": name, "role": role, "score": score.estimate}
        row |= {"score_low": score.low, "score_high": score.high}
        if role != MODEL and (difference := evidence.difference(role, name)):
            gain = difference.interval()
            row |= {"gain": gain.estimate, "gain_low": gain.low, "gain_high": gain.high}
            row |= {"p_value": difference.p_value}
        rows.append(row)
    columns = ["name", "role", "score", "score_low", "score_high"]
    return pd.DataFrame(rows, columns=[*columns, "gain", "gain_low", "gain_high", "p_value"])


def _gain(evidence: Evidence, role: str, name: str, difference: Difference, p_value: float) -> str:
    ours, theirs = (
        mean_score(list(tests.values()), evidence.scoring)
        for tests in (evidence.tests(), evidence.tests(role, name))
    )
    return (
        f"its {score_name(evidence.scoring)} is {ours:.2f}, against {theirs:.2f} for "
        f"{'the ' * (role == TWIN)}{name}, a difference of "
        f"{with_interval(difference.interval(), p_value)}"
    )


def _more_rows(evidence: Evidence, difference: Difference) -> str:
    if not evidence.plan.is_fixed:
        return "The scores vary too much between training sets to tell."
    # Whichever is nearer to being shown: a gain, or that any gain is below the margin.
    effect = max(difference.estimate, MARGIN - difference.estimate)
    return more_rows(list(evidence.tests().values()), difference.standard_error, effect)
