"""Product states as inputs. A string's expectation is a product of Bloch vectors' components.

Strings that begin alike share that part of the product, as the nodes of a tree. Component
3w + k of the Bloch vectors is that of X, Z or Y on wire w.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..compiling import kernel
from .circuit import Angles, Part
from .discovery import Found, Turns
from .gates import Damping, Rotation
from .lanes import WIDTH, as_item, at, put
from .replay import turn, turn_back

Array = np.ndarray

# For a rotation about X, Y and Z: the component that turns, and the one that it turns towards.
_TURNED = {1: (2, 1), 2: (1, 0), 3: (0, 2)}


class Tree(NamedTuple):
    """A node is a row (parent, component, slot), whose component counts along `components`."""

    nodes: Array
    components: Array


class Products:
    """The gates that make each wire's state from |0⟩."""

    def __init__(self, leading: Sequence[Rotation | Damping], n_wires: int) -> None:
        sources: list[Rotation | float] = []
        steps, pairs, singles = list[tuple](), list[list](), list[int]()
        for piece in leading:
            first = 3 * piece.wires[0]
            if isinstance(piece, Rotation):
                sources.append(piece)
                pairs.append([first + k for k in _TURNED[piece.word]])
                steps.append((len(steps), len(pairs), len(singles)))
                continue
            for k, letter in enumerate((1, 3, 2)):
                sources.append(piece.factors[letter])
                singles.append(first + k)
                steps.append((len(steps), len(pairs), len(singles)))
        self.angles = Angles(sources)
        self.turns = Turns(
            np.array(steps, np.int64).reshape(-1, 3),
            np.array(pairs, np.uint32).reshape(-1, 2),
            np.array(singles, np.uint32),
        )
        #: Whether a component can be other than 0, at any angles.
        self._is_possible = possible = np.tile([False, True, False], n_wires)
        rotations = [k for k, each in enumerate(sources) if isinstance(each, Rotation)]
        for k, pair in zip(rotations, pairs, strict=True):
            has_cos, has_sin = self.angles.varies[k] | (
                np.array([self.angles.cos[k], self.angles.sin[k]]) != 0
            )
            possible[pair] = possible[pair] & has_cos | possible[pair[::-1]] & has_sin

    def ending(self, part: Part, found: Found) -> Tree:
        components = (3 * part.wires[:, None] + np.arange(3)).ravel()
        is_possible, size = self._is_possible[components], len(found.alive) + 64
        while True:
            nodes = np.zeros((size, 3), np.uint32)
            table = np.zeros(2 << size.bit_length(), np.int32)
            if count := _grow(found.strings, found.alive, is_possible, nodes, table):
                return Tree(nodes[:count].copy(), components)
            size *= 4

    def inputs(self, shared: Array, batched: Array, initial: Array) -> "BlochVectors":
        return BlochVectors(self, len(self._is_possible), shared, batched)


class BlochVectors:
    """The product states of one call. `batched` comes as blocks of lanes."""

    def __init__(self, gates: Products, n_components: int, shared: Array, batched: Array) -> None:
        self._gates, self._n_blocks = gates, len(batched)
        self._tables = [each.reshape(-1, WIDTH) for each in gates.angles.of_rows(shared, batched)]
        self._vectors = np.zeros((len(batched), n_components, WIDTH))
        self._vectors[:, 1::3] = 1
        self._saved = np.empty((len(batched) * len(gates.turns.singles) + 2, WIDTH))
        unused = np.empty((len(gates.angles), WIDTH))
        flat = self._vectors.reshape(-1, WIDTH)
        turn(*gates.turns, len(batched), *self._tables, flat, self._saved, unused)

    @property
    def content(self) -> Sequence[Array]:
        return self._tables

    def read(self, tree: Tree, values: Array, blocks: slice) -> Array:
        """Σ value × expectation over the terms, for each lane of `blocks`."""
        vectors, products = self._vectors[blocks], np.empty((len(tree.nodes), WIDTH))
        out = np.empty((len(vectors), WIDTH))
        _read(*tree, values, vectors.reshape(-1, WIDTH), products, out)
        return out

    def pull(
        self, tree: Tree, values: Array, blocks: slice, d_out: Array, d_state: Array | None
    ) -> tuple[Array, Array | None]:
        """The cotangent of `values`, and what `add` takes if there is a `d_state`."""
        vectors, d_values = self._vectors[blocks].reshape(-1, WIDTH), np.zeros(values.shape)
        products, tails = np.empty((2, len(tree.nodes), WIDTH))
        d_own = np.zeros((0 if d_state is None else len(d_out), len(tree.components), WIDTH))
        _pull(*tree, values, vectors, products, tails, d_out, d_values, d_own.reshape(-1, WIDTH))
        return d_values, d_own

    def new_cotangent(self, needed: Sequence[bool]) -> Array | None:
        angles = self._gates.angles
        is_needed = (needed[0] and angles.is_shared) or (needed[1] and angles.is_batched)
        return np.zeros(self._vectors.shape) if is_needed else None

    def pull_angles(self, d_state: Array) -> tuple[Angles, Array]:
        """The angles of the gates, and their cotangents as blocks of lanes."""
        vectors, d_angles = self._vectors.reshape(-1, WIDTH).copy(), np.zeros(self._tables[0].shape)
        arrays = *self._tables, vectors, self._saved, d_state.reshape(-1, WIDTH), d_angles
        turn_back(*self._gates.turns, self._n_blocks, *arrays)
        return self._gates.angles, d_angles.reshape(self._n_blocks, -1, WIDTH)


