"""Making the calls of a recording on every row of a batch.

Each call is mapped by itself, so no row can reach another's results. Indexing and elementwise
arithmetic take the batch whole. Any other call goes through ``torch.vmap``, or a loop for NumPy.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .graph import Graph, Node, UntraceableError, map_leaves, name_of, nodes_in
from .recording import opaque

_ELEMENTWISE = {
    *("add", "sub", "mul", "div", "truediv", "pow", "neg", "__rsub__", "__rdiv__", "__rpow__"),
    *("abs", "sqrt", "square", "exp", "log", "sin", "cos", "tan", "tanh", "sigmoid"),
    *("asin", "acos", "atan", "arcsin", "arccos", "arctan"),
}


def map_over(graph: Graph, rows: Any) -> dict[Node, Any]:
    """The values, with rows first, of the nodes that depend on the graph's one input."""
    if graph.mutates or any(node.is_opaque for node in graph.nodes):
        raise UntraceableError("it writes into an array, draws random numbers or runs a circuit")
    values = {graph.inputs[0]: rows}
    for node in graph.nodes:
        if any(source in values for source in nodes_in((node.args, node.kwargs))):
            value = values[node] = _mapped(node, values)
            if hasattr(node.example, "shape") and value.shape[1:] != node.example.shape:
                raise UntraceableError("the shape of an array depends on the row")
    return values


def _mapped(node: Node, values: dict[Node, Any]) -> Any:
    function: Any = node.function
    name, (first, *rest) = name_of(function), node.args or (None,)
    if isinstance(first, Node) and first in values and not node.kwargs:
        if name == "_item":
            return values[first][rest[0]]
        if name == "unbind" and rest in ([], [0]):
            return values[first].unbind(1)
        if name in ("getitem", "__getitem__") and _is_basic(index := np.index_exp[rest[0]]):
            return values[first][:, *index]
    if _is_elementwise(node, name):
        return function(*(_operand(each, node.example, values) for each in node.args))
    sources = list(dict.fromkeys(nodes_in((node.args, node.kwargs))))
    axes = tuple(0 if source in values else None for source in sources)
    operands = (values.get(source, source.example) for source in sources)
    return _row_by_row(partial(_call, node, sources), axes, *operands)


def _is_basic(index: tuple) -> bool:
    parts = (p for i in index for p in ((i.start, i.stop, i.step) if type(i) is slice else (i,)))
    return all(p is None or p is ... or type(p) is int or isinstance(p, np.integer) for p in parts)


def _is_elementwise(node: Node, name: str) -> bool:
    if node.kwargs or not hasattr(node.example, "shape"):
        return False
    if any(isinstance(each, tuple | list) for each in node.args):
        return False
    if hasattr(node.example, "grad_fn"):
        return name in _ELEMENTWISE and node.example.is_floating_point()
    return isinstance(ufunc := getattr(np, name, None), np.ufunc) and ufunc.signature is None


def _operand(operand: Any, result: Any, values: dict[Node, Any]) -> Any:
    """With axes of length 1 after the rows', so that it broadcasts as one row's value did."""
    if not isinstance(operand, Node):
        return operand
    if operand not in values:
        return operand.example
    value = values[operand]
    if hasattr(result, "grad_fn"):
        # torch promotes a scalar by other rules than a column of them.
        value = sys.modules["torch"].as_tensor(value).to(result.dtype)
    missing = 1 + result.ndim - value.ndim
    return value[:, *[None] * missing] if missing else value


def _call(node: Node, sources: list[Node], *operands: Any) -> Any:
    given = dict(zip(sources, operands, strict=True))
    tree = node.args, node.kwargs
    args, kwargs = map_leaves(lambda x: given[x] if isinstance(x, Node) else x, tree)
    return node.function(*args, **kwargs)  # type: ignore[misc]


@opaque
def _row_by_row(function: Callable, axes: Sequence[int | None], *operands: Any) -> Any:
    batch = operands[axes.index(0)]
    if hasattr(batch, "grad_fn"):
        return sys.modules["torch"].vmap(function, tuple(axes))(*operands)
    results = [
        function(*(x if axis is None else x[k] for x, axis in zip(operands, axes, strict=True)))
        for k in range(len(batch))
    ]
    if isinstance(results[0], tuple | list):
        return [np.stack(column) for column in zip(*results, strict=True)]
    return np.stack(results)
