"""Running one tape on one device, with a gradient that is right there."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml
import torch
from pennylane.devices import Device
from pennylane.exceptions import DeviceError
from pennylane.tape import QuantumScript

from .. import rewriting
from ..hardware.gateway import Gateway
from ..hardware.ledger import Entry, listed_entries, within_budget
from ..plugins import profiles
from . import gradients, readouts

_SMALL_SLOPE = 1e-3


def run_tape(tape: QuantumScript, device: Device, diff_method: Any, qnode: qml.QNode | None) -> Any:
    """The results of `tape`, in the structure that a device gives them.

    `qnode` is the user's QNode that made the tape, if one did. PennyLane runs those of its circuits
    that our own gradients don't cover, with the QNode's options.
    """
    profile = profiles.profile_of(device)
    profiles.check_exactness(device, bool(tape.shots))
    method = profiles.gradient_method(device, bool(tape.shots), diff_method)
    if _is_dry_run():
        method = "parameter-shift" if method in profiles.DEVICE_METHODS else method
    elif profile.loading == "amplitudes":
        tape = rewriting.with_amplitudes(tape)
    if not profile.takes_amplitudes:
        tape = rewriting.without_amplitudes(tape)
    if method == "backprop":
        return _by_backprop(tape, device, qnode)
    tape = rewriting.without_mid_measurements(tape)
    if method in ("adjoint", "parameter-shift") and _is_torch(tape) and readouts.is_linear(tape):
        try:
            gates = _with_shiftable_gates(tape, profile)
        except (DeviceError, rewriting.TrainableStateError):
            if qnode is None:
                raise
        else:
            return _by_own_gradient(gates, device, method)
    return _by_pennylane(tape, device, method, qnode)


def _by_backprop(tape: QuantumScript, device: Device, qnode: qml.QNode | None) -> Any:
    profile = profiles.profile_of(device)
    if profile.loading != "whole" and (qnode is None or qnode.device is not device):
        tape = rewriting.map_parameters(tape, rewriting.in_double)
    back: Callable[[Any], Any] = lambda results: results  # noqa: E731
    if profile.readout == "density-matrix":
        tape, back = readouts.by_density_matrices(tape)
    return back(qml.execute([tape], device, "backprop", **_options(qnode))[0])


def _by_pennylane(tape: QuantumScript, device: Device, method: Any, qnode: qml.QNode | None) -> Any:
    if _is_priced(device):
        device = Gateway(device)
    # The adjoint method misplaces the gradients of observables, and no shift rule takes a batch.
    method = "parameter-shift" if method == "adjoint" else method
    tapes, join = rewriting.by_sample(tape)
    for each in tapes:
        each.trainable_params = qml.math.get_trainable_indices(each.get_parameters(False))
    return join(qml.execute(tapes, device, method, **_options(qnode)))


def _by_own_gradient(tape: QuantumScript, device: Device, method: str) -> Any:
    positions = rewriting.trainable_positions(tape)
    angles = [tape.operations[position].data[0] for position in positions]
    tape = rewriting.map_parameters(tape, rewriting.as_array)
    shape = tape.batch_size or 1, sum(readouts.widths(tape))

    def tables(tapes: list[QuantumScript]) -> list[np.ndarray]:
        return _tables(tapes, device)

    def pullback(d_table: np.ndarray) -> list[np.ndarray]:
        if method == "adjoint":
            return gradients.adjoint(device, tape, positions, d_table)
        # A queue gets all the shifts together, and a simulator few, which saves memory.
        at_once = len(positions) if profiles.profile_of(device).is_remote else 1
        shift = partial(gradients.parameter_shift, tables, tape, positions, d_table, at_once)
        slopes = [np.full(shape[0], _SMALL_SLOPE)] * len(positions)
        return _priced(shift, tape, device, 2 * len(positions), lambda: slopes)

    def stand_in() -> np.ndarray:
        row = [
            np.random.default_rng(0).dirichlet(np.ones(w + 1))[:w] for w in readouts.widths(tape)
        ]
        return np.tile(np.concatenate(row), (shape[0], 1))

    table = torch.tensor(_priced(lambda: tables([tape])[0], tape, device, 1, stand_in))
    return readouts.from_table(tape, gradients.attach_gradient(table, angles, pullback))


def _tables(tapes: list[QuantumScript], device: Device) -> list[np.ndarray]:
    """The results of tapes that differ only in their angles."""
    profile = profiles.profile_of(device)
    target = Gateway(device) if profile.is_remote else device
    if profile.readout != "z-strings":
        return list(map(readouts.as_table, tapes, qml.execute(tapes, target, interface=None)))
    measuring, matrix, offset = readouts.by_expectations(tapes[0])
    tapes = [tape.copy(measurements=measuring.measurements) for tape in tapes]
    results = qml.execute(tapes, target, interface=None)
    return [readouts.as_table(measuring, result) @ matrix + offset for result in results]


def _priced(
    send: Callable, tape: QuantumScript, device: Device, runs: int, stand_in: Callable
) -> Any:
    """`send`, which runs `tape` that many times, within the budget."""
    if not _is_priced(device):
        return send()

    def price() -> int:
        circuits = runs * (tape.batch_size or 1) * _n_bases(tape)
        if (entries := listed_entries()) is not None:
            entries.append(Entry(tape, device, circuits))
        return circuits

    return within_budget(send, "this call", price=price, stand_in=stand_in)


def _n_bases(tape: QuantumScript) -> int:
    """Hardware runs a circuit once for each set of measurements that it can take together."""
    return len(qml.transforms.split_non_commuting(tape.copy(operations=[]))[0])


def _with_shiftable_gates(tape: QuantumScript, profile: profiles.Profile) -> QuantumScript:
    if not rewriting.trainable_positions(tape) and profile.loading == "whole":
        return tape
    if rewriting.trainable_positions(tape) and any(
        op.name == "Projector" for op in tape.operations
    ):
        raise ValueError(
            "parameter-shift can't differentiate through a postselection. Train without shots on "
            "'qgen.statevector', or use qg.SPSA."
        )
    return rewriting.with_rotations_only(tape)


def _is_torch(tape: QuantumScript) -> bool:
    parameters = tape.get_parameters(trainable_only=False)
    interfaces = {qml.math.get_interface(parameter) for parameter in parameters}
    return "torch" in interfaces or interfaces <= {"numpy"}


def _options(qnode: qml.QNode | None) -> dict[str, Any]:
    if qnode is None:
        return {"interface": "torch"}
    options = {name: qnode.execute_kwargs[name] for name in ("mcm_method", "postselect_mode")}
    return {"interface": qnode.interface, "gradient_kwargs": qnode.gradient_kwargs, **options}


def _is_dry_run() -> bool:
    return listed_entries() is not None


def _is_priced(device: Device) -> bool:
    return _is_dry_run() or profiles.profile_of(device).is_remote
