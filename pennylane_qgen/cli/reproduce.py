"""``qgen reproduce``"""

from enum import StrEnum
from functools import partial
from typing import Annotated, Any

from typer import Argument, Option

import pennylane_qgen as qg

from .options import Out, Scheduler, Seed, Workers, refuse_any
from .running import in_folder, open_executor, plain_errors


class Experiment(StrEnum):
    fig2 = "fig2"
    fig3a = "fig3a"
    fig3b = "fig3b"
    pvm = "pvm"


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
    unused = {name: value for name, value in options.items() if name not in takes}
    refuse_any(unused, f"{experiment} doesn't take it.")
    with plain_errors(), open_executor(workers, scheduler) as executor:
        if experiment == Experiment.fig2:
            out, _ = in_folder(out, experiment, partial(qg.experiments.fig2, quick=quick))
        else:
            options |= {"quick": quick, "seed": seed, "executor": executor}
            run = partial(getattr(qg.experiments, experiment), **options)
            out, table = in_folder(out, experiment, run)
            print(_summarize(table))
    print(f"Wrote {out / f'{experiment}.png'}")


def _summarize(table: Any) -> str:
    if "variant" in table:
        means = table.groupby(["data", "variant"])[["test_accuracy", "unused_probability"]]
        return means.agg(["mean", "std"]).round(3).to_string()
    keys = ["condition", "n_qubits", "optimizer", "n_train", "ratio"]
    means = table.groupby(keys, sort=False)[["train_error", "test_error", "gap", "attempts"]].mean()
    return means.round(2).to_string()
