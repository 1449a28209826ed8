import shutil
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image
from support import published

from pennylane_qgen.datasets import read_images
from pennylane_qgen.datasets.images import files as image_files
from pennylane_qgen.datasets.images.pixels import StoredWhite
from pennylane_qgen.datasets.images.reading import read_image_set, read_unlabelled

RNG = np.random.default_rng(0)
COLOUR = RNG.integers(256, size=(6, 4, 3), dtype=np.uint8)
GREY = COLOUR[..., 0]
SQUARES, CLASSES = RNG.integers(256, size=(80, 3, 3), dtype=np.uint8), np.arange(80) % 3


def write(name, image=GREY, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(name, **options)


def read_new(path, input_shape, white=None, **reading):
    parts = read_unlabelled(path, input_shape, StoredWhite(None, white), **reading)
    return np.concatenate([images for _, images, _ in parts])


def read_one(name, image, **options):
    write(f"data/a/{name}", image, **options)
    return read_images("data")[0][0]


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("grey.PNG", GREY, GREY / 255),
        ("colour.bmp", COLOUR, COLOUR / 255),
        ("opaque.png", np.dstack([COLOUR, np.full_like(GREY, 255)]), COLOUR / 255),
        ("alpha.png", np.dstack([0 * GREY, GREY]), 1 - GREY / 255),
        ("mask.png", GREY > 99, GREY > 99),
        ("deep.png", GREY * np.uint16(200), GREY * (200 / 65535)),
        ("deep.tif", (GREY * np.uint16(200)).astype(">u2"), GREY * (200 / 65535)),
        ("deep.pgm", GREY * np.uint16(200), GREY * (200 / 65535)),
        ("float.tiff", GREY / np.float32(255), GREY / 255),
        ("colour.tga", COLOUR, COLOUR / 255),
        ("grey.gif", GREY, GREY / 255),
        ("palette.png", Image.fromarray(COLOUR).quantize(), COLOUR / 255),
        ("print.tif", Image.fromarray(COLOUR).convert("CMYK"), COLOUR / 255),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_kind_of_pixel(name, image, expected):
    pixels = read_one(name, image)
    assert pixels.dtype == np.float32
    np.testing.assert_allclose(pixels, np.atleast_3d(expected).transpose(2, 0, 1), atol=1e-6)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_a_photo_is_turned_upright(suffix):
    upright, exif = (
        np.kron(np.eye(3, 2, dtype=np.uint8), np.full((8, 8), 255, np.uint8)),
        Image.Exif(),
    )
    exif[ExifTags.Base.Orientation] = 6
    pixels = read_one(f"photo.{suffix}", np.rot90(upright), exif=exif, lossless=True)
    np.testing.assert_allclose(pixels[0], upright / 255, atol=0.02)


def test_a_folder_as_people_keep_it_and_its_zip():
    write("pets/all/cat/1.png", COLOUR)
    write("pets/all/cat/more/2.JPEG", np.full((60, 50), 51, np.uint8))
    write("pets/all/dög/3.png", GREY)
    write("pets/all/.ipynb_checkpoints/4.png")
    write("pets/__MACOSX/all/cat/5.png")
    for stray in ("all/cat/Thumbs.db", "all/cat/._1.png", "README.txt"):
        Path("pets", stray).write_text("stray")
    zipped = shutil.make_archive("pets", "zip", "pets")
    Path("pets/all/cat/loop").symlink_to("..")
    for path in ("pets", zipped):
        images, labels = read_images(path)
        assert labels.tolist() == ["cat", "cat", "dög"]
        expected = np.broadcast_arrays(COLOUR.transpose(2, 0, 1), 51, GREY)
        np.testing.assert_allclose(images, np.divide(expected, 255), atol=1e-6)


def test_shrinking_averages_fine_detail():
    write("data/a/1.png", np.indices((60, 90)).sum(0) % 2 == 0)
    np.testing.assert_allclose(
        read_images("data", (4, 6))[0], np.full((1, 1, 4, 6), 0.5), atol=0.01
    )


@pytest.mark.parametrize(
    "folders", [("train", "val", "test"), ("x/Training", "x/valid", "x/seg_test/seg_test")]
)
def test_splits(folders):
    for folder, name in zip(folders, "bca", strict=True):
        write(f"data/{folder}/{name}/1.png")
    assert read_images("data")[1].tolist() == ["b", "c", "a"]
    assert read_images("data", split="test")[1].tolist() == ["a"]


def test_a_class_may_be_called_train_and_images_without_a_class_are_reported():
    for name in ("car/1.png", "train/1.png", "preview.png"):
        write(f"data/{name}")
    with pytest.warns(UserWarning, match=r"left out 1 images.*preview\.png"):
        assert read_images("data")[1].tolist() == ["car", "train"]


@pytest.mark.parametrize(
    "arrays",
    [
        {"test_images": SQUARES[9:], "test_labels": CLASSES[9:, None].astype(np.uint8)}
        | {"train_images": SQUARES[:9], "train_labels": CLASSES[:9, None].astype(np.uint8)},
        {"x_train": SQUARES[..., None] / 255, "y_train": np.eye(3)[CLASSES]},
        {"X": SQUARES * np.uint16(257), "y": CLASSES, "class_names": ["a", "b", "c"]},
        {"x_train": SQUARES[:9] / 255, "y_train": CLASSES[:9]}
        | {"x_val": SQUARES[9:20] * np.uint16(257), "y_val": CLASSES[9:20]}
        | {"x_test": SQUARES[20:], "y_test": CLASSES[20:]},
        {"X": SQUARES.reshape(80, 9), "y": CLASSES},
    ],
    ids=["medmnist", "keras", "plain", "three scales", "flat"],
)
def test_npz(arrays):
    np.savez_compressed("data.npz", **arrays)
    images, labels = read_images("data.npz")
    np.testing.assert_allclose(images, SQUARES[:, None] / 255, atol=1e-6)
    assert labels.tolist() == CLASSES.tolist()


@pytest.mark.parametrize("position", [0, 9])
@pytest.mark.parametrize("options", [{}, {"header": False}, {"sep": ";"}, {"index": True}], ids=str)
def test_a_table(position, options):
    table = pd.DataFrame(SQUARES.reshape(80, 9)).add_prefix("pixel")
    table.insert(position, "Label", CLASSES)
    table.to_csv("data.csv", **{"index": False, **options})
    label = ("last" if position else "first") if "header" in options else None
    images, labels = read_images("data.csv", label=label)
    np.testing.assert_allclose(images, SQUARES[:, None] / 255, atol=1e-6)
    assert labels.tolist() == CLASSES.tolist()


@pytest.mark.parametrize("stored", [COLOUR, COLOUR.transpose(2, 0, 1)], ids=["HWC", "CHW"])
def test_a_table_in_colour_needs_its_shape(stored):
    table = pd.DataFrame([stored.ravel()] * 2).add_prefix("p").assign(label=["a", "b"])
    table.to_csv("data.csv", index=False)
    with pytest.raises(ValueError, match=r"72 pixels.*\(H, W, 3\)"):
        read_images("data.csv")
    images, _ = read_images("data.csv", shape=stored.shape)
    np.testing.assert_allclose(images[1], COLOUR.transpose(2, 0, 1) / 255, atol=1e-6)


def test_an_unclear_label_column_is_asked_for():
    np.savetxt("data.csv", np.c_[SQUARES.reshape(80, 9) % 17, np.arange(80)], "%d", ",")
    # The first pixel has fewer values than the labels have.
    with pytest.raises(ValueError, match="unclear which of the columns"):
        read_images("data.csv")
    images, _ = read_images("data.csv", label="last", white=16)
    np.testing.assert_allclose(images[:, 0], SQUARES % 17 / 16)


def cut_short(name):
    write(name, RNG.integers(256, size=(50, 50), dtype=np.uint8))
    Path(name).write_bytes(Path(name).read_bytes()[:900])


def claim_size(name, side):
    write(name)
    data = Path(name).read_bytes()
    chunk = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    Path(name).write_bytes(data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cut_short("data/b/cut.jpg"), r"cut\.jpg.*truncated"),
        (lambda: cut_short("data/b/cut.png"), r"cut\.png.*truncated"),
        (lambda: Path("data/a/empty.png").touch(), r"empty\.png is broken"),
        (lambda: Path("data/a/phone.HEIC").write_text("?"), r"phone\.HEIC.*Convert it"),
        (lambda: claim_size("data/b/big.png", 10_000), r"big\.png.*80,000,000 pixels"),
        (lambda: claim_size("data/b/big.png", 90_000), r"big\.png.*80,000,000 pixels"),
        (lambda: write("data/b/ct.tif", GREY - np.float32(99)), r"ct\.tif.*not 0 to 1"),
        (lambda: write("data/b/w.png", np.dstack([GREY | 255, GREY])), r"w\.png.*transparent"),
        (lambda: write("data/train/a/1.png") or write("data/a/b/1.png"), "'a', which is neither"),
        (lambda: Path("data/a").rename("data/train"), "a folder for each class"),
        (lambda: [write(f"data/{f}/1.png") for f in ("b/train", "b/test")], "is in neither"),
        (lambda: write("data/a/raw.nef", format="TIFF"), r"raw\.nef.*Convert it"),
        (lambda: Path("data/a/1.png").unlink(), "found no images"),
    ],
)
def test_a_bad_folder(make, message):
    write("data/a/1.png")
    make()
    with pytest.raises(ValueError, match=message):
        read_images("data")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"arr_0": SQUARES, "arr_1": CLASSES}, r"expected X and y.*arr_0"),
        ({"X": SQUARES.astype(np.uint16), "y": CLASSES}, "read as black"),
        ({"X": SQUARES}, "no labels"),
        ({"X": SQUARES, "y": CLASSES[:5]}, "80 samples but 5 labels"),
        ({"X": SQUARES, "y": np.ones((80, 14))}, "14 labels"),
        ({"X": SQUARES, "y": CLASSES.astype(object)}, r"astype\(str\)"),
        ({"X": SQUARES - 99.0, "y": CLASSES}, "black at 0"),
        ({"X": SQUARES * 1.0, "y": CLASSES}, "Give their own as `white`"),
        ({"X": SQUARES // 16, "y": CLASSES}, "read as black"),
        ({"X": np.zeros((80, 5, 5, 5)), "y": CLASSES}, "with C = 1 or 3"),
        ({"X": np.where(CLASSES == 2, np.nan, SQUARES.T).T, "y": CLASSES}, "image 3 .* missing"),
    ],
)
def test_a_bad_npz(arrays, message):
    np.savez("data.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        read_images("data.npz")


def test_limits(monkeypatch):
    write("data/a/1.png")
    write("data/b/1.png")
    with pytest.raises(MemoryError, match="smaller size"):
        read_images("data", size=10**6)
    monkeypatch.setattr(image_files, "MOST_IMAGES", 1)
    with pytest.raises(MemoryError, match="limit of 1 images"):
        read_images("data")


def test_a_sample_of_cifar10():
    images, labels = read_images(published("cifar10-sample.zip"), split="test")
    assert images.shape == (2000, 3, 32, 32) and len(set(labels)) == 10
    red, _, blue = images[labels == "airplane"].mean((0, 2, 3))
    assert blue > red + 0.03


def test_numbered_columns_are_read_in_the_order_of_their_numbers():
    table = pd.DataFrame([GREY.ravel()] * 2).add_prefix("pixel").assign(label=["a", "b"])
    table.sort_index(axis=1).to_csv("data.csv", index=False)
    np.testing.assert_allclose(read_images("data.csv", shape=(6, 4))[0][0, 0], GREY / 255)


def save_in_every_format(name, pixels):
    labels = np.arange(len(pixels)) % 2
    for index, image in enumerate(pixels):
        write(f"{name}/{2 * index // len(pixels)}/{index}.png", image)
    np.savez(f"{name}.npz", X=pixels, y=labels)
    np.savez(f"{name}-wide.npz", X=pixels.astype(int), y=labels)
    table = pd.DataFrame(pixels.reshape(len(pixels), -1)).add_prefix("pixel")
    table.assign(label=labels).to_csv(f"{name}.csv", index=False)
    return [name, f"{name}.npz", f"{name}-wide.npz", f"{name}.csv"]


@pytest.mark.parametrize(
    ("pixels", "white"),
    [(SQUARES[:4] * np.uint16(16), 4095), (SQUARES[:4], None), (SQUARES[:4] // 16, 16)],
    ids=["12 bits", "8 bits", "digits"],
)
def test_the_same_numbers_are_read_alike_in_every_format(pixels, white):
    new = save_in_every_format("dark", pixels // 8)
    for trained_on in save_in_every_format("data", pixels):
        data = read_image_set(trained_on, white=white)
        np.testing.assert_allclose(data.images[:, 0], pixels / (white or 255), atol=1e-6)
        for path in new:
            images = read_new(path, (1, 3, 3), **data.reading)
            np.testing.assert_allclose(images[:, 0], pixels // 8 / (white or 255), atol=1e-6)
        for path in save_in_every_format("bytes", SQUARES[:4])[:2]:
            images = read_new(path, (1, 3, 3), **data.reading)
            np.testing.assert_allclose(images[:, 0], SQUARES[:4] / 255, atol=1e-6)


@pytest.mark.parametrize(
    ("array", "input_shape", "expected"),
    [
        (COLOUR, (3, 6, 4), COLOUR.transpose(2, 0, 1)[None]),
        (GREY, (1, 6, 4), GREY[None, None]),
        (SQUARES, (1, 3, 3), SQUARES[:, None]),
        (SQUARES.reshape(80, 9), (1, 3, 3), SQUARES[:, None]),
    ],
)
def test_an_unnamed_array_is_one_image_or_many(array, input_shape, expected):
    np.savez("new.npz", array)
    np.testing.assert_allclose(read_new("new.npz", input_shape), expected / 255, 1e-6)


@pytest.mark.parametrize("shape", [(3, 8, 8), (48, 100)])
def test_an_array_that_may_be_one_image_or_many_is_refused(shape):
    np.savez("new.npz", np.zeros(shape))
    with pytest.raises(ValueError, match="may be one image"):
        read_new("new.npz", (3, 8, 8))


@pytest.mark.parametrize("label", ["first", "last"])
def test_a_table_without_a_header_is_predicted_with_or_without_its_labels(label):
    pixels = SQUARES.reshape(80, 9)
    rows = np.c_[CLASSES, pixels] if label == "first" else np.c_[pixels, CLASSES]
    np.savetxt("data.csv", rows, "%d", ",")
    reading = read_image_set("data.csv", label=label).reading
    for new in (rows, pixels, rows[:1], pixels[:1]):
        np.savetxt("new.csv", new, "%d", ",")
        images = read_new("new.csv", (1, 3, 3), **reading)
        np.testing.assert_allclose(images[:, 0], SQUARES[: len(new)] / 255, atol=1e-6)


@pytest.mark.parametrize("name", ["{}.png", "{}", "images/{}.png", ".\\images\\{}.png"])
def test_a_table_of_file_names(name):
    for k in range(6):
        write(f"data/images/{k}.png", SQUARES[k])
    rows = [f"{name.format(k)},{'ab'[k % 2]}\n" for k in (5, 0, 3, 2, 4)]
    Path("data/labels.csv").write_text("".join(["id,kind\n", *rows]))
    for path in ("data", "data/labels.csv", shutil.make_archive("data", "zip", "data")):
        with pytest.warns(UserWarning, match=r"1 images that have no class.*1\.png"):
            images, labels = read_images(path)
        np.testing.assert_allclose(images[:, 0], SQUARES[[5, 0, 3, 2, 4]] / 255, atol=1e-6)
        assert "".join(labels) == "babaa"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,y\n1.png,0\n9.png,1\n", "'9.png', in row 3 .* is no image"),
        ("file,y\n1.png,0\n1.png,1\n", "listed twice"),
        ("file,y\n1.png,0\n2.png,1\n", "could be .*train/2.png|could be .*test/2.png"),
        (
            "file,age,sex\n1.png,3,0\ntest/2.png,4,1\n",
            r"unclear which of the columns \['age', 'sex'\]",
        ),
    ],
)
def test_a_bad_table_of_file_names(text, message):
    for name in ("train/1", "train/2", "test/2"):
        write(f"data/{name}.png")
    Path("data/labels.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_images("data")


@pytest.mark.parametrize(
    ("image", "other", "why"),
    [
        ("{}/1", "{}/1_mask", "masks"),
        ("{}/1", "{}/masks/1", "masks"),
        ("{}/images/1", "{}/Masks/9", "masks"),
        ("images/{}/1", "masks/{}/1", "masks"),
        ("{}/1", "data/{}/1", "nested copy"),
    ],
)
def test_masks_and_nested_copies_are_left_out(image, other, why):
    for name in ("mask", "no_mask"):
        write(f"data/{image.format(name)}.png")
        write(f"data/{other.format(name)}.png", GREY > 99)
    with pytest.warns(UserWarning, match=f"left out 2 images .*{why}"):
        images, labels = read_images("data")
    assert labels.tolist() == ["mask", "no_mask"] and np.allclose(images, GREY / 255)


def test_a_nested_folder_with_other_files_is_refused():
    for name in ("a/1", "b/1", "more/a/1", "more/b/2"):
        write(f"data/{name}.png")
    with pytest.raises(ValueError, match="'more' has the same folders"):
        read_images("data")


def test_twelve_bits_beside_eight_are_not_read_as_a_dark_class():
    write("data/a/1.png")
    write("data/b/1.png", GREY * np.uint16(16))
    with pytest.raises(ValueError, match="differ in bit depth"):
        read_images("data")
    np.testing.assert_allclose(read_images("data", white=4080)[0][:, 0], [GREY / 255] * 2, 1e-6)


def test_labels_may_be_bytes():
    np.savez("data.npz", X=SQUARES[:2], y=[b"cat", "dög".encode()])
    assert read_images("data.npz")[1].tolist() == ["cat", "dög"]


def test_a_zip_from_macos_keeps_its_class_names():
    write("1.png")
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.write("1.png", "dXXXg/1.png")
    Path("data.zip").write_bytes(
        Path("data.zip").read_bytes().replace(b"dXXXg", "do\u0308g".encode())
    )
    assert read_images("data.zip")[1].tolist() == ["dög"]


def test_splits_may_lie_inside_the_classes():
    for name in ("car/train/1", "car/train/2", "car/test/1", "train/train/1", "train/test/1"):
        write(f"data/{name}.png")
    assert read_images("data", split="train")[1].tolist() == ["car", "car", "train"]
    assert read_images("data", split="test")[1].tolist() == ["car", "train"]


def test_tiny_imagenets_folder_of_images_is_no_class():
    for name in ("train/n01/images/1.jpe", "train/n02/images/bare", "val/images/1.JPEG"):
        write(f"data/{name}", format="JPEG")
    with pytest.warns(UserWarning, match="left out 1 images"):
        assert read_images("data")[1].tolist() == ["n01", "n02"]


def test_twelve_bit_colour_is_not_read_as_black():
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    rows = b"".join(b"\0" + row.tobytes() for row in (COLOUR * np.uint16(16)).astype(">u2"))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 4, 6, 16, 2, 0, 0, 0))
    body = chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    Path("data/a").mkdir(parents=True)
    Path("data/a/1.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + body)
    for white, message in [(None, "read as black"), (4095, r"1\.png: only the upper 8 bits")]:
        with pytest.raises(ValueError, match=message):
            read_images("data", white=white)
