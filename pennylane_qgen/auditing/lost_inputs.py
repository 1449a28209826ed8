"""Whether a twin has lost more than entanglement: some of what its circuits are told."""

from collections.abc import Hashable
from enum import Enum
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml
from pennylane import measurements as kinds
from pennylane.operation import Channel, Operator
from pennylane.ops.functions import bind_new_parameters
from pennylane.tape import QuantumScript

from .circuits.fusion import INPUTS, WITHOUT_EFFECT, fused
from .circuits.imitation import follows_from
from .circuits.inputs import Seen, seen_by_row
from .circuits.product_states import ProductState
from .circuits.readout import gates_of
from .twin import local_gates, remove_entanglement

_KEPT_SHARE = 0.99
_TURN, _ROUNDING = 0.7, 1e-6
# A qubit of an input state is entangled if its density matrix has a larger determinant.
_PURE = 1e-5


class _Fate(Enum):
    """What becomes of a gate in the twin."""

    KEPT = "it moves the twin's results"
    STRANDED = "it is still there, but only the removed gates carried its effect to the results"
    SPARE = "it is removed, or had no effect that the replay without correlations shows"


def loses_inputs(model: Any, inputs: Any) -> bool:
    """Whether something that differs by row fails to reach the results without entangling gates.

    The number in a spare gate isn't lost if it follows from those that are kept, like the product
    of two features. `model` is a twin's ``model_``, whose circuits still have all their gates.
    """
    # They are found once for each outline of a circuit, so that all rows agree.
    known: dict[Hashable, list[_Fate]] = {}

    def watch(fate: _Fate, tape: QuantumScript) -> tuple[Seen, Any]:
        steps = fused(part for op in tape.operations for part in _one_angle_each(op))
        gates = [gate for step in steps for gate in gates_of(step)]
        read = [(type(mp), mp.wires, mp.obs and mp.obs.name) for mp in tape.measurements]
        if (outline := (*((gate.name, gate.wires) for gate in gates), *read)) not in known:
            local = [gate for step in steps for gate in local_gates(step)]
            known[outline] = _fates(gates, local, tape.measurements)
        wanted = [gate for gate, its in zip(gates, known[outline], strict=True) if its is fate]
        (twin,), _ = remove_entanglement(tape)
        # Its results are the twin's own, since a later circuit may take them in.
        return Seen.of_gates(wanted), ProductState().run(twin)

    def numbers(fate: _Fate) -> np.ndarray:
        return seen_by_row(model, partial(watch, fate), inputs)[0]

    if numbers(_Fate.STRANDED).size:
        return True
    spare = numbers(_Fate.SPARE)
    return bool(spare.size) and not follows_from(spare, numbers(_Fate.KEPT), _KEPT_SHARE)


def _one_angle_each(op: Operator) -> list[Operator]:
    return op.decomposition() if isinstance(op, qml.Rot | qml.U2 | qml.U3) else [op]


def _fates(gates: list[Operator], local: list[Operator], measurements: list[Any]) -> list[_Fate]:
    kept = _reaching(local, set(map(id, local)), measurements)
    stranded = _reaching(gates, set(map(id, local)) - kept, measurements)
    fates = dict.fromkeys(kept, _Fate.KEPT) | dict.fromkeys(stranded, _Fate.STRANDED)
    return [fates.get(id(gate), _Fate.SPARE) for gate in gates]


def _reaching(gates: list[Operator], asked: set[int], measurements: list[Any]) -> set[int]:
    """The ids, among those `asked`, of the gates whose change moves the first row's results."""
    parts = [(id(g), part) for g in gates for part in _first_row(g, is_probed=id(g) in asked)]
    turned = [k for k, (owner, op) in enumerate(parts) if owner in asked and _has_angle(op)]
    if not turned:
        return set()
    owners, ops = np.array([parts[k][0] for k in turned]), [op for _, op in parts]
    angles = np.array([ops[k].data[0] for k in turned], float)
    # Each is turned alone, and then with those of its size, since x and −x may now cancel.
    alike = np.isclose(abs(angles), abs(angles)[:, None]) * np.where(angles < 0, -1, 1)
    batch = angles + _TURN * np.vstack([0 * angles, np.eye(len(angles)), alike])
    for k, column in zip(turned, batch.T, strict=True):
        ops[k] = bind_new_parameters(ops[k], [column])
    read = [each for mp in measurements for each in _exact(mp)]
    results = qml.pytrees.flatten(ProductState().run(QuantumScript(ops, read)))[0]
    changes = np.hstack([abs(x[1:] - x[0]).reshape(len(x) - 1, -1) for x in results])
    alone, together = np.split(changes.max(1) > _ROUNDING, 2)
    own = {id(gate): (gate, owners == id(gate)) for gate in gates if id(gate) in owners}
    return {key for key, (gate, its) in own.items() if _reaches(gate, alone[its], together[its])}


def _reaches(gate: Operator, alone: np.ndarray, together: np.ndarray) -> bool:
    if _has_angle(gate):
        return bool((alone & together).all())
    on_wires = alone.reshape(-1, 3).any(1)
    # To gather an entangled input on the measured qubits is the very work of entangling gates.
    is_entangled = isinstance(gate, INPUTS) and any(
        abs(np.linalg.det(qubits)).max() > _PURE for qubits in _qubits(gate).values()
    )
    return bool(on_wires.any() if is_entangled else on_wires.all())


def _has_angle(op: Operator) -> bool:
    takes_batches = op in qml.ops.qubit.attributes.supports_broadcasting
    return takes_batches and len(op.wires) == 1 and op.ndim_params == (0,)


def _first_row(gate: Operator, is_probed: bool) -> list[Operator]:
    """If a gate that is probed has no angle, three rotations by 0 on each wire stand for it."""
    if isinstance(gate, INPUTS):
        parts = [qml.QubitDensityMatrix(qubits[0], w) for w, qubits in _qubits(gate).items()]
    elif gate.batch_size:
        pairs = zip(gate.data, gate.ndim_params, strict=True)
        parts = [bind_new_parameters(gate, [x[0] if np.ndim(x) > n else x for x, n in pairs])]
    else:
        parts = [gate]
    is_inert = isinstance(gate, (*WITHOUT_EFFECT, Channel, qml.ops.MidMeasure))
    if is_inert or _has_angle(gate) or not is_probed:
        return parts
    return parts + [turn(0.0, wire) for wire in gate.wires for turn in (qml.RX, qml.RY, qml.RZ)]


def _qubits(gate: Operator) -> dict[Hashable, np.ndarray]:
    (state := ProductState()).run(QuantumScript([gate], [qml.probs(gate.wires[:1])]))
    return {wire: state.qubits[wire] for wire in gate.wires}


def _exact(mp: kinds.MeasurementProcess) -> list[kinds.MeasurementProcess]:
    """A few numbers that decide its results on a product state, without the noise of shots."""
    if isinstance(mp, kinds.ExpectationMP | kinds.VarianceMP) or mp.mv is not None:
        return [mp]
    if isinstance(mp, kinds.StateMP):
        return [qml.density_matrix(wire) for wire in mp.wires]
    if mp.obs is not None:
        return [qml.probs(op=mp.obs)]
    return [qml.probs(wire) for wire in mp.wires]
