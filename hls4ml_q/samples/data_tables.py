"""Tables of numbers in text, as scripts, editors and spreadsheets save them. One dialect holds for the whole file.

Only a line that cannot be a sample, not even a damaged one, is skipped. A line that may be either is an error.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import webencodings

from hls4ml_q.errors import DataError

_SEPARATORS = {";": ";", "|": r"\|", "\t": r"(?<!,)\t", ",": ","}  # a comma last, as it can be a decimal mark
_COMMENT = re.compile(r"(?<!\S)#.*")
_MISSING = re.compile(r"(?!(?-i:Na)$)<?n[./]?a\.?>?|null|none|missing", re.IGNORECASE)  # Na is sodium
_SPREADSHEET_ERROR = re.compile(r"#[^\s\d]\S+|Err:\d+")  # such as #N/D, #WERT! or ####
_NUMBER_FIRST = re.compile(r'[\s",;|]*[-+]?[.,]?\d')
_THOUSANDS = r"[1-9]\d{{0,2}}{}\d{{3}}(?![\deE])"
_INDEX_NAME = re.compile(r"index|idx|id|row|no\.?|#", re.IGNORECASE)
_LEAST_NUMBERED_COLUMNS, _LEAST_NUMBERED_ROWS = 3, 5  # fewer numbers that count up are most likely data


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def read_table(data: bytes, width: int) -> np.ndarray:
    """The samples `(N, width)`, without titles, a header, blank lines and comments."""
    text, _ = webencodings.decode(data, "utf-8")  # in any other code page, numbers are the same bytes
    if "\0" in text:
        raise DataError("it is not text in UTF-8. Save it as CSV UTF-8, or give NumPy data the suffix .npy or .npz.")
    given = re.split(r"\r*\n|\r", text.rstrip("\x1a"))
    separator = _separator(given)
    lines = [_without_comment(line, separator, width) for line in given]
    header, first = _find_samples(_rows(lines, separator), width)
    if first is None:
        return np.empty((0, width))
    lines[: first.line - 1] = [""] * (first.line - 1)
    mark = _decimal_mark(lines, separator)
    samples = np.array([_sample(row, width, separator, mark) for row in _rows(lines, separator)])
    if not _is_full(header, width) and (separator != " " or width == 1):
        _refuse_column_numbers(_rows(lines, separator), width)
    if width == 1:
        _refuse_gaps(given, lines, first.line)
    else:
        _refuse_row_numbers(samples, header, first, separator)
    return samples


def _separator(lines: list[str]) -> str:
    """The one that most lines of numbers hold, or a space for any run of blanks."""
    rows = [_COMMENT.sub("", line) for line in lines if _NUMBER_FIRST.match(line)] or lines
    for separator, pattern in _SEPARATORS.items():
        if 2 * sum(1 for row in rows if re.search(pattern, row.strip(" "))) >= len(rows):
            return separator
    return " "


def _without_comment(line: str, separator: str, width: int) -> str:
    if "#" not in line:
        return line
    cells = [cell.strip(' \t"') for cell in line.split(separator.strip(" ") or None)]
    is_data = any(map(_is_value, cells)) or not any(map(_is_word, cells))
    if is_data and any(map(_is_failure, cells)) and len(cells) >= min(width, 2):
        return line
    kept = _COMMENT.sub("", line)
    return kept if kept.strip() else ""


def _rows(lines: list[str], separator: str) -> Iterator[_Row]:
    """Of the lines that are not blank."""
    texts = (" ".join(line.split()) if separator == " " else line.strip(" ") for line in lines)
    reader, line = csv.reader((f"{text}\n" for text in texts), delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if cells and (separator == "\t" or lines[line - 1].strip()):
                yield _Row(line, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error as problem:
        raise DataError(f"line {line} is not a row of numbers: {problem}. Check its quotes.") from None


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _is_value(cell: str) -> bool:
    """A number in some language's spelling."""
    return _is_number(re.sub(r"(?<=\d)[.,'\s](?=\d)", "", cell))


def _is_failure(cell: str) -> bool:
    is_remark = cell.startswith("#") and cell != cell.upper() and not re.search("[/!?]", cell)
    return bool(_SPREADSHEET_ERROR.fullmatch(cell)) and not is_remark


def _is_word(cell: str) -> bool:
    """Text that stands for no value, as `5%` and `n/a` do, and has not swallowed one through an open quote."""
    has_letters = any(map(str.isalpha, cell)) or "\N{REPLACEMENT CHARACTER}" in cell  # a letter of another code page
    return has_letters and not (_is_value(cell) or _MISSING.fullmatch(cell) or _is_failure(cell) or _swallows(cell))


def _swallows(cell: str) -> bool:
    return any(map(_NUMBER_FIRST.match, cell.split("\n")[1:]))


def _is_heading(row: _Row, width: int) -> bool:
    cells = row.filled
    is_one_filler = len(cells) > 1 and len(set(cells)) == 1 and cells[0].isascii()  # such as error,error,error
    if not _is_word(cells[0]) or is_one_filler:
        return False
    values = sum(1 for cell in cells if _is_value(cell) or _MISSING.fullmatch(cell) or _is_failure(cell))
    if not values:
        return True
    words = len(cells) - values
    is_title = words > values or (words == values < width)  # such as "Run 3", unless that is a labelled sample
    return is_title and len(cells) != width


