"""Turns the rows of a spreadsheet into manifests, or says all that is wrong with them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from moorage.families.answers import Note
from moorage.families.sheets import Refused, Sheet, SheetColumn
from moorage.kube.plain import Json, dig, field_path, merged
from moorage.offline import admission
from moorage.offline.csv_files import LAST_ROW_FOR_HEADER, Row, column_letters, read_table
from moorage.offline.errors import Unanswerable

_NAME = ("metadata", "name")
_LONGEST_QUOTED = 60
_SPLIT_NUMBER = re.compile(r"(^|,)[0-9]+,[0-9]")


def import_sheet(
    sheet: Sheet, path: str, renames: Sequence[str], namespace: str | None
) -> tuple[list[Json], list[Note]]:
    """Each of `renames` is `THEIR HEADING=OURS`."""
    headings = _Headings(sheet, renames)
    table = read_table(path, headings.has_name)
    if table.header is None:
        raise Unanswerable(
            f"{table.file}: none of the first {LAST_ROW_FOR_HEADER} rows has the heading name, between commas, "
            'semicolons or tabs; if yours is another, pass --column "Your heading=name"'
        )
    rows = _Rows(sheet, headings, table.header, namespace)
    manifests = [rows.manifest(row) for row in table.rows]
    if rows.faults:
        raise Unanswerable(*(f"{table.file}: {text}" for _, text in sorted(rows.faults)))
    notes = [Note("titles", f"Row {it.number} is above the header, and is left out.") for it in table.above]
    if left_out := rows.left_out(table.rows):
        notes.append(Note("columns", f"These columns are left out: {', '.join(left_out)}. --column renames one."))
    if not manifests:
        notes.append(Note("input", "The sheet has no row below its header."))
    return manifests, notes + rows.notes


def nested(path: Sequence[str], value: Any) -> Any:
    return {path[0]: nested(path[1:], value)} if path else value


def _folded(heading: str) -> str:
    word, colon, key = heading.partition(":")
    return " ".join(word.lower().split()) + colon + key.strip()


def _quoted(cell: str) -> str:
    return f'"{cell[:_LONGEST_QUOTED]}{"..." * (len(cell) > _LONGEST_QUOTED)}"'


class _Headings:
    def __init__(self, sheet: Sheet, renames: Sequence[str]) -> None:
        self._sheet = sheet
        self._renamed: dict[str, SheetColumn | None] = {}
        for rename in renames:
            theirs, _, ours = rename.rpartition("=")
            try:
                self._rename(_folded(theirs), ours.strip())
            except Refused as error:
                raise Unanswerable(f'--column "{rename}": {error}') from None

    def _rename(self, theirs: str, ours: str) -> None:
        if not theirs:
            raise Refused('write it as "Your heading=ours", such as "Tenant=name"')
        if theirs in self._renamed:
            raise Refused("that heading is renamed twice")
        self._renamed[theirs] = self._sheet.column(ours)
        if ours and not self._renamed[theirs]:
            known = [*self._sheet.columns, *(f"{word}:KEY" for word in self._sheet.maps)]
            raise Refused(f"{ours} is not one of {', '.join(known)}")

    def column(self, heading: str) -> SheetColumn | None:
        folded = _folded(heading)
        return self._renamed[folded] if folded in self._renamed else self._sheet.column(heading)

    def has_name(self, cells: list[str]) -> bool:
        return _NAME in self.paths(cells)

    def paths(self, cells: list[str]) -> Iterator[tuple[str, ...]]:
        for cell in cells:
            with suppress(Refused):
                if column := self.column(cell):
                    yield column.path

    def unused(self, cells: list[str]) -> list[str]:
        return sorted(self._renamed.keys() - map(_folded, cells))


class _Rows:
    def __init__(self, sheet: Sheet, headings: _Headings, header: Row, namespace: str | None) -> None:
        self.faults: list[tuple[tuple[int, int], str]] = []
        self.notes: list[Note] = []
        self._sheet, self._headings, self._header = sheet, headings, header
        self._namespace = namespace if sheet.kind.namespaced else None
        self._columns: dict[int, SheetColumn] = {}
        self._indexes: dict[tuple[str | int, ...], int] = {}
        self._first_rows: dict[tuple[str, str], int] = {}
        for heading in headings.unused(header.cells):
            self._refuse(header, None, f'--column renames "{heading}", which is none of these headings')
        for index, heading in enumerate(header.cells):
            try:
                self._add_column(index, headings.column(heading))
            except Refused as error:
                self._refuse(header, index, str(error))

    def _add_column(self, index: int, column: SheetColumn | None) -> None:
        if column and (first := self._indexes.setdefault(column.path, index)) != index:
            raise Refused(f'it sets the same field as {self._title(first)}; --column "HEADING=" leaves one out')
        if column:
            self._columns[index] = column

    def left_out(self, rows: list[Row]) -> list[str]:
        filled = {index for row in rows for index, cell in enumerate(row.cells) if cell}
        return [
            _quoted(heading) if heading else f"{column_letters(index)} (no heading)"
            for index, heading in enumerate(self._header.cells)
            if index not in self._columns and (heading or index in filled)
        ]

    def manifest(self, row: Row) -> Json:
        if not self._is_in_shape(row):
            return {}
        kind = self._sheet.kind
        body: Json = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": ""}}
        if self._namespace:
            body["metadata"]["namespace"] = self._namespace
        for index, column in self._columns.items():
            if cell := self._cell(row, index):
                try:
                    body = merged(body, nested(column.path, column.read(cell)))
                except Refused as error:
                    self._refuse(row, index, f"{_quoted(cell)} {error}")
        self.notes += (Note("rows", f"Row {row.number}: {remark}.") for remark in self._sheet.complete(body))
        self._admit(row, body)
        return body

    def _is_in_shape(self, row: Row) -> bool:
        width = len(self._header.cells)
        # An unquoted 1,500 shifts the cells after it, even where the one that is pushed out is empty.
        if any(row.cells[width:]) or (len(row.cells) > width and _SPLIT_NUMBER.search(",".join(row.cells))):
            cause = "a number may have a comma in it, or a list may lack its quotes"
            self._refuse(row, width, f"the row has {len(row.cells)} cells and the header {width}; {cause}")
            return False
        name = self._cell(row, self._indexes[_NAME])
        if self._headings.has_name([name]) and len(set(self._headings.paths(row.cells))) > 1:
            self._refuse(row, self._indexes[_NAME], "this is a second header; a file holds one table")
            return False
        return True

    def _admit(self, row: Row, body: Json) -> None:
        name, at_name = body["metadata"]["name"], self._indexes[_NAME]
        identity = dig(body, "metadata", "namespace") or "default", name
        if not name:
            self._refuse(row, at_name, "it is empty, and every row needs a name")
        elif (first := self._first_rows.setdefault(identity, row.number)) != row.number:
            self._refuse(row, at_name, f"{_quoted(name)} is in row {first} too")
        for fault in admission.admit(self._sheet.kind, body)[1]:
            path = tuple(step for step in fault.steps if isinstance(step, str))
            if (index := self._indexes.get(path)) is not None and (cell := self._cell(row, index)):
                self._refuse(row, index, f"{_quoted(cell)}: {fault.message}")
            elif path != _NAME:
                self._refuse(row, None, f"{field_path(fault.steps)}: {fault.message}")

    def _cell(self, row: Row, index: int) -> str:
        return row.cells[index] if index < len(row.cells) else ""

    def _title(self, index: int) -> str:
        heading = self._cell(self._header, index)
        return f"column {column_letters(index)}" + (f" ({heading[:_LONGEST_QUOTED]})" if heading else "")

    def _refuse(self, row: Row, index: int | None, message: str) -> None:
        place = f"row {row.number}" if index is None else f"row {row.number}, {self._title(index)}"
        self.faults.append(((row.number, -1 if index is None else index), f"{place}: {message}"))
