from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pennylane as qml
import pytest
from matplotlib.colors import to_rgb
from support import n_series_drawn, qgen, write_tiny_images

import pennylane_qgen as qg
from pennylane_qgen.datasets.images import named as images
from pennylane_qgen.generalization.figures import COLOURS


def reproduce(experiment, options=""):
    return qgen(f"reproduce {experiment} --quick --workers 1 --out out {options}")


def test_fig3a_says_which_optimizer_each_size_used():
    assert "lbfgs" in reproduce("fig3a")
    table = pd.read_csv("out/results.csv")
    assert set(zip(table["n_qubits"], table["optimizer"], strict=True)) == {
        (8, "cmaes"),
        (18, "lbfgs"),
    }
    assert set(table["condition"]) == {"real", "random_labels", "random_states"}
    assert n_series_drawn("out/fig3a.png") == 3


def test_fig3b_covers_every_count_of_corrupted_labels():
    reproduce("fig3b")
    assert pd.read_csv("out/results.csv")["ratio"].tolist() == [0, 0.5, 1]
    assert set(pd.read_csv("out/curves.csv")["corrupted"]) == {0, 2, 4, 6}
    assert n_series_drawn("out/fig3b.png") >= 1


def test_pvm_runs_on_the_data_at_hand(monkeypatch):
    monkeypatch.setattr(images, "SYSTEM_FOLDER", Path("nowhere"))
    assert "no image data" in qgen("reproduce pvm", exit_code=2)
    root = write_tiny_images(Path("images"))
    reproduce("pvm", f"--data mnist={root} --data fashion-mnist={root}")
    table = pd.read_csv("out/results.csv").set_index(["data", "variant"])
    assert len(table) == 7
    assert table.loc[("mnist + fashion-mnist", "PVM with regularizer"), "wires"] == 5
    unused = table.loc["mnist", "unused_probability"]
    assert 0 == unused["Pauli-Z"] < unused["PVM with regularizer"] != unused.iloc[1]
    assert Path("out/pvm.png").exists()


def test_the_phase_diagram_has_j1_across_and_j2_up():
    task = qg.datasets.ClusterPhases(3)

    class Oracle:
        def predict(self, states):
            return task.phases(states.origin.parameters)

    (ax,) = qg.experiments.plot_phase_diagram(Oracle(), task, resolution=9).axes
    grid = ax.images[0].get_array()
    assert [grid[8, 4], grid[4, 8], grid[4, 0], grid[4, 4]] == [0, 1, 2, 3]
    assert "100.0%" in ax.get_title()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("j₁", "j₂")
    plt.close()


def test_fig2_shows_the_four_phases_where_they_belong():
    reproduce("fig2")
    pixels = plt.imread("out/fig2.png")[..., :3]
    height, width = pixels.shape[:2]
    for colour, (down, across) in zip(
        COLOURS, [(0.15, 0.4), (0.6, 0.64), (0.6, 0.15)], strict=False
    ):
        faded = 0.3 + 0.7 * np.array(to_rgb(colour))
        assert pixels[int(down * height), int(across * width)] == pytest.approx(faded, abs=0.02)


def test_a_users_phase_diagram_of_one_coupling_and_seven_phases():
    task = qg.datasets.HamiltonianPhases(
        3,
        hamiltonian=lambda tilt: (
            np.cos(tilt / 2) * qml.Z(0) + np.sin(tilt / 2) * qml.X(0) + qml.Z(1) + qml.Z(2)
        ),
        phase=lambda tilt: int(tilt),
        bounds=[(0, 7)],
        class_names="abcdefg",
    )
    centres = task.ground_states(np.arange(7) + 0.5)
    nearest = SimpleNamespace(predict=lambda states: states.fidelities(centres).argmax(1))
    (ax,) = qg.experiments.plot_phase_diagram(nearest, task, resolution=7).axes
    assert ax.get_xlabel() == "tilt"
    assert ax.images[0].get_array().tolist() == [[*range(7)]]
    assert len(np.unique(ax.images[0].to_rgba(np.arange(7)), axis=0)) == 7
    lines = [segment[0, 0] for segment in ax.collections[0].get_segments()]
    assert lines == pytest.approx(range(1, 7), abs=0.02)
    plt.close()
    three = qg.datasets.HamiltonianPhases(3, max, max, [(0, 1)] * 3, "ab")
    with pytest.raises(ValueError, match="one coupling or two"):
        qg.experiments.plot_phase_diagram(nearest, three)
