"""Where the runner uses traces in place of a circuit's Python.

A trace includes whatever the runner did to the circuit, such as adding noise, so it is stored under
a name that lists every such setting. Circuits with shots or for paid devices are never traced, so a
replay can't bypass a seed or the budget.
"""

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pennylane as qml
from pennylane.devices import Device
from pennylane.operation import Operator

from ...simulators.tracing import UntraceableError, is_recording
from ...simulators.tracing.traces import Traces
from ...templates.template import Template
from ..hardware.ledger import Mode, mode
from ..scope import current, scoped

if TYPE_CHECKING:
    from ..running.backend import Backend

TRACEABLE = ("qgen.statevector", "qgen.mixed", "qgen.pauli")


@contextmanager
def tracing() -> Iterator[None]:
    """Trace the circuits of the models that are called in the block, and then drop the traces."""
    with scoped(traces=Traces()):
        yield


def why_untraceable(device: Any, shots: Any) -> str | None:
    if (name := getattr(device, "name", device)) not in TRACEABLE:
        return f"its device is {name!r} and not one of {TRACEABLE}"
    return "it takes shots" if shots else None


def stop_recording_on(device: Device, shots: Any) -> None:
    """Give up the recording under way if the device, chosen for this tape, can't be traced."""
    if is_recording() and (reason := why_untraceable(device, shots)):
        raise UntraceableError(reason)


def run_gates(backend: "Backend", run: Callable, gates: Sequence[Operator], *options: Any) -> Any:
    """``run(gates, *options)``, traced as a function of the gates' parameters and states."""
    if not (all(map(_is_simple, gates)) and _allows(backend, None)):
        return run(gates, *options)
    structure, varying = [], []
    for op in gates:
        settings = op.hyperparameters.copy()
        varying.append((settings.pop("states"), *op.data) if "states" in settings else op.data)
        structure.append((type(op), op.wires.labels, *settings.values()))

    def of_varying(*parts: tuple) -> Any:
        rebuilt = list(map(copy.copy, gates))
        for op, part in zip(rebuilt, parts, strict=True):
            if "states" in op.hyperparameters:
                op._hyperparameters = op.hyperparameters | {"states": part[0]}
            op.data = part[len(part) - len(op.data) :]
        return run(rebuilt, *options)

    # Outside a fit, a circuit that is run only once shouldn't pay for a trace.
    traces, patience = (fits, 0) if (fits := current().traces) else (backend.traces, 2)
    name, code = _context(backend)
    name = name, options, *structure
    return _counted(traces.call, of_varying, tuple(varying), name, code + structure, patience)


def _is_simple(op: Operator) -> bool:
    """Whether its parameters and options are all that there is to it."""
    return Template in type(op).__mro__ or type(op) is qml.StatePrep


def run_qnode(qnode: qml.QNode, run: Callable, args: tuple, kwargs: dict[str, Any]) -> Any:
    """``run(args, kwargs)``, which calls `qnode`. It is traced in a fit, or if it is jitted."""
    if (traces := _traces_for(qnode)) is None:
        return run(args, kwargs)
    return _counted(traces.call, run, (args, kwargs), *_context(current().backend, qnode))


def run_on_rows(qnode: qml.QNode, run: Callable, arguments: dict[str, Any], name: str) -> Any:
    """The results of a QNode for one sample on each row of argument `name`, or else None."""
    import torch

    # vmap refuses the random draws of shot noise.
    if (traces := _traces_for(qnode)) is None or current().train_shots:
        return None

    def map_trace(*context: Any) -> Any:
        first = arguments | {name: arguments[name][0]}
        if (trace := traces.find(run, ((), first), *context)) is None:
            return None
        try:
            return torch.vmap(lambda row: trace((), first | {name: row}))(arguments[name])
        except (RuntimeError, ValueError, UntraceableError):  # A step has no rule for vmap.
            return None

    return _counted(map_trace, *_context(current().backend, qnode))


def _traces_for(qnode: qml.QNode) -> Traces | None:
    scope = current()
    traces = (scope.backend and scope.traces) or getattr(qnode, "traces", None)
    return traces if traces and _allows(scope.backend, qnode) else None


def _allows(backend: "Backend | None", qnode: qml.QNode | None) -> bool:
    if backend and (backend.shots or backend.diff_method != "best"):
        return False
    device = (backend and backend.qdevice) or (qnode and qnode.device)
    if backend and backend.qdevice is None and backend.noise is not None:
        device = None  # It becomes one of our simulators.
    if isinstance(device, Device) and (device.tracker.active or device.shots):
        return False
    reason = why_untraceable(device or TRACEABLE[0], qnode and qnode.shots)
    return reason is None and mode() is not Mode.REHEARSING


def _context(backend: "Backend | None", qnode: qml.QNode | None = None) -> tuple[Hashable, list]:
    """The name of a trace, and the user's code in it."""
    scope = current()
    code = [rewrite.function for rewrite in scope.rewrites]
    name: list[Any] = [scope.train_shots, backend and (backend.qdevice, _Identity(backend.noise))]
    if qnode is not None:
        code.append(qnode.func)
        name += [qnode.device, qnode.diff_method, qnode.interface, len(qnode.compile_pipeline)]
    return (*name, *code), code


class _Identity:
    """Stands in a key for something that has no hash, and keeps its id from being reused."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: Any) -> bool:
        return self.value is other.value


def _counted(call: Callable, *args: Any) -> Any:
    """``call(*args)``, counted as one circuit, whether it is replayed or run again for a trace."""
    counters: list[Any] = [*current().rewrites, current().imposed]
    counts = [(counter, counter.n_circuits) for counter in counters if counter]
    result = call(*args)
    for counter, before in counts:
        counter.n_circuits = before + (result is not None)
    return result
