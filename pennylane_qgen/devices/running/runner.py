"""The one runner. Every tape passes through `run`, from a model, a QNode or ``qml.execute``.

In order, a tape is counted, rewritten, offered to any stand-in, given its noise, device and shots,
and executed within the budget.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
import torch
from pennylane.devices import Device, preprocess
from pennylane.measurements import Shots, StateMP
from pennylane.tape import QuantumScript

from ..._operators import unscaled
from .. import rewriting
from ..noise.insertion import with_noise
from ..noise.shot_noise import with_shot_noise
from ..plugins import profiles
from ..plugins.placement import Placement
from ..scope import Run, Scope, current, is_running, scoped
from ..tracing.policy import stop_recording_on
from . import execution
from .acceleration import on_our_kernels
from .execution import Request
from .seeding import reseed_device


class _Placed(NamedTuple):
    """The tapes that stand for one, where they run, and how their results give its own."""

    tapes: Sequence[QuantumScript]
    device: Device
    join: Callable[[Sequence[Any]], Any]


def run(tapes: Sequence[QuantumScript], request: Request, backend: Placement | None) -> tuple:
    """The results of each tape. Without a `backend`, they keep their device and gradient."""
    scope = current()
    for tally in scope.tallies:
        tally.n_circuits += len(tapes)
    if backend and scope.imposed:
        backend = backend.under(*scope.imposed)
    with _running():
        if backend or scope.rewrites or scope.answers:
            if request.wires is None:
                tapes = [_with_wires_named(tape, request) for tape in tapes]
            tapes = list(map(_safe_to_decompose, tapes))
        for rewrite in scope.rewrites:
            tapes = list(map(rewrite, tapes))
        usual = partial(_run_in_place, request, scope)
        if backend:
            usual = partial(_run_placed, request, scope, backend)
        if not scope.answers:
            return usual(tapes)
        answer: Run = lambda tape: usual([tape])[0]  # noqa: E731
        for function in scope.answers:
            answer = partial(_ask, function, answer)
        with scoped(answers=(), is_apart=True, skipped_noise=backend.noise if backend else None):
            return tuple(_like_parameters(answer(tape), tape, request) for tape in tapes)


@contextmanager
def _running() -> Iterator[None]:
    token = is_running.set(True)
    try:
        with qml.QueuingManager.stop_recording():
            yield
    finally:
        is_running.reset(token)


def _safe_to_decompose(tape: QuantumScript) -> QuantumScript:
    operations = list(map(unscaled, tape.operations))
    is_same = all(new is old for new, old in zip(operations, tape.operations, strict=True))
    return tape if is_same else tape.copy(operations=operations)


def _ask(function: Callable[[QuantumScript, Run], Any], usual: Run, tape: QuantumScript) -> Any:
    return function(tape, usual)


def _run_in_place(request: Request, scope: Scope, tapes: Sequence[QuantumScript]) -> tuple:
    request = on_our_kernels(request, tapes)
    device: Any = request.device
    has_shots = any(tape.shots for tape in tapes)
    stop_recording_on(device, has_shots)
    profiles.check_exactness(device, has_shots)
    if has_shots and scope.rng is not None:
        reseed_device(device, scope.rng)
    return execution.as_requested(tapes, request)


def _run_placed(
    request: Request, scope: Scope, backend: Placement, tapes: Sequence[QuantumScript]
) -> tuple:
    if backend.is_default and backend.diff_method == "best":
        request = on_our_kernels(request, tapes)
    if backend.diff_method != "best":
        request = replace(request, diff_method=backend.diff_method)
    results = []
    placed = [_place(tape, request, scope, backend) for tape in tapes]
    for device, group in groupby(placed, lambda each: each.device):
        parts = list(group)
        batch = [tape for part in parts for tape in part.tapes]
        if scope.train_shots and not any(tape.shots for tape in batch):
            exactly = partial(execution.run_tape, device=device, request=request)
            found: Iterator = (with_shot_noise(exactly, tape, scope.train_shots) for tape in batch)
        else:
            found = iter(execution.run_tapes(batch, device, request))
        results += [part.join(tuple(islice(found, len(part.tapes)))) for part in parts]
    return tuple(map(partial(_like_parameters, request=request), results, tapes))


def _place(tape: QuantumScript, request: Request, scope: Scope, backend: Placement) -> _Placed:
    noise, own = backend.noise, request.device
    stays = own is not None and not backend.qdevice and (not noise or profiles.takes_noise(own))
    if noise and own is not None and not profiles.takes_noise(own):
        _refuse_state_vectors(tape)
    wires = list(request.wires or (w for w in _wire_order(tape, request) if w in tape.wires))
    if noise or not stays:
        tape = rewriting.without_mid_measurements(tape)
        wires = list(dict.fromkeys([*wires, *tape.wires]))
    device: Any = own if stays else backend.device_for(len(wires), tape, request.is_single)
    tapes, join = _noisy(tape, noise, device, scope)
    if not stays and (targets := list((device.wires or wires)[: len(wires)])) != wires:
        tapes, _ = qml.map_wires(tapes, dict(zip(wires, targets, strict=True)))
    shots = Shots(backend.shots or (device.shots if backend.qdevice else tape.shots))
    stop_recording_on(device, bool(shots))
    is_ours = not (stays or isinstance(backend.qdevice, Device) or callable(backend.qdevice))
    if shots and (scope.rng or backend.is_seeded or is_ours):
        reseed_device(device, scope.rng or backend.rng)
    tapes = [each if each.shots == shots else each.copy(shots=shots) for each in tapes]
    device, tapes, unwrap = profiles.unwrapped(device, tapes)
    return _Placed(tapes, device, lambda results: join(unwrap(results)))


def _noisy(tape: QuantumScript, noise: Any, device: Device, scope: Scope) -> tuple[Any, Callable]:
    if not noise:
        return [tape], lambda results: results[0]
    is_exact = not profiles.profile_of(device).has_noisy_preparation
    # A rewritten circuit, like that of a twin without entanglement, may well have no noisy gate.
    return with_noise(tape, noise, needs_exact_preparation=is_exact, must_match=not scope.rewrites)


def _refuse_state_vectors(tape: QuantumScript) -> None:
    if any(type(mp) is StateMP for mp in tape.measurements):
        raise ValueError(
            "this circuit returns qml.state(), and a noisy circuit has no state vector. Return "
            "qml.density_matrix or qml.probs instead. For a kernel, use qg.models.QuantumKernel."
        )


def _wire_order(tape: QuantumScript, request: Request) -> Sequence[Hashable]:
    """The order in which its own device takes a tape's wires."""
    if request.device is not None and request.device.wires:
        return request.device.wires
    numbers = range(tape.num_wires)
    return qml.wires.Wires(numbers) if set(tape.wires) == set(numbers) else tape.wires


def _with_wires_named(tape: QuantumScript, request: Request) -> QuantumScript:
    """A measurement of all wires must mean the same after a rewrite, and on another device."""
    (named,), _ = preprocess.validate_device_wires.tape_transform(tape, _wire_order(tape, request))
    return named


def _like_parameters(results: Any, tape: QuantumScript, request: Request) -> Any:
    """For a user's circuit: tensors on its parameters' torch device, or arrays if it has none."""
    if request.device is None:
        return results
    if isinstance(results, tuple):
        return tuple(_like_parameters(each, tape, request) for each in results)
    if not isinstance(results, torch.Tensor | np.ndarray):
        return results
    if (like := rewriting.first_tensor(tape)) is not None:
        return torch.as_tensor(results, device=like.device)
    if isinstance(results, np.ndarray) or results.requires_grad or request.interface == "torch":
        return results
    return results.numpy()
