"""The commands that take the user's own images."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import image_root, qgen

import pennylane_qgen as qg

NAMES = ["=$top_$", "bottom"]
QUICK = "--layout small --epochs 25 --out out"


def bars(n, size=(6, 8)):
    """Bytes in which the top half or the bottom half is bright."""
    labels = np.arange(n) % 2
    pixels = np.random.default_rng(n).integers(0, 90, (n, *size), np.uint8)
    pixels[2 * np.arange(size[0]) // size[0] == labels[:, None]] += 160
    return pixels, labels


def write_folder(folder, n, mode="L", **options):
    for index, (pixels, label) in enumerate(zip(*bars(n, **options), strict=True)):
        Path(folder, NAMES[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).convert(mode).save(Path(folder, NAMES[label], f"{index}.png"))


def predicted(arguments):
    return pd.read_csv(io.StringIO(qgen(f"predict {arguments}")))


def test_train_on_a_folder_then_predict_on_photos_of_another_size():
    write_folder("bars", 30)
    assert "Held-out accuracy: 100.00%" in qgen(f"train bars --flip --train-shots 500 {QUICK}")
    clf = qg.load("out/model.safetensors")
    assert clf.classes_.tolist() == clf.card["class_names"] == NAMES
    assert "24 training images" in clf.card["data"] and clf.train_shots == 500
    write_folder("new", 4, "RGB", size=(50, 40))
    table = predicted("out new")
    assert table["class"].tolist() == ["'=$top_$", "'=$top_$", "bottom", "bottom"]
    assert [Path(name).stem for name in table["image"]] == ["0", "2", "1", "3"]


def test_training_for_noise_reports_what_the_saved_model_scores_under_it():
    pixels, labels = bars(40, (2, 4))
    np.savez("bars.npz", x_train=pixels[:24], y_train=labels[:24], x_test=pixels, y_test=labels)
    printed = qgen("train bars.npz --layout hardware --epochs 25 --noise 0.05 --out out")
    clf = qg.load("out/model.safetensors", shots=1000, noise=qg.devices.depolarizing_noise(0.05))
    assert "with 1,000 shots: 100.00%" in printed and clf.score(pixels, labels) == 1
    # 30 values, four at a time, with a ring of four CNOTs in between.
    assert clf.card["largest_circuit"]["two_qubit_gates"] == 8 * 4
    assert clf.card["under_noise"]["n_samples"] == 40


def test_a_test_folder_is_tested_on_and_never_trained_on():
    write_folder("bars/train", 30, size=(4, 130))
    write_folder("bars/test", 2, size=(4, 130))
    Path("bars/test", NAMES[0], "0.png").rename(Path("bars/test", NAMES[1], "0.png"))
    clf, accuracy = qg.experiments.train_images("bars", "out", layout="small", epochs=25)
    assert accuracy == 0.5 and "30 training images" in clf.card["data"]
    assert clf.model_.input_shape == (1, 2, 64)


def test_a_table_is_read_for_prediction_as_it_was_for_training():
    pixels, labels = bars(30)
    table = pd.DataFrame(pixels.reshape(30, -1)).add_prefix("pixel")
    table.assign(label=labels).to_csv("bars.csv", index=False)
    (table[:2] // 2).to_csv("dark.csv", index=False)
    qgen(f"train bars.csv --shape 6x8 {QUICK}")
    images = np.concatenate([pixels, pixels[:2] // 2])
    expected = qg.load("out/model.safetensors").predict_proba(images)
    answers = predicted("out/model.safetensors bars.csv dark.csv")
    assert answers["class"].tolist() == expected.argmax(1).tolist()
    assert np.allclose(answers["probability"], expected.max(1), atol=1e-3)
    Path("new.csv").write_text(",".join(map(str, range(200, 248))) + "\n", "utf-16-le")
    assert len(predicted("out new.csv --no-header --encoding utf-16-le")) == 1
    assert "no rows of data" in qgen(
        "predict out new.csv --header --encoding utf-16-le", exit_code=2
    )


def test_files_of_another_bit_depth_need_their_white():
    write_folder("bars", 30)
    assert "the classes '=$top_$' (15), 'bottom' (15)" in qgen(f"train bars {QUICK}")
    Image.fromarray(bars(2)[0][1] * np.uint16(16)).save("deep.png")
    assert "deep.png is far darker" in qgen("predict out deep.png", exit_code=2)
    assert predicted("out deep.png --white 4095")["class"].tolist() == ["bottom"]


def test_the_zoo_names_the_clothes_in_a_negative():
    images, _ = qg.datasets.load_images("fashion-mnist", "test", image_root("fashion-mnist"))
    Image.fromarray(np.uint8(255 - 255 * images[2, 0])).resize((84, 84)).save("photo.jpg")
    assert predicted("quanv-fashion-mnist photo.jpg --invert")["class"].tolist() == ["Trouser"]


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_refitted_zoo_model_gives_its_new_labels(warm_start):
    images = np.random.default_rng(0).random((4, 1, 28, 28))
    clf = qg.zoo.load("quanv-fashion-mnist")
    clf.set_params(optimizer=qg.Adam(epochs=1), warm_start=warm_start).fit(images, [3, 7] * 2)
    qg.save(clf, "new.safetensors")
    np.savez("new.npz", images=images)
    assert predicted("new.safetensors new.npz")["class"].tolist() == clf.predict(images).tolist()
    assert not hasattr(qg.load("new.safetensors"), "card")


def test_audit_hands_images_to_the_users_model():
    np.savez("bars.npz", **dict(zip("Xy", bars(60), strict=True)))
    Path("mine.py").write_text(
        "class Halves:\n"
        "    def __init__(self, seed): pass\n"
        "    def side(self, X): return X[:, 0, 0].mean(1) < 0.5\n"
        "    def fit(self, X, y): self.flips = (self.side(X) != y).mean() > 0.5\n"
        "    def predict(self, X): return (self.side(X) ^ self.flips).astype(int)\n"
    )
    qgen("audit bars.npz --model mine.py:Halves --n-images 40 --workers 1 --out out")
    findings = json.loads(Path("out/audit.json").read_text())["findings"]
    assert (findings["learns"]["answer"], findings["learns"]["estimate"]) == ("yes", 1)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train bars/train/bottom", "a folder for each class"),
        ("train bars", "no image of the class 'other' to train on"),
        ("train bars/train --size 4by4", "32x48"),
        ("train bars/train --torch-device abacus", "abacus"),
        ("train bars/train --noise 2", "--noise"),
        ("train bars/train --noise 0.05", "less than one shot"),
        ("train bars/train --layout paper", "--size 13"),
        ("train bars/train --shape 6x8", "give size instead"),
        ("audit bars/train --label first", "column of a table"),
        ("train mnist --size 8", "for your own images"),
        ("audit bars --groups patient", "table of features"),
        ("predict resnet bars", "qgen zoo"),
        ("predict quanv-mnist missing.png", "missing.png"),
        ("predict qcnn-cluster-8q bars", "only a QuanvNet reads files"),
    ],
)
def test_bad_input(command, message):
    write_folder("bars/train", 12)
    write_folder("bars/test", 1)
    Path("bars/test", NAMES[0]).rename("bars/test/other")
    assert message in qgen(command, exit_code=2)
