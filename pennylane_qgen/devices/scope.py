"""Settings that reach every circuit of a call, whichever code builds it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from .interception import intercepting
from .plugins.placement import Placement

Run = Callable[[QuantumScript], Any]


@dataclass(eq=False)
class Tally:
    """The number of circuits that a block has met."""

    n_circuits: int = 0


class Imposed(NamedTuple):
    """Noise and shots that replace each model's own, where they are not None."""

    noise: qml.NoiseModel | None = None
    shots: int | None = None


@dataclass(frozen=True)
class Scope:
    """What the calls that are under way ask of each circuit."""

    #: Where the circuits of the model that is being called run.
    backend: Placement | None = None
    imposed: Imposed | None = None
    rewrites: tuple[Callable[[QuantumScript], QuantumScript], ...] = ()
    #: Each gives a circuit's results, from the circuit and the usual way to run it.
    answers: tuple[Callable[[QuantumScript, Run], Any], ...] = ()
    #: Inside an answer: the noise that the usual way would add to the circuit.
    skipped_noise: qml.NoiseModel | None = None
    #: Each counts every circuit.
    tallies: tuple[Tally, ...] = ()
    #: Where it is set, our kernels stand in for PennyLane's exact simulators, and it counts that.
    accelerated: Tally | None = None
    #: Decides the shots.
    rng: np.random.Generator | None = None
    #: Exact results get the noise of this many shots.
    train_shots: int | None = None
    #: It is a stand-in's own, which the open blocks are not meant to reach.
    is_apart: bool = False
    #: Open blocks of a model's, which code that a backward pass runs again must enter too.
    blocks: tuple[Callable[[], AbstractContextManager], ...] = ()

    @property
    def changes_circuits(self) -> bool:
        """Whether a circuit that ran outside it would give other results."""
        is_placed = self.backend is not None and not self.backend.is_default
        return is_placed or bool(self.imposed or self.rewrites or self.answers)


OUTSIDE = Scope()
_scope = ContextVar("scope", default=OUTSIDE)
current = _scope.get
#: Set inside the runner. A device or a stand-in that executes tapes of its own is then left alone.
is_running = ContextVar("is_running", default=False)


@dataclass(eq=False)
class Watch:
    """An open block, by the field of the scope that it sets, and whether a circuit missed it."""

    field: str
    was_missed: bool = False


#: Those of every thread.
watches: list[Watch] = []


def note_strays() -> None:
    """A circuit is about to run. If its thread lacks an open block's settings, that block fails."""
    for watch in watches.copy():
        watch.was_missed |= not (getattr(current(), watch.field) or current().is_apart)


@contextmanager
def scoped(**changes: Any) -> Iterator[None]:
    """Change fields of the scope for this thread, and send its circuits to the runner."""
    token = _scope.set(replace(current(), **changes))
    try:
        with intercepting():
            yield
    finally:
        _scope.reset(token)
