"""Sentences that say, for a paper, how a study was done."""

import sys
from collections.abc import Iterable
from importlib import metadata

from ...studies.building import Builder
from ...studies.naming import searches_in
from ...studies.prior_knowledge import is_estimator
from ...studies.results import Results
from ...studies.splits import label_reuse
from ...studies.study import Study
from ...studies.verdicts import listed
from ...sweeps import package_versions

# Libraries that a model can use from inside its own code, where no setting shows them.
_LIBRARIES = {
    "qiskit": "qiskit",
    "qiskit_machine_learning": "qiskit-machine-learning",
    "qiskit_aer": "qiskit-aer",
    "pennylane_qiskit": "pennylane-qiskit",
    "jax": "jax",
    "sklearn": "scikit-learn",
}


def versions_for(models: Iterable[Builder]) -> dict[str, str]:
    """Our own versions, those of other quantum libraries that are loaded, and the models' own."""
    found = {name: metadata.version(name) for k, name in _LIBRARIES.items() if k in sys.modules}
    for model in (builder.example() for builder in models):
        for part in (model, *(model.get_params().values() if is_estimator(model) else ())):
            package = type(part).__module__.partition(".")[0]
            if isinstance(version := getattr(sys.modules.get(package), "__version__", None), str):
                found.setdefault(_LIBRARIES.get(package, package.replace("_", "-")), version)
    return found | package_versions()


def on_software(versions: dict[str, str], seed: int) -> str:
    names = "pennylane-qgen", "pennylane", "scikit-learn", "qiskit", "qiskit-machine-learning"
    used = listed([f"{name} {versions[name]}" for name in names if name in versions])
    return f"We used {used}, with seed {seed}. Every model was built anew for every fit."


def on_tuning(results: Results) -> str:
    if not any(searches_in(results.arm.model.example())):
        return ""
    names = sorted({name for chosen in results.noted("chosen") for name in chosen})
    return (
        f"For {results.name}, we tuned {listed(names) if names else 'the settings'} anew within "
        "the training rows of each fit, by nested cross-validation."
    )


def on_statistics(study: Study, has_differences: bool) -> str:
    basis = "a jackknife over the test rows"
    if study.scorer.deciding is None and study.target.name == "classification":
        basis = "Clopper–Pearson limits for each class"
    elif study.scorer.deciding is None:
        basis = "the variance of the rows' squared errors"
    sentences = [f"The 95% intervals of scores rest on {basis}"]
    sentences[0] += ", and on the spread between fits." if len(study.design.trials) > 2 else "."
    if has_differences:
        sentences.append(
            "Differences were judged by t-tests that pair the models on the same test rows."
        )
    if label_reuse(study.design.splits):
        sentences.append("Variances were increased, up to twofold, because the splits share rows.")
    return " ".join([*sentences, "Tests are two-sided at the 5% level."])


def on_running(arms: Iterable[Results], n_failed: int) -> str:
    sentences = []
    if any(any(results.noted("accelerated")) for results in arms):
        sentences.append(
            "Exact circuits for PennyLane's own state-vector simulators ran on qgen.statevector."
        )
    if n_failed:
        sentences.append(f"Of the fits, {n_failed} failed. They are listed in the report.")
    return " ".join(sentences)
