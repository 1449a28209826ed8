"""Labels of any kind as columns of numbers, in which their likeness can be measured."""

import numpy as np
import scipy.stats


def standardized_labels(labels: np.ndarray) -> np.ndarray:
    """A column for each class or target, with mean 0 and variance 1."""
    if labels.dtype.kind == "f":
        # Ranks, so that a few outliers don't decide.
        values = scipy.stats.rankdata(labels.reshape(len(labels), -1), axis=0)
    else:
        values = 1.0 * (labels[:, None] == np.unique(labels))
    return (values - values.mean(0)) / np.maximum(values.std(0), 1e-12)
