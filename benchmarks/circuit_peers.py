"""The loss and gradient of circuits.py in other simulators, each in its own fastest way.

Each takes a circuit, its inputs and its weights, and returns a function that gives the gradient.
"""

import itertools

import jax
import numpy as np
import pennylane as qml
import torch

_GATES = {"RX", "RY", "RZ", "Hadamard", "CNOT", "MultiRZ"}


def gate_list(circuit, n_wires, weights):
    """Each gate's name and wires, and the index of its weight or the features that it multiplies.

    The circuit is built on marks, which show where each angle came from.
    """
    features = np.sqrt([p for p in range(2, 200) if all(p % k for k in range(2, p))][:n_wires])
    marks = 1000.0 + np.arange(weights.size).reshape(weights.shape)
    sources = {mark: int(mark) - 1000 for mark in marks.flat}
    for size in 1, 2:
        for chosen in itertools.combinations(range(n_wires), size):
            sources[features[list(chosen)].prod()] = list(chosen)
    (tape,), _ = qml.decompose(qml.tape.make_qscript(circuit)(features, marks), gate_set=_GATES)
    return [
        (op.name, op.wires.tolist(), sources[float(op.data[0])] if op.data else None)
        for op in tape.operations
    ]


def with_qulacs(circuit, x, weights):
    """One circuit a sample, built beforehand. Its rotations turn the other way."""
    import qulacs

    n, observable = x.shape[1], qulacs.Observable(x.shape[1])
    observable.add_operator(1.0, "Z 0")
    gates, circuits = gate_list(circuit, n, weights), []
    places = [source for *_, source in gates if isinstance(source, int)]
    for row in x:
        built = qulacs.ParametricQuantumCircuit(n)
        for name, wires, source in gates:
            if source is None:
                getattr(built, f"add_{name.replace('Hadamard', 'H')}_gate")(*wires)
            elif isinstance(source, int):
                getattr(built, f"add_parametric_{name}_gate")(*wires, 0)
            else:
                axes = ["XYZ".index(name[-1]) + 1] * len(wires)
                built.add_multi_Pauli_rotation_gate(wires, axes, -row[source].prod())
        circuits.append(built)

    def gradient():
        total, state = np.zeros(weights.size), qulacs.QuantumState(n)
        angles = (-weights.ravel()[places]).tolist()
        for built in circuits:
            for index, angle in enumerate(angles):
                built.set_parameter(index, angle)
            state.set_zero_state()
            built.update_quantum_state(state)
            observable.get_expectation_value(state)
            total[places] -= built.backprop(observable)
        return total.reshape(weights.shape)

    return gradient


def with_tensorcircuit(circuit, x, weights):
    """Under ``jax.jit``, mapped over the samples, on the device that JAX prefers."""
    import tensorcircuit as tc

    tc.set_backend("jax")
    tc.set_dtype("complex128")
    gates = gate_list(circuit, x.shape[1], weights)

    def value(flat, row):
        built = tc.Circuit(len(row))
        for name, wires, source in gates:
            apply = getattr(built, {"Hadamard": "h", "MultiRZ": "rzz"}.get(name, name.lower()))
            if source is None:
                apply(*wires)
            else:
                angle = flat[source] if isinstance(source, int) else row[np.array(source)].prod()
                apply(*wires, theta=angle)
        return built.expectation_ps(z=[0]).real

    both = jax.jit(jax.value_and_grad(lambda w, x: jax.vmap(value, (None, 0))(w.ravel(), x).sum()))
    x, weights = jax.numpy.asarray(x), jax.numpy.asarray(weights)
    return lambda: both(weights, x)[1].block_until_ready()


def with_catalyst(circuit, x, weights):
    """lightning's adjoint method, in a compiled loop over the samples."""
    import catalyst

    qnode = qml.QNode(circuit, qml.device("lightning.qubit", x.shape[1]), diff_method="adjoint")

    @catalyst.qjit
    def gradient(x, weights):
        @catalyst.for_loop(0, len(x), 1)
        def add(row, total):
            return total + catalyst.grad(qnode, argnums=1)(x[row], weights)

        return add(jax.numpy.zeros_like(weights))

    return lambda: gradient(x, weights)


def with_mindquantum(circuit, x, weights):
    """Its adjoint method on a batch. The products of features are made outside the circuit."""
    from mindquantum.core import circuit as circuits
    from mindquantum.core import gates, operators
    from mindquantum.simulator import Simulator

    built, products = circuits.Circuit(), {}
    for name, wires, source in gate_list(circuit, x.shape[1], weights):
        if source is None:
            built += gates.H.on(*wires) if name == "Hadamard" else gates.X.on(*wires[::-1])
            continue
        kind = getattr(gates, name.replace("MultiRZ", "Rzz"))
        if isinstance(source, int):
            built += kind(f"w{source}").on(wires)
        else:
            products[key := f"x{'_'.join(map(str, source))}"] = source
            built += circuits.Circuit(kind(key).on(wires)).no_grad().as_encoder()
    observable = operators.Hamiltonian(operators.QubitOperator("Z0"))
    run = Simulator("mqvector", x.shape[1]).get_expectation_with_grad(observable, built)
    inputs = np.column_stack([x[:, products[key]].prod(1) for key in built.encoder_params_name])
    places = [int(name[1:]) for name in built.ansatz_params_name]

    def gradient():
        total = np.empty(weights.size)
        total[places] = run(inputs, weights.ravel()[places])[2].real.sum((0, 1))
        return total.reshape(weights.shape)

    return gradient


def with_triton_qml(circuit, x, weights, device="cuda", backend="triton"):
    """Runs of rotations on a wire are fused, and so are runs of CNOTs. It takes no IQP circuit."""
    from triton_qml.simulator import FunctionalQuantumSimulator

    n = x.shape[1]
    simulator = FunctionalQuantumSimulator(n, device, backend, "float64")
    gates = gate_list(circuit, n, weights)
    runs = [list(run) for _, run in itertools.groupby(gates, lambda g: g[0] == "CNOT" or g[1])]
    columns = torch.tensor(x, device=device).T.contiguous()
    weights = torch.tensor(weights, device=device, requires_grad=True)

    def gradient():
        state, flat = simulator.create_initial_state(len(x)), weights.ravel().unbind()
        for run in runs:
            if run[0][0] == "CNOT":
                state = simulator.apply_fused_cnot_gate(state, [wires for _, wires, _ in run])
                continue
            names = [name.lower() for name, *_ in run]
            angles = [flat[s] if isinstance(s, int) else columns[s[0]] for *_, s in run]
            apply = simulator.apply_single_qubit_pauli_rotation_gate_sequence
            state = apply(state, names, run[0][1][0], angles)
        loss = simulator.calc_exp_val(state, "Z" + "I" * (n - 1)).sum()
        return torch.autograd.grad(loss, weights)[0].cpu()

    return gradient


# Those for the CPU, by the name of the package.
PEERS = {
    "qulacs": ("qulacs", with_qulacs),
    "tensorcircuit": ("TensorCircuit-NG, jax.jit", with_tensorcircuit),
    "catalyst": ("Catalyst, lightning.qubit", with_catalyst),
    "mindquantum": ("MindQuantum", with_mindquantum),
}
