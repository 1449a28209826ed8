"""Can a classical computer imitate the trained model, with a few Pauli terms?"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import pandas as pd

from ..._style import plain
from ...devices.running import answered
from ...studies.arms import Arm
from ...studies.outer_objects import holds_own_code
from ...studies.replays import Replay, Replayed, Trained
from ...studies.results import Results
from ...studies.study import Study
from ...studies.verdicts import Answer, Finding, judge_learning, number, with_interval
from ..circuits.cutting_off import is_bypassed
from ..circuits.watching import NONE_SEEN, check_reachable, obstacle
from ..kernels import has_fidelity_kernel
from ..largest_terms import LargestTerms
from ..other_steps import opaque_step
from ..report.figures import BLUE, GUIDE, Plot, capitalized, legend
from .question import Section
from .rivals import margin_for, not_tested, obstacle_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

N_TERMS = (2, 8, 32, 128, 512, 2048)
# A replay must also keep this much of the model's lead over chance. Otherwise a replay that gives
# a constant could pass.
_KEPT_SHARE = 0.75
# A laptop holds a state vector of this many qubits.
_FEW_QUBITS = 26
_COLUMNS = ["n_terms", "score", "loss", "low", "high", "is_exact", "keeps_score"]
_NOT_SHOWN = "It has not been shown to be classically simulable with few terms"
_BYPASSED = (
    "Its predictions follow the input even while its circuits' results are held fixed, so the "
    "replay covers only a part of it. The rest may be a classical path, or a circuit that the "
    "audit can't reach, such as one from another library or one whose results are stored."
)
_OPAQUE = (
    "That replay covers only the circuits that the audit reached. No simple formula was found for "
    "the step {}, so the model's own code may do the real work there, as by simulating another "
    "circuit or looking up its results."
)
_METHODS = (
    "To test whether the trained model is classically simulable, we replayed it on the same test "
    "rows with each observable cut to its largest Pauli terms, without further training (after "
    "Bermejo et al., arXiv:2408.12739)."
)


@dataclass(frozen=True)
class Simulable:
    key: ClassVar[str] = "simulable"
    title: ClassVar[str] = "Is it classically simulable?"

    def arms(self, study: Study) -> Mapping[str, Arm]:
        replays: dict[str, Replay] = {_name(k): partial(_replay, k) for k in N_TERMS}
        has_own_code = holds_own_code(study.model.model)
        records = {"obstacle": obstacle, "objection": partial(_objection, has_own_code)}
        return {"model": study.arm(replays=replays, records=records)}

    def judge(self, study: Study, results: Mapping[str, Results]) -> Section:
        model = results["model"]
        replays = {k: model.replay(_name(k)) for k in N_TERMS}
        # A replay that worked in only some fits may have worked in only the easy ones.
        whole = {k: each for k, each in replays.items() if len(each.done) == len(model.done)}
        if reason := _why_not(study, obstacle_of(model), replays, whole):
            return Section(not_tested(reason))
        bar = _bar(model, study.design.n_train)
        curve = _curve(model, whole, bar)
        if not curve["keeps_score"].any():
            bar = bar._replace(objection="")
        curve["keeps_score"] &= not bar.objection
        # Where the model's knowledge came from has no bearing on whether it can be imitated.
        finding = study.design.doubts.applied_to(_finding(model, whole, curve, bar), [model])
        caption = (
            "The trained model's score when each observable keeps only its largest Pauli terms. "
            "Bars are 95% intervals of the difference from the whole model."
        )
        draw = partial(_draw, curve, model.scores.estimate, model.scores.chance, study.scorer.name)
        figures = {"pauli_terms": Plot("Classical imitation", caption, draw)}
        return Section(finding, _METHODS, {"pauli_terms": curve}, figures)


def _name(n_terms: int) -> str:
    return f"replay with {n_terms} Pauli terms"


@contextmanager
def _replay(n_terms: int, trained: Trained) -> Iterator[Replayed]:
    if has_fidelity_kernel(trained.model):
        raise ValueError(
            "a fidelity kernel compares whole states, and has no observable with few Pauli terms."
        )
    check_reachable(trained)
    with answered(stand_in := LargestTerms(n_terms)):
        yield Replayed(notes=stand_in.notes)


def _objection(has_own_code: bool, trained: Trained) -> str:
    """Why a replay of the circuits that we reach may not stand for the model, or else nothing."""
    if obstacle(trained) or has_fidelity_kernel(trained.model):
        return ""
    try:
        if is_bypassed(trained):
            return _BYPASSED
        return _OPAQUE.format(step) if has_own_code and (step := opaque_step(trained)) else ""
    except Exception as error:
        return f"Whether its predictions rest on those circuits alone is not known ({error})."


def _why_not(
    study: Study, obstacle: str | None, replays: Mapping[int, Results], whole: Mapping[int, Results]
) -> str:
    if study.model.takes_kernel:
        return "the kernel is precomputed, so the audit can't reach its circuits."
    if obstacle == NONE_SEEN:
        return "its predictions ran no PennyLane circuit that the audit could reach."
    if obstacle:
        return f"{obstacle}."
    if not whole:
        return f"it can't be replayed with Pauli terms: {_reason(replays[N_TERMS[0]])}"
    return ""


def _reason(replay: Results) -> str:
    """Why it failed, without the name of the error's class."""
    return re.sub(r"^\w+Error: ", "", replay.first_error) + "."


