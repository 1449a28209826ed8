"""``qgen predict``"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pennylane_qgen as qg

from .options import DecimalMark, Encoding, Header, Sheet, White
from .running import plain_errors


def predict(
    model: Annotated[
        str, Argument(help="A saved model, the folder that 'train' wrote, or a name in the zoo.")
    ],
    files: Annotated[
        list[Path], Argument(help="Images, folders or zips of them, .npz files or tables.")
    ],
    invert: Annotated[bool, Option("--invert", help="Swap dark and light.")] = False,
    white: White = None,
    header: Header = None,
    decimal: DecimalMark = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    qdevice: Annotated[str | None, Option(help="A PennyLane device's name.")] = None,
    shots: Annotated[int | None, Option(help="Samples a circuit. By default, exact.")] = None,
) -> None:
    """Classify images with a trained model, and print the answers as CSV."""
    from .._spreadsheets import inert_table

    with plain_errors():
        options: dict[str, Any] = {"invert": invert, "qdevice": qdevice, "shots": shots}
        options |= {"header": header, "decimal": decimal, "sheet": sheet, "encoding": encoding}
        table = qg.experiments.predict_images(model, files, white=white, **options)
    print(inert_table(table).to_csv(index=False, float_format="%.3f", lineterminator="\n"), end="")
