"""What stands for NumPy arrays and `States` while a function is recorded.

Calls are recorded as autograd's versions of NumPy's functions, so a replay can be differentiated.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import autograd.numpy as anp
import autoray
import numpy as np

from ...states import States
from .graph import Node, Recording, UntraceableError, map_leaves, nodes_in

_READS_VALUE = "it reads the value of an array, as a branch or float() does"
_ABOUT_SHAPES = {np.shape, np.ndim, np.size, np.iscomplexobj, np.isrealobj, np.result_type}
_OPERATORS = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
}
_METHODS = {
    *("all", "any", "clip", "conj", "conjugate", "copy", "cumsum", "dot", "max", "mean", "min"),
    *("prod", "ravel", "repeat", "round", "squeeze", "std", "sum", "swapaxes", "take", "var"),
}


class Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """An array that records what NumPy does with it, and doesn't tell its values."""

    def __init__(self, node: Node, recorder: Recording) -> None:
        self.node, self._recorder = node, recorder
        example = np.asarray(node.example)
        self.shape, self.ndim, self.size = example.shape, example.ndim, example.size
        self.dtype = example.dtype

    def _call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = self._recorder.call(function, args, kwargs)
        is_followed = isinstance(result, Symbol | tuple | list) or hasattr(result, "grad_fn")
        return result if is_followed else self._refuse()

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        (target,) = kwargs.pop("out", (None,))
        if method != "__call__" or not (target is None or (target is self and self._is_unshared())):
            self._recorder.refuse(f"it uses np.{ufunc.__name__}.{method}, or writes into an array")
        function = getattr(anp, ufunc.__name__)
        if ufunc in _OPERATORS and any(hasattr(each, "grad_fn") for each in args):
            function = _OPERATORS[ufunc]  # A number times a tensor is torch's work.
        result = self._call(function, *args, **kwargs)
        if target is None or not isinstance(self.node.example, np.ndarray):
            return result
        self.node = result.astype(self.dtype).node  # Every name for this array sees x += 1.
        return self

    def _is_unshared(self) -> bool:
        """Whether it is a number, or a new array that has no view yet."""
        if not isinstance(example := self.node.example, np.ndarray):
            return True
        is_newest = self._recorder.graph.nodes[-1:] == [self.node]
        is_argument = any(example is source.example for source in nodes_in(self.node.args))
        return is_newest and example.base is None and not is_argument

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if function in _ABOUT_SHAPES:
            return function(*map_leaves(_example, args), **kwargs)
        module = {"numpy": anp, "numpy.linalg": anp.linalg}[function.__module__]
        return self._call(getattr(module, function.__name__), *args, **kwargs)

    def __getitem__(self, index: Any) -> Any:
        return self._call(operator.getitem, self, index)

    def __len__(self) -> int:
        return len(self.node.example)

    def __iter__(self) -> Iterator[Any]:
        return (self[k] for k in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        if name in ("T", "real", "imag"):
            return self._call(anp.transpose if name == "T" else getattr(anp, name), self)
        if name in _METHODS or name == "flatten":
            function = anp.ravel if name == "flatten" else getattr(anp, name)
            return lambda *args, **kwargs: self._call(function, self, *args, **kwargs)
        raise AttributeError(f"a traced array has no attribute {name!r}")

    def reshape(self, *shape: Any) -> Any:
        return self._call(anp.reshape, self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        return self._call(anp.transpose, self, axes[0] if len(axes) == 1 else axes or None)

    def astype(self, dtype: Any, *, copy: bool = True, **_: Any) -> Any:
        if dtype != self.dtype:
            return self._call(_astype, self, dtype)
        return Symbol(self.node, self._recorder) if copy else self

    def view(self, kind: Any) -> Any:
        return self if kind is np.ndarray else self._refuse()

    def _refuse(self, *_: Any) -> NoReturn:
        self._recorder.refuse(_READS_VALUE)

    def _read(self) -> Any:
        self._recorder.spoil(_READS_VALUE)
        return self.node.example

    def __float__(self) -> float:
        return float(self._read())

    def __complex__(self) -> complex:
        return complex(self._read())

    def __index__(self) -> int:
        return operator.index(self._read())

    __bool__ = __int__ = item = tolist = _refuse
    __hash__ = object.__hash__


class StatesSymbol(States):
    """A batch of states that tells its size and nothing else."""

    def __init__(self, node: Node) -> None:
        self.node = node

    @property
    def n_qubits(self) -> int:
        return self.node.example.n_qubits

    def __len__(self) -> int:
        return len(self.node.example)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise UntraceableError("it reads the amplitudes or the origin of a batch of states")


def _example(leaf: Any) -> Any:
    return leaf.node.example if isinstance(leaf, Symbol) else leaf


def _astype(values: Any, dtype: Any) -> Any:
    return (values + np.zeros((), np.int8)).astype(dtype)


autoray.register_backend(Symbol, "numpy")
