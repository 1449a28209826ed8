"""The two-wire blocks of a convolution."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import pennylane as qml
from pennylane.typing import TensorLike

from .._checks import check_count


@dataclass(frozen=True)
class Block:
    """A quantum function ``function(weights, wires)`` that takes `n_weights` weights.

    Read a weight as ``weights[..., k]``, so that the block works on batches of weights too.

    >>> def my_block(weights, wires):
    ...     qml.RY(weights[..., 0], wires[0])
    ...     qml.CRX(weights[..., 1], wires)
    >>> qg.templates.QCNN.shape(8, block=qg.templates.Block(my_block, 2))
    (12,)
    """

    function: Callable[[TensorLike, Sequence[Hashable]], Any]
    n_weights: int

    def __post_init__(self) -> None:
        check_count("n_weights", self.n_weights)

    def __call__(self, weights: TensorLike, wires: Sequence[Hashable]) -> None:
        if qml.math.ndim(weights) == 2:
            weights = _BatchedWeights(weights)
        self.function(weights, list(wires))


class _BatchedWeights:
    """A batch of weights in which ``weights[k]`` is still weight k, and not sample k."""

    def __init__(self, weights: TensorLike) -> None:
        self._weights = weights

    def __len__(self) -> int:
        return qml.math.shape(self._weights)[-1]

    def __iter__(self) -> Iterator[TensorLike]:
        return (self[k] for k in range(len(self)))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "a block that gets a batch of weights must index them before it computes with them. "
            "Write weights[..., k] for one of them, or weights[..., :] for all."
        )

    def __getitem__(self, index: Any) -> Any:
        picked = self._weights[index if isinstance(index, tuple) else (..., index)]
        return _BatchedWeights(picked) if isinstance(index, slice) else picked


def rotate(weights: TensorLike, start: int, wires: Sequence[Hashable]) -> None:
    """A ``Rot`` on each wire, with three weights each from `start` on."""
    for position, wire in enumerate(wires):
        qml.Rot(*(weights[..., start + 3 * position + k] for k in range(3)), wires=wire)


def _ising(weights: TensorLike, wires: Sequence[Hashable]) -> None:
    rotate(weights, 0, wires)
    qml.IsingZZ(weights[..., 6], wires)
    rotate(weights, 7, wires)


def _general(weights: TensorLike, wires: Sequence[Hashable]) -> None:
    rotate(weights, 0, wires)
    for k, gate in enumerate([qml.IsingXX, qml.IsingYY, qml.IsingZZ]):
        gate(weights[..., 6 + k], wires)
    rotate(weights, 9, wires)


BLOCKS = {"ising": Block(_ising, 13), "general": Block(_general, 15)}


def find_block(block: "str | Block") -> Block:
    if isinstance(block, Block):
        return block
    if isinstance(block, str) and block in BLOCKS:
        return BLOCKS[block]
    raise ValueError(
        f"block must be 'ising', 'general' or a Block, but got {block!r}. "
        "Wrap your own quantum function as Block(function, n_weights)."
    )
