"""The scores that fixed predictions get against shuffled labels."""

import numpy as np
import scipy.stats

from .predictions import Predictions
from .samples import Sample
from .targets import Classification, Target

N_SHUFFLES = 999
_MOST_LABELS_AT_ONCE = 2**18


def scores_by_luck(tested: Predictions, target: Target, rng: np.random.Generator) -> np.ndarray:
    """A row that several fits predicted gets the same shuffled label in all of them."""
    rows, first, position = np.unique(tested.rows, return_index=True, return_inverse=True)
    labels, groups, copies = (each[first] for each in (tested.labels, tested.groups, tested.copies))
    sample = Sample(rows, labels, groups, copies, rows, tested.are_stretches)
    is_plain = sample.n_groups == len(position)
    if isinstance(target, Classification) and is_plain and len(rows) > 10 * len(target.classes):
        return _from_margins(tested, rng)

    def shuffled(grouping: Sample) -> np.ndarray:
        step = max(1, _MOST_LABELS_AT_ONCE // tested.labels.size)
        counts = np.diff([*range(0, N_SHUFFLES, step), N_SHUFFLES])
        labellings = (sample.labels[grouping.shuffles(n, rng)[:, position]] for n in counts)
        return np.concatenate([target.scores(each, tested.predicted) for each in labellings])

    # A group's rows of one class may or may not move together, so the wider luck counts.
    return max(map(shuffled, sample.groupings()), key=np.std)


def _from_margins(tested: Predictions, rng: np.random.Generator) -> np.ndarray:
    """Shuffling gives a random confusion matrix with these margins, which is quicker to draw."""
    present, totals = np.unique(tested.labels, return_counts=True)
    said = [np.sum(tested.predicted == each) for each in present]
    matrices = scipy.stats.random_table(totals, [*said, len(tested.labels) - sum(said)])
    hits = matrices.rvs(N_SHUFFLES, method="patefield", random_state=rng).diagonal(0, 1, 2)
    return (hits / totals).mean(1)
