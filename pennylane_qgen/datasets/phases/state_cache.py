"""A disk cache for samples of states that are slow to compute."""

import contextlib
from collections.abc import Callable
from typing import Any

from ..._digest import digest
from ..._files import cache_folder
from ...states import States

MOST_BYTES = 4 * 2**30


def cached_states(settings: Any, compute: Callable[[], States]) -> States:
    """The states for `settings`, which must hold everything that decides them."""
    path = cache_folder("states") / f"{digest(settings)}.safetensors"
    # The cache only saves time, so a missing, damaged or read-only one is never an error.
    with contextlib.suppress(OSError, ValueError):
        return States.load(path)
    states = compute()
    with contextlib.suppress(OSError):
        states.save(path)
        total = 0
        for file in sorted(path.parent.glob("*.safetensors"), key=lambda f: -f.stat().st_mtime):
            if (total := total + file.stat().st_size) > MOST_BYTES:
                file.unlink()
    return states
