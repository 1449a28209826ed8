"""The options that several commands share, and how they are read."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import pennylane_qgen as qg

TASKS = {
    "cluster": "ClusterPhases",
    "ising": "IsingPhases",
    "xxz": "XXZPhases",
    "annni": "ANNNIPhases",
    "spt": "SPTPhases",
}


class TargetKind(StrEnum):
    classification = "classification"
    regression = "regression"


Label = Annotated[
    str | None,
    Option(help="The column to predict. By default, one named like a label, or the last."),
]
TargetOption = Annotated[
    TargetKind | None,
    Option(
        help="Whether the label is a class or a number. By default, the model or the column says."
    ),
]
Test = Annotated[
    str | None,
    Option(
        help="A file to test on, 'own' for the data's own test part, or 'none' for folds. By "
        "default, images use their own test part if they have one."
    ),
]
Time = Annotated[
    str | None, Option(help="A column of times. Later rows are predicted from earlier ones.")
]
Groups = Annotated[
    str | None, Option(help="A column whose equal values stay on one side of every split.")
]
Drop = Annotated[list[str] | None, Option(help="A column to leave out. Repeatable.")]
Independent = Annotated[
    bool | None,
    Option(
        "--independent", help="Trust that no row depends on another, and don't search for that."
    ),
]
NTrain = Annotated[int | None, Option(help="The training size to judge at.")]
Scoring = Annotated[
    list[str] | None,
    Option(
        help="A scikit-learn scorer. By default, balanced accuracy or R². Repeatable: the first "
        "decides."
    ),
]
Repeats = Annotated[int | None, Option(help="Seeds on each split.", min=1)]
Qubits = Annotated[int, Option(help="The length of a task's chain.")]
MaxCircuits = Annotated[int | None, Option(help="The most circuits to send to a paid device.")]
Accelerate = Annotated[
    bool, Option(help="Whether exact circuits for PennyLane's simulators run on our kernels.")
]
Out = Annotated[
    Path | None, Option(help="The folder for the results. By default, in runs/.", file_okay=False)
]
Seed = Annotated[int, Option(help="Decides every random draw.", min=0)]
Workers = Annotated[int | None, Option(help="Local processes. By default, one a core.", min=1)]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler to run fits on.")]
Root = Annotated[Path | None, Option(help="A folder that already holds the images.")]
Size = Annotated[
    str | None,
    Option(help="Stretch images to this size, such as 32 or 32x48. By default, up to 64."),
]
Shape = Annotated[str | None, Option(help="How a row of pixels unfolds, such as 28x28 or 32x32x3.")]
Keep = Annotated[list[str] | None, Option(help="A serial number to keep as a feature.")]
Header = Annotated[bool | None, Option(help="Whether a table names its columns.")]
DecimalMark = Annotated[str | None, Option(help="A table's decimal mark, . or ,")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook to read.")]
Encoding = Annotated[str | None, Option(help="A table's encoding, such as cp1252.")]
MergeLabels = Annotated[
    bool | None, Option(help="Whether labels such as Yes and yes are one class.")
]
White = Annotated[
    int | None,
    Option(help="The value of white, such as 4095. By default, that of the pixels' type.", min=1),
]
Noise = Annotated[
    float | None, Option(help="The depolarizing error of a CNOT, such as 0.01.", min=0, max=1)
]
ReadoutError = Annotated[
    float | None, Option(help="The probability that a qubit is misread.", min=0, max=0.5)
]
PredictShots = Annotated[
    int | None,
    Option(
        help="Train exactly, and predict from this many shots: 1,000 with noise, 0 exact.", min=0
    ),
]


def under_noise(
    model: Any,
    command: dict[str, Any],
    error: float | None,
    readout_error: float | None,
    shots: int | None,
    usual_shots: int = 1000,
) -> Any:
    """`model` with the noise options, which are added to `command` if any was given."""
    if error is None and readout_error is None and shots is None:
        return model
    error, readout_error = error or 0.0, readout_error or 0.0
    shots = usual_shots if shots is None else shots
    command |= {"noise": error, "readout_error": readout_error, "predict_shots": shots}
    noise = qg.devices.depolarizing_noise(error, readout_error) if error or readout_error else None
    return qg.auditing.UnderNoise(model, noise, shots or None)


def refuse_any(options: dict[str, Any], reason: str) -> None:
    for name in (name for name, value in options.items() if value is not None):
        raise typer.BadParameter(reason, param_hint=f"--{name.replace('_', '-')}")


def sides(text: str | None, option: str) -> tuple[int, ...] | None:
    """The sizes in a text such as 32x48. One number stands for a square."""
    if text is None:
        return None
    if not re.fullmatch("[0-9]+([x×,][0-9]+){0,2}", text.lower()):
        raise typer.BadParameter(f"expected such as 32x48, but got {text!r}.", param_hint=option)
    sides = tuple(map(int, re.findall("[0-9]+", text)))
    return sides * 2 if len(sides) == 1 else sides
