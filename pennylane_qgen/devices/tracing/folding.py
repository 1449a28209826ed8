"""Letting the kernels do a circuit's indexing.

A circuit written gate by gate picks each angle out of its arguments with a call of its own. Those
calls are made once more on arrays of positions, which shows where each angle came from. The
simulation then takes the arguments whole.
"""

import math
import sys
from typing import Any

import numpy as np

from ...simulators.bridges import Call, simulate
from ...simulators.tracing.graph import Graph, Node, name_of, nodes_in

# They only move the entries of their first argument.
_MOVES = {
    *("getitem", "__getitem__", "_item", "select", "unbind", "split", "chunk", "take"),
    *("reshape", "flatten", "ravel", "squeeze", "unsqueeze", "expand_dims"),
    *("transpose", "permute", "swapaxes", "moveaxis", "t", "T"),
}


def fold_indexing(graph: Graph) -> None:
    origins: dict[Node, tuple[Node, Any]] = {}
    for node in [] if graph.mutates else graph.nodes:
        if node.function is simulate.__wrapped__:  # type: ignore[attr-defined]
            node.args = _folded(origins, *node.args)
        elif _only_moves(node):
            source, positions = _origin(origins, node.args[0])
            origins[node] = source, node.function(positions, *node.args[1:], **node.kwargs)  # type: ignore[misc]


def _only_moves(node: Node) -> bool:
    if node.is_constant or not (node.function and node.args and name_of(node.function) in _MOVES):
        return False
    first = node.args[0]
    if not isinstance(first, Node) or any(nodes_in((node.args[1:], node.kwargs))):
        return False
    return hasattr(first.example, "shape") or _only_moves(first)


def _origin(origins: dict[Node, tuple[Node, Any]], node: Node) -> tuple[Node, Any]:
    """The array that the entries of `node` were picked from, and their positions in it."""
    if node not in origins:
        shape = np.shape(node.example)
        positions = np.arange(math.prod(shape)).reshape(shape)
        is_torch = hasattr(node.example, "new_tensor")
        origins[node] = node, sys.modules["torch"].from_numpy(positions) if is_torch else positions
    return origins[node]


def _folded(origins: dict[Node, tuple[Node, Any]], call: Call, initial: Any, *operands: Any) -> Any:
    starts: dict[tuple[Node, bool], int] = {}
    sizes: list[int] = []
    entries: list[int] = []
    for operand, is_batched in zip(operands, call.batched, strict=True):
        if not isinstance(operand, Node):
            operand = Node(np.array(operand), is_constant=True)
        n_rows = call.n_samples if is_batched else 1
        source, picked = _origin(origins, operand)
        size, remainder = divmod(math.prod(np.shape(source.example)), n_rows)
        positions = np.asarray(picked).reshape(n_rows, -1) - size * np.arange(n_rows)[:, None]
        if remainder or (positions != positions[0]).any():
            # The samples don't each read the same places of a row of their own.
            source, size, positions = operand, positions.shape[1], np.arange(positions.shape[1])
        if (source, is_batched) not in starts:
            starts[source, is_batched] = sum(sizes)
            sizes.append(size)
        entries += (starts[source, is_batched] + np.atleast_2d(positions)[0]).tolist()
    sources, batched = zip(*starts, strict=True) if starts else ((), ())
    routine = call.routine.reading(entries, sizes)
    return Call(routine, batched, call.batch_size, call.interface), initial, *sources
