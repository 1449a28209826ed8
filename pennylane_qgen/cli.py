"""The ``qgen`` command. Everything heavy is imported on use, so that ``--help`` is instant."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import pennylane_qgen as qg

app = typer.Typer(
    help="Does a quantum model learn, or only memorize?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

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

TASKS = {
    "cluster": "ClusterPhases",
    "ising": "IsingPhases",
    "xxz": "XXZPhases",
    "annni": "ANNNIPhases",
    "spt": "SPTPhases",
}

# Thirty fits on more images than this would take hours.
_IMAGES_TO_AUDIT = 1000


class Experiment(StrEnum):
    fig2 = "fig2"
    fig3a = "fig3a"
    fig3b = "fig3b"
    pvm = "pvm"


@app.command()
def audit(
    data: Annotated[
        str,
        Argument(
            help="A CSV, TSV, Excel or Parquet file, any images that 'train' takes, or a task: "
            f"{', '.join(TASKS)}."
        ),
    ],
    label: Annotated[
        str | None, Option(help="The column of classes. By default, the last.")
    ] = None,
    groups: Annotated[
        str | None, Option(help="A column whose equal values stay on one side of every split.")
    ] = None,
    drop: Annotated[list[str] | None, Option(help="A column to leave out. Repeatable.")] = None,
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
    size: Size = None,
    shape: Shape = None,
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
    from .auditing.inputs import are_images, load_model, load_table, sample_images

    reading: dict[str, Any] = {"label": label, "groups": groups, "drop": drop}
    reading |= {"header": header, "decimal": decimal, "sheet": sheet}
    options: dict[str, Any] = {"n_train": n_train, "scoring": scoring, "seed": seed}
    imaging: dict[str, Any] = {"size": _sides(size, "--size"), "shape": _sides(shape, "--shape")}
    imaging["n_images"] = n_images
    command = {"name": "audit", "data": data, "model": model, **options}
    default: Any
    with _plain_errors(TypeError, RuntimeError), _executor(workers, scheduler) as executor:
        if data in TASKS:
            _refuse_any(reading, "it is for a table.")
            _refuse_any(imaging, "it is for images.")
            command["qubits"] = qubits
            source = getattr(qg.datasets, TASKS[data])(qubits)
            default = qg.Classifier(qg.models.PhaseQCNN(qubits))
        elif shape or are_images(data):
            imaging |= {"label": reading.pop("label")}
            _refuse_any(reading, "it is for a table of features.")
            imaging["n_images"] = n_images or (None if model else _IMAGES_TO_AUDIT)
            command |= {"data": Path(data).resolve() if Path(data).exists() else data, **imaging}
            source = images, labels = sample_images(data, seed=seed, **imaging)
            default = model or qg.Classifier(qg.models.QuanvNet(images.shape[1:], len(set(labels))))
        elif Path(data).exists():
            _refuse_any(imaging, "it is for images. To read a table as images, give --shape.")
            command |= {"data": Path(data).resolve(), **reading}
            source, options["groups"] = load_table(data, **reading)
            default = qg.auditing.TableClassifier()
        else:
            raise FileNotFoundError(f"{data} is neither a file nor a task ({', '.join(TASKS)}).")
        audited = default if model is None else load_model(model)
        audited = _under_noise(audited, command, noise, readout_error, predict_shots)
        out, _ = _in_folder(out, "audit", partial(qg.sweeps.check_folder, command=command))
        options |= {"max_circuits": max_circuits, "record": {"command": command}}
        result = qg.audit(audited, source, executor=executor, out=out, **options)
    print(f"\n{result}\n\nThe report is {out / 'report.html'}")


@app.command()
def randomize(
    out: Out = None,
    qubits: Annotated[int, Option(help="The length of the cluster chain.")] = 8,
    n_train: Annotated[str, Option(help="Training set sizes, with commas.")] = "5,8,10,14,20",
    n_test: Annotated[int, Option(help="The size of the test sets.")] = 1000,
    repeats: Annotated[
        int | None, Option(help="Data sets a size: 5, or 1 above 12 qubits.")
    ] = None,
    seed: Seed = 0,
    optimizer: Annotated[
        str | None, Option(help="lbfgs (the default), adam, cmaes or spsa.")
    ] = None,
    qdevice: Annotated[str | None, Option(help="A PennyLane device's name.")] = None,
    shots: Annotated[int | None, Option(help="Samples a circuit. By default, exact.")] = None,
    noise: Noise = None,
    readout_error: ReadoutError = None,
    predict_shots: PredictShots = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Test whether a QCNN learns quantum phases, or memorizes noise."""
    try:
        sizes = [int(size) for size in n_train.replace(",", " ").split()]
    except ValueError:
        message = f"expected whole numbers such as 5,10, but got {n_train!r}."
        raise typer.BadParameter(message, param_hint="--n-train") from None
    with _plain_errors(), _executor(workers, scheduler) as executor:
        task = qg.datasets.ClusterPhases(qubits)
        clf = qg.Classifier(qg.models.PhaseQCNN(qubits, qdevice, shots), optimizer)
        repeats = (5 if qubits <= 12 else 1) if repeats is None else repeats
        command = {"name": "randomize", "qubits": qubits, "n_test": n_test, "seed": seed}
        command |= {"optimizer": optimizer, "qdevice": qdevice, "shots": shots}
        clf = _under_noise(clf, command, noise, readout_error, predict_shots, shots or 1000)
        out, _ = _in_folder(out, "randomize", partial(qg.sweeps.check_folder, command=command))
        report = qg.randomization_test(clf, task, sizes, n_test, repeats, seed, executor, out)
        report.save(out, command=command)
    print(f"{report}\n\nWrote {out / 'results.csv'} and {out / 'figure.png'}")
    if len(report.failures):
        raise typer.Exit(1)


