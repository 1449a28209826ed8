"""``qgen train``"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pennylane_qgen as qg

from .options import (
    DecimalMark,
    Encoding,
    Header,
    MergeLabels,
    Out,
    Root,
    Seed,
    Shape,
    Sheet,
    Size,
    White,
    sides,
)
from .running import in_folder, plain_errors


def train(
    data: Annotated[
        str,
        Argument(
            help="A folder or a zip with a folder for each class, an .npz file, a table of pixels "
            "or of file names, or mnist, fashion-mnist, emnist-letters or cifar10."
        ),
    ],
    out: Out = None,
    root: Root = None,
    epochs: Annotated[int | None, Option(help="By default, the recipe's.")] = None,
    layout: Annotated[
        str,
        Option(help="default, the quicker banded or small, hardware (short circuits) or paper."),
    ] = "default",
    seed: Seed = 0,
    size: Size = None,
    label: Annotated[
        str | None, Option(help="A table's column of labels: its name, first or last.")
    ] = None,
    shape: Shape = None,
    white: White = None,
    header: Header = None,
    decimal: DecimalMark = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    merge_labels: MergeLabels = None,
    flip: Annotated[bool, Option("--flip", help="Also train on mirror images.")] = False,
    train_shots: Annotated[
        int | None,
        Option(help="Train against the noise of this many shots.", min=1),
    ] = None,
    noise: Annotated[
        float | None,
        Option(
            help="Train for this depolarizing error of a CNOT, such as 0.01, and for 1,000 shots "
            "or --train-shots. It suits --layout hardware.",
            min=0,
            max=1,
        ),
    ] = None,
    torch_device: Annotated[str, Option(help="cuda trains on a GPU.")] = "cpu",
) -> None:
    """Train a quanvolution network on images, and save it with its figures."""
    options: dict[str, Any] = {"root": root, "layout": layout, "epochs": epochs, "seed": seed}
    options |= {"noise": noise}
    options |= {"flip": flip, "train_shots": train_shots, "torch_device": torch_device}
    options |= {"size": sides(size, "--size"), "shape": sides(shape, "--shape"), "label": label}
    options |= {"white": white, "header": header, "decimal": decimal, "sheet": sheet}
    options |= {"encoding": encoding, "merge_labels": merge_labels}
    with plain_errors():
        run = partial(qg.experiments.train_images, data, **options)
        out, (clf, accuracy) = in_folder(out, Path(data).resolve().stem, run)
    split = clf.card["evaluation"]["split"]
    print(f"{split.capitalize()} accuracy: {accuracy:.2%}")
    if noisy := clf.card.get("under_noise"):
        print(f"Under that noise, with {noisy['shots']:,} shots: {noisy['accuracy']:.2%}")
    print(f"Wrote the model and its figures to {out}")
