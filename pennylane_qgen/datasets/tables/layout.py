"""What the first lines of a text say: its separator, and where its header and its data start."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import dropwhile, pairwise, zip_longest
from statistics import median, median_high

from .numbers import LIMITS, as_it_looks, holds_numbers, is_gap, marks_of, without_unit
from .table import Options

# The first wins a tie. A comma may be the decimal mark, and a bar may be part of a ket.
_SEPARATORS = "\t;,|"
# A header is told from data by this many rows, and this many columns at each end.
_ROWS_TO_SAMPLE, _COLUMNS_TO_SAMPLE = 200, 50

Cells = list[str]


@dataclass(frozen=True)
class TextLayout:
    separator: str
    #: None if the first rows leave it in doubt.
    decimal_mark: str | None
    #: A name for each column, empty where there is none. None without a header.
    names: Cells | None
    width: int
    #: The first rows of data, and what lies above them.
    sample: list[Cells]
    bytes_above: int
    rows_above: int
    n_remarks: int


def find_separator(lines: list[str]) -> str:
    """The one that cuts the most lines into the same number of cells. A space stands for any."""
    text = re.sub('"[^"]*"', "x", "".join(line for line in lines[:200] if line[0] != "#"))
    lines = [line for line in re.split("[\r\n]", text) if line.strip()]

    def agreement(separator: str | None) -> int:
        widths = Counter(len(line.split(separator)) for line in lines)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best, tabbed = max(_SEPARATORS, key=agreement), [line for line in lines if "\t" in line]
    # Tabs may only line the columns up, in runs or beside runs of spaces.
    is_ragged = len({line.count("\t") for line in tabbed}) > 1 or re.search(r"\S  +\S", text)
    if best == "\t" and is_ragged and len({len(line.split()) for line in tabbed}) == 1:
        return " "
    are_decimal = best == "," and not re.search("(?<![0-9]),|,(?![0-9])", text)
    return " " if agreement(None) > agreement(best) * (1 if are_decimal else 2) else best


def is_comment(row: Cells, width: int, separator: str) -> bool:
    """A row of data may start with #ff0000, but then it has a cell for every column."""
    line = separator.join(row).lstrip(separator)
    return line[:2] == "# " or (line[:1] == "#" and (len(row) != width or _n_filled(row) == 1))


