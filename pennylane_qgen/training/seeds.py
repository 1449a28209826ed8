"""One seed, from our name for it and scikit-learn's."""

import numpy as np

from .._checks import check_count
from ..devices.scope import current

RandomState = int | np.random.RandomState | None


def given_seed(seed: int | None, random_state: RandomState) -> int | None:
    """Whichever is given. Two are mixed, so that the members of an ensemble still differ."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    named = {"seed": seed, "random_state": random_state}
    given = {check_count(name, value, 0) for name, value in named.items() if value is not None}
    if len(given) < 2:
        return min(given, default=None)
    return int(np.random.SeedSequence(sorted(given)).generate_state(1)[0] >> 1)


def new_seed(below: int) -> int:
    """For a fit that was given none. Inside a sweep, it follows from the job's seed."""
    return int((current().rng or np.random.default_rng()).integers(below))