@kernel
def _grow(strings: Array, slots: Array, is_possible: Array, nodes: Array, table: Array) -> int:
    """The number of nodes, or 0 if they don't fit. Terms that are sure to give 0 are left out."""
    count, wrap = 1, len(table) - 1
    for term in range(len(slots)):
        node, counts = 0, True
        for is_entering in range(2):
            for word in range(strings.shape[1]):
                rest = strings[term, word]
                while rest and counts:
                    shift = trailing_zeros(rest) & 62
                    component = 3 * (32 * word + shift // 2) + (rest >> shift & 3) - 1
                    rest &= ~(3 << shift)
                    counts = is_possible[component]
                    if not is_entering:
                        continue
                    place = (node * 0x2545F491 + component * 0x9E3779B1) >> 7 & wrap
                    child: Any = np.int64(table[place])
                    while child and (nodes[child, 0] != node or nodes[child, 1] != component):
                        place = (place + 1) & wrap
                        child = np.int64(table[place])
                    if not child:
                        if count == len(nodes):
                            return 0
                        child, count = count, count + 1
                        table[place], nodes[child, 0], nodes[child, 1] = child, node, component
                    node = child
        if counts:
            nodes[node, 2] = slots[term]
    return count


@kernel
def _read(
    nodes: Array, components: Array, values: Array, vectors: Array, products: Array, out: Array
) -> None:
    put(products, 0, 1.0)
    for block in range(len(out)):
        first, total = block * (len(vectors) // len(out)), as_item(out, 0.0)
        for node in range(np.uint64(1), np.uint64(len(nodes))):
            product = at(products, nodes[node, 0]) * at(vectors, first + components[nodes[node, 1]])
            put(products, node, product)
            total = total + product * at(values, nodes[node, 2])
        put(out, block, total)


@kernel
def _pull(
    nodes: Array,
    components: Array,
    values: Array,
    vectors: Array,
    products: Array,
    tails: Array,
    d_out: Array,
    d_values: Array,
    d_vectors: Array,
) -> None:
    """A node's tail is its subtree's sum, without the factors up to it."""
    for block in range(len(d_out)):
        first = block * (len(vectors) // len(d_out))
        put(products, 0, at(d_out, block))
        put(tails, 0, 0.0)
        for node in range(np.uint64(1), np.uint64(len(nodes))):
            product = at(products, nodes[node, 0]) * at(vectors, first + components[nodes[node, 1]])
            put(products, node, product)
            slot = nodes[node, 2]
            put(d_values, slot, at(d_values, slot) + as_item(d_values, product))
            if len(d_vectors):
                put(tails, node, at(values, slot))
        for back in range(len(nodes) - 1 if len(d_vectors) else 0):
            later = np.uint64(len(nodes) - 1 - back)
            parent, component, tail = nodes[later, 0], nodes[later, 1], at(tails, later)
            own = block * len(components) + component
            put(d_vectors, own, at(d_vectors, own) + at(products, parent) * tail)
            factor = at(vectors, first + components[component])
            put(tails, parent, at(tails, parent) + tail * factor)
