"""Which of several models differ, with the chance of any false claim kept at the usual level."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from ..studies.arms import MODEL
from ..studies.results import Results
from ..studies.uncertainty import LEVEL, holm

_COLUMNS = ["data", "first", "second", "against", "difference", "low", "high", "uncorrected_p"]


def judge_pairs(
    results: Mapping[str, Sequence[Results]], doubted: Sequence[str] = ()
) -> pd.DataFrame:
    """Each model against each later model and each baseline, on every data set.

    The pairs of models are one family of tests, and those with a baseline another, so that adding
    baselines hides no difference between models. No model is the better one if any of its fits
    failed or may share state, or on a data set whose splits are `doubted`.
    """
    rows, leaders = [], []
    for name, arms in results.items():
        for first, second in combinations(arms, 2):
            if first.arm.role != MODEL or (gain := first.gain_over(second)) is None:
                continue
            found, leader = gain.interval(), first if gain.estimate > 0 else second
            pair = name, first.name, second.name, second.arm.role
            rows.append((*pair, found.estimate, found.low, found.high, gain.p_value))
            is_doubted = leader.failed or leader.doubts_about_fits() or name in doubted
            leaders.append(None if is_doubted else leader.name)
    pairs = pd.DataFrame(rows, columns=_COLUMNS).assign(p_value=np.nan)
    for _, family in pairs.groupby("against"):
        pairs.loc[family.index, "p_value"] = holm(family["uncorrected_p"].to_numpy())
    better = [
        name if p <= LEVEL else None for name, p in zip(leaders, pairs["p_value"], strict=True)
    ]
    return pairs.assign(better=pd.Series(better, dtype=object))
