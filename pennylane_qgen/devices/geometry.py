"""`qg.metric_tensor`."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import autograd
import numpy as np
import pennylane as qml
from pennylane.typing import TensorLike

from .._checks import check_choice
from ..simulators.statevector.metric import AngleMetric

_PURE_DEVICES = "qgen.statevector", "default.qubit", "lightning.qubit"

# Takes the test for a trained parameter and the trained arguments, and builds their circuit.
Build = Callable[..., AngleMetric]


def metric_tensor(
    qnode: qml.QNode, approx: str | None = None, argnums: int | Sequence[int] | None = None
) -> Callable[..., Any]:
    """Like ``qml.metric_tensor``, but from one batch of states on our kernels.

    The Fubini–Study metric is gᵢⱼ = Re(⟨∂ᵢψ|∂ⱼψ⟩ − ⟨∂ᵢψ|ψ⟩⟨ψ|∂ⱼψ⟩). It needs no spare wire here.
    With a trained controlled rotation, PennyLane's approximations can miss that definition, and
    then differ from ours.

    Args:
        qnode: A QNode for one sample, without shots, on ``qgen.statevector``, ``default.qubit`` or
            ``lightning.qubit``. What it measures doesn't matter.
        approx: None for the whole tensor, or PennyLane's ``"block-diag"`` or ``"diag"``.
        argnums: Under JAX, the trained arguments. The default is the first. Under torch and
            autograd they are those with ``requires_grad``.

    Returns:
        A function of the QNode's arguments, as ``QNGOptimizer`` takes for ``metric_tensor_fn``. For
        an argument of shape s it gives a tensor of shape s + s, and for several a tuple of those.

    >>> @qml.qnode(qml.device("qgen.statevector"))
    ... def circuit(weights):
    ...     qml.RY(weights[0], 0)
    ...     qml.RZ(weights[1], 0)
    ...     return qml.expval(qml.X(0))
    >>> print(qg.metric_tensor(circuit)(qml.numpy.array([np.pi / 6, 1.0])).diagonal().round(4))
    [0.25   0.0625]
    """
    if not isinstance(qnode, qml.QNode):
        raise TypeError(f"metric_tensor takes a QNode, but got {type(qnode).__name__}.")
    check_choice("approx", approx, [None, "block-diag", "diag"])
    device = qnode.device
    if device.name not in _PURE_DEVICES or hasattr(device, "original_device"):
        raise ValueError(
            f"metric_tensor takes a QNode on one of {', '.join(_PURE_DEVICES)}, without a "
            f"transform of the device, but got one on {device}. Use qml.metric_tensor."
        )
    return partial(_metric, qnode, approx, [argnums] if isinstance(argnums, int) else argnums)


def _metric(
    qnode: qml.QNode,
    approx: str | None,
    argnums: Sequence[int] | None,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    arrays = {k: each for k, each in enumerate(args) if hasattr(each, "shape")}
    interface = qml.math.get_interface(*arrays.values())
    dtype = np.finfo(getattr(qnode.device, "c_dtype", complex)).dtype
    if interface == "jax":
        argnums, dtype = argnums or [0], import_module("jax").dtypes.canonicalize_dtype(dtype)
    elif argnums:
        raise ValueError("argnums is for JAX arrays. Mark other arguments with requires_grad.")
    elif not (argnums := [k for k, each in arrays.items() if qml.math.requires_grad(each)]):
        raise ValueError("metric_tensor needs a positional argument with requires_grad=True.")

    def build(is_trained: Callable[[Any], bool], *trained: Any) -> AngleMetric:
        given = dict(zip(argnums, trained, strict=True))
        values = [given.get(k, each) for k, each in enumerate(args)]
        tapes, _ = qnode.compile_pipeline([qnode.construct(values, kwargs)])
        if len(tapes) != 1 or tapes[0].shots:
            raise ValueError(
                "metric_tensor takes a QNode that is one circuit without shots. Remove its shots, "
                "and transforms that split it, or use qml.metric_tensor."
            )
        with qml.QueuingManager.stop_recording():
            return AngleMetric(tapes[0], is_trained, approx, dtype)

    of_angles, jacobians = _FRAMEWORKS[interface](build, [args[k] for k in argnums])
    tensors = []
    for jacobian in jacobians:
        flat = qml.math.cast_like(jacobian.reshape((len(jacobian), -1)), of_angles)
        tensors.append((flat.T @ of_angles @ flat).reshape(2 * tuple(jacobian.shape[1:])))
    return tensors[0] if len(tensors) == 1 else tuple(tensors)


# Each gives the metric of the angles, and their Jacobian with respect to each trained argument.


def _with_torch(build: Build, trained: list) -> tuple[TensorLike, Sequence[TensorLike]]:
    torch = import_module("torch")
    options = {"is_grads_batched": True, "create_graph": torch.is_grad_enabled()}
    with torch.enable_grad():
        # Aliases keep the partial derivatives apart where one argument was computed from another.
        trained = [each.view_as(each) for each in trained]
        metric = build(qml.math.requires_grad, *trained)
    angles = metric.angles
    rows = torch.eye(len(angles)).to(angles)
    found = torch.autograd.grad(angles, trained, rows, allow_unused=True, **options)
    pairs = zip(found, trained, strict=True)
    jacobians = [x.new_zeros(len(angles), *x.shape) if j is None else j for j, x in pairs]
    checkpoint = partial(import_module("torch.utils.checkpoint").checkpoint, use_reentrant=False)
    return metric.at(angles.double(), checkpoint), jacobians


def _with_autograd(build: Build, trained: list) -> tuple[TensorLike, Sequence[TensorLike]]:
    built = []

    def angles_of(*values: Any) -> TensorLike:
        built.append(build(qml.math.requires_grad, *values))
        return built[0].angles

    pull, angles = autograd.make_vjp(angles_of, tuple(range(len(trained))))(*trained)
    rows = [pull(row) for row in np.eye(len(angles))]
    jacobians = [qml.math.stack([row[k] for row in rows]) for k in range(len(trained))]
    return built[0].at(angles), jacobians


def _with_jax(build: Build, trained: list) -> tuple[TensorLike, Sequence[TensorLike]]:
    jax, built = import_module("jax"), []

    def angles_of(*values: Any) -> tuple[TensorLike, TensorLike]:
        built.append(build(lambda x: isinstance(x, jax.interpreters.ad.JVPTracer), *values))
        return built[0].angles, built[0].angles

    jacobians, angles = jax.jacfwd(angles_of, tuple(range(len(trained))), has_aux=True)(*trained)
    return built[0].at(angles), jacobians


_FRAMEWORKS = {"torch": _with_torch, "autograd": _with_autograd, "jax": _with_jax}
