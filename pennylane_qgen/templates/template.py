"""What every template shares."""

import copy
from collections import Counter
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pennylane as qml
from pennylane.operation import Operation, Operator
from pennylane.typing import TensorLike


class Template(Operation):
    """An operation that is defined by its ``compute_decomposition`` and nothing else."""

    # PennyLane's default would shift whole arrays under parameter-shift.
    grad_method = None
    resource_keys = frozenset({"gates"})

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)

        @qml.register_resources(lambda gates: dict(gates))
        def rule(*params: TensorLike, wires: Any, **options: Any) -> None:
            options.pop("gates", None)
            cls.compute_decomposition(*params, wires=qml.wires.Wires(wires), **options)

        qml.add_decomps(cls, rule)

    def __init__(self, *params: TensorLike, wires: Any, **options: Any) -> None:
        self._hyperparameters = options
        super().__init__(*params, wires=wires)

    def with_parameters(self, *params: TensorLike, **options: Any) -> Self:
        """A copy with other parameters and options of the same shapes, which are not checked."""
        twin = copy.copy(self)
        Template.__init__(twin, *params, wires=self.wires, **self.hyperparameters | options)
        return twin

    @property
    def resource_params(self) -> dict[str, Any]:
        with qml.QueuingManager.stop_recording():
            gates = [
                g.base if isinstance(g, qml.ops.Conditional) else g for g in self.decomposition()
            ]
        counts = Counter(qml.resource_rep(type(g), **g.resource_params) for g in gates)
        return {"gates": tuple(counts.items())}

    @property
    def has_fixed_layout(self) -> bool:
        """Whether the gates depend on the options alone, and every angle is a parameter's entry.

        A simulator may then learn the circuit once, instead of decomposing it at each call.
        """
        return False


def as_parameter(values: Any) -> TensorLike:
    """Lists become arrays, so that they can be indexed with ``...``."""
    if not isinstance(values, list | tuple):
        return values
    if qml.math.get_deep_interface(values) == "numpy":
        return np.asarray(values)
    return qml.math.stack([as_parameter(value) for value in values])


def check_weights(name: str, weights: Any, shape: tuple[int, ...]) -> TensorLike:
    weights = as_parameter(weights)
    actual = tuple(qml.math.shape(weights))
    if shape not in (actual, actual[1:]):
        raise ValueError(
            f"weights must have shape {shape}, with an optional batch axis in front, but got "
            f"{actual}. {name}.shape() gives the shape for each choice of options."
        )
    return weights


def recorded(function: Callable[[], Any]) -> list[Operator]:
    """The operations that a quantum function makes. They are queued too, if a queue is open."""
    operations = qml.tape.make_qscript(function)().operations
    if qml.QueuingManager.recording():
        for operation in operations:
            qml.QueuingManager.append(operation)
    return operations
