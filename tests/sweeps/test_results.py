import errno
import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from support import qgen, write_tiny_images

import pennylane_qgen as qg
from pennylane_qgen.sweeps import describe, save_results


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def test_another_result_moves_aside_whole_and_the_same_one_does_not():
    first = {"results.csv": pd.DataFrame({"a": [1]}), "notes.txt": "é"}
    for _ in range(2):
        save_results("out", first, {"seed": 0})
    before = contents("out")
    assert not Path("out/earlier").exists()
    with pytest.warns(UserWarning, match="now in out/earlier/1"):
        save_results("out", {"results.csv": pd.DataFrame({"a": [2]})}, {"seed": 1})
    assert contents("out/earlier/1") == before
    assert set(contents("out")) == {"results.csv", "settings.json"}
    assert json.loads(contents("out")["settings.json"])["settings"] == {"seed": 1}


def test_files_that_came_without_settings_are_kept():
    Path("results.csv").write_text("mine")
    Path("settings.json").write_text("[1]")
    with pytest.warns(UserWarning, match="held other results"):
        save_results(".", {"results.csv": "new"}, {})
    assert contents("earlier/1") == {"results.csv": b"mine", "settings.json": b"[1]"}


def test_a_full_disk_changes_nothing():
    def fill_the_disk(path):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    save_results("out", {"a.csv": "1", "b.csv": "1"}, {})
    before = contents("out")
    with pytest.raises(OSError, match="No space"):
        save_results("out", {"a.csv": "2", "b.csv": fill_the_disk}, {})
    assert contents("out") == before and len(list(Path("out").iterdir())) == 3


def test_a_command_never_takes_another_runs_folder():
    command = f"train mnist --root {write_tiny_images(Path('images'))} --layout small --epochs 1"
    qgen(command)
    first = contents("runs/mnist")
    assert json.loads(first["settings.json"])["settings"]["command"]["layout"] == "small"
    assert "its seed is 0, not 1" in qgen(f"{command} --seed 1 --out runs/mnist", exit_code=2)
    assert "runs/mnist-2" in qgen(f"{command} --seed 1")
    assert contents("runs/mnist") == first != contents("runs/mnist-2")
    assert qgen(command).endswith("runs/mnist\n")


def test_settings_are_described_in_full():
    clf = qg.Classifier(qg.models.PhaseQCNN(4, shots=123), qg.Adam(epochs=77))
    text = json.dumps(describe([clf, make_pipeline(SVC(C=5.5)), qg.datasets.ClusterPhases(9)]))
    for setting in ['"shots": 123', '"epochs": 77', '"C": 5.5', '"n_qubits": 9', '"boundary"']:
        assert setting in text
    assert "0x" not in text
