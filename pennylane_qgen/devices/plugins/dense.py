"""What the devices ``qgen.statevector`` and ``qgen.mixed`` have in common."""

from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices import Device, ExecutionConfig, default_qubit, preprocess
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from ..._checks import check_choice
from ...simulators.circuits.lowering import is_native
from ...simulators.preparation import split_preparations
from ...templates.template import Template


class DenseDevice(Device):
    """A simulator with a precision and a seed. `_key` is the seed if that is a key of JAX's."""

    def __init__(self, wires: Any, shots: Any, seed: Any, c_dtype: Any) -> None:
        super().__init__(wires=wires, shots=shots)
        check_choice("c_dtype", np.dtype(c_dtype).name, ["complex128", "complex64"])
        self.c_dtype = np.dtype(c_dtype)
        if isinstance(seed, str):
            check_choice("seed, unless it is a number or a generator,", seed, ["global"])
            seed = np.random.randint(2**31 - 1)  # noqa: NPY002
        self._key = seed if qml.math.get_interface(seed) == "jax" else None
        self._rng = np.random.default_rng(seed if self._key is None else None)

    @staticmethod
    def takes(tape: QuantumScript) -> bool:
        """Whether `tape` is a circuit that this device runs, given the memory."""
        return True

    def _takes_whole(self, op: Operator) -> bool:
        return default_qubit.stopping_condition(op)

    def _decomposed(self, tape: QuantumScript) -> QuantumScript:
        # Where nothing names the wires, their order is that of PennyLane's own decomposition.
        keeps_templates = self.wires or all(mp.wires for mp in tape.measurements)
        loaded = set(map(id, split_preparations(tape.operations)[0]))

        def stays(op: Operator) -> bool:
            if is_native(op) and (keeps_templates or isinstance(op, Template)):
                return True
            if id(op) in loaded or self._takes_whole(op):
                return True
            return isinstance(op, qml.ops.Adjoint | qml.ops.Controlled) and is_native(op.base)

        if all(map(stays, tape.operations)):
            return tape
        (tape,), _ = preprocess.decompose(
            tape,
            stays,
            device_wires=self.wires,
            target_gates=default_qubit.ALL_DQ_GATES_PLUS_MCM,
            name=self.name,
        )
        return tape

    def _validated(self, tape: QuantumScript, config: ExecutionConfig) -> Any:
        """The tapes and the postprocessing of a transform."""
        if config.gradient_method == "backprop" and tape.shots:
            preprocess.no_sampling(tape, name=f"backprop + {self.name}")
        preprocess.validate_measurements.tape_transform(
            tape,
            analytic_measurements=default_qubit.accepted_analytic_measurement,
            sample_measurements=default_qubit.accepted_sample_measurement,
            name=self.name,
        )
        return preprocess.validate_device_wires.tape_transform(tape, self.wires, name=self.name)
