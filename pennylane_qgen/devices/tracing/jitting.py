"""`qg.jit`."""

import warnings
from typing import Any

import pennylane as qml

from ..interception import plain_call
from ..scope import current
from .policy import run_qnode, why_untraceable
from .traces import Traces


class JitWarning(UserWarning):
    """`qg.jit` runs a circuit plainly, because it can't trace it."""


def jit(qnode: qml.QNode) -> qml.QNode:
    """The same QNode, traced once for each shape of its arguments.

    The first call runs the circuit's Python, and records the arithmetic that leads from the
    arguments to the gate angles. Later calls run only that arithmetic and the simulator's kernels.
    It works with torch tensors, NumPy arrays and ``qml.grad``. With JAX, use ``jax.jit``.

    Tensors, arrays and floats among the arguments may change from call to call. Any other argument,
    like a number of layers, gets a trace for each of its values. If anything changes among the
    globals, closures and objects that the circuit can reach, it is traced again. A circuit that
    can't be traced, say because it branches on a value, takes shots or reads something that can't
    be watched, runs plainly after a `JitWarning` that says why.

    Args:
        qnode: A QNode on one of this plugin's simulators, other than ``qgen.mps``.

    Returns:
        A QNode, which also works in ``qml.qnn.TorchLayer``.

    >>> @qg.jit
    ... @qml.qnode(qml.device("qgen.statevector"))
    ... def circuit(x, weight):
    ...     qml.RY(weight * x[..., 0], 0)
    ...     return qml.expval(qml.Z(0))
    >>> circuit(np.array([[0.0], [1.0]]), np.pi)
    array([ 1., -1.])
    """
    if not isinstance(qnode, qml.QNode):
        raise TypeError(
            f"jit takes a QNode, but got {type(qnode).__name__}. Put @qg.jit above @qml.qnode."
        )
    return _converted(qnode, JittedQNode)


class JittedQNode(qml.QNode):
    """What `jit` returns. Its copies start without traces."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if current().backend is None and (reason := why_untraceable(self.device, bool(self.shots))):
            _warn(reason)
            return plain_call(self, *args, **kwargs)
        return run_qnode(self, args, kwargs)

    @property
    def traces(self) -> Traces:
        if "_traces" not in vars(self):
            self._traces = Traces(_warn)
        return self._traces

    def __copy__(self) -> qml.QNode:
        return _converted(self, JittedQNode)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_traces"}

    def update(self, **kwargs: Any) -> qml.QNode:
        return jit(super().update(**kwargs))


def _converted(qnode: qml.QNode, kind: type) -> qml.QNode:
    twin = qml.QNode.__copy__(qnode)
    twin.__class__, twin._tape, twin._qfunc_output = kind, None, None
    vars(twin).pop("_traces", None)
    return twin


def _warn(reason: str) -> None:
    warnings.warn(
        f"qg.jit runs this circuit without a trace, since {reason}.", JitWarning, stacklevel=3
    )
