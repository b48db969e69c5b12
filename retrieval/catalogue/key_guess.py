"""Which columns of a plain table name the photos."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.catalogue.columns import simplified
from retrieval.catalogue.photo_names import (
    PHOTO_SUFFIX,
    LooseNames,
    PhotoNames,
    is_file_name,
    names_in,
)
from retrieval.errors import OutfitError
from retrieval.files import printable
from retrieval.photos.addresses import is_web_address
from retrieval.tables.text_table import TextTable, codes_of

_PHOTO_COLUMN = re.compile(r"image|img|photo|foto|pic(ture)?s?\d*$|bild|^file|^path|^stem$")
_ID_COLUMN = re.compile(
    r"^(sku|id|key|code|ref|reference|handle|style|product|item|article|artikel|ean|upc|gtin|"
    r"barcode|look)(s|id|no|nr|number|nummer|code|sku)?$|sku$"
)
_QUANTITY_COLUMN = re.compile(
    r"stock|qty|quantity|inventory|price|preis|cost|^size|^year|rating|weight|position|^rank|"
    r"count$|discount|bestand|menge"
)
_MINOR_COLUMN = re.compile(r"thumb|swatch|small|logo|icon|chart")
_LONGEST_CODE = 120  # bytes


@dataclass(frozen=True)
class _Candidate:
    column: str
    rows: dict[int, int]  # for each photo that it names, the first row that does
    names: int  # how many different names fit a photo
    has_file_names: bool
    has_only_numbers: bool

    @cached_property
    def is_of_photos(self) -> bool:
        return self.has_file_names or bool(_PHOTO_COLUMN.search(simplified(self.column)))

    @cached_property
    def evidence(self) -> int:
        """Bare numbers fit photos called 1.jpg by chance, so their column's name has to speak."""
        if not self.has_only_numbers or self.is_of_photos:
            return 2
        return 1 if _ID_COLUMN.search(simplified(self.column)) else 0

    def disagreements(self, other: _Candidate) -> int:
        return sum(other.rows.get(photo, row) != row for photo, row in self.rows.items())


def photo_columns(table: TextTable, paths: Sequence[str], product: str | None) -> list[str]:
    """The key column first, then any that name further photos."""
    candidates = _candidates(table, PhotoNames(paths), product)
    if not candidates:
        raise no_photo_is_named(table, "any column", paths)
    by_number = [c for c in candidates if c.has_only_numbers]
    strongest = max(candidates, key=lambda c: (c.evidence, c.names))
    candidates = [
        c
        for c in candidates
        if c.evidence == strongest.evidence
        or (c.evidence and c.names > 2 * strongest.names)
        or (c.names > 10 * strongest.names and not strongest.has_file_names)
    ]
    best = max(candidates, key=lambda c: (c.names, c.has_file_names))
    chosen = [best]
    for other in (c for c in candidates if c is not best):
        disagreements = other.disagreements(best)
        if best.is_of_photos and other.is_of_photos and 2 * disagreements <= len(other.rows):
            chosen += [other] if other.rows.keys() - best.rows.keys() else []
        elif (other.names == best.names and other.rows != best.rows) or (
            disagreements and best in by_number and 2 * other.names >= best.names
        ):
            raise OutfitError(
                f"{table.name}: both '{best.column}' and '{other.column}' name the photos. "
                "Choose one with --key."
            )
    columns = [name for name in table.columns if name in {c.column for c in chosen}]
    return sorted(columns, key=lambda name: bool(re.search("(?i)addition|extra|gallery", name)))


def address_columns(table: TextTable) -> list[str]:
    """The columns that hold web addresses of photos, and not of product pages."""

    def holds_photos(column: str) -> bool:
        cells = table.columns[column].dictionary[:100].to_pylist()
        names = [name for cell in cells for name in names_in(cell)[:1] if is_web_address(name)]
        named = _PHOTO_COLUMN.search(simplified(column))
        return any(named or is_file_name(name.partition("//")[2]) for name in names)

    columns = [column for column in table.columns if holds_photos(column)]
    return [name for name in columns if not _MINOR_COLUMN.search(simplified(name))] or columns


def no_photo_is_named(table: TextTable, where: str, paths: Sequence[str]) -> OutfitError:
    example = printable(os.path.basename(paths[0])) if paths else "look.jpg"
    return OutfitError(
        f"{table.name}: no photo is named in {where}. A column should hold file names, stems or "
        f"addresses, such as {example}, with their folders where names repeat; name it with --key."
    )


def _candidates(table: TextTable, photos: PhotoNames, product: str | None) -> list[_Candidate]:
    def exactly(name: str) -> Sequence[int]:
        found = photos.find(name)
        return () if found.ambiguous else found.photos

    candidates = [c for column in table.columns if (c := _candidate(table, column, exactly))]
    if any(c.evidence and 2 * len(c.rows) > len(photos.paths) for c in candidates):
        return candidates
    loose = LooseNames(photos, range(len(photos.paths)))

    def loosely(name: str) -> Sequence[int]:
        if (found := photos.find(name)).photos:
            return () if found.ambiguous else found.photos
        return loose.find(name).photos

    # Folders called `men` or `2024` are no reason to join by gender or season.
    by_column = {candidate.column: candidate for candidate in candidates}
    for column, cells in table.columns.items():
        named = any(words.search(simplified(column)) for words in (_ID_COLUMN, _PHOTO_COLUMN))
        if (named or column == product or 2 * len(cells.dictionary) > len(cells)) and (
            candidate := _candidate(table, column, loosely)
        ):
            by_column[column] = candidate
    return list(by_column.values())


def _candidate(
    table: TextTable, column: str, find: Callable[[str], Sequence[int]]
) -> _Candidate | None:
    cells, rows, fitting = table.columns[column], dict[int, int](), []
    first_rows = np.empty(len(cells.dictionary) + 1, np.int64)
    first_rows[codes_of(cells)[::-1]] = np.arange(len(cells))[::-1]
    for code in np.flatnonzero(~_is_prose(cells.dictionary)).tolist():
        for name in names_in(cells.dictionary[code].as_py()):
            if photos := find(name):
                fitting.append(name)
                rows.update((p, int(first_rows[code])) for p in photos if p not in rows)
    numbers = all(name.isdigit() for name in fitting)
    if not fitting or (numbers and _QUANTITY_COLUMN.search(simplified(column))):
        return None
    file_names = 2 * sum(map(is_file_name, fitting)) > len(fitting)
    return _Candidate(column, rows, len(set(fitting)), file_names, numbers)


def _is_prose(cells: pa.Array) -> np.ndarray:
    """Descriptions are most of a table's text, and name no photo."""
    long = np.asarray(pc.binary_length(cells)) > _LONGEST_CODE
    markup, files = (
        np.asarray(pc.match_substring_regex(cells, pattern, ignore_case=True))
        for pattern in ("</|<img", f"{PHOTO_SUFFIX}|//")
    )
    return np.asarray(markup | (long & ~files))
