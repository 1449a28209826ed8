"""Finding and loading the shipped models."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._checks import check_choice
from .._files import read_arrays

if TYPE_CHECKING:
    from ..devices.plugins.profiles import QDevice
    from ..training import Classifier

FOLDER = Path(__file__).parent / "weights"


class Card(dict[str, Any]):
    """What a model is, as a dict that prints well.

    Its keys are ``name``, ``architecture``, ``data``, ``preprocessing``, ``class_names``,
    ``command`` (which retrains it), ``accuracy`` (without noise), ``evaluation`` (the data behind
    the accuracy), ``largest_circuit``, ``circuits_per_input`` and ``under_noise`` (the accuracy on
    the first ``n_samples`` of that data, with an error on each CNOT and with shots).
    """

    def __str__(self) -> str:
        rows = (f"{key + ':':<20}{value}" for key, value in self.items())
        return "\n".join(textwrap.fill(row, 92, subsequent_indent=" " * 20) for row in rows)


def list_models() -> list[str]:
    """The names that `load` takes.

    >>> "qcnn-cluster-8q" in qg.zoo.list_models()
    True
    """
    return sorted(path.stem for path in FOLDER.glob("*.safetensors"))


def card(name: str) -> Card:
    """A model's card, without loading the model.

    Returns:
        The :class:`Card` of the model `name`.

    >>> qg.zoo.card("qcnn-annni-8q")["architecture"]
    'PhaseQCNN(8), 45 weights'
    """
    return Card(read_arrays(_path(name), "classifier")[1]["card"])


def load(
    name: str, qdevice: "QDevice" = None, shots: int | None = None, **options: Any
) -> "Classifier":
    """A fitted classifier with a ``card``. The other arguments are those of ``qg.load``.

    Returns:
        A :class:`~pennylane_qgen.Classifier`, for a `name` from :func:`list_models`.

    >>> clf = qg.zoo.load("qcnn-cluster-8q")
    >>> states = qg.datasets.ClusterPhases(8).ground_states([[0.0, 3.0], [3.0, 0.0]])
    >>> [clf.card["class_names"][label] for label in clf.predict(states)]
    ['topological', 'ferromagnetic']
    """
    from .. import training

    clf = training.load(_path(name), qdevice, shots, **options)
    clf.card = Card(clf.card)
    return clf


def _path(name: str) -> Path:
    check_choice("name", name, list_models())
    return FOLDER / f"{name}.safetensors"