@app.command()
def reproduce(
    experiment: Annotated[Experiment, Argument(help="A figure, or the PVM paper's experiments.")],
    out: Out = None,
    quick: Annotated[bool, Option("--quick", help="Tiny fits, to check that it runs.")] = False,
    optimizer: Annotated[
        str | None, Option(help="fig3a, fig3b: cmaes or lbfgs throughout.")
    ] = None,
    repeats: Annotated[int | None, Option(help="Data sets or seeds a point.", min=1)] = None,
    data: Annotated[list[str] | None, Option(help="pvm: NAME=FOLDER, or NAME to download.")] = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Rerun an experiment of the papers, with their own recipe."""
    options: dict[str, Any] = {"optimizer": optimizer, "repeats": repeats}
    options["data"] = data and {k: v or None for k, _, v in (d.partition("=") for d in data)}
    options = {name: value for name, value in options.items() if value}
    takes = {"fig2": [], "pvm": ["repeats", "data"]}.get(experiment, ["repeats", "optimizer"])
    if unused := [name for name in options if name not in takes]:
        raise typer.BadParameter(f"{experiment} doesn't take it.", param_hint=f"--{unused[0]}")
    with _plain_errors(), _executor(workers, scheduler) as executor:
        if experiment == Experiment.fig2:
            out, _ = _in_folder(out, experiment, partial(qg.experiments.fig2, quick=quick))
        else:
            options |= {"quick": quick, "seed": seed, "executor": executor}
            run = partial(getattr(qg.experiments, experiment), **options)
            out, table = _in_folder(out, experiment, run)
            print(_summarize(table))
    print(f"Wrote {out / f'{experiment}.png'}")


@app.command()
def train(
    data: Annotated[
        str,
        Argument(
            help="A folder or a zip with a folder for each class, an .npz file, a table of pixels, "
            "or mnist, fashion-mnist, emnist-letters or cifar10."
        ),
    ],
    out: Out = None,
    root: Root = None,
    epochs: Annotated[int | None, Option(help="By default, the recipe's.")] = None,
    layout: Annotated[
        str, Option(help="default, small, or paper for the paper's recipe.")
    ] = "default",
    seed: Seed = 0,
    size: Size = None,
    label: Annotated[
        str | None, Option(help="A table's column of labels: its name, first or last.")
    ] = None,
    shape: Shape = None,
    flip: Annotated[bool, Option("--flip", help="Also train on mirror images.")] = False,
    train_shots: Annotated[
        int | None,
        Option(help="Train against the noise of this many shots.", min=1),
    ] = None,
    torch_device: Annotated[str, Option(help="cuda trains on a GPU.")] = "cpu",
) -> None:
    """Train a quanvolution network on images, and save it with its figures."""
    options: dict[str, Any] = {"root": root, "layout": layout, "epochs": epochs, "seed": seed}
    options |= {"flip": flip, "train_shots": train_shots, "torch_device": torch_device}
    options |= {"size": _sides(size, "--size"), "shape": _sides(shape, "--shape"), "label": label}
    with _plain_errors():
        run = partial(qg.experiments.train_images, data, **options)
        out, (clf, accuracy) = _in_folder(out, Path(data).resolve().stem, run)
    split = clf.card["evaluation"]["split"]
    print(
        f"{split.capitalize()} accuracy: {accuracy:.2%}\nWrote the model and its figures to {out}"
    )


@app.command()
def predict(
    model: Annotated[
        str, Argument(help="A saved model, the folder that 'train' wrote, or a name in the zoo.")
    ],
    files: Annotated[
        list[Path], Argument(help="Images, folders or zips of them, .npz files or tables.")
    ],
    invert: Annotated[bool, Option("--invert", help="Swap dark and light.")] = False,
    qdevice: Annotated[str | None, Option(help="A PennyLane device's name.")] = None,
    shots: Annotated[int | None, Option(help="Samples a circuit. By default, exact.")] = None,
) -> None:
    """Classify images with a trained model, and print the answers as CSV."""
    from ._spreadsheets import inert_table

    with _plain_errors():
        options: dict[str, Any] = {"invert": invert, "qdevice": qdevice, "shots": shots}
        table = qg.experiments.predict_images(model, files, **options)
    print(inert_table(table).to_csv(index=False, float_format="%.3f", lineterminator="\n"), end="")


@app.command()
def zoo(
    name: Annotated[str | None, Argument(help="Show this model's card.")] = None,
    retrain: Annotated[bool, Option("--retrain", help="Train it again from scratch.")] = False,
    out: Out = None,
    root: Root = None,
) -> None:
    """List the trained models that ship with the package."""
    if retrain and name is None:
        raise typer.BadParameter("it needs a model's name.", param_hint="--retrain")
    with _plain_errors():
        if name is None:
            for card in map(qg.zoo.card, qg.zoo.list_models()):
                print(f"{card['name']:<28}{card['accuracy']:>6.1%}  {card['architecture']}")
        elif retrain:
            out, clf = _in_folder(out, "zoo", partial(qg.experiments.retrain, name, root=root))
            print(f"{clf.card}\n\nWrote it to {out}")
        else:
            print(qg.zoo.card(name))


def _in_folder(out: Path | None, name: str, run: Callable[[Path], Any]) -> tuple[Path, Any]:
    """Run in `out`, or else in the first of runs/NAME, runs/NAME-2, ... that no other run holds."""
    if out is not None:
        return out, run(out)
    folder, number = Path("runs", name), 1
    while True:
        with suppress(qg.sweeps.OtherRunError):
            return folder, run(folder)
        number += 1
        folder = Path("runs", f"{name}-{number}")


def _under_noise(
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


def _refuse_any(options: dict[str, Any], reason: str) -> None:
    for name in (name for name, value in options.items() if value is not None):
        raise typer.BadParameter(reason, param_hint=f"--{name.replace('_', '-')}")


def _sides(text: str | None, option: str) -> tuple[int, ...] | None:
    """The sizes in a text such as 32x48. One number stands for a square."""
    if text is None:
        return None
    if not re.fullmatch("[0-9]+([x×,][0-9]+){0,2}", text.lower()):
        raise typer.BadParameter(f"expected such as 32x48, but got {text!r}.", param_hint=option)
    sides = tuple(map(int, re.findall("[0-9]+", text)))
    return sides * 2 if len(sides) == 1 else sides


def _summarize(table: Any) -> str:
    if "variant" in table:
        means = table.groupby(["data", "variant"])[["test_accuracy", "unused_probability"]]
        return means.agg(["mean", "std"]).round(3).to_string()
    keys = ["condition", "n_qubits", "optimizer", "n_train", "ratio"]
    means = table.groupby(keys, sort=False)[["train_error", "test_error", "gap", "attempts"]].mean()
    return means.round(2).to_string()


@contextmanager
def _plain_errors(*others: type[Exception]) -> Iterator[None]:
    """These errors name their cause, so a traceback would only hide it."""
    plain: tuple[type[Exception], ...] = (ValueError, OSError, ImportError, *others)
    try:
        yield
    except plain as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None


@contextmanager
def _executor(workers: int | None, scheduler: str | None) -> Iterator[Any]:
    if scheduler is None:
        yield workers
        return
    if workers is not None:
        raise ValueError("--workers is for local processes. Leave it out with --scheduler.")
    from ._checks import import_extra

    with import_extra("distributed", "dask").Client(scheduler, set_as_default=False) as client:
        yield client.get_executor(pure=False)
