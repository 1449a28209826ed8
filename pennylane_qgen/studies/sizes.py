"""How large a trained model is: its qubits, its weights and its two-qubit gates."""

from contextlib import suppress
from typing import Any

import numpy as np
from pennylane.operation import Channel, Operator, StatePrepBase
from pennylane.tape import QuantumScript

from .._reach import reachable
from ..datasets.rows import take_rows
from ..devices import transformed
from ..devices.rewriting import as_array, expand, is_hardware_gate, map_parameters, one_sample
from ..templates import PrepareStates
from ..training import FunctionClassifier
from ..training.estimator import Estimator
from .replays import Trained

SIZES = ("qubits", "weights", "two_qubit_gates")


def model_size(trained: Trained) -> dict[str, int | None]:
    """Of the largest circuit in a prediction. What can't be seen from outside is None."""
    size: dict[str, int | None] = dict.fromkeys(SIZES)
    size["weights"] = _count_weights(trained.model)
    tapes: list[QuantumScript] = []

    def keep(tape: QuantumScript) -> QuantumScript:
        tapes.append(tape)
        return tape

    # A model whose circuits can't be reached or taken apart is still compared.
    with suppress(Exception):
        with transformed(keep):
            trained.model.predict(
                take_rows(trained.train.inputs, np.arange(2) % len(trained.train))
            )
        layouts = {(len(tape.operations), tape.wires): tape for tape in tapes}.values()
        size["qubits"] = max(len(tape.wires) for tape in layouts)
        size["two_qubit_gates"] = max(map(_count_two_qubit_gates, layouts))
    return size


def _count_two_qubit_gates(tape: QuantumScript) -> int:
    """As CNOTs, without those that would prepare a state that is given by its amplitudes."""
    gates = [op for op in tape.operations if not isinstance(op, StatePrepBase | PrepareStates)]
    gates = map_parameters(QuantumScript(gates), as_array).operations
    elementary = expand(QuantumScript([one_sample(op, 0) for op in gates]), _is_elementary)
    return sum(len(op.wires) == 2 and not isinstance(op, Channel) for op in elementary.operations)


def _is_elementary(op: Operator) -> bool:
    return len(op.wires) < 2 or isinstance(op, Channel) or is_hardware_gate(op)


def _count_weights(model: Any) -> int | None:
    counts = []
    for part in reachable([model], lambda each: isinstance(each, Estimator | FunctionClassifier)):
        if isinstance(part, Estimator) and hasattr(part, "model_"):
            counts.append(part.model_.flat_weights().size)
        elif isinstance(part, FunctionClassifier) and hasattr(part, "weights_"):
            arrays = filter(_is_array, reachable([part.weights_], _is_array))
            counts += [int(np.prod(array.shape)) for array in arrays]
    return sum(counts) if counts else None


def _is_array(value: Any) -> bool:
    return hasattr(type(value), "dtype") and hasattr(type(value), "shape")
