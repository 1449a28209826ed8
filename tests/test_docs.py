"""Every code block of the README and the docs. The tutorials run when the site is built."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from PIL import Image
from support import ROOT, qgen, slow, write_tiny_images

from pennylane_qgen.datasets.images.sources import SOURCES

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# A later option overrides an earlier one, so these shrink a command without replacing it.
SHRUNK = {
    "audit": "--n-train 4 --qubits 2 --workers 1",
    "compare": "--workers 1",
    "randomize": "--n-train 1 --n-test 2 --repeats 1 --workers 1",
    "reproduce": "--quick --workers 1",
    "check-device": "",
    "predict": "",
    "train": "--epochs 1",
    "zoo": "",
}

# Their examples train or audit several models each.
SLOW_PAGES = {
    *("compare.md", "elsewhere.md", "images.md", "own-model.md", "papers.md"),
    *("randomization.md", "regression.md", "report.md", "simulable.md"),
}

# What the programs of a page must have found.
RESULTS = {
    "compare.md": lambda ran: (
        len(ran["comparison"].fits) == 5 * 3 * 5 and ran["comparison"].failures.empty
    ),
    "contributing.md": lambda ran: (
        ran["audit"].findings["survives_shots"].answer == "yes" and len(ran["audit"].fits) == 5
    ),
    "elsewhere.md": lambda ran: ran["audit"].findings["needs_entanglement"].estimate is not None,
    "regression.md": lambda ran: all(
        ran[name].findings["learns"].interval[0] > 0.8 for name in ("fourier", "forecast")
    ),
}


def blocks(page):
    return re.findall(r"^```(\S*)\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def write_photos():
    for shade, name in enumerate(["shoe", "new/1", *(f"pets/{c}/{k}" for c in "ab" for k in "12")]):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), 40 * shade).save(f"{name}.jpg")


def run_command(line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "qgen":
        write_photos()
        if arguments[0] == "train" and arguments[1] in SOURCES:
            arguments += ["--root", str(write_tiny_images(Path("images")))]
        qgen(f"{shlex.join(arguments)} {SHRUNK[arguments[0]]}")
        return
    # These install things or run this suite, so they are only rehearsed. CI runs them whole.
    rehearsal = {
        "make": ["make", "--dry-run", *arguments],
        "pip": [sys.executable, "-m", "pip", *arguments, "--dry-run", "--no-deps", "--quiet"],
    }
    subprocess.run(rehearsal[program], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    "page",
    [slow(p) if p.name in SLOW_PAGES else p for p in PAGES if blocks(p)],
    ids=lambda page: page.name,
)
def test_code_blocks_run(page):
    namespace = {"__name__": "__main__"}
    for language, code in blocks(page):
        assert language in ("python", "bash", "text") or language.startswith("{")
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        for line in code.splitlines() if language == "bash" else []:
            run_command(line)
    plt.close("all")
    assert page.name not in RESULTS or RESULTS[page.name](namespace)


def test_the_map_of_the_papers_names_real_tests():
    cited = re.findall(r"`(tests/\S+\.py)::(\w+)`", (ROOT / "docs/papers.md").read_text("utf-8"))
    assert len(cited) > 20
    for file, name in cited:
        assert f"def {name}(" in (ROOT / file).read_text("utf-8"), name
