"""Install the package as a user would, with no extras, and use it from a read-only folder.

It builds an sdist, and a wheel from that. Given a requirement such as ``git+file:///path``, it
installs that instead.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

USE = """
from importlib.resources import files
import pennylane as qml
import pennylane_qgen as qg

assert "site-packages" in qg.__file__ and (files(qg) / "py.typed").is_file()
assert [qml.device(n).name for n in ("qgen.statevector", "qgen.mixed", "qgen.mps")]
for n in (8, 32):
    states, labels = qg.datasets.ClusterPhases(n).sample(20, seed=0)
    assert qg.zoo.load(f"qcnn-cluster-{n}q").score(states, labels) >= 0.8
try:
    qg.memorization.find_mixtures([[1, 0]], [qg.memorization.MPSCircuit()], kappa=0.1)
except ImportError as error:
    assert "pip install" in str(error)
else:
    raise AssertionError("cvxpy came with a plain install")
"""


def run(*command: str | Path, cwd: Path, env: dict[str, str] | None = None) -> None:
    subprocess.run(command, cwd=cwd, env=env, check=True)


def main(folder: Path, requirement: str | None = None) -> None:
    if requirement is None:
        run(sys.executable, "-m", "build", "--quiet", "--outdir", folder / "dist", cwd=ROOT)
        requirement = str(next(folder.glob("dist/*.whl")))
    venv.create(folder / "venv", with_pip=True)
    python, qgen = folder / "venv/bin/python", folder / "venv/bin/qgen"
    install = python, "-m", "pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt"
    run(*install, "torch", cwd=folder)
    run(*install, requirement, cwd=folder)

    # Permissions don't stop root, so a file takes the place of each folder that caches go in.
    (package,) = folder.glob("venv/lib/*/site-packages/pennylane_qgen")
    for cache in list(package.rglob("__pycache__")):
        shutil.rmtree(cache)
        cache.touch()
    installed = sorted(package.rglob("*"))
    run("chmod", "-R", "a-w", package, cwd=folder)
    env = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache")}
    rows = (f"{k % 7},{k % 11},{'high' if k % 7 > 3 else 'low'}" for k in range(60))
    (folder / "table.csv").write_text("\n".join(["a,b,level", *rows]))
    run(qgen, "audit", "table.csv", "--out", "out", cwd=folder, env=env)
    run(python, "-c", USE, cwd=folder, env=env)
    assert (folder / "out/report.html").is_file() and sorted(package.rglob("*")) == installed
    print(f"{Path(requirement).name} installs and runs.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
