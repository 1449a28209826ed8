"""The ways by which a circuit could miss the runner. Each is refused where that would matter."""

import concurrent.futures
import multiprocessing.pool
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any

import loky
from pennylane.devices import Device, LegacyDevice

from ..hardware.gateway import Gateway
from ..hardware.ledger import is_budgeted, note_uncounted
from ..interception import intercept, intercept_once_imported
from ..plugins.profiles import device_name, profile_of
from ..scope import current, is_running, note_strays

_SETTINGS = "the noise, shots, device or changed gates of this call"
# The methods by which a device runs circuits.
_RUNS = {
    *("execute", "batch_execute", "compute_derivatives", "compute_jvp", "compute_vjp"),
    *("execute_and_compute_derivatives", "execute_and_compute_jvp", "execute_and_compute_vjp"),
}
# These call a device in a backward pass, or from compiled code, after the runner has returned.
_LATE_CALLERS = {
    "pennylane.workflow.run",
    "pennylane.workflow.jacobian_products",
    "pennylane_qgen.devices.running.lightning_adjoint",
}


def _refusing_processes(plain: Callable) -> Callable:
    def submit(pool: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(pool, multiprocessing.pool.ThreadPool):
            if current().changes_circuits:
                raise RuntimeError(
                    f"a {type(pool).__name__} would take work to other processes, where "
                    f"{_SETTINGS} can't follow. Do the work in this process, or with joblib or a "
                    "ThreadPoolExecutor."
                )
            note_uncounted()
        return plain(pool, *args, **kwargs)

    return submit


def _noticing_runs(plain: Callable) -> Callable:
    """A run starts by reading some attribute of its device.

    Replacing ``execute`` itself would miss a plugin that is imported later, and a stored method.
    """

    def getattribute(device: Any, name: str) -> Any:
        if not is_running.get() and (frame := sys._getframe(1)).f_code.co_name in _RUNS:
            _check_run(device, frame)
        return plain(device, name)

    return getattribute


def _check_run(device: Any, frame: FrameType) -> None:
    if frame.f_locals.get("self") is not device or type(device) is Gateway:
        return
    call = f"{device_name(device)!r} was asked to {frame.f_code.co_name}"
    callers = {each.f_globals.get("__name__") for each, _ in traceback.walk_stack(frame)}
    if Gateway.__module__ not in callers and is_budgeted() and profile_of(device).is_remote:
        raise RuntimeError(
            f"{call} where the budget can't count its circuits, so nothing was sent. Use a QNode "
            "or qml.execute, and evaluate it inside the budget's block if its gradient is taken "
            "there."
        )
    if callers.isdisjoint(_LATE_CALLERS):
        if current().changes_circuits:
            raise RuntimeError(
                f"{call} directly, which would miss {_SETTINGS}. Use qml.execute(tapes, device)."
            )
        note_strays()
        note_uncounted()


def refuse_escapes() -> None:
    intercept(Device, "__getattribute__", _noticing_runs)
    intercept(LegacyDevice, "__getattribute__", _noticing_runs)
    intercept(concurrent.futures.ProcessPoolExecutor, "submit", _refusing_processes)
    intercept(loky.ProcessPoolExecutor, "submit", _refusing_processes)
    # Each of its ways to hand out work calls this first.
    intercept(multiprocessing.pool.Pool, "_check_running", _refusing_processes)
    for name in ("submit", "map", "get", "compute", "persist", "run"):
        intercept_once_imported("distributed", "Client", name, _refusing_processes)
