"""``qgen zoo``"""

from functools import partial
from typing import Annotated

import typer
from typer import Argument, Option

import pennylane_qgen as qg

from .options import Out, Root
from .running import in_folder, plain_errors


def zoo(
    name: Annotated[str | None, Argument(help="Show this model's card.")] = None,
    retrain: Annotated[bool, Option("--retrain", help="Train it again from scratch.")] = False,
    out: Out = None,
    root: Root = None,
) -> None:
    """List the trained models that ship with the package."""
    if retrain and name is None:
        raise typer.BadParameter("it needs a model's name.", param_hint="--retrain")
    with plain_errors():
        if name is None:
            for card in map(qg.zoo.card, qg.zoo.list_models()):
                print(f"{card['name']:<28}{card['accuracy']:>6.1%}  {card['architecture']}")
        elif retrain:
            out, clf = in_folder(out, "zoo", partial(qg.experiments.retrain, name, root=root))
            print(f"{clf.card}\n\nWrote it to {out}")
        else:
            print(qg.zoo.card(name))
