"""The data and the splits of a study, chosen so that dependence between rows can't leak."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .data import Data
from .dependence.care import Care, as_pool, with_care
from .dependence.search import find_dependence
from .designs import Design, check_size, make_design, task_size
from .doubts import Doubts
from .splits import Trial

# An audit's 30 fits leave this many for the score without care.
_CARELESS_FITS = 2
_SEARCHED = (
    "We searched the data for near-copies, interpolated rows, identifiers and drift along the rows."
)
_ASSUMED = (
    "Beyond that, the tests assume that rows are independent (no two are from one subject, and "
    "none was made from others), and that no feature was chosen or built with the help of the "
    "test rows' labels."
)
_TRUSTED = (
    "We took the rows to be independent without checking, and assume that no feature was chosen or "
    "built with the help of the test rows' labels."
)


def plan(
    data: Data,
    kind: str,
    seed: int,
    n_train: int | None = None,
    cv: Any = None,
    repeats: int | None = None,
    independent: bool = False,
) -> tuple[Data, Design]:
    """With `independent`, the user vouches for the rows, and nothing is searched for."""
    are_states, is_given = kind == "states", cv is not None or bool(data.n_test)
    check_size(data)
    if independent:
        design = make_design(data, seed, n_train, cv, repeats, are_states)
        return data, replace(design, description=f"{design.description} {_TRUSTED}")
    pool = Care(data)
    if data.fixed is None and not is_given:
        pool = as_pool(data, kind, task_size(n_train, are_states), seed)
    care, found = Care(pool.data), None
    if pool.data.fixed is not None:
        found = find_dependence(pool.data.fixed, kind)
        care = care if is_given else with_care(pool.data, found, seed)
    design = make_design(care.data, seed, pool.n_train or n_train, cv, repeats, are_states, found)
    careless: Sequence[Trial] = ()
    if care.data is not data or (found and found.drift and not is_given):
        careless = make_design(data, seed, n_train, None, 1, are_states).trials[:_CARELESS_FITS]
    sentences = [design.description, *pool.methods, _SEARCHED, *care.methods, _ASSUMED]
    return care.data, replace(
        design,
        description=" ".join(sentences),
        notes=[*pool.notes, *care.notes, *design.notes],
        doubts=pool.doubts + care.doubts + design.doubts,
        careless=careless,
    )


def for_random_splits(data: Data, kind: str, seed: int, n_train: int) -> Care:
    """For a study that makes shuffled splits of its own. What those can't prevent is a doubt."""
    advice = "qg.audit splits such data so that this can't leak."
    if data.fixed is None:
        if not as_pool(data, kind, n_train, seed).notes:
            return Care(data)
        return Care(data, doubts=Doubts([f"The task repeats its samples. {advice}"]))
    care = with_care(data, found := find_dependence(data.fixed, kind), seed)
    if found.drift is None:
        return care
    drifts = Doubts([f"Neighbours in {found.drift.source} are alike. {advice}"])
    return replace(care, doubts=care.doubts + drifts)
