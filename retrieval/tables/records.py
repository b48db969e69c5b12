"""Tables whose rows name their own cells: JSON, JSON Lines, and RSS or Atom product feeds."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO
from xml.etree import ElementTree

from retrieval.errors import OutfitError
from retrieval.tables.delimited import encoding_notes, encoding_of
from retrieval.tables.rows import as_text, typed_table
from retrieval.tables.text_table import TextTable, check_size

_MOST_DEPTH = 100


def read_json(path: Path) -> TextTable:
    encoding = encoding_of(path)
    try:
        with path.open(encoding=encoding, errors="replace") as file:
            table = _table_of(path, _json_records(path, file))
    except RecursionError:
        raise OutfitError(f"{path} is nested too deeply. Write one flat object a row.") from None
    return replace(table, notes=encoding_notes(path, encoding))


def read_feed(path: Path) -> TextTable:
    try:
        return _table_of(path, _feed_records(path))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise OutfitError(f"{path} is not well-formed XML ({error}). Export it again.") from error


def _table_of(path: Path, records: Iterable[Mapping[str, object]]) -> TextTable:
    names: dict[str, None] = {}
    header: list[str] = []

    def row(record: Mapping[str, object]) -> list[object]:
        if not record.keys() <= names.keys():
            header.extend(as_text(name).strip() for name in record if name not in names)
            names.update(dict.fromkeys(record))
            check_size(str(path), columns=len(names))
        return list(map(record.get, names))

    return typed_table(str(path), header, map(row, records))


def _json_records(path: Path, file: TextIO) -> Iterator[dict[str, object]]:
    """One object a line, or else one document that holds a list of them."""
    lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
    for count, (number, line) in enumerate(lines):
        try:
            value = json.loads(line)
        except ValueError as error:
            if count or not (path.suffix.lower() == ".json" or line.lstrip().startswith("[")):
                raise _not_objects(f"{path}, line {number},") from error
            yield from _objects(_document(path, line + file.read()), str(path))
            return
        alone = not count and path.suffix.lower() == ".json"
        yield from _objects(_unwrapped(value) if alone else value, f"{path}, line {number},")


def _document(path: Path, text: str) -> Any:
    try:
        return _unwrapped(json.loads(text))
    except ValueError as error:
        raise OutfitError(f"{path} is not valid JSON ({error}). Export it again.") from error


def _unwrapped(value: Any) -> Any:
    """The rows of `{"products": [...]}`."""
    if isinstance(value, dict) and [type(part) for part in value.values()] == [list]:
        return next(iter(value.values()))
    return value


def _objects(value: Any, place: str) -> list[dict[str, object]]:
    records = value if isinstance(value, list) else [value]
    if not all(isinstance(record, dict) for record in records):
        raise _not_objects(place)
    return records


def _not_objects(place: str) -> OutfitError:
    return OutfitError(f"{place} is not a JSON object. Write one object a line, or a list of them.")


def _feed_records(path: Path) -> Iterator[dict[str, str]]:
    open_elements: list[ElementTree.Element] = []
    item: ElementTree.Element | None = None
    found = False
    with path.open("rb") as file:
        for event, element in ElementTree.iterparse(file, ("start", "end")):
            if event == "start":
                open_elements.append(element)
                if len(open_elements) > _MOST_DEPTH:
                    raise OutfitError(f"{path} is nested too deeply. Export it again.")
                if item is None and _local_name(element) in ("item", "entry"):
                    item, found = element, True
                continue
            open_elements.pop()
            if item is not None and element is item:
                yield _item_cells(element)
                item = None
            if item is None and open_elements:
                open_elements[-1].clear()  # so that the tree never grows
    if not found:
        raise OutfitError(f"{path} has no <item> or <entry>. Give an RSS or Atom product feed.")


def _item_cells(item: ElementTree.Element) -> dict[str, str]:
    """Repeated elements become a list, and nested ones are joined by colons as in a TSV feed."""
    cells: dict[str, dict[str, None]] = {}
    for child in item:
        text = ":".join(filter(None, map(str.strip, child.itertext()))) or child.get("href", "")
        cells.setdefault(_local_name(child), {})[text] = None
    return {name: ", ".join(filter(None, texts)) for name, texts in cells.items()}


def _local_name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