def find_layout(lines: list[str], separator: str, options: Options) -> TextLayout:
    reader, header = csv.reader(lines, delimiter=separator), options.header
    parsed = [(list(map(as_it_looks, row)), reader.line_num) for row in reader]
    rows = {number: row for number, (row, _) in enumerate(parsed, 1) if any(row)}
    if not rows:
        raise ValueError("it is empty.")
    typical = [row for row in rows.values() if row[0][:1] != "#"] or list(rows.values())
    typical = typical[len(typical) // 3 :]
    width, usual = median_high(map(len, typical)), median(map(_n_filled, typical))
    numbers = [number for number, row in rows.items() if not is_comment(row, width, separator)]
    if len(numbers) > 2 and all(
        len(rows[n]) == len(rows[numbers[0]]) + 1 and rows[n][0] == str(k) and rows[n][-1]
        for k, n in enumerate(numbers[1:], 1)
    ):
        # R's write.table gives its column of row numbers no cell in the header.
        rows[numbers[0]].insert(0, "")
    numbers = list(dropwhile(lambda number: _is_title(rows[number], usual), numbers))
    if not numbers or width < 2:
        raise ValueError("it has no table of two columns or more.")
    sample, n_above = [rows[number] for number in numbers], sum(n < numbers[0] for n in rows)
    # np.savetxt writes its header as a comment, with whatever separator the user typed.
    names: Cells | None = None
    above = bare = rows.get(numbers[0] - 1, [""])
    if separator == " " or len(above) != width:
        bare = re.split(r"[\s,;]+", " ".join(above).lstrip("# "))
    is_offered = above[0][:1] == "#" and len(bare) == width and header is not False
    if is_offered and not _names_numbers(sample):
        names, n_above = bare, n_above - 1
    elif _starts_with_header(sample, numbers[0]) if header is None else header:
        names, _ = sample.pop(0), numbers.pop(0)
        if not sample:
            raise ValueError("it has a header, but no rows of data.")
        if _names_numbers(sample, every=True):
            raise ValueError(
                f"row {numbers[0]}, which starts {sample[0][:4]}, has words where the rows below "
                "have numbers. It seems to be a row of units or a second row of the header. "
                "Keep one row of names, and remove the other."
            )
    if names:
        width = max([width, *(k for k, name in enumerate(names, 1) if name)])
        names = [names[0].lstrip("# ") or names[0], *names[1:width]]
    top = "".join(lines[: parsed[numbers[0] - 2][1] if numbers[0] > 1 else 0])
    mark = options.decimal or _usual_mark(sample, separator)
    return TextLayout(
        separator, mark, names, width, sample, len(top.encode()), numbers[0] - 1, n_above
    )


def _usual_mark(sample: list[Cells], separator: str) -> str | None:
    """The decimal mark that the sample's columns prove. Semicolons come with either."""
    proven = set()
    for cells in _sample_columns(sample):
        marks = {marks_of(cell) for cell in set(cells) if not is_gap(cell)} - {".,"}
        proven |= marks - {""} if len(marks) == 1 else set()
    return proven.pop() if len(proven) == 1 else None if proven or separator == ";" else "."


def _n_filled(row: Cells) -> int:
    return len(row) - row.count("")


def _is_title(row: Cells, usual: float) -> bool:
    """A title that holds the separator has a few cells, and a header has one for every column."""
    count, is_text = _n_filled(row), not marks_of(next(filter(None, row)))
    return is_text and (count == 1 < usual or count < min(usual - (not row[0]), max(3, usual / 2)))


def _sample_columns(rows: list[Cells]) -> list[tuple[str, ...]]:
    n, width = _COLUMNS_TO_SAMPLE, max(map(len, rows))
    ends = [row[:n] + row[max(n, width - n) :] for row in rows[:_ROWS_TO_SAMPLE]]
    return list(zip_longest(*ends, fillvalue=""))


def _names_numbers(rows: list[Cells], every: bool = False) -> bool:
    """Whether the first row has a word above a column of numbers, and if `every`, no number."""
    numeric = [cells for cells in _sample_columns(rows) if holds_numbers(without_unit(cells[1:]))]
    tops = [without_unit(cells)[0] for cells in numeric if not is_gap(cells[0])]
    words = [top for top in tops if not marks_of(top.lstrip(LIMITS))]
    return bool(words) and (not every or len(words) == len(tops))


def _starts_with_header(rows: list[Cells], number: int) -> bool:
    names = [name for name in rows[0] if name]
    if len(rows) == 1:
        return not any(map(marks_of, names))
    if _names_numbers(rows) or (len(names) > 2 and names == list(map(str, range(len(names))))):
        return True
    numeric = [cells for cells in _sample_columns(rows) if holds_numbers(without_unit(cells[1:]))]
    # A column of a few words, such as a label, would have its first cell again further down.
    words = [cells for cells in _sample_columns(rows) if cells[0] and cells not in numeric]
    recurs = [cells[0] in cells[1:] for cells in words if 2 * len(set(cells[1:])) < len(cells)]
    # The columns of a spectrum are named by rising or falling numbers.
    is_axis, *others = (
        (_runs_one_way(row) for row in zip(*numeric, strict=True)) if numeric else [1]
    )
    if is_axis and (not any(recurs) if recurs else len(numeric) > 9 and not any(others)):
        return True
    if all(recurs) and (recurs or numeric):
        return False
    raise ValueError(
        f"row {number}, which starts {rows[0][:4]}, could be a header or data. "
        "Say which with `header`."
    )


def _runs_one_way(cells: tuple[str, ...]) -> bool:
    values = [float(c.replace(",", ".")) for c in cells if re.fullmatch("-?[0-9]+[.,]?[0-9]*", c)]
    signs = {(a < b) - (a > b) for a, b in pairwise(values)}
    return len(values) > 2 and (signs == {1} or (signs == {-1} and len(values) > 9))
