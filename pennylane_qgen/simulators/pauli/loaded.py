"""Dense states and matrix product states as inputs, on the first wires. The rest start in |0⟩.

An `initial` table holds a state a row: its amplitudes, or its tensors padded to one bond size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._checks import check_memory
from ..._digest import digest
from ...states import States
from ...states.paulis import PAULIS
from .circuit import Part
from .discovery import Found
from .lanes import WIDTH

Array = np.ndarray

# By a letter's bits: I, X, Z, Y.
_MATRICES = PAULIS[[0, 1, 3, 2]]
_SIGNS_AT_ONCE = 2**22
_NORM_ROUNDING = 1e-5


def chain_table(states: States) -> Array:
    """With shape (states, numbers, 1 or 2 planes)."""
    chains = [chain.tensors for chain in states.chains]
    bond = max(len(tensor) for tensors in chains for tensor in tensors)
    shape = len(chains), states.n_qubits, bond, 2, bond
    check_memory(f"{states!r} at one bond size", 16 * math.prod(shape), "Use a smaller batch.")
    table = np.zeros(shape, np.result_type(*{t.dtype for tensors in chains for t in tensors}))
    for row, tensors in enumerate(chains):
        for site, tensor in enumerate(tensors):
            table[row, site, : len(tensor), :, : tensor.shape[2]] = tensor
    return table.reshape(len(chains), -1, 1).view(float)


@dataclass
class Strings:
    """The letters of the terms in `slots` on the loaded wires, and their latest expectations."""

    letters: Array
    slots: Array
    known: tuple[str, Array] | None = None


@dataclass(frozen=True)
class Loaded:
    n_wires: int
    is_chain: bool

    def ending(self, part: Part, found: Found) -> Strings:
        packed, n_bits = found.strings.view(np.uint8), 2 * len(part.wires)
        bits = np.unpackbits(packed, axis=1, count=n_bits, bitorder="little")
        is_loaded = part.wires < self.n_wires
        counts = ~bits[:, ::2][:, ~is_loaded].any(1)
        letters = np.zeros((counts.sum(), self.n_wires), np.uint8)
        letters[:, part.wires[is_loaded]] = (bits[:, ::2] + 2 * bits[:, 1::2])[counts][:, is_loaded]
        return Strings(letters, found.alive[counts])

    def inputs(self, shared: Array, batched: Array, initial: Array) -> "LoadedStates":
        return LoadedStates(self, initial, len(batched))


class LoadedStates:
    """The states of one call. See `BlochVectors`."""

    def __init__(self, kind: Loaded, initial: Array, n_blocks: int) -> None:
        planes = np.asarray(initial, float)
        # The identity's expectation is taken to be 1.
        if not kind.is_chain and (abs(np.square(planes).sum((1, 2)) - 1) > _NORM_ROUNDING).any():
            raise ValueError(
                "Pauli propagation takes states of norm 1, but got another. Pass normalize=True."
            )
        self._kind, self._digest = kind, digest([planes])
        self._states = planes @ [1, 1j] if planes.shape[2] == 2 else planes[..., 0]
        self._rows = np.arange(n_blocks * WIDTH).reshape(-1, WIDTH) % len(planes)

    @property
    def content(self) -> Sequence[Array]:
        return [self._states]

    def read(self, strings: Strings, values: Array, blocks: slice) -> Array:
        table, rows = self._expectations(strings), self._rows[blocks]
        if values.ndim == 1:
            return (values[strings.slots] @ table)[rows]
        return (values[strings.slots] * table[:, rows[0]]).sum(0, keepdims=True)

    def pull(
        self, strings: Strings, values: Array, blocks: slice, d_out: Array, d_state: Any
    ) -> tuple[Array, None]:
        table, rows = self._expectations(strings), self._rows[blocks]
        d_values = np.zeros(values.shape)
        if values.ndim == 1:
            by_state = np.bincount(rows.ravel(), d_out.ravel(), table.shape[1])
            d_values[strings.slots] = table @ by_state
        else:
            d_values[strings.slots] = table[:, rows[0]] * d_out
        return d_values, None

    def new_cotangent(self, needed: Sequence[bool]) -> None:
        if needed[2]:
            raise ValueError(
                "Pauli propagation has no gradient with respect to a state's amplitudes. Make the "
                "state with rotations, or use 'qgen.statevector'."
            )

    def _expectations(self, strings: Strings) -> Array:
        """With shape (terms, states)."""
        if (known := strings.known) is None or known[0] != self._digest:
            shape = len(strings.slots), len(self._states)
            what = "{:,} Pauli terms in {:,} states".format(*shape)
            check_memory(what, 8 * math.prod(shape), "Use a smaller batch, or raise the tolerance.")
            table = np.empty(shape)
            (_in_chains if self._kind.is_chain else _in_vectors)(
                strings.letters, self._states, table
            )
            known = strings.known = self._digest, table
        return known[1]


def _in_vectors(letters: Array, vectors: Array, out: Array) -> None:
    """Strings that flip the same bits differ only in signs, so they are one matrix product."""
    powers, indices = 1 << np.arange(letters.shape[1])[::-1], np.arange(vectors.shape[1])
    flips, signed = (letters & 1) @ powers, (letters >> 1) @ powers
    n_ys, order = np.bitwise_count(flips & signed).astype(int), np.argsort(flips, kind="stable")
    columns, at_once = np.ascontiguousarray(vectors.T), max(1, _SIGNS_AT_ONCE // len(indices))
    for group in np.split(order, np.flatnonzero(np.diff(flips[order])) + 1) if len(order) else ():
        products = columns[indices ^ flips[group[0]]].conj() * columns
        for start in range(0, len(group), at_once):
            terms = group[start : start + at_once]
            signs = 1.0 - 2 * (np.bitwise_count(signed[terms, None] & indices) & 1)
            sums = (signs @ products.view(float)).view(products.dtype)
            out[terms] = (np.array([1, 1j, -1, -1j])[n_ys[terms] % 4, None] * sums).real


def _in_chains(letters: Array, table: Array, out: Array) -> None:
    """The tensors are left-canonical. In sorted order, strings share their first contractions."""
    n_states, n_sites = len(table), letters.shape[1]
    bond = round((table.shape[1] / n_sites / 2) ** 0.5)
    padded = table.reshape(n_states, n_sites, bond, 2, bond)
    sizes = [1, *(bond - np.flip(padded.any((0, 2, 3)), 1).argmax(1))]
    tensors = [padded[:, k, : sizes[k], :, : sizes[k + 1]].copy() for k in range(n_sites)]
    bras = [t.reshape(n_states, -1, t.shape[3]).conj().swapaxes(1, 2) for t in tensors]
    rights = [np.ones((n_states, 1, 1))]
    for tensor in reversed(tensors):
        half = (tensor @ rights[-1].swapaxes(1, 2)[:, None]).reshape(n_states, tensor.shape[1], -1)
        rights.append(tensor.reshape(half.shape).conj() @ half.swapaxes(1, 2))
    rights.reverse()
    # Y is i times a real matrix, so real states need no complex numbers.
    real = (_MATRICES * np.array([1, 1, 1, -1j])[:, None, None]).real
    lefts: dict[int, Array] = {}
    previous = np.full(n_sites, 4)
    for term in np.lexsort(letters.T[::-1]):
        string, sites = letters[term], np.flatnonzero(letters[term])
        if not len(sites):
            out[term] = 1
            continue
        differing = np.append(np.flatnonzero(string != previous), n_sites)[0]
        lefts = {site: left for site, left in lefts.items() if site <= differing}
        lefts.setdefault(sites[0], np.eye(sizes[sites[0]]))
        for site in range(max(lefts), sites[-1] + 1):
            ket = real[string[site]] @ tensors[site] if string[site] else tensors[site]
            half = lefts[site] @ ket.reshape(n_states, sizes[site], -1)
            lefts[site + 1] = bras[site] @ half.reshape(n_states, -1, sizes[site + 1])
        value = (lefts[sites[-1] + 1] * rights[sites[-1] + 1]).sum((1, 2))
        out[term], previous = (1j ** np.count_nonzero(string == 3) * value).real, string
