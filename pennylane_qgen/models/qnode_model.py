"""Your own QNode, as a model."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import pennylane as qml
import torch
from pennylane.measurements import ExpectationMP, ProbabilityMP

from .._checks import Seed, check_count, check_memory
from ..devices.hardware.ledger import dry_run
from ..templates import Head
from .broadcasting import call_on_rows
from .model import Model
from .plain_heads import ScoreHead
from .tensors import fill, finite_tensor

Shape = int | tuple[int, ...]


class QNodeModel(Model):
    """A QNode of an input and weights, written for one sample or for a batch.

    It runs on its own device, with its own shots, until you move it with `on_device`. Inputs arrive
    as torch tensors in double precision, and states as rows of 2ⁿ amplitudes for ``qml.StatePrep``.
    Weights start uniform on [−π, π), and are parameters of the model under their arguments' names.

    Args:
        qnode: The QNode.
        weight_shape: A dict from the names of the weight arguments to their shapes. The remaining
            argument is the input, wherever it stands. If there is one weight argument, its shape
            will do, and the parameter is called ``weights``. One of the two must then have a name
            that leaves no doubt: x, inputs, features, data or state, or w, weights or params.
        head: The head whose ``measure()`` the QNode returns. Without one, the expectation values
            or probabilities that it returns are the scores of the classes, in sorted order. A
            single expectation value means two classes: the second if it is in the upper half of its
            range, which for ⟨Z⟩ means positive. For a sum of Paulis on more than ten wires, the
            mean of its eigenvalues divides the classes.
        seed: For the initial weights.

    >>> @qml.qnode(qml.device("qgen.statevector"))
    ... def circuit(scale, x, shift):
    ...     qml.RY(scale * x[0] + shift, 0)
    ...     return qml.expval(qml.Z(0))
    >>> model = qg.models.QNodeModel(circuit, {"scale": (), "shift": ()})
    >>> X, y = [[-1.0], [-0.5], [0.5], [1.0]], ["left", "left", "right", "right"]
    >>> qg.Classifier(model, seed=0).fit(X, y).score(X, y)
    1.0
    """

    def __init__(
        self,
        qnode: qml.QNode,
        weight_shape: Shape | Mapping[str, Shape],
        head: Head | None = None,
        *,
        seed: Seed = 0,
    ) -> None:
        super().__init__()
        if not callable(getattr(qnode, "func", None)) or not hasattr(qnode, "device"):
            raise TypeError(
                f"qnode must be a QNode, but got {type(qnode).__name__}. Make one with "
                "qml.QNode(function, device), or wrap other torch code in qg.models.TorchModel."
            )
        if qnode.interface not in ("auto", "torch"):
            qnode = qnode.update(interface="torch")
        self.qnode, self.head = qnode, head or ScoreHead()
        self.config = {"qnode": qnode, "weight_shape": weight_shape, "head": head}
        named = dict(weight_shape) if isinstance(weight_shape, Mapping) else None
        self._input_name, names = _find_arguments(
            qnode.func, None if named is None else list(named)
        )
        # The parameter behind each argument.
        self._parameter_of: dict[str, str] = {}
        for name in names:
            shape: Any = weight_shape if named is None else named[name]
            sizes = [check_count(f"a size of {name}", n) for n in np.atleast_1d(shape).tolist()]
            # A name that the model itself uses gets a suffix.
            own = "weights" if named is None else f"{name}_" if hasattr(self, name) else name
            self.register_parameter(own, torch.nn.Parameter(torch.empty(sizes).double()))
            self._parameter_of[name] = own
        self.reset_parameters(seed)

    def reset_parameters(self, seed: Seed = 0) -> None:
        rng = np.random.default_rng(seed)
        for parameter in self.parameters():
            fill(parameter, rng.uniform(-np.pi, np.pi, parameter.shape))

    def prepare(self, inputs: Any) -> torch.Tensor:
        batch = finite_tensor("inputs", inputs)
        batch = batch.to(torch.promote_types(batch.dtype, self.like.dtype))
        if isinstance(self.head, ScoreHead) and not self.head.n_values:
            self.head = self._head_for(batch)
        return batch

    def run(self, batch: torch.Tensor) -> torch.Tensor:
        with self.routing():
            result = self._call(batch)
        if isinstance(self.head, ScoreHead):
            return _columns(result, len(batch))
        output = self.head.output(result)
        if tuple(output.shape) != (expected := (len(batch), self.head.n_outcomes)):
            raise ValueError(
                f"the QNode must give shape {expected} here, but gave {tuple(output.shape)}. "
                "Return head.measure(), or leave out the head."
            )
        return output

    def _call(self, batch: torch.Tensor) -> Any:
        arguments = {name: getattr(self, each) for name, each in self._parameter_of.items()}
        arguments[self._input_name] = batch.to(self.like.device)
        return call_on_rows(self.qnode, self._input_name, **arguments)

    @torch.no_grad()
    def _head_for(self, batch: torch.Tensor) -> ScoreHead:
        with dry_run() as entries, self.routing():
            result = self._call(batch[:1])
        measurements = [mp for entry in entries for mp in entry.tape.measurements]
        if others := [m for m in measurements if not isinstance(m, ExpectationMP | ProbabilityMP)]:
            raise ValueError(
                f"the QNode must return expectation values or probabilities, but gave {others[0]}."
            )
        are_probabilities = all(isinstance(mp, ProbabilityMP) for mp in measurements)
        n_values = _columns(result, 1).shape[1]
        middle = _middle(measurements[0]) if n_values == len(measurements) == 1 else 0.0
        return ScoreHead(n_values, are_probabilities=are_probabilities, middle=middle)

    def extra_repr(self) -> str:
        shapes = (f"{name}: {tuple(p.shape)}" for name, p in self.named_parameters())
        return ", ".join([getattr(self.qnode.func, "__name__", "circuit"), *shapes])


_MOST_DIAGONALIZED = 10
_WEIGHT_NAMES = {"w", "ws", "weight", "weights", "param", "params", "parameters"}
_INPUT_NAMES = {
    *("x", "xs", "input", "inputs", "feature", "features", "data"),
    *("sample", "samples", "state", "states", "image", "images"),
}


def _find_arguments(function: Any, weights: list[str] | None) -> tuple[str, list[str]]:
    """The name of the input argument, and those of the weights."""
    parameters = inspect.signature(function).parameters.values()
    names = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    required = [p.name for p in parameters if p.name in names and p.default is p.empty]
    if weights is None:
        if len(required) > 2 or len(names) < 2:
            raise ValueError(
                f"with one weight_shape, the QNode must take an input and weights, but it takes "
                f"{names}. Pass a dict from each weight argument's name to its shape."
            )
        first, second = names[:2]
        if (lead := _looks_like_weights(first) - _looks_like_weights(second)) == 0:
            raise ValueError(
                f"it is unclear which of the QNode's arguments {first!r} and {second!r} is the "
                f"weights. Name it, as in weight_shape={{{second!r}: shape}}."
            )
        return (second, [first]) if lead > 0 else (first, [second])
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    if not weights or (set(weights) - set(names) and not takes_any):
        raise ValueError(f"weight_shape names {weights}, but the QNode's arguments are {names}.")
    rest = [name for name in names if name not in weights]
    if len(inputs := [name for name in rest if name in required] or rest[:1]) != 1:
        raise ValueError(
            f"one argument of the QNode must be left for the input, but weight_shape leaves "
            f"{inputs}. Give the others a shape, or a default value."
        )
    return inputs[0], weights


def _looks_like_weights(name: str) -> int:
    return (name.lower() in _WEIGHT_NAMES) - (name.lower() in _INPUT_NAMES)


def _middle(measurement: ExpectationMP) -> float:
    """The middle of the range of an expectation value, such as ½ for a projector."""
    observable = measurement.obs
    if isinstance(observable, qml.Projector):
        return 0.5
    if qml.math.get_interface(*getattr(observable, "data", ())) == "torch":
        return 0.0
    n_wires = len(measurement.wires)
    if n_wires > _MOST_DIAGONALIZED and getattr(observable, "pauli_rep", None):
        # The mean of the eigenvalues needs no matrix.
        return float(np.real(observable.pauli_rep.trace()))
    check_memory("The range of the observable", 16 * 4**n_wires, "Write it as a sum of Paulis.")
    values = np.real(measurement.eigvals())
    return round(float(values.min() + values.max()) / 2, 12)


def _columns(result: Any, n_rows: int) -> torch.Tensor:
    leaves = [torch.as_tensor(leaf) for leaf in qml.pytrees.flatten(result)[0]]
    return torch.cat([leaf.reshape(n_rows, -1) for leaf in leaves], 1)
