"""The device ``qgen.mps``."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pennylane as qml
import torch
from pennylane.devices import Device, ExecutionConfig, MCMConfig, preprocess
from pennylane.devices.modifiers import simulator_tracking, single_tape_support
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from .._checks import Seed, check_count, check_positive, to_numpy
from ..simulators.mps.accuracy import BondLimitError, Job, solve_all
from ..simulators.mps.measuring import Measurements
from ..simulators.mps.stages import Planner, unsupported
from ..states import States
from ..states.givens import GivensCircuit
from ..states.mps import Mps
from ..templates import QCNN, ClusterGroundState, ConvLayer, PoolLayer, PrepareStates
from ..templates.cluster_ground_state import as_couplings
from ..templates.three_wire_top import ThreeWireTop
from .rewriting import is_trainable, one_sample

__all__ = ["BondLimitError", "MPSDevice"]

_PREPARATIONS = (PrepareStates, ClusterGroundState, qml.MPSPrep, qml.StatePrep)
_LAYERS = (QCNN, ConvLayer, PoolLayer, ThreeWireTop)
# What pooling by measurement becomes once it is deferred.
_POOLING_GATES = ("CRZ", "CRY")
# The angle by which weak gates are turned, both ways, to find their gradient.
_NUDGE = 0.01
_TIGHTEST = 1e-6


@simulator_tracking
@single_tape_support
class MPSDevice(Device):
    """A simulator of QCNNs on chains of any length.

    A circuit starts with ``PrepareStates``, ``ClusterGroundState``, ``qml.MPSPrep`` (in any gauge)
    or ``qml.StatePrep``. It goes on with ``QCNN``, ``ConvLayer`` and ``PoolLayer``, and returns
    probabilities or expectation values on up to four wires. Gradients are torch's. With shots they
    are still exact: the mean of what parameter-shift would give.

    Args:
        wires: The device's wires. By default they come from each circuit.
        shots: The default shots. Prefer ``qml.set_shots`` on the QNode.
        tolerance: The error allowed in a probability. Bonds grow, state by state, to meet it.
        max_bond: The largest bond of the density operator. Needing more is a `BondLimitError`.
        seed: The seed for sampling.

    >>> QCNN = qg.templates.QCNN
    >>> @qml.qnode(qml.device("qgen.mps"))
    ... def circuit(j1, weights):
    ...     qg.templates.ClusterGroundState(j1, 0.0, wires=range(64))
    ...     QCNN(weights, wires=range(64))
    ...     return qml.probs(QCNN.output_wires(range(64)))
    >>> circuit(np.array([0.0, 0.5]), np.zeros(QCNN.shape(64))).round(2)
    array([[0.  , 0.  , 0.  , 1.  ],
           [0.  , 0.03, 0.02, 0.95]])
    """

    name = "qgen.mps"

    def __init__(
        self,
        wires: Any = None,
        shots: Any = None,
        *,
        tolerance: float = 1e-3,
        max_bond: int = 256,
        seed: Seed = None,
    ) -> None:
        super().__init__(wires=wires, shots=shots)
        if check_positive("tolerance", tolerance) < _TIGHTEST:
            raise ValueError(f"tolerance must be at least {_TIGHTEST}, but got {tolerance}.")
        self.tolerance, self.max_bond = tolerance, check_count("max_bond", max_bond)
        self._rng = np.random.default_rng(seed)

    @staticmethod
    def takes(tape: QuantumScript) -> bool:
        """Whether `tape` is a circuit that this device runs. Nothing is simulated."""
        try:
            _validate(tape)
        except qml.exceptions.DeviceError:
            return False
        return True

    @staticmethod
    def native_states(states: States) -> States:
        """`states` as matrix product states, so that a fit converts them only once."""
        return States(states.chains, states.origin) if states.is_dense else states

    def supports_derivatives(
        self, execution_config: ExecutionConfig | None = None, circuit: QuantumScript | None = None
    ) -> bool:
        return execution_config is None or execution_config.gradient_method in ("best", "backprop")

    def setup_execution_config(
        self, config: ExecutionConfig | None = None, circuit: QuantumScript | None = None
    ) -> ExecutionConfig:
        config = replace(config or ExecutionConfig(), mcm_config=MCMConfig("deferred"))
        if config.gradient_method == "best":
            return replace(config, gradient_method="backprop")
        return config

    def preprocess_transforms(
        self, execution_config: ExecutionConfig | None = None
    ) -> qml.CompilePipeline:
        pipeline = qml.CompilePipeline()
        pipeline.add_transform(_validate)
        pipeline.add_transform(preprocess.validate_device_wires, self.wires, name=self.name)
        return pipeline

    def execute(self, circuits: Any, execution_config: ExecutionConfig | None = None) -> Any:
        interface = (execution_config or ExecutionConfig()).interface
        with qml.QueuingManager.stop_recording():
            return tuple(self._simulate(tape, interface.get_like() == "torch") for tape in circuits)

    def _simulate(self, tape: QuantumScript, wants_torch: bool) -> Any:
        preparation, *layers = tape.operations
        measurements, states = Measurements(tape.measurements), self._states(preparation)
        tensors = [p for op in layers for p in op.data if isinstance(p, torch.Tensor)]
        device = tensors[0].device if tensors else torch.device("cpu")

        def run(layers: Sequence[Operator], states: Sequence[Mps]) -> torch.Tensor:
            return self._probs(layers, states, tuple(preparation.wires), measurements, device)

        if any(layer.batch_size for layer in layers):
            rows = [[one_sample(op, row) for op in layers] for row in range(tape.batch_size)]
            probs = torch.cat([run(ops, [states[k % len(states)]]) for k, ops in enumerate(rows)])
        else:
            probs = run(layers, states)
        probs = probs if tape.batch_size else probs[0]
        results = [measurements.results(probs, n, self._rng) for n in tape.shots or [None]]
        result = tuple(results) if tape.shots.has_partitioned_shots else results[0]
        return result if wants_torch or tensors else _as_arrays(result)

    def _probs(
        self,
        layers: Sequence[Operator],
        states: Sequence[Mps],
        chain: tuple,
        measurements: Measurements,
        device: torch.device,
    ) -> torch.Tensor:
        layers = [op for layer in layers for op in _without_qcnn(layer)]
        rows = torch.tensor(measurements.rows(), device=device)

        def solve(planner: Planner) -> torch.Tensor:
            plan = planner.plan(layers, chain, measurements.wires, rows)
            jobs = [Job(state, plan.stages, self.tolerance, self.max_bond) for state in states]
            return solve_all(jobs, plan.operators)

        probs = solve(planner := Planner(device))
        if not (planner.is_weak and probs.requires_grad):
            return probs
        # A gate that barely entangles leaves no room in the bonds for its own derivative. The mean
        # of the gradients on either side of it is right to second order.
        mean = (solve(Planner(device, _NUDGE)) + solve(Planner(device, -_NUDGE))) / 2
        return probs.detach() + (mean - mean.detach())

    def _states(self, op: Operator) -> Sequence[Mps]:
        if isinstance(op, PrepareStates):
            return op.hyperparameters["states"][op.rows].chains
        if isinstance(op, qml.StatePrep):
            return States.from_vectors(op.data[0], normalize=True).chains
        if isinstance(op, qml.MPSPrep):
            first, *middle, last = map(to_numpy, op.data)
            tensors = [first.reshape(1, 2, -1), *middle, last.reshape(-1, 2, 1)]
            return States.from_mps([tensors]).chains
        cutoff, options = self.tolerance / 30, op.hyperparameters
        chain = len(op.wires), options["boundary"], max(options["tolerance"], cutoff)
        pairs = as_couplings(*op.data)
        return [GivensCircuit.for_cluster(pair[None], *chain).chains(cutoff)[0] for pair in pairs]


def _without_qcnn(op: Operator) -> list[Operator]:
    return op.decomposition() if isinstance(op, QCNN) else [op]


def _as_arrays(result: Any) -> Any:
    return tuple(map(_as_arrays, result)) if isinstance(result, tuple) else result.numpy()[()]


@qml.transform
def _validate(tape: QuantumScript) -> Any:
    Measurements(tape.measurements)
    if any(isinstance(op, qml.ops.MidMeasure) for op in tape.operations):
        (tape,), _ = qml.defer_measurements(tape)
    if not tape.operations or not isinstance(tape[0], _PREPARATIONS):
        raise unsupported("a circuit that doesn't start with a state")
    preparation, *layers = tape.operations
    for op in layers:
        if not (isinstance(op, _LAYERS) or op.name in _POOLING_GATES):
            raise unsupported(f"{op.name}, or gradients other than torch's backprop")
    if stray := set(tape.wires) - set(preparation.wires):
        raise unsupported(f"wires that the state doesn't cover, {stray}")
    for parameter in (p for op in tape.operations for p in op.data):
        is_foreign = qml.math.get_interface(parameter) in ("autograd", "jax")
        if is_foreign and (qml.math.is_abstract(parameter) or qml.math.in_backprop(parameter)):
            raise unsupported("gradients or tracing under autograd or JAX, only torch's")
    if torch.is_grad_enabled() and any(map(is_trainable, preparation.data)):
        raise unsupported("gradients with respect to the input state")
    return [tape], lambda results: results[0]
