"""The collection as one Parquet file, and hits as CSV."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from retrieval.errors import OutfitError
from retrieval.files import printable, replacing
from retrieval.search.garment_table import DESCRIPTIONS
from retrieval.search.query import Hit
from retrieval.search.view import View
from retrieval.storage.schema import vector_column

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def export(view: View, space: str, out: Path) -> int:
    """`path`, `vector`, `garments` and the user's fields. A row may lack this space's vector."""
    snapshot, column = view.snapshot, vector_column(space)
    if out.suffix.lower() != ".parquet" or out.name in snapshot.manifest.file_names():
        raise OutfitError(f"{out} cannot take the export. Name a new file that ends in .parquet.")
    own = {
        "path": pa.string(),
        "vector": pa.list_(pa.float32(), snapshot.manifest.spaces[space]),
        "garments": pa.list_(pa.string()),
    }
    fields = {_unlike(name, own): field for name, field in view.fields.items()}
    schema = pa.schema(own | {name: values.type for name, (values, _) in fields.items()})
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as file, pq.ParquetWriter(file, schema) as writer:
        for segment, start in zip(snapshot.manifest.segments, snapshot.starts, strict=False):
            garments = (
                snapshot.read(segment, DESCRIPTIONS.split(",")[:1]).column(0).combine_chunks()
            )
            columns = [
                [printable(path) for path in snapshot.paths_in(segment)],
                snapshot.read(segment, [column])[column]
                if space in segment.spaces
                else [None] * segment.rows,
                pa.ListArray.from_arrays(garments.offsets, garments.values.field("name")),
            ]
            for values, links in fields.values():
                places = links[start : start + segment.rows]
                columns.append(values.take(pa.array(places, mask=places < 0)))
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
