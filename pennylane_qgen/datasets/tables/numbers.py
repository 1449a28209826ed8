"""Telling numbers from text in a grid of cells, in either convention for the decimal mark."""

import re

import numpy as np
import pandas as pd

# What people and programs write for a value that is missing.
GAPS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "?")
# These also mean a gap among numbers, but may name a class among words.
_NUMERIC_GAPS = (*GAPS, "none", "-", "--", "–", "—", ".", "n.a.", "missing")
# A column with this share of numbers holds numbers, and anything else in it is a mistake.
_MOSTLY = 0.9

_THOUSANDS = {".": "[,'’ ]", ",": "[.'’ ]"}
_PATTERNS = {
    mark: rf"[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{3}})+)(?:[{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?|[-+]?[iI]nf"
    for mark, thousands in _THOUSANDS.items()
}


def is_number(cells: pd.Series, marks: str = ".,") -> np.ndarray:
    """Which cells are numbers, with any of these decimal marks."""
    pattern = "|".join(_PATTERNS[mark] for mark in marks)
    return _bare(cells).str.fullmatch(f"(?:{pattern})").to_numpy(bool)


def is_gap(cells: pd.Series) -> np.ndarray:
    return cells.str.lower().isin(_NUMERIC_GAPS).to_numpy(bool)


def holds_numbers(cells: pd.Series) -> bool:
    filled = cells[~is_gap(cells)]
    n_others = np.sum(~is_number(filled))
    if 0 < n_others <= len(filled) * 0.75 and is_number(filled.str.lstrip("<>≤≥~≈= ")).all():
        # Readings beyond a limit, such as <0.1.
        return True
    return n_others < len(filled) / 2 and n_others <= max(1, (1 - _MOSTLY) * len(filled))


def typed_columns(
    grid: pd.DataFrame, decimal: str | None, usual: str | None, label: object = None
) -> pd.DataFrame:
    """Columns of numbers become numbers, and gaps become NaN.

    `decimal` is the user's choice of mark. Without one, a column's own cells decide, or else those
    of the other columns, or else the `usual` mark of this kind of file. The column `label` stays
    text if numbers would join two of its classes, such as 250.1 and 250.10.
    """
    bare = {name: _without_unit(cells) for name, cells in grid.items()}
    numeric = {name: cells for name, cells in bare.items() if holds_numbers(cells)}
    marks = {name: _marks(name, cells, decimal or ".,") for name, cells in numeric.items()}
    proven = {each for each in marks.values() if len(each) == 1}
    shared = proven.pop() if len(proven) == 1 else None if proven else usual
    columns = {}
    for name, cells in grid.items():
        if name not in numeric:
            _check_not_complex(name, cells)
            columns[name] = _as_text(cells)
        else:
            mark = marks[name] if len(marks[name]) == 1 else shared or _either_mark(name, cells)
            columns[name] = _parse(numeric[name], mark)
            if name == label and _spellings(cells) > columns[name].nunique():
                columns[name] = _as_text(cells)
    return pd.DataFrame(columns)


def _without_unit(cells: pd.Series) -> pd.Series:
    """Without a unit that follows the number in every cell, as in "12.5 kg"."""
    filled = cells[~is_gap(cells)]
    found = (
        re.fullmatch(r"[-+−]?[0-9][0-9.,' ]*?( ?[^0-9.,%]+)", filled.iloc[0])
        if len(filled)
        else None
    )
    is_shared = found and filled.str.endswith(found[1]).all()
    return cells.str.removesuffix(found[1]) if found and is_shared else cells


def _marks(name: object, cells: pd.Series, candidates: str) -> str:
    """The decimal marks with which every cell is a number."""
    filled = cells[~is_gap(cells)]
    fits = {mark: is_number(filled, mark) for mark in candidates}
    if marks := "".join(mark for mark in candidates if fits[mark].all()):
        return marks
    odd = filled[~max(fits.values(), key=np.sum)]
    raise ValueError(
        f"the column {name!r} holds numbers, but row {odd.index[0]} has {odd.iloc[0]!r}. Write it "
        "like the others, or leave the cell empty."
    )


def _either_mark(name: object, cells: pd.Series) -> str:
    filled = cells[~is_gap(cells)]
    if len(unsure := filled[filled.str.contains("[.,]")]):
        raise ValueError(
            f"in row {unsure.index[0]} of the column {name!r}, {unsure.iloc[0]!r} could have a "
            "decimal mark or a thousands mark. Set `decimal` to '.' or ','."
        )
    return "."


def _parse(cells: pd.Series, mark: str) -> pd.Series:
    digits = _bare(cells).str.replace(_THOUSANDS[mark], "", regex=True).str.replace(",", ".")
    values = np.where(is_gap(cells), "nan", digits.to_numpy(object)).astype(float)
    values = np.where(cells.str.endswith("%"), values / 100, values)
    filled = cells[~is_gap(cells)]
    if filled.str.fullmatch("[0-9]+").all() and filled.str.match("0[0-9]|[0-9]{17}").any():
        # These are codes or strings of bits, which would lose their zeros or be rounded together.
        return _as_text(cells)
    is_whole = (np.abs(values) < 2**53).all() and (values == values.round()).all()
    return pd.Series(values.astype(np.int64) if is_whole else values, cells.index)


def _spellings(cells: pd.Series) -> int:
    """How many different cells there are, if 1 and 1.0 are the same."""
    return cells[~is_gap(cells)].str.replace(r"^[+]|[.,]0+$", "", regex=True).nunique()


def _check_not_complex(name: object, cells: pd.Series) -> None:
    is_complex = cells.str.fullmatch(r"\(?[-+]?[0-9.][-+0-9.eE]* ?[-+] ?[0-9.][-+0-9.eE]*[ij]\)?")
    if is_complex.mean() > 0.5:
        raise ValueError(
            f"the column {name!r} holds complex numbers. Give their real and imaginary parts a "
            "column each, or load the array yourself and call qg.audit."
        )


def _as_text(cells: pd.Series) -> pd.Series:
    return pd.Series(cells.tolist(), cells.index).mask(cells.str.lower().isin(GAPS))


def _bare(cells: pd.Series) -> pd.Series:
    """Without the units and typography that a spreadsheet adds."""
    cells = cells.str.replace("−", "-").str.replace(r" ?[$€£¥%] ?", "", regex=True)
    cells = cells.str.replace(r"^(.+)-$", r"-\1", regex=True)
    return cells.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
