"""Each thing that users call, through each interface, beside the same call on PennyLane's devices.

Usage: python benchmarks/surface.py [WORK ...] [INTERFACE ...] [SIZE ...] [--cpu-time]

The interfaces are torch, autograd, jax and numpy, and the sizes small, medium and large. Every JAX
function is under ``jax.jit``. The last table is sorted by our lead over the fastest peer under any
interface, with the worst first. audit_time.py times the command line.
"""

from functools import partial
from typing import NamedTuple

import autograd
import jax
import numpy as np
import pennylane as qml
import torch
from measure import ARGUMENTS, print_machine, race, seconds

import pennylane_qgen as qg

jax.config.update("jax_enable_x64", True)

INTERFACES = ["torch", "autograd", "jax", "numpy"]
SHOTS = 1000


class Size(NamedTuple):
    n_wires: int
    n_layers: int
    n_rows: int


SMALL, LARGE = Size(3, 2, 7), Size(11, 3, 40)
# XLA takes up to a minute to compile each of default.qubit's circuits beyond this.
MOST_JAX_PEER_WIRES = 8


def circuit(weights, x):
    wires = range(weights.shape[1])
    qml.AngleEmbedding(x, wires)
    qml.StronglyEntanglingLayers(weights, wires)
    return qml.expval(qml.Z(0))


def noisy_circuit(weights, x):
    wires = range(weights.shape[1])
    qml.AngleEmbedding(x, wires)
    for layer in weights:
        qml.StronglyEntanglingLayers(layer[None], wires)
        for wire in wires:
            qml.DepolarizingChannel(0.01, wire)
    return qml.expval(qml.Z(0))


