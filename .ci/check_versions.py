"""Run the main job in a new environment, with the lowest declared versions or with the newest."""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]

JOB = """
import os, numpy as np, pennylane as qml, pennylane_qgen as qg
from PIL import Image
from sklearn.datasets import load_iris

X, y = load_iris(return_X_y=True, as_frame=True)
table = X.assign(kind=y)[::2]
table.to_csv("iris.csv", sep=";", decimal=",", index=False)
table.to_excel("iris.xlsx", index=False)
table.to_parquet("iris.parquet")
for name in ("iris.csv", "iris.xlsx", "iris.parquet"):
    assert np.allclose(qg.datasets.read_table(name)[0], X[::2]), name

for optimizer in (qg.Adam(epochs=2), qg.CMAES(epochs=2, attempts=1)):
    clf = qg.Classifier(qg.models.ReuploadingNet(4, 3), optimizer, seed=0).fit(X, y)
qg.save(clf, "model")
assert np.array_equal(qg.load("model").outputs(X), clf.outputs(X))
assert np.allclose(clf.on_device("lightning.qubit").outputs(X[:2]), clf.outputs(X[:2]), atol=1e-4)

for label in "ab":
    os.makedirs(f"images/{label}")
    Image.new("RGB", (8, 8), "red").save(f"images/{label}/1.png")
assert qg.datasets.read_images("images")[0].shape == (2, 3, 8, 8)
"""


def lowest() -> list[str]:
    """torch is left out, since its old builds take gigabytes."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [each.split(",")[0].replace(">=", "==") for each in declared if "torch" not in each]


def main(which: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bin_folder = Path(scratch, "venv", "bin")

        def run(*command: str | Path) -> None:
            subprocess.run(command, cwd=scratch, check=True)

        run(sys.executable, "-m", "venv", "venv")
        pip = bin_folder / "python", "-m", "pip", "install", "--quiet", "--no-compile"
        run(*pip, "--constraint", ROOT / "constraints.txt", "torch")
        run(*pip, ROOT, *{"lowest": lowest(), "newest": []}[which])
        run(bin_folder / "qgen", "--help")
        run(bin_folder / "python", "-c", JOB)
        run(bin_folder / "qgen", "audit", "iris.csv")
    print(f"The {which} versions work on Python {sys.version.split()[0]}.")


if __name__ == "__main__":
    main(sys.argv[1])
