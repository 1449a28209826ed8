"""The scales on which a baseline may fit numeric targets."""

import numpy as np
import scipy.stats

# An exponential distribution has a skewness of 2.
_LONG_TAIL = 1.0


class Scale:
    """Columns with a mean of 0 and a variance of 1, after the logarithm of those in `is_logged`."""

    def __init__(self, columns: np.ndarray, is_logged: np.ndarray) -> None:
        self.is_logged, logged = is_logged, columns[:, is_logged]
        smallest = logged.min(0, where=logged > 0, initial=np.inf)
        self.offset = np.where(logged.all(0), 0, smallest)
        values = self._logged(columns)
        self.centre, self.spread = values.mean(0), np.where(np.ptp(values, 0), values.std(0), 1)
        # The exponential would turn a stray prediction into a huge one.
        self.ceiling = (values.max(0) + self.spread)[is_logged]

    def encode(self, columns: np.ndarray) -> np.ndarray:
        return (self._logged(columns) - self.centre) / self.spread

    def decode(self, standard: np.ndarray) -> np.ndarray:
        values = self.centre + self.spread * standard
        logs = np.minimum(values[:, self.is_logged], self.ceiling)
        values[:, self.is_logged] = np.exp(logs) - self.offset
        return values

    def _logged(self, columns: np.ndarray) -> np.ndarray:
        values = columns.copy()
        values[:, self.is_logged] = np.log(columns[:, self.is_logged] + self.offset)
        return values


def scales_for(columns: np.ndarray) -> list[Scale]:
    """The plain scale, and a logarithmic one if a target has a long tail and is never negative."""
    has_tail = (columns.min(0) >= 0) & (scipy.stats.skew(columns) > _LONG_TAIL)
    choices = [np.zeros_like(has_tail), has_tail] if has_tail.any() else [has_tail]
    return [Scale(columns, is_logged) for is_logged in choices]