class _Bar(NamedTuple):
    """A replay's loss must be below `margin`. With an `objection`, even that shows nothing."""

    margin: float
    learns: bool
    objection: str = ""


def _bar(model: Results, n_train: int) -> _Bar:
    margin, objection = margin_for(model), next(filter(None, model.recorded("objection")), "")
    if judge_learning(model, n_train).answer != "yes":
        return _Bar(margin, False, objection)
    lead = model.scores.estimate - model.scores.chance
    return _Bar(min(margin, (1 - _KEPT_SHARE) * lead), True, objection)


def _curve(model: Results, replays: Mapping[int, Results], bar: _Bar) -> pd.DataFrame:
    """A size keeps the score only if all larger ones do, so six tries risk no more than one."""
    rows, keeps, margin = [], True, bar.margin
    for n_terms, replay in reversed(list(replays.items())):
        difference, is_exact = model.gain_over(replay), all(replay.noted("is_exact"))
        assert difference is not None
        loss = difference.interval()
        keeps &= (bar.learns and loss.high < margin) or (is_exact and loss.estimate < margin)
        rows.append((n_terms, replay.scores.estimate, *astuple(loss), is_exact, keeps))
    return pd.DataFrame(rows[::-1], columns=_COLUMNS)


def _finding(
    model: Results, replays: Mapping[int, Results], curve: pd.DataFrame, bar: _Bar
) -> Finding:
    kept, (margin, learns, objection) = curve[curve["keeps_score"]], bar
    row = kept.iloc[0] if len(kept) else curve.iloc[-1]
    replay = replays[int(row["n_terms"])]
    difference, n_qubits = model.gain_over(replay), max(replay.noted("qubits"))
    assert difference is not None
    evidence = (
        f"with at most {row['n_terms']:,} Pauli terms for each observable, its "
        f"{model.arm.scorer.name} is {number(row['score'])}, against "
        f"{number(model.scores.estimate)} for the whole model, a loss of "
        f"{with_interval(difference.interval())}"
    )
    if len(kept):
        sentences = [
            f"A classical computer can imitate it: {evidence}.",
            "No term is dropped." if row["is_exact"] else f"Any loss is below {margin:.2g}.",
            "This is about the trained model on inputs like these. It does not show that the "
            "training, or the circuit at other weights, can be simulated as cheaply.",
            "Its steps before and after the circuits ran as they are. Each is a library's "
            "classical code, or was matched by a simple formula.",
        ]
        if any(replay.noted("loads_states")):
            sentences.append("The imitation needs those terms' expectations in each input state.")
        if not learns:
            sentences.append("The model itself has not been shown to learn.")
    elif objection:
        sentences = [f"{_NOT_SHOWN}: {evidence}.", objection]
    else:
        sentences = [f"{_NOT_SHOWN}: {evidence}."]
        if not learns:
            sentences.append("It has not been shown to learn, so it has no score to keep.")
        elif row["loss"] < margin:
            sentences.append(
                f"The test rows are too few to show that the loss is below {margin:.2g}."
            )
        if row["n_terms"] < N_TERMS[-1]:
            following = N_TERMS[N_TERMS.index(row["n_terms"]) + 1]
            sentences.append(
                f"More terms were not tried: {_reason(model.replay(_name(following)))}"
            )
        sentences.append("More terms or another method may succeed, so this shows no advantage.")
    if n_qubits <= _FEW_QUBITS:
        sentences.append(
            "Every circuit of a few qubits is simulable in any case: a laptop holds the exact "
            f"state of its {n_qubits} qubit{'s' if n_qubits > 1 else ''}."
        )
    answer: Answer = "yes" if len(kept) else "unclear"
    return Finding.of(answer, " ".join(sentences), difference.interval(), difference.p_value)


def _draw(curve: pd.DataFrame, whole: float, chance: float, score: str, ax: "Axes") -> None:
    sizes = curve["n_terms"]
    ax.plot(sizes, curve["score"], color=BLUE, marker="o", label="Largest terms")
    ax.vlines(sizes, whole - curve["high"], whole - curve["low"], color=BLUE, alpha=0.45, lw=2)
    ax.axhline(whole, label="Whole model", **GUIDE)
    ax.axhline(chance, linestyle="--", label="Chance", **GUIDE)
    ax.set_xscale("log")
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.set_xticks([], minor=True)
    ax.set(xlabel="Pauli terms for each observable", ylabel=plain(capitalized(score)))
    legend(ax)
