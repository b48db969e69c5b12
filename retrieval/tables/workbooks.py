"""Excel and OpenDocument workbooks, as the user sees them: what is hidden is left out."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from retrieval.errors import OutfitError
from retrieval.tables.rows import split_header, typed_table
from retrieval.tables.sheet_layout import SheetLayout, check_unpacked_size, read_layouts
from retrieval.tables.text_table import TextTable, check_size

_LAST_ROW, _LAST_COLUMN = 2**20, 2**14


def read_workbook(path: Path) -> TextTable:
    """The visible sheet with the most rows, since a cover sheet often comes first."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with path.open("rb") as file:
        try:
            check_unpacked_size(path)
            if path.suffix.lower() == ".ods":  # its sheets are all built as it is opened
                _refuse_sparse(path, read_layouts(path, []) or {})
            book = CalamineWorkbook.from_filelike(file)
            names = [
                sheet.name
                for sheet in book.sheets_metadata
                if (sheet.visible, sheet.typ) == (SheetVisibleEnum.Visible, SheetTypeEnum.WorkSheet)
            ]
            return _longest_sheet(path, book, names)
        except OutfitError, KeyboardInterrupt, MemoryError:
            raise
        except BaseException as error:  # each library has its own errors, and Rust its panics
            raise OutfitError(
                f"{path} is not a readable workbook ({error}). Save it again."
            ) from error


def _longest_sheet(path: Path, book: Any, names: list[str]) -> TextTable:
    layouts = read_layouts(path, names)

    def rows_of(name: str) -> Iterator[list[object]]:
        layout = layouts[name] if layouts else SheetLayout()
        if layout.is_sparse:
            return _visible(path, _sparse_rows(path, name), layout)
        return _visible(path, _dense_rows(book, name), layout)

    name = max(names, key=lambda name: sum(1 for _ in rows_of(name))) if names[1:] else names[0]
    table = typed_table(str(path), *split_header(rows_of(name), lambda row: row))
    if layouts is None:
        note = f"Hidden rows and columns of {path} are read too. Save it as .xlsx to avoid that."
        return replace(table, notes=[note])
    if layouts[name].hidden_rows or layouts[name].hidden_columns:
        return replace(table, notes=[f"Hidden rows and columns of {path} are left out."])
    return table


def _dense_rows(book: Any, name: str) -> Iterator[Sequence[object]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.start is not None:  # rows come from the first, but cells from the first one used
        yield from ([""] * sheet.start[1] + row for row in sheet.iter_rows())


def _sparse_rows(path: Path, name: str) -> Iterator[Sequence[object]]:
    """Slower than calamine, but that would allocate every cell of the sheet's rectangle."""
    import openpyxl

    with (
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        book[name].reset_dimensions()
        yield from book[name].iter_rows(values_only=True)


def _visible(
    path: Path, rows: Iterator[Sequence[object]], layout: SheetLayout
) -> Iterator[list[object]]:
    """The rows that show something, each up to its last such cell."""
    shown_columns, cells = _shown(layout.hidden_columns, _LAST_COLUMN), 0
    for whole_row in compress(rows, _shown(layout.hidden_rows, _LAST_ROW)):
        if not whole_row:
            continue
        check_size(str(path), cells := cells + len(whole_row))
        row = list(compress(whole_row, shown_columns))
        while row and (row[-1] is None or not str(row[-1]).strip()):
            row.pop()
        if row:
            yield row


def _shown(hidden: list[range], count: int) -> bytes:
    shown = np.ones(count, bool)
    for places in hidden:
        shown[places.start : places.stop] = False
    return shown.tobytes()


def _refuse_sparse(path: Path, layouts: dict[str, SheetLayout]) -> None:
    for name, layout in layouts.items():
        if layout.is_sparse:
            raise OutfitError(
                f"{path}: the sheet '{name}' reaches to row {layout.height:,} and column "
                f"{layout.width:,} with few cells. Delete the stray ones, or save it as .xlsx."
            )
