"""One convolution of a QCNN."""

from typing import Any

from pennylane.operation import Operator
from pennylane.typing import TensorLike
from pennylane.wires import Wires

from .._checks import check_choice, check_count
from .blocks import Block, find_block
from .template import Template, check_weights, recorded


class ConvLayer(Template):
    """A two-wire block on pairs (0,1), (2,3), …, then on (1,2), (3,4), …, (last, 0).

    Args:
        weights: A flat array of ``shape()``, or a batch of them.
        wires: Two or more wires, in their order along the chain.
        block: ``"ising"`` (``Rot`` on both wires, ``IsingZZ``, ``Rot`` on both: 13 weights),
            ``"general"`` (any two-qubit gate: 15 weights) or a :class:`Block`.
        boundary: ``"periodic"`` closes the ring, and ``"open"`` leaves out the pair (last, 0).
        shared: Whether every pair has the same weights.

    >>> layer = qg.templates.ConvLayer(np.zeros(13), wires=range(2))
    >>> print(qml.drawer.tape_text(qml.tape.QuantumScript(layer.decomposition())))
    0: ──Rot─╭IsingZZ──Rot─┤
    1: ──Rot─╰IsingZZ──Rot─┤
    """

    num_params = 1
    ndim_params = (1,)

    def __init__(
        self,
        weights: TensorLike,
        wires: Any,
        *,
        block: str | Block = "ising",
        boundary: str = "periodic",
        shared: bool = True,
    ) -> None:
        options: dict[str, Any] = {"block": block, "boundary": boundary, "shared": shared}
        weights = check_weights("ConvLayer", weights, self.shape(len(Wires(wires)), **options))
        super().__init__(weights, wires=wires, **options)

    @staticmethod
    def shape(
        n_wires: int,
        *,
        block: str | Block = "ising",
        boundary: str = "periodic",
        shared: bool = True,
    ) -> tuple[int]:
        """The shape of the weights."""
        pairs = ConvLayer.pairs(n_wires, boundary)
        return (find_block(block).n_weights * (1 if shared else len(pairs)),)

    @staticmethod
    def pairs(n_wires: int, boundary: str = "periodic") -> list[tuple[int, int]]:
        """The positions that the blocks act on, in order."""
        check_count("the number of wires", n_wires, 2)
        check_choice("boundary", boundary, ["periodic", "open"])
        pairs = [(a, a + 1) for first in (0, 1) for a in range(first, n_wires - 1, 2)]
        return [*pairs, (n_wires - 1, 0)] if boundary == "periodic" and n_wires > 2 else pairs

    @property
    def has_fixed_layout(self) -> bool:
        return isinstance(self.hyperparameters["block"], str)

    @staticmethod
    def compute_decomposition(
        weights: TensorLike, wires: Wires, block: str | Block, boundary: str, shared: bool
    ) -> list[Operator]:
        gate = find_block(block)

        def circuit() -> None:
            for index, (a, b) in enumerate(ConvLayer.pairs(len(wires), boundary)):
                start = 0 if shared else index * gate.n_weights
                gate(weights[..., start : start + gate.n_weights], [wires[a], wires[b]])

        return recorded(circuit)
