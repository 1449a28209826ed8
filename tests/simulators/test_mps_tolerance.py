"""A sample of benchmarks/study_tolerance.py, on other states than the study's own."""

import runpy
from types import SimpleNamespace

import pytest
from support import ROOT

study = SimpleNamespace(**runpy.run_path(ROOT / "benchmarks" / "study_tolerance.py"))
SAMPLE = [
    g
    for g in study.GROUPS
    if g.n_states >= 40 or g.weights == "noisy" or g.couplings in ("topological", "ordered")
]


@pytest.mark.parametrize("group", SAMPLE, ids=lambda group: "-".join(map(str, group[1:])))
def test_a_sample_of_the_study(group):
    table = study.run_group(group, share=0.01, seed=1)
    assert (table.error < 1).all()
    assert (table.loose < 1).all()
    assert (table.gradient < 0.03).all()
