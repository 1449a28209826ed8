"""Telling numbers from text, in either convention for the decimal mark."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

# What people and programs write for a value that is missing.
GAPS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "?")
# These also mean a gap among numbers, but may name a class among words.
_NUMERIC_GAPS = {*GAPS, "none", "-", "--", "–", "—", ".", "n.a.", "missing"}
# Codes and strings of bits, which as numbers would lose their zeros or be rounded together.
is_code = re.compile("0[0-9]+|[0-9]{16,}").fullmatch

# These start a reading beyond a limit, such as <0.1.
LIMITS = "<>≤≥~≈= "

_THOUSANDS = {".": "[,'’ ]", ",": "[.'’ ]"}
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{3}})+)(?:[{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?|[-+]?[iI]nf(?:inity)?"
    )
    for mark, thousands in _THOUSANDS.items()
}
_PLAIN_SIGNS = {ord("−"): "-", **{wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}}
_CURRENCY = "[$€£¥]"
_COMPLEX = re.compile(r"\(?[-+]?[0-9.][-+0-9.eE]* ?[-+] ?[0-9.][-+0-9.eE]*[ij]\)?")
_CELLS_TO_SAMPLE, _MOST_CLASSES = 2000, 100


def as_it_looks(cell: Any) -> str:
    """Cells that look alike become alike, whatever their spaces and accents."""
    return " ".join(unicodedata.normalize("NFC", str(cell)).strip("\u200b\ufeff\x1a").split())


def is_gap(cell: str) -> bool:
    return cell.lower() in _NUMERIC_GAPS


def marks_of(cell: str) -> str:
    """The decimal marks with which the cell is a number."""
    return "".join(mark for mark, number in _NUMBERS.items() if number.fullmatch(_bare(cell)))


def holds_numbers(cells: Iterable[str]) -> bool:
    """Whether nine in ten are numbers, so that anything else among them is a mistake."""
    counts = Counter(cell for cell in cells if not is_gap(cell))
    others = [cell for cell in counts if not marks_of(cell)]
    n, n_others = counts.total(), sum(map(counts.__getitem__, others))
    if 0 < n_others <= 0.75 * n and all(marks_of(cell.lstrip(LIMITS)) for cell in others):
        return True
    return n_others < n / 2 and n_others <= max(1, n / 10)


def without_unit(cells: Sequence[str]) -> Sequence[str]:
    """Without a unit that follows the number in every cell, as in "12.5 kg"."""
    first = next((cell for cell in cells if not is_gap(cell)), "")
    found = re.fullmatch(r"[-+−]?(?:[0-9.,' ]*[0-9])( ?[^-_0-9.,%][^0-9.,%]*)", first)
    if not found or not all(cell.endswith(found[1]) or is_gap(cell) for cell in cells):
        return cells
    return [cell if is_gap(cell) else cell.removesuffix(found[1]) for cell in cells]


def unit_of(cells: pa.ChunkedArray) -> str:
    """The unit, currency or percent sign with which a column of numbers was written, if any."""
    if cells.type != pa.string():
        return ""
    written = map(as_it_looks, cells.drop_null()[:_CELLS_TO_SAMPLE].to_pylist())
    first = next((cell for cell in written if not is_gap(cell)), "")
    bare = without_unit([first])[0]
    signs = re.findall(f"{_CURRENCY}|%", bare.translate(_PLAIN_SIGNS))
    return "".join(signs) + first.removeprefix(bare).strip()


def whole_as_integers(values: np.ndarray) -> np.ndarray:
    is_whole = values.dtype.kind == "f" and values[0].is_integer()
    is_whole = is_whole and (values == values.round()).all() and np.abs(values).max() < 2**53
    return values.astype(np.int64) if is_whole else values


def typed_column(
    name: str,
    cells: pa.ChunkedArray,
    rows: np.ndarray,
    marks: str,
    usual: str | None,
    is_label: bool,
) -> Any:
    """The numbers or the text in a column of cells, with NaN in its gaps.

    Its own cells choose among the decimal `marks`, or else the `usual` one holds. Classes stay
    text if numbers would join two of them, such as 250.1 and 250.10.
    """
    if cells.type == pa.null():
        return np.full(len(cells), np.nan)
    if cells.type in (pa.int64(), pa.float64()):
        # pyarrow may lend its own memory, which is read-only.
        return whole_as_integers(np.require(cells.to_numpy(), requirements="W"))
    cells = cells.cast(pa.string())
    column, written = cells.to_pandas().set_axis(rows), cells.unique().drop_null().to_pylist()
    distinct = list(map(as_it_looks, written))
    bare = dict(zip(written, without_unit(distinct), strict=True))
    spread = column.iloc[:: 1 + (len(cells) - cells.null_count) // _CELLS_TO_SAMPLE]
    sample = [bare[cell] for cell in spread.dropna().tolist() or written]
    if sum(bool(_COMPLEX.fullmatch(cell)) for cell in sample[:50]) > len(sample[:50]) / 2:
        raise ValueError(
            f"the column {name!r} holds complex numbers. Give their real and imaginary "
            "parts a column each, or load the array yourself and call qg.audit."
        )
    if holds_numbers(sample):
        firsts = column.drop_duplicates().dropna().items()
        filled = {row: bare[cell] for row, cell in firsts if not is_gap(bare[cell])}
        if len(signs := set(re.findall(_CURRENCY, "".join(filled.values())))) > 1:
            raise ValueError(
                f"the column {name!r} mixes {' and '.join(sorted(signs))}. Convert it to one."
            )
        mark = _decimal_mark(name, filled, marks, usual)
        numbers = {cell: _parse(text, mark) for cell, text in bare.items() if not is_gap(text)}
        are_codes = all(map(str.isdigit, filled.values())) and any(map(is_code, filled.values()))
        spellings = {re.sub("^[+]|[.,]0+$", "", cell) for cell in filled.values() if is_label}
        if not are_codes and not len(set(numbers.values())) < len(spellings) <= _MOST_CLASSES:
            return whole_as_integers(column.map(numbers).to_numpy(float, copy=True))
    texts = [np.nan if cell.lower() in GAPS else cell for cell in distinct]
    return (
        column if texts == written else column.map(dict(zip(written, texts, strict=True)))
    ).array


def _decimal_mark(name: str, cells: dict[int, str], marks: str, usual: str | None) -> str:
    """`cells` has each distinct cell, by the first row that it is in."""
    fits = {row: marks_of(cell) for row, cell in cells.items()}
    odd = {mark: [row for row in fits if mark not in fits[row]] for mark in marks}
    if all(odd.values()):
        row = min(odd.values(), key=len)[0]
        raise ValueError(
            f"the column {name!r} holds numbers, but row {row} has {cells[row]!r}. "
            "Write it like the others, or leave it empty."
        )
    if len(possible := [mark for mark in marks if not odd[mark]]) == 1:
        return possible[0]
    if not usual and (unsure := [row for row in cells if re.search("[.,]", cells[row])]):
        raise ValueError(
            f"in the column {name!r}, row {unsure[0]} has {cells[unsure[0]]!r}, which could have "
            "a decimal mark or a thousands mark. Set `decimal` to '.' or ','."
        )
    return usual or "."


def _parse(cell: str, mark: str) -> float:
    value = float(re.sub(_THOUSANDS[mark], "", _bare(cell)).replace(",", "."))
    return value / 100 if cell.endswith(("%", "%)", "％")) else value


def _bare(cell: str) -> str:
    """Without the signs and typography that a spreadsheet adds."""
    if cell.isascii() and cell[-1:].isdigit() and "$" not in cell:
        return cell
    cell = re.sub(f" ?(?:{_CURRENCY}|%) ?", "", cell.translate(_PLAIN_SIGNS))
    return re.sub(r"^(.+)-$|^\((.+)\)$", r"-\1\2", cell)
