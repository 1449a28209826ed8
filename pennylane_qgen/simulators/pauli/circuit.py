"""A circuit as a product state, followed by rotations about Pauli strings and by dampings.

Clifford gates are moved to the end, where they change the observables. On the way they change the
strings of the steps that they pass. No term ever has to be renamed, and they cost nothing to run.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..readout import Word
from .gates import Clifford, Damping, Piece, Rotation

Observable = tuple[tuple[Word, float], ...]
# iᵏ · Xˣ · Zᶻ, as k and the bits.
_Operator = tuple[int, int]

# The words of a sum that share a table. More would merge more terms, but fit no cache.
_WORDS_A_PART = 32
# The columns of a step: its angle, its strings from and to, and which terms a damping selects.
ANGLE, FIRST, LAST, PATTERNS = range(4)


class Angles:
    """Where each step's angle comes from. A damping has its factor for a cosine, and no sine."""

    def __init__(self, sources: Sequence[Rotation | float]) -> None:
        rotations = [(k, each) for k, each in enumerate(sources) if isinstance(each, Rotation)]
        self.cos = np.array([0.0 if isinstance(each, Rotation) else each for each in sources])
        self.sin, self.varies = np.zeros(len(sources)), np.zeros(len(sources), bool)
        tables: tuple[list, list] = [], []
        for k, (_, _, scale, entry) in rotations:
            if entry is None:
                self.cos[k], self.sin[k] = np.round([np.cos(scale), np.sin(scale)], 15)
            else:
                self.varies[k] = True
                tables[entry < 0].append((k, max(entry, ~entry), scale))
        self._shared, self._batched = map(_Columns.of, tables)
        self.is_shared, self.is_batched = map(bool, tables)

    def __len__(self) -> int:
        return len(self.cos)

    def of_shared(self, shared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cosines and sines, without those that differ by row."""
        cos, sin, (steps, columns, scales) = self.cos.copy(), self.sin.copy(), self._shared
        angles = shared[0, columns] * scales
        cos[steps], sin[steps] = np.cos(angles), np.sin(angles)
        return cos, sin

    def of_rows(self, shared: np.ndarray, batched: np.ndarray) -> list[np.ndarray]:
        """The cosines and sines as blocks of lanes, from `batched` as such blocks."""
        steps, columns, scales = self._batched
        angles = batched[:, columns] * scales[:, None]
        tables = []
        for common, function in zip(self.of_shared(shared), (np.cos, np.sin), strict=True):
            table = np.empty((len(batched), len(self), batched.shape[2]))
            table[:] = common[:, None]
            table[:, steps] = function(angles)
            tables.append(table)
        return tables

    def pull_shared(self, d_angles: np.ndarray, d_shared: np.ndarray) -> None:
        steps, columns, scales = self._shared
        d_shared[0] += np.bincount(columns, d_angles[steps] * scales, d_shared.shape[1])

    def pull_batched(self, d_angles: np.ndarray, d_batched: np.ndarray) -> None:
        """Both are blocks of lanes."""
        steps, columns, scales = self._batched
        parts = d_angles[:, steps] * scales[:, None]
        np.add.at(d_batched.swapaxes(0, 1), columns, parts.swapaxes(0, 1))


class _Columns(NamedTuple):
    steps: np.ndarray
    columns: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, rows: list[tuple[int, int, float]]) -> "_Columns":
        steps, columns, scales = np.array(rows, float).reshape(-1, 3).T
        return cls(steps.astype(np.intp), columns.astype(np.intp), scales.copy())


class Part(NamedTuple):
    """Some words of one observable, and the steps that they can meet, last first.

    Its strings count along its own `wires`. String k has the `bits` from `starts[k]` to
    `starts[k + 1]`, and the first strings are the words.
    """

    output: int
    coefficients: np.ndarray
    wires: np.ndarray
    steps: np.ndarray
    starts: np.ndarray
    bits: np.ndarray


class _Step(NamedTuple):
    """A rotation has one string. A damping selects the terms whose pattern is among `patterns`.

    Bit k of a term's pattern says whether it anticommutes with string k.
    """

    strings: tuple[int, ...]
    patterns: int = 0


class Circuit:
    """Unless a state `is_loaded`, the gates before each wire's first on two wires are `leading`."""

    def __init__(
        self,
        pieces: Iterable[Piece],
        n_wires: int,
        observables: Sequence[Observable],
        is_loaded: bool,
    ) -> None:
        self.n_wires, self._xs = n_wires, (4**n_wires - 1) // 3
        self._images: list[_Operator] = [(0, 1 << bit) for bit in range(2 * n_wires)]
        self.leading: list[Rotation | Damping] = []
        self._steps: list[_Step] = []
        sources: list[Rotation | float] = []
        joined = set(range(n_wires) if is_loaded else ())
        for piece in pieces:
            is_first = len(piece.wires) == 1 and piece.wires[0] not in joined
            if is_first and not isinstance(piece, Clifford):
                self.leading.append(piece)
                continue
            joined.update(piece.wires)
            if isinstance(piece, Clifford):
                self._absorb(piece)
            else:
                sources += self._rotate(piece) if isinstance(piece, Rotation) else self._damp(piece)
        self.angles = Angles(sources)
        self._bits = [[_bits_of(string) for string in step.strings] for step in self._steps]
        self._reaches = [self._reach(step) for step in self._steps]
        #: What each observable has of the identity.
        self.offsets = np.array([sum(c for word, c in terms if not word) for terms in observables])
        self.parts: list[Part] = []
        for output, observable in enumerate(observables):
            terms = sorted((word, c) for word, c in observable if word and c)
            for start in range(0, len(terms), _WORDS_A_PART):
                self.parts.append(self._part(output, terms[start : start + _WORDS_A_PART]))

    def _image(self, letters: Iterable[tuple[int, int]]) -> _Operator:
        """Of a word, whose letters count I, X, Y, Z, under the Clifford gates so far."""
        power, string = 0, 0
        for wire, letter in letters:
            power += letter == 2
            for bit in ((), (0,), (0, 1), (1,))[letter]:
                more, other = self._images[2 * wire + bit]
                power += more + 2 * (string >> 1 & other & self._xs).bit_count()
                string ^= other
        return power % 4, string

    def _signed(self, letters: Iterable[tuple[int, int]]) -> tuple[int, int]:
        power, string = self._image(letters)
        return 1 - (power - (string >> 1 & string & self._xs).bit_count()) % 4, string

    def _absorb(self, gate: Clifford) -> None:
        images = {}
        for place, wire in enumerate(reversed(gate.wires)):
            for bit, letter in enumerate((1, 3)):
                word = letter << 2 * place
                power, string = self._image(_letters(gate.wires, gate.words[word]))
                images[2 * wire + bit] = (power + 1 - gate.signs[word]) % 4, string
        for bit, image in images.items():
            self._images[bit] = image

    def _rotate(self, rotation: Rotation) -> list[Rotation]:
        sign, string = self._signed(_letters(rotation.wires, rotation.word))
        self._steps.append(_Step((string,)))
        return [rotation._replace(scale=sign * rotation.scale)]

    def _damp(self, damping: Damping) -> list[float]:
        """One step for each distinct factor."""
        strings = tuple(self._images[2 * w + bit][1] for w in damping.wires for bit in (0, 1))
        patterns: dict[float, int] = {}
        for word, factor in enumerate(damping.factors):
            letters = [letter for _, letter in _letters(damping.wires, word)]
            pattern = sum((0, 2, 3, 1)[letter] << 2 * k for k, letter in enumerate(letters))
            if word and factor != 1:
                patterns[factor] = patterns.get(factor, 0) | 1 << pattern
        self._steps += [_Step(strings, each) for each in patterns.values()]
        return list(patterns)

    def _reach(self, step: _Step) -> tuple[int, int]:
        """The bits of which a term needs one to feel the step, and those that it can gain."""
        union = 0
        for string in step.strings:
            union |= string
        return (union & self._xs) << 1 | union >> 1 & self._xs, 0 if step.patterns else union

    def _part(self, output: int, terms: Sequence[tuple[Word, float]]) -> Part:
        coefficients, strings, reached = [], [], 0
        for word, coefficient in terms:
            sign, string = self._signed((wire, "IXYZ".index(letter)) for wire, letter in word)
            coefficients.append(sign * coefficient)
            strings.append(_bits_of(string))
            reached |= string
        steps = []
        for k in reversed(range(len(self._steps))):
            felt, gained = self._reaches[k]
            if felt & reached:
                reached |= gained
                first = len(strings)
                strings += self._bits[k]
                steps.append((k, first, len(strings), self._steps[k].patterns))
        bits = np.concatenate(strings)
        wires, places = np.unique(bits // 2, return_inverse=True)
        starts = np.cumsum([0, *map(len, strings)])
        table = np.array(steps, np.int64).reshape(-1, 4)
        return Part(output, np.array(coefficients), wires, table, starts, 2 * places + bits % 2)


def _letters(wires: Sequence[int], word: int) -> list[tuple[int, int]]:
    return [(wire, word >> 2 * (len(wires) - 1 - k) & 3) for k, wire in enumerate(wires)]


def _bits_of(string: int) -> np.ndarray:
    packed = np.frombuffer(string.to_bytes(string.bit_length() // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, bitorder="little").nonzero()[0]
