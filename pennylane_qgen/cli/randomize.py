"""``qgen randomize``"""

from functools import partial
from typing import Annotated

import typer
from typer import Option

import pennylane_qgen as qg

from .options import Noise, Out, PredictShots, ReadoutError, Scheduler, Seed, Workers, under_noise
from .running import in_folder, open_executor, plain_errors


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
    with plain_errors(), open_executor(workers, scheduler) as executor:
        task = qg.datasets.ClusterPhases(qubits)
        clf = qg.Classifier(qg.models.PhaseQCNN(qubits, qdevice, shots), optimizer)
        repeats = (5 if qubits <= 12 else 1) if repeats is None else repeats
        command = {"name": "randomize", "qubits": qubits, "n_test": n_test, "seed": seed}
        command |= {"optimizer": optimizer, "qdevice": qdevice, "shots": shots}
        clf = under_noise(clf, command, noise, readout_error, predict_shots, shots or 1000)
        out, _ = in_folder(out, "randomize", partial(qg.sweeps.check_folder, command=command))
        report = qg.randomization_test(clf, task, sizes, n_test, repeats, seed, executor, out)
        report.save(out, command=command)
    print(f"{report}\n\nWrote {out / 'results.csv'} and {out / 'figure.png'}")
    if len(report.failures):
        raise typer.Exit(1)