def chain(weights, x):
    """Gates between neighbours, which keep the light cone narrow."""
    wires = range(weights.shape[1])
    qml.AngleEmbedding(x, wires, "Y")
    for layer in weights:
        for wire in wires[:-1]:
            qml.IsingZZ(layer[wire, 0], [wire, wire + 1])
        qml.AngleEmbedding(layer[:, 1], wires)
    return qml.expval(qml.Z(len(wires) // 2))


def arrays(size, interface):
    rng = np.random.default_rng(0)
    weights = rng.uniform(0, 6, (size.n_layers, size.n_wires, 3))
    x = rng.uniform(0, 2, (size.n_rows, size.n_wires))
    if interface == "torch":
        return torch.tensor(weights, requires_grad=True), torch.tensor(x)
    if interface == "jax":
        return jax.numpy.asarray(weights), jax.numpy.asarray(x)
    return qml.numpy.array(weights) if interface == "autograd" else weights, x


def grad(interface, function):
    """In its first argument."""
    if interface == "torch":
        return lambda w, *rest: torch.autograd.grad(function(w, *rest), w)[0]
    return {"jax": jax.grad, "autograd": qml.grad}[interface](function)


# Each of these takes a QNode and an interface, and gives a function of the weights and the rows.


def values(qnode, _):
    return qnode


def gradient(qnode, interface):
    return grad(interface, lambda w, x: qnode(w, x).sum())


def input_derivative(qnode, interface):
    """The gradient of a loss on ∂f/∂x, as for forces or differential equations."""

    def slopes(w, x):
        if interface == "torch":
            x = x.detach().requires_grad_()
            return torch.autograd.grad(qnode(w, x).sum(), x, create_graph=True)[0]
        return (jax if interface == "jax" else autograd).grad(lambda x: qnode(w, x).sum())(x)

    return grad(interface, lambda w, x: (slopes(w, x) ** 2).sum())


def per_sample(qnode, interface):
    if interface == "torch":
        return lambda w, x: torch.vmap(torch.func.grad(qnode), (None, 0))(w.detach(), x)
    return jax.vmap(jax.grad(qnode), (None, 0))


def forward_mode(qnode, interface):
    if interface == "torch":
        return lambda w, x: torch.func.jvp(lambda w: qnode(w, x), (w.detach(),), (w.detach(),))[1]
    return lambda w, x: jax.jvp(lambda w: qnode(w, x), (w,), (w,))[1]


def hessian(qnode, interface):
    if interface == "torch":
        return lambda w, x: torch.func.hessian(qnode)(w.detach(), x[0])
    return lambda w, x: jax.hessian(qnode)(w, x[0])


def metric_tensor(qnode, _):
    make = qg.metric_tensor if qnode.device.name.startswith("qgen") else qml.metric_tensor
    # PennyLane's fails under torch if an argument of the QNode is not trained.
    of_weights = qml.QNode(lambda w: qnode.func(w, np.arange(w.shape[1]) / 2), qnode.device)
    metric = make(of_weights, approx="block-diag")
    return lambda w, _: metric(w)


def by_qnode(work, size, interface, *, function=circuit, devices=None, shots=None):
    """The same function on our device and on the peer's."""
    ours, peer = devices or ("qgen.statevector", "default.qubit")
    contenders = {"ours": (ours, False), peer: (peer, False)}
    if interface == "jax" and size.n_wires > MOST_JAX_PEER_WIRES:
        del contenders[peer]
    if interface != "jax" and not shots and work is not metric_tensor:
        contenders = {"ours, qg.jit": (ours, True), **contenders}
    arguments, found = arrays(size, interface), {}
    for label, (device, is_traced) in contenders.items():
        qnode = qml.set_shots(qml.QNode(function, qml.device(device, size.n_wires)), shots)
        qnode = qg.jit(qnode) if is_traced else qnode
        if is_traced and work in (per_sample, forward_mode, hessian):
            # Under torch.func a trace is used, but not made.
            weights, x = arguments[0].detach(), arguments[1]
            qnode(
                weights.requires_grad_(work is not forward_mode),
                x if work is forward_mode else x[0],
            )
        run = work(qnode, interface)
        run = partial(jax.jit(run) if interface == "jax" else run, *arguments)
        found[label] = lambda run=run: qml.math.unwrap([run()])[0]
    return found


def kernel(size, interface, shots=None):
    """With weights, its gradient. The peer runs a circuit a row, or with shots a circuit a pair."""
    weights, x = arrays(size, interface)
    wires, i, j = range(size.n_wires), *np.triu_indices(size.n_rows)

    def feature_map(weights, row):
        qml.IQPEmbedding(weights[0, :, 0] * row / 6, wires, n_repeats=2)

    @qml.qnode(qml.device("default.qubit"))
    def states(weights):
        feature_map(weights, x)
        return qml.state()

    @qml.qnode(qml.device("default.qubit"), shots=shots)
    def pairs(weights):
        feature_map(weights, x[i])
        qml.adjoint(feature_map)(weights, x[j])
        return qml.probs(wires)

    def ours(weights):
        made = qg.models.QuantumKernel(partial(feature_map, weights), size.n_wires, shots=shots)
        return made(x)[i, j]

    def peer(weights):
        if shots:
            return pairs(weights)[:, 0]
        return abs(qml.math.conj(rows := states(weights)) @ rows.T)[i, j] ** 2

    def run(function):
        if interface == "numpy":
            return function(weights)
        return qml.math.unwrap([grad(interface, lambda w: function(w).sum())(weights)])[0]

    return {"ours": partial(run, ours), "default.qubit": partial(run, peer)}


def fit(estimator, size, _):
    _, x = arrays(size, "numpy")
    y = x[:, 0] > x[:, 1] if estimator is qg.Classifier else x[:, 0] - x[:, 1]

    def run(device):
        qnode = qml.QNode(circuit, qml.device(device, size.n_wires))
        model = qg.models.QNodeModel(qnode, (size.n_layers, size.n_wires, 3))
        fitted = estimator(model, qg.Adam(epochs=30), seed=0).fit(x, y)
        return fitted.model_(x).numpy(force=True)

    return {
        "ours": partial(run, "qgen.statevector"),
        "default.qubit": partial(run, "default.qubit"),
    }


def audit(size, _):
    """An audit of a JAX model on default.qubit, beside as many fits of that model by hand."""
    _, x = arrays(size, "numpy")
    y, fits = np.sign(x[:, 0] - 1), []

    def model():
        outputs = jax.vmap(qml.QNode(circuit, qml.device("default.qubit", size.n_wires)), (None, 0))
        slope = jax.jit(jax.grad(lambda w, x, y: ((outputs(w, x) - y) ** 2).mean()))

        def train(x, y, seed):
            fits.append((x, y, seed))
            weights = jax.random.normal(jax.random.key(seed), (size.n_layers, size.n_wires, 3))
            for _ in range(60):
                weights -= 0.5 * slope(weights, x, y)
            return weights

        predict = jax.jit(outputs)
        return train, lambda weights, x: np.sign(predict(weights, x))

    def by_hand():
        """The first fit, which compiles, and then one more that stands for each of the others."""
        (train, predict), n_fits = model(), len(fits)
        first, second = (seconds(lambda: predict(train(*fits[0]), x)) for _ in range(2))
        return first + (n_fits - 1) * second

    def ours():
        qg.audit(qg.FunctionClassifier(*model()), (x, y), executor="serial", progress=False)

    return {"ours": partial(seconds, ours), "default.qubit, by hand": by_hand}


class Row(NamedTuple):
    make: object
    interfaces: list
    medium: Size = Size(8, 3, 32)
    large: Size = LARGE
    #: How far the contenders may differ for each sample. With None, they time themselves.
    tolerance: float | None = 1e-8


TRAINED, MAPPED = INTERFACES[:3], ["torch", "jax"]
NOISY = partial(by_qnode, function=noisy_circuit, devices=("qgen.mixed", "default.mixed"))
PAULI = partial(by_qnode, function=chain, devices=("qgen.pauli", "default.qubit"))
ROWS = {
    "values": Row(partial(by_qnode, values), ["numpy", "jax"]),
    "gradient": Row(partial(by_qnode, gradient), TRAINED),
    "shots": Row(partial(by_qnode, values, shots=SHOTS), ["numpy", "jax"], tolerance=0.04),
    "gradient-with-shots": Row(
        partial(by_qnode, gradient, shots=SHOTS), TRAINED, Size(6, 2, 32), Size(9, 2, 40), 0.04
    ),
    "input-derivative": Row(partial(by_qnode, input_derivative), TRAINED, Size(8, 3, 64)),
    "per-sample": Row(partial(by_qnode, per_sample), MAPPED),
    "forward-mode": Row(partial(by_qnode, forward_mode), MAPPED),
    "hessian": Row(partial(by_qnode, hessian), MAPPED, Size(5, 2, 1)),
    "metric-tensor": Row(partial(by_qnode, metric_tensor), TRAINED, Size(6, 3, 1)),
    "noise": Row(partial(NOISY, gradient), TRAINED, Size(5, 2, 32), Size(7, 2, 12)),
    "pauli": Row(partial(PAULI, gradient), TRAINED, tolerance=1e-3),
    "kernel": Row(kernel, ["numpy"], Size(8, 1, 100)),
    "kernel-gradient": Row(kernel, ["torch", "autograd"], Size(8, 1, 100)),
    "kernel-with-shots": Row(
        partial(kernel, shots=SHOTS), ["numpy"], Size(6, 1, 60), tolerance=0.02
    ),
    "classifier": Row(partial(fit, qg.Classifier), ["torch"], tolerance=1e-4),
    "regressor": Row(partial(fit, qg.Regressor), ["torch"], tolerance=1e-4),
    "audit": Row(audit, ["jax"], Size(10, 3, 200), Size(12, 3, 200), None),
}


def measure(row, size, interface):
    contenders = row.make(size, interface)
    if row.tolerance is None:
        return {label: function() for label, function in contenders.items()}
    first, *others = (function() for function in contenders.values())
    for other in others:
        np.testing.assert_allclose(first, other, 0, row.tolerance * max(size.n_rows, 8))
    return race(contenders, rounds=2, turn=0.05)


def main(arguments):
    def chosen(options):
        return [each for each in options if each in arguments] or options

    if unknown := set(arguments) - {*ROWS, *INTERFACES, "small", "medium", "large"}:
        raise SystemExit(f"Unknown: {', '.join(unknown)}. The works are {', '.join(ROWS)}.")
    print_machine()
    leads = []
    for name in chosen(list(ROWS)):
        row = ROWS[name]
        for label in chosen(["small", "medium", "large"]):
            size = {"small": SMALL, "medium": row.medium, "large": row.large}[label]
            title, ours, peers = f"{name}, {size.n_wires} qubits", {}, {}
            for interface in (each for each in row.interfaces if each in chosen(INTERFACES)):
                times = measure(row, size, interface)
                parts = (f"{who} {1000 * value:,.2f} ms" for who, value in times.items())
                print(f"{title}, {interface}: {'; '.join(parts)}", flush=True)
                for who, value in times.items():
                    side = ours if who.startswith("ours") else peers
                    side[interface] = min(value, side.get(interface, np.inf))
            for interface in peers:
                fastest = min(peers, key=peers.get)
                ratios = peers[fastest] / ours[interface], peers[interface] / ours[interface]
                leads.append((*ratios, f"{title}, {interface}", fastest))
    print(f"\n{'Our lead over the peer':<46}{'same interface':>16}{'fastest':>10}")
    for over_fastest, over_same, title, fastest in sorted(leads):
        print(f"{title:<46}{over_same:>15.1f}×{over_fastest:>9.1f}×  under {fastest}")


if __name__ == "__main__":
    main(ARGUMENTS)
