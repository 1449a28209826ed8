"""The quantum convolutional neural network."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from pennylane.operation import Operator
from pennylane.typing import TensorLike
from pennylane.wires import Wires

from .._checks import check_count
from .blocks import Block
from .conv_layer import ConvLayer
from .pool_layer import PoolingTemplate, PoolLayer
from .template import check_weights, recorded
from .three_wire_top import ThreeWireTop


class QCNN(PoolingTemplate):
    """Convolution and pooling, level after level, down to two output wires (Cong et al.).

    A level halves the active wires. If their number m is odd, the one at position m // 2 sits the
    level out. The last two wires get one more block. The last three, (a, m, b), get a ``Rot``
    each, ``IsingZZ`` on (m, a) and (m, b) and a ``Rot`` on a and b, or with any other block an
    open convolution. The outputs are then a and b.

    Args:
        weights: One flat array of ``shape()``, level after level, or a batch of them.
        wires: Two or more wires, in their order along the chain.
        block: ``"ising"``, ``"general"`` or a :class:`Block`. See :class:`ConvLayer`.
        boundary: ``"periodic"`` or ``"open"``.
        depth: The number of convolutions a level.
        shared: Whether the pairs of a layer share their weights.
        pooling: ``"controlled"`` or ``"measure"``. See :class:`PoolLayer`.
        n_outputs: The number of output wires. With more than two, pooling stops before it would
            leave fewer, and the last wires get an open convolution whose pairs share no weights.

    >>> QCNN = qg.templates.QCNN
    >>> @qml.qnode(qml.device("qgen.statevector"))
    ... def circuit(weights):
    ...     QCNN(weights, wires=range(4))
    ...     return qml.probs(QCNN.output_wires(range(4)))
    >>> circuit(np.zeros(QCNN.shape(4))).round(6)
    array([1., 0., 0., 0.])
    >>> layers = QCNN(np.zeros(29), wires=range(4)).decomposition()
    >>> print(qml.drawer.tape_text(qml.tape.QuantumScript(layers), show_matrices=False))
    0: ─╭ConvLayer(M0)─╭PoolLayer(M1)────────────────┤
    1: ─├ConvLayer(M0)─├PoolLayer(M1)─╭ConvLayer(M0)─┤
    2: ─├ConvLayer(M0)─├PoolLayer(M1)─│──────────────┤
    3: ─╰ConvLayer(M0)─╰PoolLayer(M1)─╰ConvLayer(M0)─┤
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
        depth: int = 1,
        shared: bool = True,
        pooling: str = "controlled",
        n_outputs: int = 2,
    ) -> None:
        options: dict[str, Any] = {
            "block": block,
            "boundary": boundary,
            "depth": depth,
            "shared": shared,
            "pooling": pooling,
            "n_outputs": n_outputs,
        }
        wires = Wires(wires)
        weights = check_weights("QCNN", weights, self.shape(len(wires), **options))
        super().__init__(weights, wires=wires, **options)

    @staticmethod
    def shape(n_wires: int, **options: Any) -> tuple[int]:
        """The shape of the weights, for the constructor's keyword options."""
        return (sum(layer.n_weights for layer in _layers(n_wires, **options)),)

    @staticmethod
    def output_wires(wires: Any, n_outputs: int = 2) -> list[Hashable]:
        """The wires to measure, spread evenly over those of the last layer."""
        wires = Wires(wires)
        top = _layers(len(wires), n_outputs=n_outputs)[-1].positions
        return [wires[top[k * (len(top) - 1) // (n_outputs - 1)]] for k in range(n_outputs)]

    @property
    def has_fixed_layout(self) -> bool:
        options = self.hyperparameters
        return isinstance(options["block"], str) and options["pooling"] == "controlled"

    @staticmethod
    def compute_decomposition(weights: TensorLike, wires: Wires, **options: Any) -> list[Operator]:
        def circuit() -> None:
            start = 0
            for apply, positions, n_weights in _layers(len(wires), **options):
                apply(weights[..., start : start + n_weights], [wires[p] for p in positions])
                start += n_weights

        return recorded(circuit)


class _Layer(NamedTuple):
    apply: Callable[[TensorLike, Sequence[Hashable]], Any]
    positions: list[int]
    n_weights: int


@lru_cache(maxsize=64)
def _layers(
    n_wires: int,
    *,
    block: str | Block = "ising",
    boundary: str = "periodic",
    depth: int = 1,
    shared: bool = True,
    pooling: str = "controlled",
    n_outputs: int = 2,
) -> list[_Layer]:
    def layer(template: Any, positions: list[int], shared: bool = shared, **options: Any) -> _Layer:
        (n_weights,) = template.shape(len(positions), shared=shared, **options)
        return _Layer(partial(template, shared=shared, **options), positions, n_weights)

    # A short QCNN never reaches the layers that would check these.
    ConvLayer.shape(n_wires, block=block, boundary=boundary)
    PoolLayer.shape(n_wires, pooling=pooling)
    check_count("depth", depth)
    check_count("the number of wires", n_wires, check_count("n_outputs", n_outputs, 2))

    layers, active = [], list(range(n_wires))
    while (m := len(active)) > max(3, 2 * n_outputs - 2):
        ring = active[: m // 2] + active[m // 2 + m % 2 :]
        layers += [layer(ConvLayer, ring, block=block, boundary=boundary)] * depth
        layers.append(layer(PoolLayer, ring, pooling=pooling))
        active = sorted(set(active) - set(ring[::2]))
    if n_outputs > 2:
        return layers + [layer(ConvLayer, active, False, block=block, boundary="open")] * depth
    if len(active) == 3 and block == "ising":
        return layers + [_Layer(ThreeWireTop, active, ThreeWireTop.n_weights)] * depth
    return layers + [layer(ConvLayer, active, block=block, boundary="open")] * depth
