"""The collection as one Parquet file, and hits as CSV."""

import csv
import io
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from retrieval.errors import OutfitError
from retrieval.files import printable, replacing
from retrieval.search.results import Hit
from retrieval.search.view import View

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def export(view: View, space: str, out: Path) -> int:
    """`path`, `vector`, `garments` and the user's fields. A row may lack this space's vector."""
    snapshot, selection = view.snapshot, view.catalogue.select()
    if out.suffix.lower() != ".parquet" or out.name in snapshot.manifest.file_names():
        raise OutfitError(f"{out} cannot take the export. Name a new file that ends in .parquet.")
    own = {
        "path": pa.string(),
        "vector": pa.list_(pa.float32(), snapshot.spaces[space].dims),
        "garments": pa.list_(pa.string()),
    }
    fields = selection.columns(np.empty(0, int))
    schema = pa.schema(own | {_unlike(name, own): cells.type for name, cells in fields.items()})
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as file, pq.ParquetWriter(file, schema) as writer:
        for start, end in pairwise(snapshot.photos.starts):
            photos = np.arange(start, end)
            people = snapshot.people.parents.searchsorted(photos)
            rows = photos if snapshot.spaces[space].table == "photos" else people
            vectors = snapshot.vectors_at(space, rows)
            names = (
                [snapshot.garments.value(row, "name") for row in snapshot.garments.children(person)]
                for person in people
            )
            columns = [
                [printable(snapshot.path(photo)) for photo in photos],
                [vector if vector.any() else None for vector in vectors],
                [list(filter(None, listed)) for listed in names],
                *selection.columns(photos).values(),
            ]
            writer.write_table(pa.table(columns, schema=schema))
    return len(snapshot)


def hits_as_csv(hits: Sequence[Hit]) -> bytes:
    own = ("path", "distance", "garments", "shared", "missing", "extra")
    fields = list(dict.fromkeys(name for hit in hits for name in hit.metadata))
    rows: list[list[object]] = [[*own, *(_unlike(name, own) for name in fields)]]
    for hit in hits:
        reasons = (", ".join(names) for names in (hit.shared, hit.missing, hit.extra))
        rows.append([printable(hit.path), round(hit.distance, 4), hit.description, *reasons])
        rows[-1] += map(hit.metadata.get, fields)
    return as_csv(rows)


def as_csv(rows: Sequence[Sequence[object]]) -> bytes:
    """For a spreadsheet, in which users' text stays text."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula, and turn 007 into 7."""
    risky = isinstance(cell, str) and (
        cell.lstrip(" ").startswith(_FORMULA_STARTS) or cell.isdigit()
    )
    return f"'{cell}" if risky else cell


def _unlike(name: str, taken: Sequence[str] | dict[str, object]) -> str:
    return f"metadata_{name}" if name.casefold() in taken else name
