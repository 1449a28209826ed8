"""``qgen audit``"""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import pennylane_qgen as qg

from .options import (
    TASKS,
    Accelerate,
    DecimalMark,
    Drop,
    Encoding,
    Groups,
    Header,
    Independent,
    Keep,
    Label,
    MaxCircuits,
    MergeLabels,
    Noise,
    NTrain,
    Out,
    PredictShots,
    Qubits,
    ReadoutError,
    Repeats,
    Scheduler,
    Scoring,
    Seed,
    Shape,
    Sheet,
    Size,
    TargetOption,
    Test,
    Time,
    White,
    Workers,
    sides,
    under_noise,
)
from .running import in_folder, open_executor, plain_errors

if TYPE_CHECKING:
    from .data.reading import DataSet

# Thirty fits on more images than this would take hours.
_IMAGES_TO_AUDIT = 1000


def audit(
    data: Annotated[
        str,
        Argument(
            help="A table such as a CSV file, any images that 'train' takes, or a task: "
            f"{', '.join(TASKS)}."
        ),
    ],
    label: Label = None,
    target: TargetOption = None,
    test: Test = None,
    time: Time = None,
    groups: Groups = None,
    independent: Independent = None,
    drop: Drop = None,
    keep: Keep = None,
    model: Annotated[
        str | None,
        Option(help="file.py:name of an estimator, or of a function from a seed to one."),
    ] = None,
    out: Out = None,
    n_train: NTrain = None,
    scoring: Scoring = None,
    repeats: Repeats = None,
    question: Annotated[
        list[str] | None, Option(help="Ask only this question, such as learns. Repeatable.")
    ] = None,
    qubits: Qubits = 8,
    header: Header = None,
    decimal: DecimalMark = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    merge_labels: MergeLabels = None,
    size: Size = None,
    shape: Shape = None,
    white: White = None,
    n_images: Annotated[
        int | None, Option(help="Audit this many random images: 1,000, or all with --model.", min=4)
    ] = None,
    noise: Noise = None,
    readout_error: ReadoutError = None,
    predict_shots: PredictShots = None,
    seed: Seed = 0,
    max_circuits: MaxCircuits = None,
    accelerate: Accelerate = True,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Ask whether a model learns, memorizes, beats classical models and needs entanglement."""
    from .data.opening import open_data, target_of
    from .data.reading import Reading
    from .model_files import load_model

    reading = Reading(
        label=label,
        header=header,
        decimal=decimal,
        sheet=sheet,
        encoding=encoding,
        merge_labels=merge_labels,
        test=test,
        time=time,
        groups=groups,
        drop=drop,
        keep=keep,
        size=sides(size, "--size"),
        shape=sides(shape, "--shape"),
        white=white,
        n_images=n_images,
    )
    options: dict[str, Any] = {"n_train": n_train, "scoring": scoring, "seed": seed}
    options |= {"repeats": repeats, "questions": question, "independent": independent}
    with plain_errors(TypeError, RuntimeError), open_executor(workers, scheduler) as executor:
        audited = None if model is None else load_model(model)
        wanted = target.value if target else None if audited is None else target_of(audited)
        most_images = None if model else _IMAGES_TO_AUDIT
        source = open_data(data, reading, qubits, wanted, seed, most_images)
        command: dict[str, Any] = {"name": "audit", "data": source.name, "model": model}
        command["target"] = target
        command |= options | ({"qubits": qubits} if data in TASKS else reading.given())
        audited = _default_model(source) if audited is None else audited
        audited = under_noise(audited, command, noise, readout_error, predict_shots)
        out, _ = in_folder(out, "audit", partial(qg.sweeps.check_folder, command=command))
        options |= {"max_circuits": max_circuits, "accelerate": accelerate, **source.options}
        options["record"] = {"command": command, "read": source.said}
        result = qg.audit(audited, source.data, executor=executor, out=out, **options)
    print(f"\n{result}\n\nThe report is {out / 'report.html'}")


def _default_model(source: "DataSet") -> Any:
    is_numeric = source.options["target"] == "regression"
    if source.name in TASKS:
        estimator = qg.Regressor if is_numeric else qg.Classifier
        return estimator(qg.models.PhaseQCNN(source.data.n_qubits))
    if source.options.get("kind") == "images":
        images, labels = source.data
        return qg.Classifier(qg.models.QuanvNet(images.shape[1:], len(set(labels))))
    return qg.auditing.TableRegressor() if is_numeric else qg.auditing.TableClassifier()
