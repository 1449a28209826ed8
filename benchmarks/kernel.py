"""The fidelity kernel's matrix of 240 rows on 10 qubits, with an IQP feature map."""

import jax
import numpy as np
import pennylane as qml
from measure import print_machine, print_race, race

import pennylane_qgen as qg

N_ROWS, N_WIRES = 240, 10
# The peer is timed on this many pairs, and its time is scaled up to all of them.
N_TIMED = 256

jax.config.update("jax_enable_x64", True)


def feature_map(x):
    qml.IQPEmbedding(x, range(N_WIRES), n_repeats=2)


@qml.qnode(qml.device("default.qubit"))
def pair(x, y):
    feature_map(x)
    qml.adjoint(feature_map)(y)
    return qml.probs(range(N_WIRES))


@qml.qnode(qml.device("default.qubit"))
def state(x):
    feature_map(x)
    return qml.state()


def main():
    print_machine()
    rows = np.random.default_rng(0).uniform(0, 0.5, (N_ROWS, N_WIRES))
    kernel, (i, j) = qg.models.QuantumKernel(feature_map, N_WIRES), np.triu_indices(N_ROWS, 1)
    some = rows[i[:N_TIMED]], rows[j[:N_TIMED]]
    by_pairs = jax.jit(jax.vmap(lambda x, y: pair(x, y)[0]))

    @jax.jit
    def by_states(rows):
        states = jax.vmap(state)(rows)
        return abs(states.conj() @ states.T) ** 2

    np.testing.assert_allclose(by_pairs(*some), kernel(rows)[i, j][:N_TIMED], atol=1e-10)
    np.testing.assert_allclose(by_states(rows), kernel(rows), atol=1e-10)
    pairs = "default.qubit, jax.jit, a circuit a pair"
    times = race(
        {
            "QuantumKernel": lambda: kernel(rows),
            pairs: lambda: by_pairs(*some).block_until_ready(),
            "default.qubit, jax.jit, a circuit a row": lambda: by_states(rows).block_until_ready(),
        },
        rounds=3,
    )
    times[pairs] *= len(i) / N_TIMED
    print_race(f"{N_ROWS} rows, which make {len(i):,} pairs", times)


if __name__ == "__main__":
    main()
