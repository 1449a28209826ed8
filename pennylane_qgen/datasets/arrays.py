"""The inputs and the labels in a file of NumPy's or MATLAB's."""

import io
import math
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

import numpy as np

from .._checks import check_memory
from .files import check_cells, unpack
from .names import LABEL_WORDS, SPLITS, split_named, words_of

ARRAY_FORMATS = (".npz", ".npy", ".mat")
IMAGE_WORDS = {"images", "image", "imgs"}
_INPUT_WORDS = {"x", "data", "features", "fea", "inputs", *IMAGE_WORDS}

Arrays = dict[str, np.ndarray]


def load_arrays(suffix: str, stream: IO[bytes], check_size: Callable[[int], None]) -> Arrays:
    """Every array by name. `check_size` gets the bytes that they would take."""
    if suffix == ".mat":
        return _load_matlab(stream, check_size)
    if suffix == ".npz":
        check_size(sum(member.file_size for member in zipfile.ZipFile(stream).infolist()))
        stream.seek(0)
    try:
        loaded = np.load(stream, allow_pickle=False)
        return {"X": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        if "Object arrays" not in str(error):
            raise ValueError(f"it is not NumPy's {suffix} format.") from None
        raise ValueError(
            "it holds pickled Python objects, and loading those could run code. Save labels as "
            "labels.astype(str), and inputs of one size as np.stack(inputs)."
        ) from None


def load_image_arrays(path: Path) -> Arrays:
    """As `load_arrays`, but memory is the only limit of a file that needs no unpacking."""

    def check_size(n_bytes: int) -> None:
        check_memory("Its arrays", n_bytes, "Save fewer or smaller images.")

    with path.open("rb") as stream:
        if (suffix := path.suffix.lower()) in ARRAY_FORMATS:
            check_size(path.stat().st_size)
            return load_arrays(suffix, stream, check_size)
        suffix, data = unpack(path, stream)
        return load_arrays(suffix, io.BytesIO(data), check_size)


def input_keys(arrays: Arrays) -> dict[str, str]:
    """Each split's array of inputs, named as in MedMNIST (``train_images``) or Keras."""
    keys = _keys(arrays, _INPUT_WORDS)
    if not keys and len(arrays) != 1:
        raise ValueError(
            f"expected X and y, or train_images and train_labels, but got {list(arrays)}. "
            "Save them by name, as in np.savez(file, X=inputs, y=labels)."
        )
    return keys or {"train": next(iter(arrays))}


def label_keys(arrays: Arrays) -> dict[str, str]:
    return _keys(arrays, {*LABEL_WORDS, "gnd", "digit"})


def labelled_arrays(arrays: Arrays) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The inputs of each split, and one label for each of them."""
    splits, keys = {}, label_keys(arrays)
    for split, key in input_keys(arrays).items():
        if split not in keys:
            raise ValueError(
                f"it has no labels for {key}, only {list(arrays)}. "
                "Save both by name, as in np.savez(file, X=inputs, y=labels)."
            )
        inputs, labels = np.atleast_1d(arrays[key], arrays[keys[split]])
        if len(inputs) != len(labels):
            raise ValueError(
                f"{key} has {len(inputs)} samples but {len(labels)} labels. Its shape is "
                f"{inputs.shape}, and the first axis must count the samples."
            )
        splits[split] = inputs, _one_label_each(labels.reshape(len(labels), -1))
    return splits


def _one_label_each(labels: np.ndarray) -> np.ndarray:
    if labels.shape[1] == 1:
        return np.char.decode(labels[:, 0], "utf-8") if labels.dtype.kind == "S" else labels[:, 0]
    if not ((labels == 1).sum(1) == 1).all() or not np.isin(labels, [0, 1]).all():
        raise ValueError(
            f"each sample has {labels.shape[1]} labels, but a model takes one. "
            "Save one of those columns as the labels."
        )
    return labels.argmax(1)


def _keys(arrays: Arrays, words: set[str]) -> dict[str, str]:
    keys: dict[str, str] = {}
    for key in arrays:
        found = set(words_of(key))
        # The array train_data_labels holds labels, and class_names none.
        is_other = "names" in found or (words is _INPUT_WORDS and found & LABEL_WORDS)
        if words & found and not is_other:  # noqa: SIM102
            if (other := keys.setdefault(split_named(key) or "train", key)) != key:
                raise ValueError(f"it is unclear whether to read {other!r} or {key!r}.")
    return {split: keys[split] for split in SPLITS if split in keys}


def _load_matlab(stream: IO[bytes], check_size: Callable[[int], None]) -> Arrays:
    from scipy.io import matlab

    try:
        listed = matlab.whosmat(stream)
        # What a struct or a cell array unpacks to is not known beforehand.
        names = [name for name, _, kind in listed if kind not in ("struct", "cell", "object")]
        shapes = [shape for name, shape, _ in listed if name in names]
        check_cells(sum(map(math.prod, shapes)), 1)
        check_size(sum(map(math.prod, shapes)))
        stored = matlab.loadmat(stream, squeeze_me=True, variable_names=names)
    except NotImplementedError:
        raise ValueError("MATLAB's format 7.3 is not read. Save it with '-v7'.") from None
    except (matlab.MatReadError, TypeError, IndexError) as error:
        raise ValueError(f"it is damaged, or is not a MATLAB file ({error}).") from None
    dense = {n: stored[n].toarray() if hasattr(stored[n], "nnz") else stored[n] for n in names}
    arrays = {name: np.asarray(array) for name, array in dense.items()}
    nested = dict.fromkeys(name for name, _, _ in listed if name not in names)
    if nested and not (_keys(arrays, _INPUT_WORDS) and label_keys(arrays)):
        raise ValueError(
            f"{list(nested)} are structs or cell arrays, which are not read. Save the inputs as "
            "a matrix X, and the labels as a vector or a char array y."
        )
    return arrays
