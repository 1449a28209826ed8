import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from random_circuits import as_cost, assert_matches_default_qubit, random_circuit
from support import seeds, value_and_gradient

from pennylane_qgen.simulators.statevector.core import DenseCore

X, W = np.random.default_rng(0).normal(size=(2, 5, 3))


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch that reaches the kernels on the way back."""
    sizes, backward = [], DenseCore.backward

    def spy(core, shared, batched, *rest):
        sizes.append(len(batched))
        return backward(core, shared, batched, *rest)

    monkeypatch.setattr(DenseCore, "backward", spy)
    return sizes


@pytest.mark.parametrize("seed", seeds(5, 14))
def test_random_circuits_match_default_qubit(seed):
    interface = "jax-jit" if seed % 3 else "jax"
    assert_matches_default_qubit(seed, [1, 3, 4, 5][seed % 4], 3 * (seed % 5 > 1), interface)


@pytest.mark.parametrize(("seed", "n_wires", "batch"), [(0, 4, 20), (3, 8, 9), (5, 5, 0)])
def test_forward_mode_on_random_circuits(seed, n_wires, batch):
    """XLA miscompiles the second of these if it is given the gates."""
    ours, theirs = (
        as_cost(qml.QNode(random_circuit(seed, n_wires, batch), qml.device(name, n_wires)))
        for name in ("qgen.statevector", "default.qubit")
    )
    point, direction = np.random.default_rng(seed).uniform(-4, 4, (2, 1 + batch, 6))
    slope = jax.jit(lambda point: jax.jvp(ours, (point,), (direction,))[1])(point)
    gradient = value_and_gradient(theirs, point, "autograd")[1]
    assert slope == pytest.approx((gradient * direction).sum())


def circuit(w, x):
    qml.StatePrep(jnp.stack([jnp.cos(w[0]), 1j * jnp.sin(w[0])]), 2)
    qml.RY(x[..., 0], 1)
    qml.Rot(w[2], w[1], x[..., 1], 0)
    qml.ctrl(qml.RZ, [2, 1])(w[2] * x[..., 2], 0)
    return qml.expval(qml.Y(0))


def closed_form(w, x):
    both_are_one = (jnp.sin(w[0]) * jnp.sin(x[..., 0] / 2)) ** 2
    plain, turned = jnp.sin(x[..., 1]), jnp.sin(x[..., 1] + w[2] * x[..., 2])
    return jnp.sin(w[1]) * (plain + both_are_one * (turned - plain))


def total(f):
    return lambda *args: jnp.sum(jnp.sin(f(*args)))


def descend(f):
    def step(w, x):
        return w - jax.grad(f)(w, x), f(w, x)

    return lambda w, xs: jax.lax.scan(step, w, xs)[0]


def through_scan(f):
    return jax.grad(lambda w, xs: jax.lax.scan(lambda c, x: (f(w + c, x), c), 0.0, xs)[0])


def pulled_back_later(f):
    def slopes(w, xs):
        pullbacks = jax.vmap(lambda x: jax.vjp(f, w, x)[1])(xs)
        return jax.lax.map(lambda pull: pull(1.0)[0], pullbacks)

    return slopes


def over_rows(f):
    return jax.vmap(f, (None, 0))


# Each is (transform, weights, inputs, the batches that the kernels must get).
TRANSFORMS = {
    "grad of vmap": (lambda f: jax.grad(total(over_rows(f))), W[0], X, [5]),
    "grad of vmap of jit": (lambda f: jax.grad(total(over_rows(jax.jit(f))), 1), W[0], X, [5]),
    "vmap of grad": (lambda f: over_rows(jax.grad(f)), W[0], X, [5]),
    "vmap of jit of grad": (lambda f: over_rows(jax.jit(jax.grad(f))), W[0], X, [5]),
    "nested vmap": (lambda f: jax.grad(total(jax.vmap(over_rows(f), (0, None)))), W[:2], X, [10]),
    "vmap of a batch": (lambda f: jax.grad(total(jax.vmap(f, (1, None)))), W[:2].T, X, [10]),
    "jacobian": (jax.jacobian, W[0], X[:2], [4]),
    "scan": (descend, W[0], X, [1] * 5),
    "grad of scan": (through_scan, W[0], X, [1] * 5),
    "mapped pullbacks": (pulled_back_later, W[0], X, [1] * 5),
    "forward mode": (lambda f: jax.jacfwd(over_rows(f)), W[0], X, []),
    "hessian": (jax.hessian, W[0], X[0], None),
    "reverse twice": (lambda f: jax.jacrev(jax.grad(total(f))), W[0], X[:2], None),
    "reverse over forward": (lambda f: jax.jacrev(jax.jacfwd(f)), W[0], X[0], None),
    "forward twice": (lambda f: jax.jacfwd(jax.jacfwd(f)), W[0], X[0], None),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_match_the_closed_form_and_reach_the_kernels(name, batches):
    transform, w, x, expected_batches = TRANSFORMS[name]
    ours = jax.jit(transform(qml.QNode(circuit, qml.device("qgen.statevector"))))(w, x)
    theirs = jax.jit(transform(closed_form))(w, x)
    assert np.abs(theirs).max() > 1e-3
    assert np.allclose(ours, theirs, atol=1e-12)
    assert expected_batches in (None, batches)


def test_single_precision(batches):
    expected = jax.grad(closed_form)(W[0], X[0])
    with jax.experimental.disable_x64():
        ours = jax.jit(jax.grad(qml.QNode(circuit, qml.device("qgen.statevector"))))(W[0], X[0])
        assert ours.dtype == np.float32 and np.allclose(ours, expected, atol=1e-5)
    assert batches == [1]


def test_a_traced_matrix_that_is_not_unitary_gets_no_wrong_gradient():
    @qml.qnode(qml.device("qgen.statevector"))
    def stretch(a):
        qml.RX(a, 0)
        qml.QubitUnitary(a * jnp.eye(2), 0)
        return qml.expval(qml.Z(0))

    assert jax.jit(stretch)(2.0) == pytest.approx(4 * np.cos(2))
    assert jax.grad(stretch)(2.0) == pytest.approx(4 * np.cos(2) - 4 * np.sin(2))
    with pytest.raises(Exception, match="not unitary"):
        jax.jit(jax.grad(stretch))(2.0).block_until_ready()
