"""A quantum convolutional neural network for qubits on a two-dimensional grid."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.typing import TensorLike
from pennylane.wires import Wires

from .._checks import check_count
from .template import Template, check_weights, recorded


class GridQCNN(Template):
    """Convolution and pooling on a grid, level after level. Each level halves both sides.

    A convolution is ``RY`` on each active wire, ``IsingZZ`` between neighbours in a row or a
    column, and ``RX`` on each. Pooling splits the active wires into cells of 2×2. The top left
    wire of a cell gets a ``CRY`` from each of the others, and only it stays active.

    Args:
        weights: One flat array of ``shape()``, or a batch of them.
        wires: The grid's wires, row after row.
        grid: The numbers of rows and of columns.
        levels: The default is as many as leave one wire.
        depth: The number of convolutions a level.
        shared: Whether a level's gates share their weights across the grid. A convolution then has
            four, and pooling up to three.

    >>> GridQCNN = qg.templates.GridQCNN
    >>> @qml.qnode(qml.device("qgen.pauli"))
    ... def circuit(image, weights):
    ...     qml.AngleEmbedding(image, range(64), "Y")
    ...     GridQCNN(weights, range(64), (8, 8))
    ...     return qml.expval(qml.Z(0))
    >>> GridQCNN.shape((8, 8))
    (21,)
    >>> float(circuit(np.full(64, np.pi / 3), np.zeros(21)).round(6))
    0.5
    >>> GridQCNN.output_wires(range(64), (8, 8), levels=2)
    [0, 4, 32, 36]
    """

    num_params = 1
    ndim_params = (1,)

    def __init__(
        self,
        weights: TensorLike,
        wires: Any,
        grid: tuple[int, int],
        *,
        levels: int | None = None,
        depth: int = 1,
        shared: bool = True,
    ) -> None:
        options: dict[str, Any] = {"levels": levels, "depth": depth, "shared": shared}
        weights = check_weights("GridQCNN", weights, self.shape(grid, **options))
        super().__init__(weights, wires=_checked(wires, grid), grid=tuple(grid), **options)

    @staticmethod
    def shape(grid: tuple[int, int], **options: Any) -> tuple[int]:
        """The shape of the weights, for the constructor's keyword options."""
        return (1 + max(gate.weight for gate in _gates(grid, **options)),)

    @staticmethod
    def output_wires(
        wires: Any, grid: tuple[int, int], levels: int | None = None
    ) -> list[Hashable]:
        """The wires that are still active at the end, row after row."""
        last, wires = _active(grid, levels)[-1], _checked(wires, grid)
        return [wires[position] for position in last.ravel().tolist()]

    @property
    def has_fixed_layout(self) -> bool:
        return True

    @staticmethod
    def compute_decomposition(weights: TensorLike, wires: Wires, **options: Any) -> list[Operator]:
        def circuit() -> None:
            for kind, positions, weight in _gates(**options):
                kind(weights[..., weight], [wires[position] for position in positions])

        return recorded(circuit)


class _Gate(NamedTuple):
    kind: type[Operator]
    positions: tuple[int, ...]
    weight: int


def _checked(wires: Any, grid: tuple[int, int]) -> Wires:
    if len(wires := Wires(wires)) != grid[0] * grid[1]:
        raise ValueError(f"a grid of {grid} needs {grid[0] * grid[1]} wires, but got {len(wires)}.")
    return wires


def _active(grid: tuple[int, int], levels: int | None) -> list[np.ndarray]:
    """The positions that are active before each level, and after the last."""
    if np.shape(grid) != (2,):
        raise ValueError(f"grid must be a pair (rows, columns), but got {grid!r}.")
    rows, columns = (check_count("a side of grid", side) for side in grid)
    check_count("the number of wires", rows * columns, 2)
    most = (max(rows, columns) - 1).bit_length()
    if levels is not None and check_count("levels", levels) > most:
        raise ValueError(f"a grid of {tuple(grid)} has at most {most} levels, but got {levels}.")
    positions = np.arange(rows * columns).reshape(rows, columns)
    return [positions[:: 2**k, :: 2**k] for k in range(1 + (levels or most))]


def _gates(
    grid: tuple[int, int], levels: int | None = None, depth: int = 1, shared: bool = True
) -> Iterator[_Gate]:
    start = 0
    for active in _active(grid, levels)[:-1]:
        layers = check_count("depth", depth) * [
            (qml.RY, [active]),
            (qml.IsingZZ, [active[:, :-1], active[:, 1:]]),
            (qml.IsingZZ, [active[:-1], active[1:]]),
            (qml.RX, [active]),
        ]
        for row, column in (0, 1), (1, 0), (1, 1):
            controls = active[row::2, column::2]
            layers.append((qml.CRY, [controls, active[::2, ::2][*map(slice, controls.shape)]]))
        for kind, sides in layers:
            places = list(zip(*(side.ravel().tolist() for side in sides), strict=True))
            for k, positions in enumerate(places):
                yield _Gate(kind, positions, start + (0 if shared else k))
            start += min(len(places), 1) if shared else len(places)
