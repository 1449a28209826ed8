import inspect
import pickle

import numpy as np
import pennylane as qml
import pytest
import torch
from pennylane_lightning.lightning_base._serialize import QuantumScriptSerializer
from scipy.stats import unitary_group
from support import seeds

from pennylane_qgen.devices import Backend

N_WIRES = 4
# These are no unitary gates, or do nothing but mark a circuit.
NOT_GATES = {"Snapshot", "WireCut", "Hermitian", "Projector", "SparseHamiltonian"}
NOT_GATES |= {"QubitDensityMatrix", "StatePrep", "BasisState"}
# The gates whose arguments are not just angles. `a` draws an angle.
SPECIAL = {
    "QubitUnitary": lambda a, w, rng: qml.QubitUnitary(unitary(rng, len(w)), w),
    "ControlledQubitUnitary": lambda a, w, rng: qml.ControlledQubitUnitary(
        unitary(rng, len(w) - 1), w
    ),
    "DiagonalQubitUnitary": lambda a, w, rng: qml.DiagonalQubitUnitary(
        np.exp(1j * rng.normal(size=2 ** len(w))), w
    ),
    "BlockEncode": lambda a, w, rng: qml.BlockEncode(rng.random((2, 2)) / 3, w),
    "SpecialUnitary": lambda a, w, rng: qml.SpecialUnitary(rng.normal(size=15), w[:2]),
    "PauliRot": lambda a, w, rng: qml.PauliRot(a(), "".join(rng.choice(list("IXYZ"), len(w))), w),
    "PCPhase": lambda a, w, rng: qml.PCPhase(a(), 3, w),
    "IntegerComparator": lambda a, w, rng: qml.IntegerComparator(1, wires=w),
    "QFT": lambda a, w, rng: qml.QFT(w),
    "Evolution": lambda a, w, rng: qml.evolve(qml.X(w[0]) @ qml.Y(w[1]), a()),
}
KINDS = {
    name: kind
    for module in (qml.ops.qubit, qml.ops.op_math.controlled_ops, qml.ops.identity)
    for name, kind in vars(module).items()
    if inspect.isclass(kind) and issubclass(kind, qml.operation.Operation)
    if name == kind.__name__ and hasattr(qml, name) and name not in NOT_GATES
}
NAMES = sorted({*KINDS, *SPECIAL})


def unitary(rng, n_wires):
    return unitary_group.rvs(2**n_wires, random_state=rng)


def gate(name, angle, rng):
    wires = rng.permutation(N_WIRES).tolist()
    if name in SPECIAL:
        op = SPECIAL[name](angle, wires[: rng.integers(2, 4)], rng)
    else:
        kind = KINDS[name]
        n_angles = kind.num_params if isinstance(kind.num_params, int) else 0
        n_wires = kind.num_wires if isinstance(kind.num_wires, int) else 3
        op = kind(*(angle() for _ in range(n_angles)), wires=wires[:n_wires])
    change = rng.integers(5)
    if change == 0 and wires[-1] not in op.wires and name != "Barrier":
        return qml.ctrl(op, wires[-1], control_values=bool(rng.integers(2)))
    return qml.adjoint(op) if change == 1 else op


def gradient(device, build, scale=1.0):
    """`build` gets a function that makes a new trainable angle, and returns a tape."""
    rng, angles = np.random.default_rng(0), []

    def trainable():
        angles.append(torch.tensor(rng.normal(), dtype=torch.float64, requires_grad=True))
        return angles[-1]

    tape = build(trainable)
    result = (
        Backend(device).run(tape)
        if device
        else qml.execute([tape], qml.device("default.qubit"), "backprop")[0]
    )
    loss = scale * (result * torch.cos(torch.arange(result.shape[-1] if result.ndim else 1))).sum()
    return np.array(torch.autograd.grad(loss, angles, materialize_grads=True)) / scale


@pytest.fixture
def device(monkeypatch):
    """It fails the test if its adjoint method gets a gate as a matrix, which a GPU may confuse."""
    serialize, calls = QuantumScriptSerializer.serialize_ops, []

    def checked(*args):
        calls.append(found := serialize(*args))
        assert not any(map(np.size, found[0][4]))
        return found

    monkeypatch.setattr(QuantumScriptSerializer, "serialize_ops", checked)
    device = qml.device("lightning.qubit", wires=N_WIRES)
    device.adjoint_calls = calls
    return device


