"""The paragraph that says, for a paper, how an audit was done."""

from collections.abc import Sequence

from ..studies.scoring import N_SCORER_SHUFFLES, N_SHUFFLES, Scoring, score_name
from ..studies.verdicts import NEARLY_ALL
from ..sweeps import package_versions
from .plan import Plan

_TWINS = {
    "built": (
        "To test the role of entanglement, we removed the model's multi-qubit gates and trained it "
        "again on the same splits (Bowles, Ahmed and Schuld, arXiv:2403.07059)."
    ),
    "given": "To test the role of entanglement, we trained a separable twin on the same splits.",
}


def methods_paragraph(
    plan: Plan,
    model: str,
    data: str,
    scoring: Scoring,
    baselines: Sequence[str],
    are_tuned: bool,
    twin: str | None,
) -> str:
    """`twin` is ``"built"``, ``"given"``, or None if that question was not tested."""
    sizes = sorted({split.n_train for split in plan.noise})
    sentences = [
        f"We audited {model} on {data}, with {len(plan.data.classes)} classes, using "
        f"pennylane-qgen {package_versions()['pennylane-qgen']} and seed {plan.seed}.",
        "The model was built anew for every fit.",
        *_on_splits(plan, score_name(scoring)),
        "To test memorizing, we trained it on "
        f"{'permuted' if plan.is_fixed else 'uniformly random'} labels at N = "
        f"{_listed([str(size) for size in sizes])} and scored those same rows, counting a balanced "
        f"accuracy of {NEARLY_ALL} or more as memorizing (Gil-Fuster, Eisert and Bravo-Prieto, "
        "arXiv:2306.13461).",
    ]
    if baselines:
        tuning = ", each tuned by cross-validation within its training rows" * are_tuned
        sentences.append(f"We compared it on the same splits with {_listed(baselines)}{tuning}.")
    if twin:
        sentences.append(_TWINS[twin])
    if baselines or twin:
        sentences.append(
            "Differences were judged by paired t-tests"
            + ", with Nadeau and Bengio's correction for overlapping training sets" * plan.is_fixed
            + ". Claims against the model were Bonferroni-corrected for the number of baselines"
            * (len(baselines) > 1)
            + "."
        )
    return " ".join([*sentences, _on_levels(scoring)])


def _on_levels(scoring: Scoring) -> str:
    n_shuffles = N_SCORER_SHUFFLES if scoring else N_SHUFFLES
    basis = "Student's, over the splits"
    if scoring is None:
        basis = "built from Clopper–Pearson limits for each class and the spread between splits"
    return (
        f"Tests are two-sided at the 5% level, and the test for learning used {n_shuffles} "
        f"permutations. The 95% intervals of scores are {basis}."
    )


def _on_splits(plan: Plan, score: str) -> list[str]:
    k = len(plan.tests)
    if (rows := plan.data.fixed) is None:
        return [
            f"We measured its {score} on {k} independent pairs of a training set of "
            f"{plan.n_train:,} samples and a test set, and tested for learning by permuting the "
            "test labels against the predictions."
        ]
    together = " Each group, and each set of identical rows, was kept within one fold."
    return [
        f"We measured its {score} by stratified {k}-fold cross-validation, with {plan.n_train:,} "
        f"training rows a fold.{together * (rows.n_groups < len(rows))}",
        "To test for learning, we predicted each fold from the folds before it, and permuted the "
        "held-out labels against the predictions.",
    ]


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
