"""Where each image data set lives, and what it holds."""

import string
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Source:
    """`downloads` maps file names under `url` to their MD5 checksums.

    `files` names what a split needs, once unpacked. Where the download is one archive, they lie in
    its `archive_folder`. `folders` are where other tools put them, under a root.
    """

    url: str
    downloads: dict[str, str]
    files: dict[str, list[str]]
    folders: tuple[str, ...]
    class_names: tuple[str, ...]
    archive_folder: str = ""
    # The MD5 of the unpacked labels, for the sets that share their file names.
    label_digests: tuple[str, ...] = ()


def _idx_files(train: str, test: str) -> dict[str, list[str]]:
    prefixes = {"train": train, "test": test}
    return {s: [f"{p}-images-idx3-ubyte", f"{p}-labels-idx1-ubyte"] for s, p in prefixes.items()}


_MNIST_FILES = _idx_files("train", "t10k")


def _mnist_downloads(*checksums: str) -> dict[str, str]:
    names = [f"{name}.gz" for split in _MNIST_FILES.values() for name in split]
    return dict(zip(names, checksums, strict=True))


SOURCES = {
    "mnist": Source(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        _mnist_downloads(
            "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "d53e105ee54ea40749a09fcbcd1e9432",
            "9fb629c4189551a2d022fa330f9573f3",
            "ec29112dd5afa0611ce80d1b7f02629c",
        ),
        _MNIST_FILES,
        ("MNIST/raw", "mnist"),
        tuple(string.digits),
        label_digests=("a25bea736e30d166cdddb491f175f624", "27ae3e4e09519cfbb04c329615203637"),
    ),
    "fashion-mnist": Source(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        _mnist_downloads(
            "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "25c81989df183df01b3e8a0aad5dffbe",
            "bef4ecab320f06d8554ea6380940ec79",
            "bb300cfdad3c16e7a12a480ee83cd310",
        ),
        _MNIST_FILES,
        ("FashionMNIST/raw", "fashion-mnist"),
        (
            *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
            *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
        ),
        label_digests=("9018921c3c673c538a1fc5bad174d6f9", "15d484375f8d13e6eb1aabb0c3f46965"),
    ),
    "emnist-letters": Source(
        "https://biometrics.nist.gov/cs_links/EMNIST/",
        {"gzip.zip": "58c8d27c78d21e728a6bc7b3cc06412e"},
        _idx_files("emnist-letters-train", "emnist-letters-test"),
        ("EMNIST/raw", "emnist-letters", "gzip"),
        tuple(string.ascii_lowercase),
        archive_folder="gzip",
    ),
    "cifar10": Source(
        "https://www.cs.toronto.edu/~kriz/",
        {"cifar-10-binary.tar.gz": "c32a1d4ab5d03f1284b67883e8d87530"},
        {"train": [f"data_batch_{k}.bin" for k in range(1, 6)], "test": ["test_batch.bin"]},
        ("cifar-10-batches-bin", "cifar10"),
        ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
        archive_folder="cifar-10-batches-bin",
    ),
}


def refuse_pickled_cifar(folder: Path) -> None:
    names = "cifar-10-batches-py", "cifar-10-python.tar.gz", "test_batch"
    if any((folder / name).exists() for name in names):
        raise ValueError(
            f"{folder} holds the Python version of CIFAR-10, which torchvision downloads. Its "
            "files are pickles, which we don't read, since they could run code. Use the data set "
            "'cifar10', with no root to download it, or with a root that holds "
            "cifar-10-binary.tar.gz."
        )
