"""A model's twin without entanglement (Bowles, Ahmed and Schuld, arXiv:2403.07059)."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from ..devices import transformed
from ..studies.building import Builder, fit_on
from .circuits.fusion import INPUTS, Block, Step, fused, is_joint
from .wrapping import Wrapper

_WIDEST_CHECKED = 6


@qml.transform
def remove_entanglement(tape: QuantumScript) -> tuple[list[QuantumScript], Callable]:
    """Remove every gate that acts on several qubits, from a QNode, a quantum function or a tape.

    Templates are opened, and keep their one-qubit gates. CNOT, RZ, CNOT counts as the one gate that
    it spells. The preparation of an input state stays, and so do swaps, products of one-qubit
    gates, noise and the measurements.

    >>> @qml.qnode(qml.device("default.qubit"))
    ... def circuit(weights):
    ...     qml.BasicEntanglerLayers(weights, wires=[0, 1])
    ...     return qml.expval(qml.Z(1))
    >>> print(qml.draw(qg.auditing.remove_entanglement(circuit))(np.array([[0.1, 0.2]])))
    0: ──RX(0.10)─┤
    1: ──RX(0.20)─┤  <Z>
    """
    return [_separable(tape, set())], lambda results: results[0]


class WithoutEntanglement(Wrapper):
    """`model`, with :func:`remove_entanglement` applied to every circuit that it runs.

    That reaches the QNodes of any code, inside a ``TorchLayer``, a kernel or a ``Pipeline`` too.

    Args:
        model: A scikit-learn estimator, or a function from a seed to a new model.
        seed: The seed that the model is built with.

    Attributes:
        model_: The trained model. Call it through this object, or its gates come back.
        circuit_counts_: How many ``circuits`` were reached, and the most ``removed_gates`` and kept
            ``input_states`` of several qubits in any one.

    >>> twin = qg.auditing.WithoutEntanglement(qg.Classifier(qg.models.PhaseQCNN(4), "adam"))
    >>> twin.fit(*qg.datasets.ClusterPhases(4).sample(8, seed=0)).circuit_counts_["circuits"] > 0
    True
    """

    def __init__(self, model: Any, seed: int = 0) -> None:
        self.model, self.seed = model, seed

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Build the model, and train it without entangling gates. A search may need `groups`."""
        self.circuit_counts_ = {"circuits": 0, "removed_gates": 0, "input_states": 0}
        with self._separated():
            self.model_ = Builder(self.model).build(self.seed)
            fit_on(self.model_, X, y, groups)
        self.classes_ = getattr(self.model_, "classes_", np.unique(y))
        return self

    def _predicting(self) -> AbstractContextManager[None]:
        return self._separated()

    @contextmanager
    def _separated(self) -> Iterator[None]:
        # A set that stops changing, since a function that keeps counting can't be traced.
        found: set[tuple[int, int]] = set()
        with transformed(partial(_separable, found=found)) as reached:
            yield
        counts = self.circuit_counts_
        counts["circuits"] += reached.n_circuits
        for removed, loaded in found:
            counts["removed_gates"] = max(counts["removed_gates"], removed)
            counts["input_states"] = max(counts["input_states"], loaded)


def _separable(tape: QuantumScript, found: set[tuple[int, int]]) -> QuantumScript:
    """It adds to `found` how many gates it removed, and how many input states it kept."""
    with qml.QueuingManager.stop_recording():
        steps = fused(tape.operations)
        kept = [gate for step in steps for gate in local_gates(step)]
        n_gates = sum(len(step.gates) if isinstance(step, Block) else 1 for step in steps)
        found.add((n_gates - len(kept), sum(map(_may_be_entangled, kept))))
        # The result keeps its shape, even if a wire or the batch axis came only with removed gates.
        bare = QuantumScript(kept)
        kept += [qml.Identity(wire) for wire in tape.op_wires if wire not in bare.wires]
        if tape.batch_size and not bare.batch_size:
            kept.append(qml.RZ(np.zeros(tape.batch_size), tape.wires[0]))
    return tape.copy(operations=kept)


def local_gates(step: Step) -> list[Operator]:
    """Those of its gates that a twin keeps."""
    if isinstance(step, qml.ops.Conditional):
        return [] if is_joint(step.base) and not _never_entangles([step.base]) else [step]
    if not isinstance(step, Block):
        return [step]
    kept = []
    for run in step.runs():
        if step.is_layer(run) or (is_joint(run[0]) and _never_entangles(run)):
            kept += run
        elif is_joint(run[0]):
            kept += [gate for gate in run if _never_entangles([gate])]
    # Between swaps or product gates, one-qubit gates are just that.
    return step.gates if sum(map(is_joint, kept)) == sum(map(is_joint, step.gates)) else kept


def _never_entangles(gates: list[Operator]) -> bool:
    """Whether these are, together, known to be one-qubit gates and swaps."""
    first = gates[0]
    if len(gates) == 1 and isinstance(first, qml.ops.Exp):
        words = first.base.pauli_rep
        return words is not None and all(len(word) < 2 for word in words)
    if len(gates) == 1 and not isinstance(first, qml.QubitUnitary):
        return isinstance(first, qml.SWAP)
    wires = qml.wires.Wires.all_wires([gate.wires for gate in gates])
    is_fixed = all(type(p) is np.ndarray and p.ndim == 2 for gate in gates for p in gate.data)
    if not is_fixed or len(wires) > _WIDEST_CHECKED:
        return False
    n, matrix = len(wires), qml.matrix(QuantumScript(gates), wire_order=wires)
    tensor = matrix.reshape(2 * n * [2])
    # Each wire's input must go to one output, apart from all the rest.
    cuts = [
        [np.moveaxis(tensor, (j, n + k), (0, 1)).reshape(4, -1) for j in range(n)] for k in range(n)
    ]
    return bool((np.linalg.svd(cuts, compute_uv=False)[..., 1] < 1e-9).any(1).all())


def _may_be_entangled(op: Operator) -> bool:
    return isinstance(op, INPUTS) and len(op.wires) > 1 and not isinstance(op, qml.BasisState)
