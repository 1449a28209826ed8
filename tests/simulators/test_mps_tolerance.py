"""A sample of benchmarks/study_tolerance.py, and the states that are hardest for the estimate."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import ROOT, slow

study = SimpleNamespace(**runpy.run_path(ROOT / "benchmarks" / "study_tolerance.py"))
SAMPLE = [
    g
    for g in study.GROUPS
    if g.n_states >= 40 or g.weights == "noisy" or g.couplings in ("topological", "ordered")
]


@pytest.mark.parametrize(
    "group",
    [slow(g) if k % 3 else g for k, g in enumerate(SAMPLE)],
    ids=lambda group: "-".join(map(str, group[1:])),
)
def test_a_sample_of_the_study(group):
    table = study.run_group(group, share=0.01, seed=1)
    assert (table.error < 1).all()
    assert (table.loose < 1).all()
    assert (table.gradient < 0.03).all()


def test_short_parities():
    assert study.run_parities(share=14 / study.N_PARITIES).max() < 0.5


def test_a_ring_of_one_stage():
    model = study.draw_model("trained", 8, None)
    states = study.ClusterPhases(8, "periodic").ground_states([[1.2732, 3.4613], [1.432, 1.06]])
    table = study.compare(model, states, torch.tensor(np.eye(4)[:2]))
    assert (table.error < 0.6).all()
