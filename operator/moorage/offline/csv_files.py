"""CSV as spreadsheets save it, and as they can safely open it."""

import csv
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from io import StringIO
from itertools import islice
from typing import NamedTuple

from moorage.offline.errors import Unanswerable
from moorage.offline.files import STANDARD_INPUT, STANDARD_INPUT_NAME

MOST_BYTES = 16 * 2**20
LAST_ROW_FOR_HEADER = 100
_DELIMITERS = ",;\t"
# A spreadsheet that parts cells at semicolons or tabs starts a cell after those too. A negative number is no formula.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[-+=@])(?!-[0-9]+\Z)")
_GUARD = re.compile(r"^'(?=[-+=@])")


class Row(NamedTuple):
    number: int
    """As a spreadsheet shows it."""
    cells: list[str]


class Table(NamedTuple):
    """It has no empty rows, and its cells have no padding."""

    file: str
    above: list[Row]
    header: Row | None
    rows: list[Row]


def read_table(path: str, is_header: Callable[[list[str]], bool]) -> Table:
    """The delimiter is the one with which the header is found first."""
    file = STANDARD_INPUT_NAME if path == STANDARD_INPUT else path
    text = _text(path, file)
    headers = [
        (row.number, -len(row.cells), delimiter)
        for delimiter in _DELIMITERS
        for row in islice(_rows(text, file, delimiter, strict=False), LAST_ROW_FOR_HEADER)
        if is_header(row.cells)
    ]
    if not headers:
        return Table(file, [], None, [])
    number, _, delimiter = min(headers, key=lambda it: it[:2])
    rows = list(_rows(text, file, delimiter, strict=True))
    above, below = ([it for it in part if any(it.cells)] for part in (rows[: number - 1], rows[number:]))
    return Table(file, above, rows[number - 1], below)


def as_csv(rows: Iterable[Sequence[str]]) -> str:
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows([_FORMULA.sub(r"\1'", cell) for cell in row] for row in rows)
    return text.getvalue()


def column_letters(index: int) -> str:
    """0 is A, and 26 is AA."""
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _text(path: str, file: str) -> str:
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb") as source:
            content = source.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise Unanswerable(f"{file}: it is larger than {MOST_BYTES >> 20} MiB; split the sheet")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise Unanswerable(f"{file}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unanswerable(f'{file}: line {line} is not UTF-8 text; save the sheet as "CSV UTF-8"') from error


def _rows(text: str, file: str, delimiter: str, *, strict: bool) -> Iterator[Row]:
    reader = csv.reader(StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield Row(number, [_GUARD.sub("", cell.strip()) for cell in cells])
    except csv.Error as error:
        if strict:
            raise Unanswerable(f"{file}: row {number + 1}: it is not CSV ({error}); check its quotes") from error
