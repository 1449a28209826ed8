"""Executing tapes on one device, within the budget and with a gradient that is right there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml
import torch
from pennylane.devices import Device
from pennylane.exceptions import DeviceError
from pennylane.tape import QuantumScript

from .. import rewriting
from ..hardware.gateway import Gateway, billed_circuits
from ..hardware.ledger import Entry, listed_entries, stop_if_unpriced, within_budget
from ..interception import plain_execute
from ..plugins import profiles
from ..plugins.profile import Profile
from . import gradients, tables, unmapping
from .lightning_adjoint import adjoint

_SMALL_SLOPE = 1e-3
# The options of ``qml.execute`` that mean the same on any device.
_PORTABLE = ("mcm_method", "postselect_mode", "gradient_kwargs", "max_diff")


@dataclass(frozen=True)
class Request:
    """How a caller asked for its tapes to be run. Our own circuits name no device."""

    device: Device | None = None
    diff_method: Any = "best"
    interface: Any = "torch"
    #: The other arguments of ``qml.execute``.
    options: Mapping[str, Any] = field(default_factory=dict)
    #: The wires that the circuit takes up, in order, if they are known.
    wires: tuple | None = None
    is_single: bool = False

    def execute(self, tapes: Sequence[QuantumScript], device: Device, method: Any) -> tuple:
        options = {name: value for name, value in self.options.items() if name in _PORTABLE}
        return tuple(plain_execute(tapes, device, method, self.interface, **options))


def as_requested(tapes: Sequence[QuantumScript], request: Request) -> tuple:
    """What PennyLane itself would do, except that a paid device is behind its gateway."""
    device, method = request.device, request.diff_method
    if not isinstance(device, Gateway) and profiles.profile_of(device).is_remote:
        stop_if_unpriced()
        device = Gateway(device)
        method = "parameter-shift" if method and method in profiles.DEVICE_METHODS else method
    return plain_execute(tapes, device, method, request.interface, **request.options)


def run_tapes(tapes: Sequence[QuantumScript], device: Device, request: Request) -> tuple:
    """The results of each tape. A queue gets them as one batch, if none needs a gradient."""
    is_queued = len(tapes) > 1 and request.device and profiles.profile_of(device).is_remote
    if is_queued and all(_is_torch(t) and not rewriting.trainable_positions(t) for t in tapes):
        runnable = [rewriting.without_mid_measurements(_loadable(t, device)) for t in tapes]
        return _by_pennylane(runnable, device, None, request)
    return tuple(run_tape(tape, device, request) for tape in tapes)


def run_tape(tape: QuantumScript, device: Device, request: Request) -> Any:
    """The results of `tape`, in the structure that a device gives them.

    PennyLane runs those of a user's circuits that our own gradients don't cover.
    """
    tape = _loadable(tape, device)
    method = profiles.gradient_method(device, bool(tape.shots), request.diff_method)
    if _is_dry_run() and method in profiles.DEVICE_METHODS:
        method = "parameter-shift"
    if method == "backprop":
        return _by_backprop(tape, device, request)
    if unmapping.is_mapped(tape):
        return unmapping.row_by_row(partial(run_tape, device=device, request=request), tape)
    tape = rewriting.without_mid_measurements(tape)
    if method in ("adjoint", "parameter-shift") and _is_torch(tape) and tables.is_linear(tape):
        try:
            gates = _with_shiftable_gates(tape, profiles.profile_of(device))
        except (DeviceError, rewriting.TrainableStateError):
            if request.device is None:
                raise
        else:
            if _shifts_itself(device, gates):
                return plain_execute([gates], device, "parameter-shift", "torch")[0]
            return _by_own_gradient(gates, device, method)
    return _by_pennylane([tape], device, method, request)[0]


def _loadable(tape: QuantumScript, device: Device) -> QuantumScript:
    """`tape` with its state in a form that `device` loads."""
    profile = profiles.profile_of(device)
    profiles.check_exactness(device, bool(tape.shots))
    if profile.loading == "amplitudes" and not _is_dry_run():
        tape = rewriting.with_amplitudes(tape)
    return tape if profile.takes_amplitudes else rewriting.without_amplitudes(tape)


def _by_backprop(tape: QuantumScript, device: Device, request: Request) -> Any:
    profile = profiles.profile_of(device)
    if profile.loading != "whole" and request.device is not device:
        tape = rewriting.map_parameters(tape, rewriting.in_double)
    if profile.probabilities != "density-matrix":
        return request.execute([tape], device, "backprop")[0]
    tape, back = tables.by_density_matrices(tape)
    return back(request.execute([tape], device, "backprop")[0])


def _by_pennylane(
    tapes: Sequence[QuantumScript], device: Device, method: Any, request: Request
) -> tuple:
    if _is_priced(device):
        device = Gateway(device)
    # The adjoint method misplaces the gradients of observables, and no shift rule takes a batch.
    method = "parameter-shift" if method == "adjoint" else method
    split = [rewriting.by_sample(tape) for tape in tapes]
    samples = [sample for part, _ in split for sample in part]
    for each in samples:
        each.trainable_params = qml.math.get_trainable_indices(each.get_parameters(False))
    results = iter(request.execute(samples, device, method))
    return tuple(join([next(results) for _ in part]) for part, join in split)


def _shifts_itself(device: Device, tape: QuantumScript) -> bool:
    if not (tape.shots and rewriting.trainable_positions(tape)) or _is_priced(device):
        return False
    return hasattr(device, "shifts_in_one_batch") and device.shifts_in_one_batch(tape)


def _by_own_gradient(tape: QuantumScript, device: Device, method: str) -> Any:
    positions = rewriting.trainable_positions(tape)
    angles = [tape.operations[position].data[0] for position in positions]
    tape = rewriting.map_parameters(tape, rewriting.as_array)
    shape = tape.batch_size or 1, sum(tables.widths(tape))

    run = partial(_tables, device=device)

    def pullback(d_table: np.ndarray) -> list[np.ndarray]:
        if method == "adjoint" and (grads := adjoint(device, tape, positions, d_table)):
            return grads
        # A queue gets all the shifts together, and a simulator few, which saves memory.
        at_once = len(positions) if profiles.profile_of(device).is_remote else 1
        shift = partial(gradients.parameter_shift, run, tape, positions, d_table, at_once)
        slopes = [np.full(shape[0], _SMALL_SLOPE)] * len(positions)
        return _priced(shift, tape, device, 2 * len(positions), lambda: slopes)

    def stand_in() -> np.ndarray:
        row = [np.random.default_rng(0).dirichlet(np.ones(w + 1))[:w] for w in tables.widths(tape)]
        return np.tile(np.concatenate(row), (shape[0], 1))

    table = torch.tensor(_priced(lambda: run([tape])[0], tape, device, 1, stand_in))
    return tables.from_table(tape, gradients.attach_gradient(table, angles, pullback))


def _tables(tapes: list[QuantumScript], device: Device) -> list[np.ndarray]:
    """The results of tapes that differ only in their angles."""
    profile = profiles.profile_of(device)
    target = Gateway(device) if profile.is_remote else device
    if profile.probabilities != "z-strings":
        return list(map(tables.as_table, tapes, plain_execute(tapes, target, interface=None)))
    measuring, matrix, offset = tables.by_expectations(tapes[0])
    tapes = [tape.copy(measurements=measuring.measurements) for tape in tapes]
    results = plain_execute(tapes, target, interface=None)
    return [tables.as_table(measuring, result) @ matrix + offset for result in results]


def _priced(
    send: Callable, tape: QuantumScript, device: Device, runs: int, stand_in: Callable
) -> Any:
    """`send`, which runs `tape` that many times, within the budget."""
    if not _is_priced(device):
        return send()

    def price() -> int:
        circuits = runs * (tape.batch_size or 1) * billed_circuits(tape, device)
        if (entries := listed_entries()) is not None:
            entries.append(Entry(tape, device, circuits))
        return circuits

    return within_budget(send, "this call", price=price, stand_in=stand_in)


def _with_shiftable_gates(tape: QuantumScript, profile: Profile) -> QuantumScript:
    is_trained = bool(rewriting.trainable_positions(tape))
    if not is_trained and profile.loading == "whole":
        return tape
    if is_trained and any(op.name == "Projector" for op in tape.operations):
        raise ValueError(
            "parameter-shift can't differentiate through a postselection. Train without shots on "
            "'qgen.statevector', or use qg.SPSA."
        )
    return rewriting.with_rotations_only(tape)


def _is_torch(tape: QuantumScript) -> bool:
    parameters = tape.get_parameters(trainable_only=False)
    interfaces = {qml.math.get_interface(parameter) for parameter in parameters}
    return "torch" in interfaces or interfaces <= {"numpy"}


def _is_dry_run() -> bool:
    return listed_entries() is not None


def _is_priced(device: Device) -> bool:
    return _is_dry_run() or profiles.profile_of(device).is_remote