@pytest.mark.parametrize("seed", seeds(1, 8))
def test_every_gate_fixed_or_trainable_gets_default_qubits_gradient(device, seed):
    assert len(NAMES) > 55
    names = np.random.default_rng(seed).permutation([*NAMES, *NAMES])
    for number, group in enumerate(np.array_split(np.arange(len(names)), 20)):

        def build(trainable, group=group, number=number):
            rng = np.random.default_rng([seed, number])
            gates = [qml.StatePrep(unitary(rng, N_WIRES)[0], range(N_WIRES))] * (number % 2)
            gates += [qml.RY(trainable(), wire) for wire in range(N_WIRES)]
            for k in group:
                is_second = names[k] in names[:k]
                gates.append(gate(str(names[k]), trainable if is_second else rng.normal, rng))
                gates.append(qml.RX(trainable(), int(rng.integers(N_WIRES))))
            return qml.tape.QuantumScript(gates, [qml.probs([2, 0, 1])])

        found, expected = gradient(device, build), gradient(None, build)
        assert np.allclose(found, expected, atol=1e-6), names[group]
    # Parameter-shift takes over where a matrix has no accurate decomposition, but that is rare.
    assert len(device.adjoint_calls) >= 18


def test_a_batch_of_fixed_matrices_and_a_matrix_that_is_too_wide(device):
    def batched(trainable):
        matrices = np.stack([unitary(seed, 1) for seed in range(2)])
        gates = [qml.RX(trainable(), 0), qml.QubitUnitary(matrices, 0), qml.RY(trainable(), 0)]
        return qml.tape.QuantumScript(gates, [qml.probs(0)])

    def wide(trainable):
        gates = [qml.RX(trainable(), 0), qml.QubitUnitary(unitary(0, 6), range(6))]
        return qml.tape.QuantumScript([*gates, qml.RY(trainable(), 0)], [qml.probs(0)])

    for build in (batched, wide):
        assert np.allclose(gradient("lightning.qubit", build), gradient(None, build))
    assert len(device.adjoint_calls) == 2


@pytest.mark.parametrize(("scale", "coefficient"), [(1e-12, 1), (1, 1e-10), (1e-12, 1e12)])
def test_a_tiny_loss_keeps_its_gradient(scale, coefficient):
    def build(trainable):
        return qml.tape.QuantumScript(
            [qml.RX(trainable(), 0)], [qml.expval(coefficient * qml.Z(0))]
        )

    found = gradient("lightning.qubit", build, scale) / coefficient
    assert np.allclose(found, -np.sin(np.random.default_rng(0).normal()))


def test_a_used_device_keeps_its_options_in_a_worker():
    options = {"mcmc": True, "kernel_name": "Local", "num_burnin": 7, "batch_obs": True}
    device = qml.device("lightning.qubit", wires=["a", "b"], c_dtype=np.complex64, **options)
    tape = qml.tape.QuantumScript([qml.X("b")], [qml.expval(qml.Z("b"))])
    device.execute(tape)
    twin = pickle.loads(pickle.dumps(Backend(device))).device(2)
    assert twin.execute(tape) == -1 and twin.c_dtype == np.complex64
    found = twin.setup_execution_config().device_options
    assert options.items() <= found.items()


def turn(angle, n_wires):
    """A general unitary, as a function of one angle."""
    generator = torch.tensor(unitary(1, n_wires))
    return torch.linalg.matrix_exp(1j * angle * (generator + generator.mH))


TRAINABLE_ARRAYS = {
    "QubitUnitary": lambda a: qml.QubitUnitary(turn(a(), 1), 0),
    "QubitUnitary at the identity": lambda a: qml.QubitUnitary(turn((x := a()) - x.detach(), 1), 0),
    "QubitUnitary on two wires": lambda a: qml.QubitUnitary(turn(a(), 2), [0, 1]),
    "a batch of them": lambda a: qml.QubitUnitary(torch.stack([turn(a(), 1), turn(a(), 1)]), 1),
    "ControlledQubitUnitary": lambda a: qml.ControlledQubitUnitary(turn(a(), 1), [0, 1]),
    "DiagonalQubitUnitary": lambda a: qml.DiagonalQubitUnitary(
        torch.exp(1j * torch.stack([a() for _ in range(4)])), [0, 1]
    ),
    "SpecialUnitary": lambda a: qml.SpecialUnitary(torch.stack([a(), a(), a()]), 0),
    "BlockEncode": lambda a: qml.BlockEncode(torch.sin(a()).reshape(1, 1), [0]),
}


@pytest.mark.parametrize("name", TRAINABLE_ARRAYS)
def test_a_trainable_array_gets_the_right_gradient(name):
    def build(trainable):
        gates = [qml.RY(trainable(), 0), qml.RX(trainable(), 1), TRAINABLE_ARRAYS[name](trainable)]
        return qml.tape.QuantumScript([*gates, qml.RX(0.4, 0), qml.H(1)], [qml.probs([0, 1])])

    assert np.allclose(gradient("lightning.qubit", build), gradient(None, build), atol=1e-6)
