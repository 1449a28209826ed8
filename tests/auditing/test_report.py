import base64
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestCentroid

import pennylane_qgen as qg

LABELS = ["<b>$x_{$</b>", "=1+1", '"><img id="made" src=x>']
COLUMN, BASELINE = "<script>document.title='ran'</script>", "@<i>mine</i>"

# The report goes in a frame, because a window can't be as narrow as a phone.
VIEWER = """<iframe src="report.html" style="width: 360px"></iframe><pre id="seen"></pre><script>
onload = () => {
  const page = frames[0].document, all = (query) => [...page.querySelectorAll(query)];
  seen.textContent = JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    classes: all("#classes tbody th").map((cell) => cell.textContent),
    made: all("script, b, i, #made").length,
    drawn: all("img").map((image) => image.naturalWidth > 0),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
};
</script>"""


@pytest.fixture(scope="module")
def audit():
    codes = np.arange(60) % 3
    table = pd.DataFrame({COLUMN: codes + np.random.default_rng(0).random(60) / 2})
    options = {"baselines": {BASELINE: NearestCentroid()}, "executor": "serial"}
    return qg.audit(NearestCentroid(), (table, np.array(LABELS)[codes]), **options)


def test_in_a_browser_markup_stays_text_and_the_page_fits_a_phone(audit):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    viewer = audit.save("out").resolve().with_name("viewer.html")
    viewer.write_text(VIEWER)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += [f"--user-data-dir={Path('profile').resolve()}", "--allow-file-access-from-files"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, "--dump-dom", viewer.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout.decode()
    seen = json.loads(html.unescape(re.search('<pre id="seen">(.*?)</pre>', dom, re.DOTALL)[1]))
    assert seen["classes"] == sorted(LABELS) and COLUMN in seen["text"] and BASELINE in seen["text"]
    assert (seen["title"], seen["made"]) == ("Audit of NearestCentroid", 0)
    assert seen["drawn"] == [True] * 4 and seen["overflow"] == 0


def test_figures_show_labels_as_they_are(audit):
    *_, confusion = re.findall('base64,([^"]+)', audit.to_html())
    assert {LABELS[0], LABELS[1]} <= set(
        ElementTree.fromstring(base64.b64decode(confusion)).itertext()
    )


def test_the_files_beside_the_report(audit):
    audit.save("out")
    stored = json.loads(Path("out/audit.json").read_text(), parse_constant=pytest.fail)
    assert stored["findings"]["learns"]["interval"] == list(audit.findings["learns"].interval)
    assert stored["findings"]["needs_entanglement"]["estimate"] is None
    assert stored["class_counts"] == dict.fromkeys(LABELS, 20)
    confusion = pd.read_csv("out/confusion_matrix.csv", index_col=0)
    assert confusion.loc["'=1+1", "'=1+1"] == 20
    assert pd.read_csv("out/comparisons.csv")["name"][1] == f"'{BASELINE}"
    assert all(path.read_bytes().startswith(b"%PDF") for path in Path("out").glob("*.pdf"))
    audit.save("out")
    assert not Path("out/earlier").exists()


def test_a_notebook_shows_the_same_page(audit):
    frame = re.fullmatch('<iframe sandbox [^>]*srcdoc="([^"]*)"></iframe>', audit._repr_html_())
    assert html.unescape(frame[1]) == audit.to_html()
