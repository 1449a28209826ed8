"""A saved image classifier's answers for files."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import training, zoo
from .._files import PathLike
from ..datasets.images.pixels import StoredWhite
from ..datasets.images.reading import read_unlabelled
from ..models import QuanvNet


def predict_images(
    model: PathLike,
    paths: Sequence[PathLike],
    *,
    invert: bool = False,
    white: int | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    **placement: Any,
) -> pd.DataFrame:
    """Classify images, after giving them the size and the channels that the model was trained on.

    Args:
        model: A saved `QuanvNet`, the folder that ``qgen train`` wrote, or a name in the zoo.
        paths: Image files, folders and zips of them, files of arrays, or tables of pixels.
        invert: Swap dark and light. The images of MNIST and Fashion-MNIST are light on black.
        white: The value of white in these files. Without it, a file that is far darker or brighter
            than the model's training images is refused.
        header, decimal, sheet, encoding: As in ``read_table``, for a table of pixels.
        **placement: ``qdevice``, ``shots`` and ``noise`` of ``qg.load``.

    Returns:
        A table that gives each ``image`` its ``class``, and that class's ``probability``,
        which is not calibrated.

    >>> np.savez("new.npz", images=np.eye(28)[None])
    >>> qg.experiments.predict_images("quanv-mnist", ["new.npz"]).columns.tolist()
    ['image', 'class', 'probability']
    """
    clf = _load(model, placement)
    if not isinstance(net := clf.model_, QuanvNet):
        raise ValueError(
            f"{model} is a {type(net).__name__}, and only a QuanvNet reads files. In Python, "
            "load it with qg.load or qg.zoo.load, and call its predict."
        )
    card = getattr(clf, "card", {})
    reading, known = dict(card.get("reading", {})), net.training_range
    trained_white = reading.pop("white", net.white)
    reading |= {"header": header, "decimal": decimal, "sheet": sheet, "encoding": encoding}
    scale = partial(StoredWhite, white, trained_white)
    read = [
        part
        for path in paths
        for part in read_unlabelled(path, net.input_shape, scale(), **reading)
    ]
    for file, images, _ in read:
        if known and not white:
            peak = np.ptp(images) if invert else images.max()
            known.check(float(peak), file, "Give its value for white as `white`.")
    net.forget_inputs()  # Each file has been judged, or its white was given.
    images = np.concatenate([images for _, images, _ in read])
    probabilities = clf.predict_proba(1 - images if invert else images)
    class_names = np.array(card.get("class_names", clf.classes_))
    return pd.DataFrame(
        {
            "image": [name for *_, names in read for name in names],
            "class": class_names[probabilities.argmax(1)],
            "probability": probabilities.max(1),
        }
    )


def _load(model: PathLike, placement: dict[str, Any]) -> training.Classifier:
    path = Path(model).expanduser()
    if (file := path / "model.safetensors" if path.is_dir() else path).is_file():
        return training.load(file, **placement)
    if model not in zoo.list_models():
        raise FileNotFoundError(
            f"found no model at {file}, and none of that name in the zoo, which 'qgen zoo' lists."
        )
    return zoo.load(str(model), **placement)
