"""Few-body Pauli expectation values of states, exact or from classical shadows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._checks import Seed, TooLargeError, check_count
from ...states import as_states
from ...states.paulis import PAULIS, pauli_strings

MOST_LOCALITY = 5
_MOST_PAIRED_WIRES = 16

# Rows are the +1 and −1 eigenvectors of X, Y and Z, as bras.
_BASES = np.linalg.eigh(PAULIS[1:])[1][:, :, ::-1].conj().swapaxes(1, 2)


def pauli_expectations(
    states: Any, locality: int = 3, *, shots: int | None = None, seed: Seed = None
) -> np.ndarray:
    """⟨P⟩ for every Pauli string that lies within `locality` neighbouring wires.

    Strings are listed by their first wire, and then in the order I, X, Y, Z on each wire. With
    `shots`, they are estimated from that many random Pauli measurements of each state.

    Returns:
        An array of shape (states, strings).

    >>> qg.generalization.pauli_expectations([[1, 0]])
    array([[0., 0., 1.]])
    """
    if check_count("locality", locality) > MOST_LOCALITY:
        raise TooLargeError(f"locality is limited to {MOST_LOCALITY}, but got {locality}.")
    rng, rows = np.random.default_rng(seed), []
    for state in as_states(states):
        tensors, values = state.chains[0].schmidt_form()
        if shots is None:
            windows = _exact(tensors, values, locality)
        else:
            windows = _from_shadows(_snapshots(tensors, check_count("shots", shots), rng), locality)
        # The first quarter starts with the identity, and belongs to a later window.
        rows.append(np.concatenate([window[len(window) // 4 :] for window in windows]))
    return np.array(rows)


def pair_expectations(states: Any) -> np.ndarray:
    """⟨P Q⟩ for the nine pairs of Paulis on every two wires, with shape (states, pairs × 9).

    A chain of more than 16 wires gives 16, evenly spaced, with its ends among them.
    """
    states = as_states(states)
    n = states.n_qubits
    wires = set(np.linspace(0, n - 1, min(n, _MOST_PAIRED_WIRES)).round().astype(int).tolist())
    return np.array([_pairs(state.chains[0].tensors, wires) for state in states])


def _pairs(tensors: Sequence[np.ndarray], wires: set[int]) -> np.ndarray:
    """From the right, since the tensors are left-canonical and so a trace closes each string."""
    # The first environment holds no Pauli, and each other holds one.
    environments, values = np.ones((1, 1, 1)), [np.empty(0)]
    for wire, tensor in reversed(list(enumerate(tensors))):
        left, _, right = tensor.shape
        kets = (tensor.reshape(-1, right) @ environments).reshape(-1, left, 2 * right)
        bra = tensor.conj().reshape(left, -1)
        environments = kets @ bra.T
        if wire in wires:
            bras = np.einsum("pts,ltr->plsr", PAULIS[1:], tensor.conj()).reshape(3, left, -1)
            values.append((kets[1:].reshape(-1, bra.size) @ bras.reshape(3, -1).T).real.ravel())
            environments = np.concatenate([environments, kets[0] @ bras.swapaxes(1, 2)])
    return np.concatenate(values)


def _exact(
    tensors: list[np.ndarray], values: list[np.ndarray], locality: int
) -> Iterator[np.ndarray]:
    for start, schmidt in enumerate(values):
        window, block = tensors[start : start + locality], np.diag(schmidt)
        for tensor in window:
            block = block.reshape(-1, len(tensor)) @ tensor.reshape(len(tensor), -1)
        block = block.reshape(len(schmidt), 2 ** len(window), -1).swapaxes(0, 1)
        block = block.reshape(len(block), -1)
        strings = pauli_strings(len(window))
        yield (strings.reshape(len(strings), -1) @ (block.conj() @ block.T).ravel()).real


def _snapshots(tensors: list[np.ndarray], shots: int, rng: np.random.Generator) -> np.ndarray:
    """Each shot's unbiased estimate of I, X, Y and Z on each wire: shape (wires, shots, 4)."""
    estimates, shot = np.zeros((len(tensors), shots, 4)), np.arange(shots)
    estimates[..., 0] = 1
    left = np.ones((shots, 1))
    for estimate, tensor in zip(estimates, tensors, strict=True):
        bases = rng.integers(3, size=shots)
        branches = _BASES[bases] @ np.tensordot(left, tensor, 1)
        weights = (np.abs(branches) ** 2).sum(-1)
        outcomes = (rng.random(shots) * weights.sum(1) > weights[:, 0]).astype(int)
        left = branches[shot, outcomes] / np.sqrt(weights[shot, outcomes])[:, None]
        estimate[shot, 1 + bases] = 3 * (1 - 2 * outcomes)
    return estimates


def _from_shadows(estimates: np.ndarray, locality: int) -> Iterator[np.ndarray]:
    for start in range(len(estimates)):
        *others, last = estimates[start : start + locality]
        product = np.ones((len(last), 1))
        for estimate in others:
            product = (product[:, :, None] * estimate[:, None]).reshape(len(last), -1)
        yield (product.T @ last).ravel() / len(last)
