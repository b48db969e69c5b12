"""What a workbook's reader does not tell: hidden rows and columns, and a sheet's cost in memory."""

import io
import posixpath
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.parsers import expat

from retrieval.tables.text_table import check_size

_TRUE = ("1", "true")
_SPARE_CELLS = 2_000_000

Attributes = dict[str, str]


@dataclass
class SheetLayout:
    hidden_rows: list[range] = field(default_factory=list)  # from 0, as are the columns
    hidden_columns: list[range] = field(default_factory=list)
    cells: int = 0
    height: int = 0
    width: int = 0

    @property
    def is_sparse(self) -> bool:
        """One stray cell far from the rest makes the rectangle around them huge."""
        return self.height * self.width > 10 * self.cells + _SPARE_CELLS


def read_layouts(path: Path, names: list[str]) -> dict[str, SheetLayout] | None:
    """Of these sheets, or None for a format whose layout cannot be read."""
    if not zipfile.is_zipfile(path):
        return _xls_layouts(path, names)
    with zipfile.ZipFile(path) as book:
        if "content.xml" in book.namelist():
            return _ods_layouts(book)
        if "xl/workbook.xml" not in book.namelist():
            return None
        members, lengths = _xlsx_members(book), _shared_string_lengths(book)
        return {name: _xlsx_layout(book, members[name], lengths) for name in names}


def check_unpacked_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as book:
            check_size(str(path), text=sum(member.file_size for member in book.infolist()))


def _scan(
    book: zipfile.ZipFile,
    member: str,
    start: Callable[[str, Attributes], None],
    text: Callable[[str], None] | None = None,
) -> None:
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.CharacterDataHandler = start, text
    with book.open(member) as file:
        while chunk := file.read(1 << 20):
            parser.Parse(chunk)


def _xlsx_members(book: zipfile.ZipFile) -> dict[str, str]:
    elements: list[Attributes] = []
    for member in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels"):
        _scan(book, member, lambda _, attributes: elements.append(attributes))
    targets = {e["Id"]: posixpath.join("/xl", e["Target"])[1:] for e in elements if "Target" in e}
    return {
        element["name"]: targets[value]
        for element in elements
        for key, value in element.items()
        if "sheetId" in element and key.endswith(":id") and value in targets
    }


def _shared_string_lengths(book: zipfile.ZipFile) -> list[int]:
    lengths = [0]

    def start(tag: str, _: Attributes) -> None:
        if tag.rpartition(":")[2] == "si":
            lengths.append(0)

    def text(content: str) -> None:
        lengths[-1] += len(content)

    if "xl/sharedStrings.xml" in book.namelist():
        _scan(book, "xl/sharedStrings.xml", start, text)
    return lengths[1:]


def _xlsx_layout(book: zipfile.ZipFile, member: str, lengths: list[int]) -> SheetLayout:
    layout, letters = SheetLayout(), set()
    row = characters = 0
    shared = False

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal row, shared
        tag = tag.rpartition(":")[2]
        if tag == "c":
            layout.cells += 1
            shared = attributes.get("t") == "s"
            letters.add(attributes.get("r", "").rstrip("0123456789"))
        elif tag == "row":
            row = int(attributes.get("r", row + 1))
            layout.height = max(layout.height, row)
            if attributes.get("hidden") in _TRUE:
                layout.hidden_rows.append(range(row - 1, row))
        elif tag == "col" and (attributes.get("hidden") in _TRUE or attributes.get("width") == "0"):
            layout.hidden_columns.append(range(int(attributes["min"]) - 1, int(attributes["max"])))

    def text(content: str) -> None:
        nonlocal characters
        if shared and content.isdecimal() and int(content) < len(lengths):
            characters += lengths[int(content)]

    _scan(book, member, start, text)
    last = max(letters, key=lambda name: (len(name), name), default="")
    layout.width = sum(
        (ord(letter) - 64) * 26**n for n, letter in enumerate(reversed(last.upper()))
    )
    check_size(str(book.filename), layout.cells, text=characters)
    return layout


def _ods_layouts(book: zipfile.ZipFile) -> dict[str, SheetLayout]:
    layouts: dict[str, SheetLayout] = {}
    layout, rows, columns, declared = SheetLayout(), range(0), range(0), range(0)

    def after(earlier: range, attributes: Attributes, what: str) -> range:
        repeats = int(attributes.get(f"table:number-{what}-repeated", 1))
        return range(earlier.stop, earlier.stop + repeats)

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal layout, rows, columns, declared
        hidden = attributes.get("table:visibility", "visible") != "visible"
        if tag == "table:table":
            layout = layouts[attributes["table:name"]] = SheetLayout()
            rows = declared = range(0)
        elif tag == "table:table-column":
            declared = after(declared, attributes, "columns")
            layout.hidden_columns += [declared] * hidden
        elif tag == "table:table-row":
            rows, columns = after(rows, attributes, "rows"), range(0)
            layout.hidden_rows += [rows] * hidden
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            columns = after(columns, attributes, "columns")
            if "office:value-type" in attributes:
                layout.cells += 1
                layout.height, layout.width = rows.stop, max(layout.width, columns.stop)

    _scan(book, "content.xml", start)
    return layouts


def _xls_layouts(path: Path, names: list[str]) -> dict[str, SheetLayout]:
    import xlrd

    def hidden(infos: dict[int, Any]) -> list[range]:
        return [range(place, place + 1) for place, info in infos.items() if info.hidden]

    options = {"formatting_info": True, "ragged_rows": True, "logfile": io.StringIO()}
    with xlrd.open_workbook(path, on_demand=True, **options) as book:
        sheets = {name: book.sheet_by_name(name) for name in names}
        return {
            name: SheetLayout(hidden(sheet.rowinfo_map), hidden(sheet.colinfo_map))
            for name, sheet in sheets.items()
        }
