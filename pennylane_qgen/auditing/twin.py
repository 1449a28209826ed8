"""A model's twin without entanglement (Bowles, Ahmed and Schuld, arXiv:2403.07059)."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
import pennylane as qml
from pennylane.operation import Channel, Operator, StatePrepBase
from pennylane.tape import QuantumScript

from ..devices import transformed
from ..studies.building import Builder
from ..templates import ClusterGroundState, ControlledU3, PrepareStates
from .wrapping import Wrapper

# These load the input, which is the data and not the model.
_INPUTS = (
    StatePrepBase,
    PrepareStates,
    ClusterGroundState,
    qml.MottonenStatePreparation,
    qml.QubitDensityMatrix,
    qml.MPSPrep,
)
_NEVER_ENTANGLE = (Channel, qml.Identity, qml.GlobalPhase, qml.Barrier, qml.Snapshot, qml.SWAP)
# These are gates, although they are made of others. Their one-qubit parts mean nothing alone.
_WHOLE_GATES = (qml.ops.Controlled, ControlledU3)


@qml.transform
def remove_entanglement(tape: QuantumScript) -> tuple[list[QuantumScript], Callable]:
    """Remove every gate that acts on several qubits, from a QNode, a quantum function or a tape.

    Templates are opened, and keep their one-qubit gates. The preparation of an input state stays,
    and so do swaps, noise and the measurements.

    >>> @qml.qnode(qml.device("default.qubit"))
    ... def circuit(weights):
    ...     qml.BasicEntanglerLayers(weights, wires=[0, 1])
    ...     return qml.expval(qml.Z(1))
    >>> print(qml.draw(qg.auditing.remove_entanglement(circuit))(np.array([[0.1, 0.2]])))
    0: ──RX(0.10)─┤
    1: ──RX(0.20)─┤  <Z>
    """
    return [_separable(tape, Counter())], lambda results: results[0]


class WithoutEntanglement(Wrapper):
    """`model`, with :func:`remove_entanglement` applied to every circuit that it runs.

    That reaches the QNodes of any code, inside a ``TorchLayer``, a kernel or a ``Pipeline`` too.

    Args:
        model: A scikit-learn estimator, or a function from a seed to a new model.
        seed: The seed that the model is built with.

    Attributes:
        model_: The trained model. Call it through this object, or its gates come back.
        circuit_counts_: How many ``circuits`` were reached, and the ``removed_gates`` and kept
            ``input_states`` of several qubits in them.

    >>> twin = qg.auditing.WithoutEntanglement(qg.Classifier(qg.models.PhaseQCNN(4), "adam"))
    >>> twin.fit(*qg.datasets.ClusterPhases(4).sample(8, seed=0)).circuit_counts_["circuits"] > 0
    True
    """

    def __init__(self, model: Any, seed: int = 0) -> None:
        self.model, self.seed = model, seed

    def fit(self, X: Any, y: Any) -> Self:
        """Build the model, and train it without its entangling gates."""
        self.circuit_counts_ = {"circuits": 0, "removed_gates": 0, "input_states": 0}
        with self._separated():
            self.model_ = Builder(self.model).build(self.seed)
            self.model_.fit(X, y)
        self.classes_ = getattr(self.model_, "classes_", np.unique(y))
        return self

    def _predicting(self) -> AbstractContextManager[None]:
        return self._separated()

    @contextmanager
    def _separated(self) -> Iterator[None]:
        counts: Counter[str] = Counter()
        with transformed(partial(_separable, counts=counts)) as reached:
            yield
        for name, count in {"circuits": reached.n_circuits, **counts}.items():
            self.circuit_counts_[name] += count


def _separable(tape: QuantumScript, counts: Counter[str]) -> QuantumScript:
    with qml.QueuingManager.stop_recording():
        kept = [gate for op in tape.operations for gate in _one_qubit_gates(op, counts)]
        # The result keeps its shape, even if a wire or the batch axis came only with removed gates.
        bare = QuantumScript(kept)
        kept += [qml.Identity(wire) for wire in tape.op_wires if wire not in bare.wires]
        if tape.batch_size and not bare.batch_size:
            kept.append(qml.RZ(np.zeros(tape.batch_size), tape.wires[0]))
    return tape.copy(operations=kept)


def _one_qubit_gates(op: Operator, counts: Counter[str]) -> list[Operator]:
    if len(op.wires) < 2 or isinstance(op, _NEVER_ENTANGLE):
        return [op]
    if isinstance(op, _INPUTS):
        counts["input_states"] += not isinstance(op, qml.BasisState)
        return [op]
    if isinstance(op, qml.ops.Adjoint):
        return [qml.adjoint(gate) for gate in reversed(_one_qubit_gates(op.base, counts))]
    if isinstance(op, qml.ops.Conditional):
        gates = _one_qubit_gates(op.base, counts)
        return [qml.ops.Conditional(op.meas_val, gate) for gate in gates]
    if _is_one_gate(op):
        counts["removed_gates"] += 1
        return []
    return [gate for part in op.decomposition() for gate in _one_qubit_gates(part, counts)]


def _is_one_gate(op: Operator) -> bool:
    if isinstance(op, qml.PauliRot):
        return len(op.hyperparameters["pauli_word"].replace("I", "")) > 1
    is_elementary = type(op).__module__.startswith("pennylane.ops.qubit")
    return is_elementary or isinstance(op, _WHOLE_GATES) or not op.has_decomposition