def _find_samples(rows: Iterator[_Row], width: int) -> tuple[_Row | None, _Row | None]:
    """The header and the first sample, if there are such."""
    header: _Row | None = None
    empty: _Row | None = None  # a spreadsheet's blank line, which may only stand below a title
    for row in rows:
        if not row.filled:
            empty = empty or row
        elif not _is_heading(row, width):
            is_below_title = header is not None and not _is_full(header, width)
            return header, row if is_below_title or not empty else empty
        elif header and header.line == row.line - 1 and _is_full(header, width) and _is_full(row, width):
            raise DataError(
                f"line {row.line} is a second line of words, such as {row.filled[0][:40]!r}. "
                "Keep one header, and start any other line that is no sample with '# '."
            )
        else:
            header, empty = row, None
    return header, None


def _is_full(row: _Row | None, width: int) -> bool:
    return row is not None and len(row.filled) == width


def _decimal_mark(lines: list[str], separator: str) -> str:
    """A comma, if the samples prove that it does not separate thousands."""

    def find(pattern: str) -> int | None:
        """The first line with such a number."""
        between = re.compile(rf'"{pattern}"' if separator == "," else rf"(?<![\d.,]){pattern}(?![\d.,])")
        return next((number for number, line in enumerate(lines, 1) if between.search(line)), None)

    commas = any("," in line and (separator != "," or '"' in line) for line in lines)
    if not commas and separator != ";":
        return "."
    point = next((number for number, line in enumerate(lines, 1) if "." in line), None)
    if commas and (comma := find(r"[-+]?[\d.]*,\d+(?:[eE][-+]?\d+)?")):
        if point:
            raise DataError(
                f"line {point} has a point and line {comma} a comma in a number, "
                "so one of them separates thousands. Write numbers without that."
            )
        # Spreadsheets use semicolons just where the comma is the decimal mark.
        return "," if separator == ";" or find(rf"[-+]?(?!{_THOUSANDS.format(',')})\d*,\d+(?:[eE][-+]?\d+)?") else "."
    if point and not find(rf"(?!{_THOUSANDS.format('[.]')})\d*\.\d*") and separator == ";" and find(r"\d+"):
        raise DataError(
            f"line {point} has a point before three digits, which among semicolons can separate thousands. "
            "Write numbers without that, or with decimal commas."
        )
    return "."


def _sample(row: _Row, width: int, separator: str, mark: str) -> np.ndarray:
    cells = row.cells
    if not any(cells):
        raise DataError(f"line {row.line} has no values. Fill them in, or delete the line.")
    while len(cells) > width and not cells[-1]:
        cells.pop()
    if len(cells) != width:
        advice = _advice_on_count(cells, width, separator)
        raise DataError(
            f"line {row.line} has {len(cells)} values, but a sample has {width}. Give a sample a line.{advice}"
        )
    numbers = cells if mark == "." else [cell.replace(mark, ".") for cell in cells]
    try:
        return np.array(numbers, dtype=np.float64)
    except ValueError:
        column = next(column for column, number in enumerate(numbers) if not _is_number(number))
    raise DataError(f"line {row.line}, column {column + 1}: {_why_no_number(cells[column])}")


def _advice_on_count(cells: list[str], width: int, separator: str) -> str:
    if not all(cells):
        return f" Its column {cells.index('') + 1} is empty."
    advice = " Remove any column of labels or row numbers." if len(cells) == width + 1 else ""
    are_integers = all(cell.lstrip("-").isdigit() for cell in cells)
    if separator == "," and width < len(cells) <= 2 * width and are_integers:
        advice += " Write decimal points, not decimal commas."
    return advice


def _why_no_number(cell: str) -> str:
    if not cell:
        return "the value is missing. Fill it in."
    if _is_value(cell):
        return f"{cell[:40]!r} is not a number. Write decimal points, and no thousands separators."
    return f"{cell[:40]!r} is not a number. Write, for example, -1.5e-3."


def _refuse_column_numbers(rows: Iterator[_Row], width: int) -> None:
    """pandas calls unnamed columns 0, 1, 2, and writes every float with a point or an exponent."""
    first = next(rows)
    if first.filled != [str(column) for column in range(width)] or (second := next(rows, None)) is None:
        return
    has_integers = any(cell.lstrip("-").isdigit() for row in (second, *rows) for cell in row.filled)
    if width >= _LEAST_NUMBERED_COLUMNS or not has_integers:
        raise DataError(
            f"line {first.line} counts from 0, so it may be a sample or the numbers of the columns. If it is a header, "
            "delete it (in pandas, header=False). If it is a sample, write its 0 as 0.0, or put a header above it."
        )


def _refuse_gaps(given: list[str], without_comments: list[str], first: int) -> None:
    """In a single column, a spreadsheet saves an empty cell as a blank line."""
    last = max(number for number, line in enumerate(without_comments, 1) if line.strip())
    for number in range(first, last):
        if not given[number - 1].strip():
            raise DataError(f"line {number} is blank, so a value may be missing. Fill it in, or delete the line.")


def _refuse_row_numbers(samples: np.ndarray, header: _Row | None, first: _Row, separator: str) -> None:
    """A table that lacks a feature but has an index is as wide as a sample."""
    count, width = samples.shape
    counts_up = first.cells[0] in ("0", "1") and bool(np.all(np.diff(samples[:, 0]) == 1))
    if header and len(header.filled) >= max(width - 1, 1):
        name = header.cells[0]
        is_index = name in ("", "Unnamed: 0") or (counts_up and count > 1 and bool(_INDEX_NAME.fullmatch(name)))
        is_index |= counts_up and count > 2 and len(header.cells) == width - 1 > 1  # as R writes it
    else:
        is_index = counts_up and first.cells[0] == "0" and count >= _LEAST_NUMBERED_ROWS and separator != " "
    if is_index:
        raise DataError(
            f"line {(header or first).line}: the first column numbers the rows, which leaves {width - 1} values of "
            f"{width}. Save the table without it (in pandas, index=False). If it is a feature, name it in a header."
        )
