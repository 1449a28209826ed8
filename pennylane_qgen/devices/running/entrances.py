"""The ways by which a user's circuits reach the runner while one of our calls is under way.

Every QNode calls ``qml.execute``, so that is the one entrance for tapes. The rest keeps the scope
with the work when a model hands it to other threads or to a backward pass.
"""

import concurrent.futures
from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from functools import partial, wraps
from typing import Any

import joblib
import pennylane as qml
from pennylane.devices import Device, LegacyDeviceFacade
from pennylane.tape import QuantumScript
from torch.utils import checkpoint

from ..hardware.ledger import is_budgeted
from ..interception import intercept, plain_call, plain_execute
from ..scope import OUTSIDE, current, is_running, note_strays
from ..tracing.policy import run_qnode
from . import runner
from .backward import recomputing_in_scope
from .escapes import refuse_escapes
from .execution import Request


def _is_inside() -> bool:
    return current() is not OUTSIDE or is_budgeted()


def execute(
    tapes: Sequence[QuantumScript],
    device: Any,
    diff_method: Any = None,
    interface: Any = "auto",
    *,
    transform_program: qml.CompilePipeline | None = None,
    **options: Any,
) -> Any:
    """What ``qml.execute`` does inside a scope. A QNode's own transforms come first."""
    program = transform_program or qml.CompilePipeline()
    if is_users := not (is_running.get() or program.is_informative):
        note_strays()
    if not (is_users and tapes and _is_inside()):
        options["transform_program"] = transform_program
        return plain_execute(tapes, device, diff_method, interface, **options)
    tapes, finish = program(tapes)
    device = device if isinstance(device, Device) else LegacyDeviceFacade(device)
    request = Request(device, diff_method, interface, options)
    return finish(runner.run(tapes, request, current().backend) if tapes else ())


def _redirect(*args: Any, **kwargs: Any) -> Any:
    # This code runs among PennyLane's globals, as the body of the function that users imported.
    from pennylane_qgen.devices.running.entrances import execute

    return execute(*args, **kwargs)


@wraps(plain_call)
def _call_qnode(qnode: qml.QNode, *args: Any, **kwargs: Any) -> Any:
    return run_qnode(qnode, args, kwargs)


def _in_turn(plain: Callable) -> Callable:
    """joblib's tasks run one after another: PennyLane's queue is not safe among threads."""

    def call(parallel: joblib.Parallel, tasks: Iterable[tuple]) -> Any:
        if not _is_inside():
            return plain(parallel, tasks)
        results = [function(*args, **kwargs) for function, args, kwargs in tasks]
        return iter(results) if parallel.return_generator else results

    return call


def _carrying_scope(plain: Callable) -> Callable:
    def submit(pool: Any, function: Callable, /, *args: Any, **kwargs: Any) -> Any:
        return plain(pool, copy_context().run, function, *args, **kwargs)

    return submit


intercept(qml.execute, "__code__", lambda _: _redirect.__code__)
intercept(qml.QNode, "__call__", lambda _: _call_qnode)
intercept(joblib.Parallel, "__call__", _in_turn)
intercept(concurrent.futures.ThreadPoolExecutor, "submit", _carrying_scope)
# Users import the function ``checkpoint`` by name, but it looks these two up at each call.
intercept(checkpoint.CheckpointFunction, "forward", partial(recomputing_in_scope, position=1))
intercept(
    checkpoint, "_checkpoint_without_reentrant_generator", partial(recomputing_in_scope, position=0)
)
refuse_escapes()
