"""The calls that a function made on its arrays, and making them again on others."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NoReturn, Protocol


class UntraceableError(Exception):
    """A function does something that a recording of its arithmetic would not repeat."""


@dataclass(eq=False)
class Node:
    """A call, whose arguments may hold other nodes. An input of the graph has no `function`."""

    example: Any
    function: Callable[..., Any] | None = None
    args: tuple = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    #: Nothing that it was computed from can change.
    is_constant: bool = False
    #: It is made even if nothing uses its result, whose shape may vary.
    is_opaque: bool = False


@dataclass
class Graph:
    """`captured` are tensors from outside the function. Each replay reads them as they are then."""

    inputs: list[Node] = field(default_factory=list)
    captured: list[Node] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    output: Any = None
    #: Some call wrote into a tensor, so no call can be moved or left out.
    mutates: bool = False


class Recording(Protocol):
    """What symbols and torch's calls report to."""

    graph: Graph
    is_paused: bool

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any: ...
    def add(self, node: Node) -> Any: ...
    def lift(self, tree: Any) -> Any: ...
    def spoil(self, reason: str) -> None: ...
    def refuse(self, reason: str) -> NoReturn: ...


def name_of(function: Callable[..., Any]) -> str:
    """A property reaches a mode as the ``__get__`` of its descriptor."""
    name = getattr(function, "__name__", "?")
    return getattr(function.__self__, "__name__", name) if name == "__get__" else name  # type: ignore[attr-defined]


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """`tree` with `function` applied to all that is not a tuple, a list, a dict or a slice."""
    kind = type(tree)
    if kind is tuple or kind is list:
        return kind([map_leaves(function, each) for each in tree])
    if kind is dict:
        return {key: map_leaves(function, each) for key, each in tree.items()}
    if kind is slice:
        return slice(*map_leaves(function, (tree.start, tree.stop, tree.step)))
    if isinstance(tree, tuple) and hasattr(tree, "_make"):
        return tree._make(map_leaves(function, tuple(tree)))
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def nodes_in(tree: Any) -> Iterator[Node]:
    return (leaf for leaf in leaves(tree) if isinstance(leaf, Node))


class Replay:
    """A graph as a function of its inputs. It keeps none of the examples."""

    def __init__(self, graph: Graph) -> None:
        nodes = graph.nodes if graph.mutates else _live_nodes(graph)
        self._captured = [node.example for node in graph.captured]
        self._slots = {node: k for k, node in enumerate([*graph.inputs, *graph.captured, *nodes])}
        self._steps: list[tuple[Any, ...]] = [
            (
                node.function,
                self._reader(node.args),
                self._reader(node.kwargs) if node.kwargs else None,
                None if node.is_opaque else getattr(node.example, "shape", None),
            )
            for node in nodes
        ]
        self._output = self._reader(graph.output)
        del self._slots

    def __call__(self, *inputs: Any) -> Any:
        values = [*inputs, *self._captured]
        for function, args, kwargs, shape in self._steps:
            value = function(*args(values), **kwargs(values)) if kwargs else function(*args(values))
            if shape is not None and getattr(value, "shape", ()) != shape:
                raise UntraceableError("the shape of an array depends on the values of another")
            values.append(value)
        return self._output(values)

    def _reader(self, tree: Any) -> Callable[[list[Any]], Any]:
        """A function that fills `tree` from the values of the nodes."""
        if isinstance(tree, Node) and tree in self._slots:
            return itemgetter(self._slots[tree])
        if not any(node in self._slots for node in nodes_in(tree)):
            constant = map_leaves(lambda x: x.example if isinstance(x, Node) else x, tree)
            return lambda _: constant
        if type(tree) in (tuple, list):
            kind, parts = type(tree), [self._reader(each) for each in tree]
            return lambda values: kind([part(values) for part in parts])
        readers = map_leaves(self._reader, tree)
        return lambda values: map_leaves(lambda read: read(values), readers)


def _may_change_shape(node: Node) -> bool:
    """Whether values may decide its shape, which the function may have used without its entries."""
    dtypes = [getattr(each.example, "dtype", "") for each in (node, *nodes_in(node.args))]
    has_positions = any("int" in str(dtype) or "bool" in str(dtype) for dtype in dtypes)
    return has_positions or getattr(node.function, "__name__", "").startswith("unique")


def _live_nodes(graph: Graph) -> Sequence[Node]:
    live = set(nodes_in(graph.output))
    for node in reversed(graph.nodes):
        if node.is_opaque or node in live or _may_change_shape(node):
            live.update([node], nodes_in((node.args, node.kwargs)))
    return [node for node in graph.nodes if node in live and not node.is_constant]
