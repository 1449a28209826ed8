"""Where a trace stands in for a circuit's Python.

A trace includes whatever the runner did to the circuit, such as adding noise, so it is stored under
a name that lists every such setting. The runner stops a recording that reaches shots or a device
that can't be traced, so a replay never bypasses a seed or the budget.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import pennylane as qml
from pennylane.devices import Device
from pennylane.operation import Operator

from ..._operators import rebound
from ...simulators.tracing import is_recording, refuse
from ...templates.template import Template
from ..hardware.ledger import Mode, mode
from ..interception import plain_call
from ..plugins.placement import Placement
from ..plugins.profiles import device_name, profile_of
from ..scope import OUTSIDE, current, note_strays, scoped
from .traces import Identity, Traces

_fits_traces: ContextVar[Traces | None] = ContextVar("traces", default=None)


@contextmanager
def tracing() -> Iterator[None]:
    """Trace the circuits of the models that are called in the block, and then drop the traces."""
    token = _fits_traces.set(Traces())
    try:
        yield
    finally:
        _fits_traces.reset(token)


def why_untraceable(device: Device, has_shots: bool) -> str | None:
    if not profile_of(device).is_traceable:
        return f"its device, {device_name(device)!r}, can't be traced"
    return "it takes shots" if has_shots else None


def stop_recording_on(device: Device, has_shots: bool) -> None:
    """Give up the recording under way if the device, chosen for this tape, can't be traced."""
    if is_recording() and (reason := why_untraceable(device, has_shots)):
        refuse(reason)


def run_qnode(
    qnode: qml.QNode,
    args: tuple,
    kwargs: dict[str, Any],
    stand_in: Callable | None = None,
    name: Hashable = None,
) -> Any:
    """The QNode's results, by a trace in a fit or if it is jitted.

    A `stand_in` is called in its place, and must run no other code of the user's. `name` tells
    its traces from those of the QNode itself.
    """
    scope, call = current(), stand_in or partial(plain_call, qnode)
    # A QNode that is made anew for each call would never repay a trace that nobody asked for.
    traces, patience = _fits_traces.get(), 1
    if not (scope.backend and traces):
        traces, patience = getattr(qnode, "traces", None), 0
    if qnode.shots or not (traces and _allows(scope.backend, qnode.device)):
        return call(*args, **kwargs)

    def run(args: tuple, kwargs: dict[str, Any]) -> Any:
        if scope is not OUTSIDE:
            return call(*args, **kwargs)
        with scoped():
            return call(*args, **kwargs)

    transforms = list(qnode.compile_pipeline)
    # A transform that comes last, such as the metric tensor, needs the arguments as they are.
    if transforms and (transforms[-1].is_final_transform or transforms[-1].classical_cotransform):
        return call(*args, **kwargs)
    own = qnode.func, qnode.device, qnode.diff_method, qnode.interface
    name = name, *own, *map(Identity, transforms)
    roots = [qnode.func, qnode.execute_kwargs, vars(qnode.device), *transforms]
    return _traced(traces, scope.backend, run, (args, kwargs), name, roots, patience)


def run_gates(
    backend: Placement, own: Traces, run: Callable, gates: Sequence[Operator], *options: Any
) -> Any:
    """``run(gates, *options)``, traced as a function of the gates' parameters and states."""
    if not (all(map(_is_simple, gates)) and _allows(backend, None)):
        return run(gates, *options)
    structure, varying = [], []
    for op in gates:
        settings = op.hyperparameters.copy()
        varying.append((settings.pop("states", None), *op.data))
        structure.append((type(op), op.wires.labels, *settings.values()))

    def of_varying(*parts: tuple) -> Any:
        with qml.QueuingManager.stop_recording():
            rebuilt = [_with(op, *part) for op, part in zip(gates, parts, strict=True)]
        return run(rebuilt, *options)

    # Outside a fit, a circuit that is run only once shouldn't pay for a trace.
    traces, patience = (fits, 0) if (fits := _fits_traces.get()) else (own, 2)
    name = options, *structure
    return _traced(traces, backend, of_varying, tuple(varying), name, structure, patience)


def _is_simple(op: Operator) -> bool:
    """Whether its parameters and options are all that there is to it."""
    return Template in type(op).__mro__ or type(op) is qml.StatePrep


def _with(op: Operator, states: Any, *data: Any) -> Operator:
    if not isinstance(op, Template):
        return rebound(op, data)
    return op.with_parameters(*data, **{} if states is None else {"states": states})


def _allows(backend: Placement | None, device: Device | None) -> bool:
    """A stand-in, a rehearsal and a tracker must each see every circuit."""
    if current().answers or mode() is Mode.REHEARSING:
        return False
    if backend and (backend.shots or backend.diff_method != "best"):
        return False
    devices = device, backend and backend.qdevice
    return not any(isinstance(each, Device) and each.tracker.active for each in devices)


def _traced(
    traces: Traces,
    backend: Placement | None,
    function: Callable,
    arguments: tuple,
    name: Hashable,
    roots: list,
    patience: int,
) -> Any:
    """The call counts as one circuit, whether it is replayed or run again for a trace."""
    note_strays()
    scope = current()
    if scope is OUTSIDE:
        return traces.call(function, arguments, name, roots, patience)
    noise, shots = scope.imposed or (None, None)
    noise = noise or (backend and backend.noise)
    where = backend and (backend.qdevice, Identity(noise), shots), scope.accelerated is None
    name = name, where, scope.train_shots, *scope.rewrites
    counts = [tally.n_circuits for tally in scope.tallies]
    result = traces.call(function, arguments, name, [*roots, noise, *scope.rewrites], patience)
    for tally, before in zip(scope.tallies, counts, strict=True):
        tally.n_circuits = before + 1
    return result
