"""Recording a function's arithmetic as it runs.

torch reports every call to a mode, and NumPy arrays are replaced by symbols that report their own.
A value that gets out into Python, as for a branch, spoils the recording instead of being frozen.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import wraps
from threading import RLock
from typing import Any, NoReturn, TypeVar

import autograd.numpy as anp
import numpy as np
import pennylane as qml

from ...states import States
from .graph import Graph, Node, UntraceableError, map_leaves, nodes_in
from .symbols import StatesSymbol, Symbol

Function = TypeVar("Function", bound=Callable[..., Any])

_recorder: ContextVar["Recorder | None"] = ContextVar("recorder", default=None)
_lock = RLock()


class Recorder:
    def __init__(self) -> None:
        self.graph = Graph()
        self._tensors: dict[int, Node] = {}
        self._tensor_type = getattr(sys.modules.get("torch"), "Tensor", ())
        self.is_paused = False
        self.refusal: str | None = None

    def input(self, example: Any) -> Any:
        self.graph.inputs.append(node := Node(example))
        return self._stand_in(node)

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any, **kind: bool) -> Any:
        """Make the call on the examples, and record it."""
        node = Node(None, function, self.lift(tuple(args)), self.lift(dict(kwargs)), **kind)
        args, kwargs = map_leaves(_example, (node.args, node.kwargs))
        with self.paused():
            node.example = function(*args, **kwargs)
        return self.add(node)

    def add(self, node: Node) -> Any:
        """Record a call that has been made, and return what stands for its result."""
        sources = nodes_in((node.args, node.kwargs))
        node.is_constant = not node.is_opaque and all(source.is_constant for source in sources)
        self.graph.nodes.append(node)
        result = node.example
        if not isinstance(result, tuple | list):
            return self._stand_in(node)
        parts = [self.add(Node(each, _item, (node, k))) for k, each in enumerate(result)]
        return getattr(result, "_make", type(result))(parts)

    def spoil(self, reason: str) -> None:
        """Give the recording up, but let the function finish. Compiled code prints our errors."""
        self.refusal = self.refusal or reason

    def refuse(self, reason: str) -> NoReturn:
        """Give the recording up, even if the function catches the error and goes on."""
        self.spoil(reason)
        raise UntraceableError(reason)

    def lift(self, tree: Any) -> Any:
        """`tree` with nodes in place of what stands for them."""
        return map_leaves(self._lift, tree)

    def _lift(self, leaf: Any) -> Any:
        if isinstance(leaf, Symbol | StatesSymbol):
            return leaf.node
        if isinstance(leaf, self._tensor_type):
            if id(leaf) not in self._tensors:
                self.graph.captured.append(node := Node(leaf))
                self._tensors[id(leaf)] = node
            return self._tensors[id(leaf)]
        if isinstance(leaf, np.ndarray) and leaf.dtype == object:
            # What np.array makes of symbols.
            return self.call(anp.array, [leaf.tolist()], {}).node
        return leaf

    def _stand_in(self, node: Node) -> Any:
        if isinstance(node.example, self._tensor_type):
            self._tensors[id(node.example)] = node
        elif isinstance(node.example, States):
            return StatesSymbol(node)
        elif isinstance(node.example, np.ndarray | np.generic | float | complex):
            return Symbol(node, self)
        return node.example

    def is_abstract(self, value: Any) -> bool:
        if isinstance(value, self._tensor_type):
            return self.graph.mutates or not self._lift(value).is_constant
        return isinstance(value, Symbol)

    @contextmanager
    def paused(self) -> Iterator[None]:
        was_paused, self.is_paused = self.is_paused, True
        try:
            yield
        finally:
            self.is_paused = was_paused


def record(function: Callable[..., Any], examples: Sequence[Any]) -> Graph:
    recorder, is_abstract = Recorder(), qml.math.is_abstract

    def is_hidden(tensor: Any, like: str | None = None) -> bool:
        return (is_recording() and recorder.is_abstract(tensor)) or is_abstract(tensor, like)

    with _lock, ExitStack() as stack:
        # PennyLane skips its checks of values that are abstract, but knows only of JAX's.
        qml.math.is_abstract = is_hidden
        stack.callback(setattr, qml.math, "is_abstract", is_abstract)
        stack.callback(_recorder.reset, _recorder.set(recorder))
        inputs = [recorder.input(example) for example in examples]
        if "torch" in sys.modules:
            from .tensors import TensorRecording

            stack.enter_context(TensorRecording(recorder))
        try:
            recorder.graph.output = recorder.lift(function(*inputs))
        except Exception:
            if not recorder.refusal:
                raise
    if recorder.refusal:
        raise UntraceableError(recorder.refusal)
    return recorder.graph


def is_recording() -> bool:
    return (recorder := _recorder.get()) is not None and not recorder.is_paused


def refuse(reason: str) -> None:
    """Give up the recording that is under way, if there is one."""
    if (recorder := _recorder.get()) and not recorder.is_paused:
        recorder.refuse(reason)


def opaque(function: Function) -> Function:
    """Record each call of `function` as one step. Inside it, values may be looked at."""

    @wraps(function)
    def recorded(*args: Any, **kwargs: Any) -> Any:
        if (recorder := _recorder.get()) is None or recorder.is_paused:
            return function(*args, **kwargs)
        return recorder.call(function, args, kwargs, is_opaque=True)

    return recorded  # type: ignore[return-value]


def guard(holds: Callable[..., Any], *args: Any) -> None:
    """While recording, assume ``holds(*args)``. A replay on values that fail it is given up."""

    def check(*values: Any) -> None:
        if not holds(*values):
            raise ValueError(f"the values fail {holds.__name__}")

    if (recorder := _recorder.get()) and not recorder.is_paused:
        recorder.graph.nodes.append(Node(None, check, recorder.lift(args), is_opaque=True))


def _example(leaf: Any) -> Any:
    return leaf.example if isinstance(leaf, Node) else leaf


def _item(values: Sequence[Any], index: int) -> Any:
    return values[index]
