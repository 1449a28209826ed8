"""Light cones: from |0…0⟩, each measurement needs a state of only the wires that it can feel."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript
from pennylane.typing import TensorLike

from ..._checks import check_memory
from ..circuits.factors import Factor, Fixed, Phase, Unitary
from ..circuits.lowering import is_unitary
from ..circuits.routine import Flags, Motion, Tables, Tangents
from ..readout import Readout, Word
from .core import Dense, DenseCore

Array = np.ndarray

# Up to this many wires the whole state fits in a cache, and more cores would cost more.
MOST_WHOLE_WIRES = 12
# Words share a cone of up to this many wires, where a call costs more than the state does.
_SHARED_WIRES = 8
_WAY_OUT = (
    "Use 'qgen.pauli' for expectation values, or for probabilities on a few wires. 'qgen.mps' runs "
    "a QCNN on a chain."
)


@dataclass(frozen=True)
class FeltState(Readout):
    """A state that is right on the wires `felt`. They come first, then the rest of their cone."""

    felt: tuple[int, ...] = ()


def narrowed(tape: QuantumScript, felt: Sequence[int], n_wires: int) -> QuantumScript:
    """The measurements of `tape`, on a `FeltState` of `n_wires` wires."""
    places = {wire: place for place, wire in enumerate(felt)}
    measurements = [mp.map_wires(places) for mp in tape.measurements]
    return QuantumScript([qml.Identity(range(n_wires))], measurements, tape.shots)


@dataclass(frozen=True)
class Cones:
    """Makes the cores of `whole`, on fewer wires where that saves most of the work."""

    whole: Dense

    @property
    def felt(self) -> tuple[int, ...]:
        return self.whole.readout.felt if isinstance(self.whole.readout, FeltState) else ()

    @property
    def dtype(self) -> np.dtype:
        return self.whole.dtype

    def __call__(self, factors: list[Factor]) -> "DenseCore | ConesCore":
        whole, readout, cones = self.whole, self.whole.readout, []
        if whole.from_zero and whole.n_wires > MOST_WHOLE_WIRES:
            if self.felt or readout.wires:
                letters = [(wire, "X") for wire in self.felt] or [(w, "Z") for w in readout.wires]
                cones = [_Cone(*_Circuit(factors).cone(letters), readout)]
            elif readout.words:
                cones = _of_words(_Circuit(factors), readout.words, whole.n_wires)
        if not self.felt and not 0 < sum(2 ** len(c.wires) for c in cones) <= 2**whole.n_wires // 4:
            check_size(f"A dense state of {whole.n_wires} qubits", whole.n_wires, self.dtype)
            return whole(factors)
        widest = max(len(cone.wires) for cone in cones)
        check_size(f"The {widest} qubits that a measurement can feel", widest, self.dtype)
        return ConesCore(factors, cones, self)


def check_size(what: str, n_wires: int, dtype: np.dtype) -> None:
    check_memory(what, 2 * dtype.itemsize * 2**n_wires, _WAY_OUT)


@dataclass
class _Cone:
    wires: set[int]
    positions: set[int]
    readout: Readout


class _Circuit:
    """For each factor: the bits of its wires, and of those where it commutes with Z."""

    def __init__(self, factors: Sequence[Factor]) -> None:
        self._masks = [(_mask(f.touched), _mask(_diagonal_wires(f))) for f in factors]

    def cone(self, letters: Iterable[tuple[int, str]]) -> tuple[set[int], set[int]]:
        """The wires and the positions of the factors that an observable can feel.

        On its way back it is `flipping` on some wires, and commutes with Z on the others. A factor
        commutes with it if, on each wire that they share, both commute with Z.
        """
        letters = list(letters)
        reached = _mask(wire for wire, _ in letters)
        flipping, positions = _mask(wire for wire, letter in letters if letter != "Z"), set()
        for position in reversed(range(len(self._masks))):
            touched, diagonal = self._masks[position]
            if touched & reached and touched & reached & (flipping | ~diagonal):
                reached, flipping = reached | touched, flipping | touched & ~diagonal
                positions.add(position)
        return {wire for wire in range(reached.bit_length()) if reached >> wire & 1}, positions


def _mask(wires: Iterable[int]) -> int:
    return sum(1 << wire for wire in wires)


def _diagonal_wires(factor: Factor) -> Iterator[int]:
    yield from (wire for wire, _ in factor.controls)
    if isinstance(factor, Phase):
        yield from factor.wires
    elif isinstance(factor, Fixed):
        flipped = np.bitwise_or.reduce(np.bitwise_xor(*factor.matrix.nonzero()))
        yield from (wire for k, wire in enumerate(factor.wires[::-1]) if not flipped >> k & 1)


def _of_words(circuit: _Circuit, words: Sequence[Word], n_wires: int) -> list[_Cone]:
    """None at all if one of them is nearly the whole circuit."""
    cones: list[_Cone] = []
    for word in words:
        wires, positions = circuit.cone(word)
        if len(wires) > n_wires - 2:
            return []
        for cone in reversed(cones):
            if len(cone.wires | wires) <= max(_SHARED_WIRES, len(cone.wires), len(wires)):
                cone.wires |= wires
                cone.positions |= positions
                cone.readout = Readout(words=(*cone.readout.words, word))
                break
        else:
            cones.append(_Cone(wires, positions, Readout(words=(word,))))
    return cones


class ConesCore:
    """See `Core`. It is a dense core for each cone, all on the same tables."""

    def __init__(self, factors: Sequence[Factor], cones: Sequence[_Cone], options: Cones) -> None:
        self.dtype, readout = options.dtype, options.whole.readout
        self._cores = [_core_of(cone, factors, options) for cone in cones]
        self.shape = readout.shape if readout.words else self._cores[0].shape
        place = {word: k for k, word in enumerate(readout.words)}
        self._columns: list = [[place[word] for word in cone.readout.words] for cone in cones]
        self._order: TensorLike = np.argsort(np.concatenate(self._columns))
        if not readout.words:
            self._columns, self._order = [slice(None)], slice(None)
        self._matrices = [factor.entries for factor in factors if isinstance(factor, Unitary)]

    def n_residuals(self, n_samples: int) -> int:
        return sum(core.n_residuals(n_samples) for core in self._cores)

    def forward(
        self, shared: Array, batched: Array, initial: Array, keep: bool
    ) -> tuple[Array, Array]:
        # Outside a cone, a matrix that isn't unitary would still change the norm.
        for entries in self._matrices:
            planes = shared[:, entries] if entries.min() >= 0 else batched[:, ~entries]
            if not is_unitary(planes @ [1, 1j]):
                raise ValueError("a traced gate's matrix is not unitary. Run without jit.")
        results = [core.forward(shared, batched, initial, keep) for core in self._cores]
        out, residuals = zip(*results, strict=True)
        kept = residuals[0] if len(residuals) == 1 else np.concatenate(residuals)
        return np.ascontiguousarray(self._joined(out)), kept

    def backward(
        self,
        shared: Array,
        batched: Array,
        initial: Array,
        residuals: Array,
        d_out: Array,
        needed: Flags,
    ) -> Sequence[Array]:
        ends = np.cumsum([0, *(core.n_residuals(len(batched)) for core in self._cores)])
        d_out = d_out.reshape(len(batched), -1)
        d_shared, d_batched = np.zeros_like(shared), np.zeros_like(batched)
        for core, columns, span in zip(self._cores, self._columns, pairwise(ends), strict=True):
            own, d_own = residuals[slice(*span)], np.ascontiguousarray(d_out[:, columns])
            d_tables = core.backward(shared, batched, initial, own, d_own, needed)
            for total, part, is_needed in zip(
                (d_shared, d_batched), d_tables, needed, strict=False
            ):
                total += part if is_needed else 0
        return d_shared, d_batched, initial

    def reference(self, shared: TensorLike, batched: TensorLike, initial: TensorLike) -> TensorLike:
        return self._joined([core.reference(shared, batched, initial) for core in self._cores])

    def tangents(self, motion: Motion) -> "_ConesTangents | None":
        parts = [part for core in self._cores if (part := core.tangents(motion))]
        return _ConesTangents(self, parts) if len(parts) == len(self._cores) else None

    def _joined(self, results: Sequence[TensorLike]) -> TensorLike:
        if len(results) == 1:
            return results[0]
        columns = [qml.math.reshape(each, (len(each), -1)) for each in results]
        return qml.math.concatenate(columns, axis=1)[:, self._order]


class _ConesTangents:
    """See `Tangents`. It has those of each cone."""

    def __init__(self, core: ConesCore, parts: Sequence[Tangents]) -> None:
        self._core, self._parts = core, parts

    def values(self, tables: Tables, directions: Sequence[Tables]) -> Array:
        return self._core._joined([part.values(tables, directions) for part in self._parts])

    def gradients(
        self, tables: Tables, directions: Sequence[Tables], d_out: Array, needed: Flags
    ) -> Tables:
        d_out = d_out.reshape(len(d_out), -1) if len(self._parts) > 1 else d_out
        found = [
            part.gradients(
                tables, directions, d_out[:, own] if len(self._parts) > 1 else d_out, needed
            )
            for part, own in zip(self._parts, self._core._columns, strict=True)
        ]
        return [np.sum(each, axis=0) for each in zip(*found, strict=True)]


def _core_of(cone: _Cone, factors: Sequence[Factor], options: Cones) -> DenseCore:
    wires = dict.fromkeys([*options.felt, *sorted(cone.wires)])
    place = {wire: k for k, wire in enumerate(wires)}
    moved = [
        replace(
            factors[k],
            wires=tuple(place[wire] for wire in factors[k].wires),
            controls=tuple((place[wire], value) for wire, value in factors[k].controls),
        )
        for k in sorted(cone.positions)
    ]
    readout = Readout(
        tuple(place[wire] for wire in cone.readout.wires),
        tuple(tuple((place[wire], letter) for wire, letter in w) for w in cone.readout.words),
    )
    return replace(options.whole, n_wires=max(2, len(wires)), readout=readout)(moved)
