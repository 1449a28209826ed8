"""What the questions that set the model against a rival share."""

from ...studies.arms import REPLAY, TWIN
from ...studies.results import Results
from ...studies.uncertainty import Difference
from ...studies.verdicts import Finding, number, score_unit, with_interval
from ..circuits.watching import NONE_SEEN

# "No" claims that any gain in score is smaller than this.
MARGIN = 0.05


def margin_for(model: Results) -> float:
    """`MARGIN`, in the units of the study's score."""
    return MARGIN * score_unit(model.scores)


def gain_text(model: Results, rival: Results, difference: Difference, p_value: float) -> str:
    """Both scores and their difference, as the middle of a sentence."""
    ours, theirs = (number(each.scores.estimate) for each in (model, rival))
    name = f"the {rival.name}" if rival.arm.role in (TWIN, REPLAY) else rival.name
    return (
        f"its {model.arm.scorer.name} is {ours}, against {theirs} for {name}, a difference of "
        f"{with_interval(difference.interval(), p_value)}"
    )


def not_tested(reason: str) -> Finding:
    return Finding("not tested", f"Not tested: {reason}")


def obstacle_of(model: Results) -> str | None:
    """Why the circuits of a model that recorded its `obstacle` couldn't be replaced."""
    return min(filter(None, model.recorded("obstacle")), default=None, key=NONE_SEEN.__eq__)
