"""What becomes of a user's QNode when it is called inside a scope."""

import copy
from functools import partial
from typing import Any

import pennylane as qml
from pennylane.tape import QuantumScript
from pennylane.transforms.core import BoundTransform

from ..hardware.gateway import Gateway
from ..hardware.ledger import stop_if_unpriced
from ..plugins import profiles
from ..scope import Scope, current, plain_call
from ..tracing.policy import run_on_rows, run_qnode
from .seeding import reseed_device


def call_qnode(qnode: qml.QNode, args: tuple, kwargs: dict[str, Any]) -> Any:
    return run_qnode(qnode, partial(_route, qnode), args, kwargs)


def call_on_rows(qnode: qml.QNode, arguments: dict[str, Any], name: str) -> Any:
    """By one trace, the results of `qnode` on each row of argument `name`. Without one, None."""
    return run_on_rows(qnode, partial(_route, qnode), arguments, name)


def _route(qnode: qml.QNode, args: tuple, kwargs: dict[str, Any]) -> Any:
    """Inside a model, its tapes go to the model's backend. Elsewhere PennyLane runs them."""
    scope, routed = current(), copy.copy(qnode)
    pipeline = routed.compile_pipeline
    if scope.backend is not None and not pipeline.has_final_transform:
        pipeline.append(BoundTransform(_to_backend, (scope, qnode)))
        return plain_call(routed, *args, **kwargs)
    if scope.rewrites:
        pipeline.insert(0, BoundTransform(_rewritten, (scope,)))
    profiles.check_exactness(qnode.device, bool(qnode.shots))
    if scope.rng is not None and qnode.shots:
        reseed_device(qnode.device, scope.rng)
    routed.device = guarded(qnode.device)
    if isinstance(routed.device, Gateway) and qnode.diff_method in profiles.DEVICE_METHODS:
        routed.diff_method = "parameter-shift"
    return plain_call(routed, *args, **kwargs)


def guarded(device: Any) -> Any:
    """`device`, behind a gateway if it is paid."""
    if isinstance(device, Gateway) or not profiles.profile_of(device).is_remote:
        return device
    stop_if_unpriced()
    return Gateway(device)


@qml.transform
def _to_backend(tape: QuantumScript, scope: Scope, qnode: qml.QNode) -> Any:
    return [], lambda _: scope.backend and scope.backend.run(tape, qnode)


@qml.transform
def _rewritten(tape: QuantumScript, scope: Scope) -> Any:
    return [scope.rewritten(tape)], lambda results: results[0]
