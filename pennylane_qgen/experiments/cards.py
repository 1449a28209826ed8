"""What a model's card says about running it on a chip."""

from typing import Any, cast

from pennylane.tape import QuantumScript

from ..devices.hardware.cost import Cost
from ..devices.noise.depolarizing import depolarizing_noise
from ..devices.noise.insertion import PREPARATIONS
from ..models import CircuitModel
from ..training import Classifier

USUAL_ERROR, USUAL_SHOTS = 0.01, 1000


def circuit_facts(clf: Classifier, inputs: Any) -> dict[str, Any]:
    """The circuits that classify one input. Preparing an input state is not counted."""
    model = cast(CircuitModel, clf.model_)
    entries = model.circuits_of(model.prepare(inputs[:1]))
    cost = Cost.of_entries(each._replace(tape=_without_states(each.tape)) for each in entries)
    sizes = {"qubits": model.n_wires, "two_qubit_gates": cost.two_qubit_gates, "depth": cost.depth}
    return {"largest_circuit": sizes, "circuits_per_input": cost.circuits}


def noise_facts(
    clf: Classifier,
    inputs: Any,
    labels: Any,
    error: float = USUAL_ERROR,
    shots: int | None = USUAL_SHOTS,
) -> dict[str, Any]:
    """The accuracy with a depolarizing `error` on each CNOT, and `shots` in every circuit."""
    noisy = clf.on_device(shots=shots, noise=depolarizing_noise(error), seed=0)
    conditions = {"cnot_error": error, "shots": shots, "n_samples": len(labels)}
    return {"under_noise": {"accuracy": noisy.score(inputs, labels), **conditions}}


def _without_states(tape: QuantumScript) -> QuantumScript:
    return tape.copy(operations=[op for op in tape.operations if not isinstance(op, PREPARATIONS)])
