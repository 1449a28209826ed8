"""The device ``qgen.mps``."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pennylane as qml
import torch
from pennylane.devices import Device, ExecutionConfig, MCMConfig, preprocess
from pennylane.devices.modifiers import simulator_tracking, single_tape_support
from pennylane.operation import Channel, Operator
from pennylane.tape import QuantumScript

from ..._checks import Seed, check_count, check_positive, to_numpy
from ...simulators.leeway import current_leeway
from ...simulators.mps.accuracy import LOOSEST, BondLimitError, Solver
from ...simulators.mps.gates import FAINTEST
from ...simulators.mps.measuring import Measurements
from ...simulators.mps.plan import make_plan
from ...simulators.mps.schedule import MOST_STAGES, schedule, unsupported
from ...states import States
from ...states.givens import GivensCircuit
from ...states.mps import Mps
from ...templates import QCNN, PrepareStates
from ...templates.cluster_ground_state import as_couplings
from ..noise.insertion import PREPARATIONS
from ..rewriting import is_trainable, one_sample
from .profile import simulator

__all__ = ["BondLimitError", "MPSDevice"]

# The angle by which faint gates are turned, both ways, to find their gradient.
_NUDGE = 0.02
_TIGHTEST = 1e-6


@simulator_tracking
@single_tape_support
class MPSDevice(Device):
    """A simulator of QCNNs on chains of any length.

    A circuit starts with ``PrepareStates``, ``ClusterGroundState``, ``qml.MPSPrep`` (in any gauge)
    or ``qml.StatePrep``. That preparation is always free of noise. The circuit goes on with a
    ``QCNN``, or with any layers of gates and channels on one wire or on two neighbours among the
    wires that are still in use. It returns probabilities or expectation values on up to four wires.
    Gradients are torch's. With shots they are still exact: the mean of what parameter-shift gives.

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
    profile = simulator(
        "backprop",
        loading="whole",
        has_channels=True,
        has_one_gradient=True,
        batches_weights=False,
        has_noisy_preparation=False,
    )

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
            (tape,), _ = _validate(tape)
            preparation, *ops = tape.operations
            measured = Measurements(tape.measurements).wires
            if not _is_one_qcnn(ops, preparation.wires, measured):
                with qml.QueuingManager.stop_recording():
                    schedule(ops, preparation.wires.labels, measured)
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
        preparation, *ops = tape.operations
        measurements, states = Measurements(tape.measurements), self._states(preparation)
        tensors = [p for op in ops for p in op.data if isinstance(p, torch.Tensor)]
        # Samples need the probabilities themselves, and not only their order.
        margin = None if tape.shots else current_leeway().margin

        def run(ops: Sequence[Operator], states: Sequence[Mps]) -> torch.Tensor:
            return self._observe(ops, states, preparation.wires.labels, measurements, margin)

        if any(op.batch_size for op in ops):
            rows = [[one_sample(op, row) for op in ops] for row in range(tape.batch_size)]
            values = torch.cat([run(row, [states[k % len(states)]]) for k, row in enumerate(rows)])
        else:
            values = run(ops, states)
        values = (values if tape.batch_size else values[0]).to(
            tensors[0].device if tensors else "cpu"
        )
        results = [measurements.results(values, n, self._rng) for n in tape.shots or [None]]
        result = tuple(results) if tape.shots.has_partitioned_shots else results[0]
        return result if wants_torch or tensors else _as_arrays(result)

    def _observe(
        self,
        ops: Sequence[Operator],
        states: Sequence[Mps],
        chain: tuple,
        measurements: Measurements,
        margin: Callable[[np.ndarray], float] | None,
    ) -> torch.Tensor:
        stages, top = schedule(ops, chain, measurements.wires)
        tolerance = self.tolerance
        if (leeway := current_leeway()).slack > 1 and tolerance < LOOSEST:
            tolerance, leeway.slack_was_used = min(tolerance * leeway.slack, LOOSEST), True

        def solver(nudge: float = 0.0) -> Solver:
            plan = make_plan(stages, top, measurements.rows, tolerance, nudge)
            return Solver(plan, measurements, tolerance, self.max_bond, margin)

        # The last stage is not compressed.
        if min((exact := solver()).plan.strengths[:-1], default=1.0) >= FAINTEST:
            return exact(states)
        # A gate that barely entangles leaves no room in the bonds for its own derivative. The mean
        # of the gradients on either side of it is right to second order.
        mean = (solver(_NUDGE)(states) + solver(-_NUDGE)(states)) / 2
        with torch.no_grad():
            values = solver()(states)
        return values + (mean - mean.detach())

    def _states(self, op: Operator) -> Sequence[Mps]:
        if isinstance(op, PrepareStates):
            return op.hyperparameters["states"][op.rows].chains
        if isinstance(op, qml.StatePrep):
            return States.from_vectors(op.data[0]).chains
        if isinstance(op, qml.MPSPrep):
            first, *middle, last = map(to_numpy, op.data)
            tensors = [first.reshape(1, 2, -1), *middle, last.reshape(-1, 2, 1)]
            return States.from_mps([tensors]).chains
        cutoff, options = self.tolerance / 30, op.hyperparameters
        chain = len(op.wires), options["boundary"], max(options["tolerance"], cutoff)
        pairs = as_couplings(*op.data)
        return [GivensCircuit.for_cluster(pair[None], *chain).chains(cutoff)[0] for pair in pairs]


def _is_one_qcnn(ops: Sequence[Operator], chain: qml.wires.Wires, measured: tuple) -> bool:
    """The usual case, which is known to run without being expanded."""
    if len(ops) != 1 or not (isinstance(ops[0], QCNN) and ops[0].has_fixed_layout):
        return False
    options = ops[0].hyperparameters
    outputs = QCNN.output_wires(chain, options["n_outputs"])
    is_shallow = options["depth"] * len(chain).bit_length() <= MOST_STAGES
    return is_shallow and ops[0].wires == chain and set(measured) <= set(outputs)


def _as_arrays(result: Any) -> Any:
    return tuple(map(_as_arrays, result)) if isinstance(result, tuple) else result.numpy()[()]


@qml.transform
def _validate(tape: QuantumScript) -> Any:
    Measurements(tape.measurements)
    if any(isinstance(op, qml.ops.MidMeasure) for op in tape.operations):
        (deferred,), _ = qml.defer_measurements(tape)
        if len(deferred.wires) > len(tape.wires):
            raise unsupported("a wire that is used again after a measurement")
        tape = deferred
    if not tape.operations or not isinstance(tape[0], PREPARATIONS):
        raise unsupported("a circuit that doesn't start with a state")
    preparation = tape[0]
    if stray := set(tape.wires) - set(preparation.wires):
        raise unsupported(f"wires that the state doesn't cover, {stray}")
    for parameter in (p for op in tape.operations for p in op.data):
        is_foreign = qml.math.get_interface(parameter) in ("autograd", "jax")
        if is_foreign and (qml.math.is_abstract(parameter) or qml.math.in_backprop(parameter)):
            raise unsupported("gradients or tracing under autograd or JAX, only torch's")
    if any(map(is_trainable, preparation.data)):
        raise unsupported("gradients with respect to the input state")
    channels = [op for op in tape.operations if isinstance(op, Channel)]
    if any(is_trainable(p) for op in channels for p in op.data):
        raise unsupported("gradients with respect to a channel's strength")
    return [tape], lambda results: results[0]
