"""Blocks of code whose circuits all run another way."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import pennylane as qml
from pennylane.tape import QuantumScript

from ..._checks import check_count
from ..hardware.ledger import Ledger, allowing
from ..interception import forget_compiled
from ..plugins.placement import Placement
from ..scope import Imposed, Run, Tally, Watch, current, scoped, watches


def transformed(
    function: Callable[[QuantumScript], QuantumScript],
) -> AbstractContextManager[Tally]:
    """Rewrite every circuit that runs inside the block, be it a model's or any QNode's.

    Args:
        function: Takes a ``QuantumScript`` and returns another with the same measurements. It gets
            a QNode's circuit after that QNode's own transforms.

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
    return _for_any_code("rewrites", rewrites=(*current().rewrites, function))


def answered(function: Callable[[QuantumScript, Run], Any]) -> AbstractContextManager[Tally]:
    """Let ``function(tape, run)`` give the results of every circuit. ``run`` is the usual way.

    The tape has been rewritten, and has no noise yet. Its measurements name their wires.
    """
    return _for_any_code("answers", answers=(*current().answers, function))


def imposed(noise: qml.NoiseModel | None, shots: int | None) -> AbstractContextManager[Tally]:
    """Give every circuit this noise and these shots, where they are not None."""
    Placement(None, shots, noise)  # It checks them.
    outer = current().imposed or Imposed()
    settings = Imposed(noise or outer.noise, shots or outer.shots)
    return _for_any_code("imposed", imposed=settings, backend=current().backend or Placement())


@contextmanager
def placed(backend: Placement) -> Iterator[Tally]:
    """Run every circuit where `backend` says."""
    if backend.is_default:
        with _counting(backend=backend) as tally:
            yield tally
        return
    # A model is called too often to compile anew each time, so JAX runs its Python instead.
    jax = sys.modules.get("jax")
    uncompiled = jax.disable_jit() if jax else nullcontext()
    with uncompiled, _reaching_all("backend", backend=backend) as tally:
        yield tally


@contextmanager
def accelerated() -> Iterator[Tally]:
    """Run exact circuits for ``default.qubit`` and ``lightning.qubit`` on ``qgen.statevector``.

    A device that a model names with ``qdevice=`` or ``on_device`` is left as it is. The object that
    this yields has ``n_circuits`` above 0 if any circuit was moved.
    """
    with scoped(accelerated=(tally := Tally())):
        yield tally


@contextmanager
def budget(max_circuits: int) -> Iterator[Ledger]:
    """Let the calls inside the block send paid devices this many circuits in all.

    It serves calls that have no ``max_circuits`` of their own, such as a model in your own training
    loop. Outside such a block, each of those may send 10,000.

    Yields:
        An object whose ``spent`` is the number of circuits sent so far.

    >>> with qg.devices.budget(50) as account:
    ...     _ = qg.models.PhaseQCNN(2)(np.eye(4))  # Simulators are free.
    >>> account.spent
    0
    """
    with allowing(check_count("max_circuits", max_circuits, 0)) as allowance:
        yield allowance


@contextmanager
def _counting(**changes: Any) -> Iterator[Tally]:
    with scoped(tallies=(*current().tallies, tally := Tally()), **changes):
        yield tally


@contextmanager
def _reaching_all(watched: str, **changes: Any) -> Iterator[Tally]:
    """It fails if a circuit runs meanwhile in a scope that lacks the field `watched`."""
    watches.append(watch := Watch(watched))
    try:
        with _counting(**changes) as tally:
            yield tally
    finally:
        watches.remove(watch)
    if watch.was_missed:
        raise RuntimeError(
            "a circuit ran on another thread, without the noise, shots, device or changed gates of "
            "this call. Settings follow work into joblib and a ThreadPoolExecutor, so use one of "
            "those, or keep other threads from running circuits meanwhile."
        )


@contextmanager
def _for_any_code(watched: str, **changes: Any) -> Iterator[Tally]:
    """A function that JAX compiled inside the block must not serve outside it, nor the reverse."""
    forget_compiled()
    try:
        with _reaching_all(watched, **changes) as tally:
            yield tally
    finally:
        forget_compiled()
