"""What the name of a column, an array or a folder says about its contents."""

import re
from collections.abc import Sequence
from typing import Any

SPLITS = ("train", "validation", "test")
LABEL_WORDS = {"label", "labels", "class", "target", "targets", "outcome", "y"}
_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def words_of(name: Any) -> list[str]:
    """The words of ``seg_test``, ``PassengerId`` or ``Xtrain``, in lower case."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])|(?<=^[xXyY])(?=train|test|val)", " ", str(name))
    return re.findall("[a-z]+", spaced.lower())


def split_named(name: str) -> str | None:
    """The split that a name such as ``Train``, ``seg_test`` or ``val_images`` stands for."""
    return next((_SPLIT_WORDS[word] for word in words_of(name) if word in _SPLIT_WORDS), None)


def find_column(names: Sequence[Any], name: Any) -> Any:
    """The column of this name, which may differ in case."""
    alike = [each for each in names if str(each).casefold() == str(name).strip().casefold()]
    if name not in names and len(alike) != 1:
        raise ValueError(f"there is no column {name!r}. The columns are {list(names)[:50]}.")
    return name if name in names else alike[0]


def named_like_labels(names: Sequence[Any]) -> list[Any]:
    lower = [str(name).lower() for name in names]
    # Beside an x, a y is a coordinate.
    words = LABEL_WORDS - {"y"} if "x" in lower else LABEL_WORDS
    return [name for name, word in zip(names, lower, strict=True) if word in words]


def label_column(names: Sequence[Any], label: Any) -> Any:
    """The column that `label` asks for, or the only one named like a label, or else the last."""
    if label in ("first", "last") and label not in map(str.lower, map(str, names)):
        return names[0 if label == "first" else -1]
    if label is not None:
        return find_column(names, label)
    if len(alike := named_like_labels(names)) > 1 and names[-1] not in alike:
        raise ValueError(f"any of {alike} could be the label. Choose one with `label`.")
    return alike[-1] if alike else names[-1]
