"""``qgen audit``"""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pennylane_qgen as qg

from .options import (
    Noise,
    Out,
    PredictShots,
    ReadoutError,
    Scheduler,
    Seed,
    Shape,
    Size,
    White,
    Workers,
    refuse_any,
    sides,
    under_noise,
)
from .running import in_folder, open_executor, plain_errors

TASKS = {
    "cluster": "ClusterPhases",
    "ising": "IsingPhases",
    "xxz": "XXZPhases",
    "annni": "ANNNIPhases",
    "spt": "SPTPhases",
}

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
    label: Annotated[
        str | None,
        Option(help="The column to predict. By default, one named like a label, or the last."),
    ] = None,
    groups: Annotated[
        str | None, Option(help="A column whose equal values stay on one side of every split.")
    ] = None,
    drop: Annotated[list[str] | None, Option(help="A column to leave out. Repeatable.")] = None,
    keep: Annotated[list[str] | None, Option(help="A serial number to keep as a feature.")] = None,
    model: Annotated[
        str | None,
        Option(help="file.py:name of an estimator, or of a function from a seed to one."),
    ] = None,
    out: Out = None,
    n_train: Annotated[int | None, Option(help="The training size to judge it at.")] = None,
    scoring: Annotated[
        str | None, Option(help="A scikit-learn scorer. By default, balanced accuracy.")
    ] = None,
    qubits: Annotated[int, Option(help="The length of a task's chain.")] = 8,
    header: Annotated[bool | None, Option(help="Whether a table names its columns.")] = None,
    decimal: Annotated[str | None, Option(help="A table's decimal mark, . or ,")] = None,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook to read.")] = None,
    encoding: Annotated[str | None, Option(help="A table's encoding, such as cp1252.")] = None,
    merge_labels: Annotated[
        bool | None, Option(help="Whether labels such as Yes and yes are one class.")
    ] = None,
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
    max_circuits: Annotated[
        int | None, Option(help="The most circuits to send to a paid device.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Ask whether a model learns, memorizes, beats classical models and needs entanglement."""
    from ..auditing.inputs import load_model
    from .data import SOURCES, Reading, load_data

    reading = Reading(
        label=label,
        header=header,
        decimal=decimal,
        sheet=sheet,
        encoding=encoding,
        merge_labels=merge_labels,
        groups=groups,
        drop=drop,
        keep=keep,
        size=sides(size, "--size"),
        shape=sides(shape, "--shape"),
        white=white,
        n_images=n_images,
    )
    options: dict[str, Any] = {"n_train": n_train, "scoring": scoring, "seed": seed}
    command = {"name": "audit", "data": data, "model": model, **options}
    record: dict[str, Any] = {"command": command}
    default: Any
    with plain_errors(TypeError, RuntimeError), open_executor(workers, scheduler) as executor:
        if data in TASKS:
            refuse_any(reading.given(), "it is for a table or for images.")
            command["qubits"] = qubits
            source = getattr(qg.datasets, TASKS[data])(qubits)
            default = qg.Classifier(qg.models.PhaseQCNN(qubits))
        elif data in SOURCES or Path(data).exists():
            loaded = load_data(data, reading, seed, most_images=None if model else _IMAGES_TO_AUDIT)
            print(*loaded.said, sep="\n", file=sys.stderr)
            command |= {
                "data": data if data in SOURCES else Path(data).resolve(),
                **reading.given(),
            }
            source, options["groups"], record["read"] = loaded.data, loaded.groups, loaded.said
            if loaded.kind == "images" and model is None:
                images, labels = source
                default = qg.Classifier(qg.models.QuanvNet(images.shape[1:], len(set(labels))))
            else:
                default = qg.auditing.TableClassifier()
        else:
            raise FileNotFoundError(f"{data} is neither a file nor a task ({', '.join(TASKS)}).")
        audited = default if model is None else load_model(model)
        audited = under_noise(audited, command, noise, readout_error, predict_shots)
        out, _ = in_folder(out, "audit", partial(qg.sweeps.check_folder, command=command))
        options |= {"max_circuits": max_circuits, "record": record}
        result = qg.audit(audited, source, executor=executor, out=out, **options)
    print(f"\n{result}\n\nThe report is {out / 'report.html'}")
