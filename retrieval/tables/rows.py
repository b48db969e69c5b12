"""Rows, as they stream out of a file, become columns."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import chain, islice, zip_longest

import pyarrow as pa

from retrieval.tables.text_table import TextTable, check_size, named_table, trimmed

ROWS_JUDGED = 200

_BATCH_CELLS = 100_000
_BATCH_CHARACTERS = 2_000_000
_DATA = re.compile(r"(?!(19|20)\d\d$)[-+]?[\d.,]*\d|.*\.(jpe?g|png|webp)|https?://.*", re.I)


def gather(name: str, rows: Iterable[Sequence[str]]) -> list[pa.DictionaryArray]:
    """Only one batch of rows is ever held as Python objects."""
    chunks: list[list[pa.Array]] = []
    count = size = 0
    for batch in _batches(rows):
        parts = [trimmed(cells) for cells in zip_longest(*batch)]
        width = max(len(parts), len(chunks))
        size += sum(part.nbytes - 4 * len(part) for part in parts)
        check_size(name, (count + len(batch)) * width, width, size)
        chunks += [[pa.nulls(count, pa.string())] for _ in range(len(chunks), width)]
        for column, part in zip_longest(chunks, parts):
            column.append(pa.nulls(len(batch), pa.string()) if part is None else part)
        count += len(batch)
    # Each column's chunks are freed as soon as it is encoded.
    return [_encoded(chunks.pop(0)) for _ in range(len(chunks))]


def _encoded(chunks: list[pa.Array]) -> pa.DictionaryArray:
    parts = pa.chunked_array(chunks).dictionary_encode().chunks  # which share one dictionary
    indices = pa.concat_arrays([part.indices for part in parts])
    return pa.DictionaryArray.from_arrays(indices, parts[-1].dictionary)


def typed_table(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> TextTable:
    """From cells of any type. `header` is read last, so it may grow with the rows."""
    holding_text: set[int] = set()

    def texts(row: Sequence[object]) -> list[str]:
        holding_text.update(n for n, cell in enumerate(row) if cell and type(cell) is str)
        return [as_text(cell) for cell in row]

    columns = gather(name, map(texts, rows))
    return named_table(name, header, columns, set(range(len(columns))) - holding_text)


def as_text(cell: object) -> str:
    if isinstance(cell, str):  # JSON and Python allow half a surrogate pair, and Arrow does not
        return cell if cell.isascii() else cell.encode("utf-8", "replace").decode()
    if cell is None or (isinstance(cell, float) and cell != cell):  # NaN marks an empty cell
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    if isinstance(cell, list | dict):
        return as_text(json.dumps(cell, ensure_ascii=False, default=str))
    return str(cell)


def split_header[Row](
    rows: Iterator[Row], cells_of: Callable[[Row], Sequence[object]]
) -> tuple[list[str], Iterator[Row]]:
    """The header, and the rows under it. Those above it are titles."""
    start = list(islice(rows, ROWS_JUDGED))
    texts = [[as_text(cell).strip() for cell in cells_of(row)] for row in start]
    places = [place for place, cells in enumerate(texts) if any(cells)]
    if not places:
        return [], iter(())
    place = places[_header_place([texts[place] for place in places])]
    return texts[place], chain(start[place + 1 :], rows)


def _header_place(rows: list[list[str]]) -> int:
    """The first row about as full as the table's rows, unless that is already data."""
    filled = [sum(map(bool, cells)) for cells in rows]
    fullest = sorted(filled)[len(filled) * 3 // 4]
    enough = fullest if fullest <= 3 else max(3, 0.7 * fullest)
    place = next((place for place, count in enumerate(filled) if count >= enough), 0)
    if place == 0 or any(map(_DATA.fullmatch, (above := rows[place - 1])[:1])):
        return place
    # A header may leave columns unnamed, as pandas does its index.
    unnamed_index = not above[0] and filled[place - 1] == filled[place] - 1 and rows[place][0]
    half_named = filled[place - 1] >= max(2, filled[place] / 2)
    is_data = any(_DATA.fullmatch(cell) for cell in rows[place])
    return place - 1 if unnamed_index or (half_named and is_data) else place


def _batches(rows: Iterable[Sequence[str]]) -> Iterator[list[Sequence[str]]]:
    batch: list[Sequence[str]] = []
    width = characters = 0
    for row in rows:
        batch.append(row)
        width, characters = max(width, len(row)), characters + len("".join(row))
        if len(batch) * width >= _BATCH_CELLS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, width, characters = [], 0, 0
    if batch:
        yield batch
