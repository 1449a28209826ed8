"""Settings that reach every circuit of a call, whichever code builds it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import wraps
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

if TYPE_CHECKING:
    from ..simulators.tracing.traces import Traces
    from .hardware.ledger import Ledger
    from .running.backend import Backend


@dataclass
class Rewrite:
    """A function from a tape to a tape, and the number of circuits that it has met."""

    function: Callable[[QuantumScript], QuantumScript]
    n_circuits: int = 0


@dataclass
class Slack:
    """A factor by which an approximate simulator may loosen its tolerance, and whether one did."""

    factor: float
    was_used: bool = False


@dataclass
class Imposed:
    """Noise and shots that replace each backend's own, and the number of circuits they have met.

    Where either is None, each backend keeps its own.
    """

    noise: qml.NoiseModel | None
    shots: int | None
    n_circuits: int = 0


@dataclass(frozen=True)
class Scope:
    """What the calls that are under way ask of each circuit."""

    #: Where the QNodes of the model that is being called run.
    backend: "Backend | None" = None
    rewrites: tuple[Rewrite, ...] = ()
    imposed: Imposed | None = None
    #: Decides the shots.
    rng: np.random.Generator | None = None
    #: The account of the outermost call that has a budget.
    ledger: "Ledger | None" = None
    #: Exact results get the noise of this many shots.
    train_shots: int | None = None
    #: The traces of the fit that is under way.
    traces: "Traces | None" = None
    slack: Slack | None = None
    #: Gives the error that a circuit's probabilities may have and still decide the same label.
    margin: Callable[[np.ndarray], float] | None = None

    def rewritten(self, tape: QuantumScript) -> QuantumScript:
        for rewrite in self.rewrites:
            rewrite.n_circuits += 1
            with qml.QueuingManager.stop_recording():
                tape = rewrite.function(tape)
        return tape


#: The accounts of the user's ``with budget(...)`` blocks, which hold for every thread.
open_allowances: list["Ledger"] = []

OUTSIDE = Scope()
_scope = ContextVar("scope", default=OUTSIDE)
current = _scope.get

plain_call, plain_execute = qml.QNode.__call__, qml.execute
_lock, _n_open = Lock(), 0


@wraps(plain_call)
def _routed_call(qnode: qml.QNode, *args: Any, **kwargs: Any) -> Any:
    if current() is OUTSIDE and not open_allowances:
        return plain_call(qnode, *args, **kwargs)
    from .running.qnodes import call_qnode

    return call_qnode(qnode, args, kwargs)


@wraps(plain_execute)
def _routed_execute(tapes: Any, device: Any, *args: Any, **kwargs: Any) -> Any:
    from .running.qnodes import guarded

    is_budgeted = current() is not OUTSIDE or open_allowances
    return plain_execute(tapes, guarded(device) if is_budgeted else device, *args, **kwargs)


@contextmanager
def scoped(**changes: Any) -> Iterator[None]:
    """Change fields of the scope for this thread.

    A user's QNode may be a global or a closure that no model lists, and PennyLane has no hook on
    its calls. So ``QNode.__call__`` and ``qml.execute`` are replaced while any scope is open.
    """
    global _n_open
    token = _scope.set(replace(current(), **changes))
    with _lock:
        _n_open += 1
        if _n_open == 1:
            qml.QNode.__call__, qml.execute = _routed_call, _routed_execute
    try:
        yield
    finally:
        with _lock:
            _n_open -= 1
            if not _n_open:
                qml.QNode.__call__, qml.execute = plain_call, plain_execute
        _scope.reset(token)


@contextmanager
def transformed(function: Callable[[QuantumScript], QuantumScript]) -> Iterator[Rewrite]:
    """Rewrite every circuit that runs inside the block, be it a model's or any QNode's.

    Args:
        function: Takes a ``QuantumScript`` and returns another with the same measurements.

    Yields:
        An object whose ``n_circuits`` counts the circuits that have been rewritten.

    >>> @qml.qnode(qml.device("default.qubit"))
    ... def circuit():
    ...     qml.X(0)
    ...     return qml.expval(qml.Z(0))
    >>> with qg.devices.transformed(lambda tape: tape.copy(operations=[])) as rewrite:
    ...     print(circuit(), rewrite.n_circuits)
    1.0 1
    """
    rewrite = Rewrite(function)
    with scoped(rewrites=(*current().rewrites, rewrite)):
        yield rewrite
