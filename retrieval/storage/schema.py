"""A photo's record, and its form as a Parquet row."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from retrieval.files import printable
from retrieval.parsing.colors import Color
from retrieval.parsing.outfit import APPEARANCE_DIMS, Attribute, Garment
from retrieval.photos.box import Box
from retrieval.photos.walk import PhotoFile

GLANCE_SIDE = 6

_COLOR = pa.struct(
    [("name", pa.string()), *((part, pa.float32()) for part in ("l", "a", "b", "share"))]
)
_GARMENT = pa.struct(
    [
        ("name", pa.string()),
        ("confidence", pa.float32()),
        ("area", pa.float32()),
        ("colors", pa.list_(_COLOR)),
        ("appearance", pa.list_(pa.float16(), APPEARANCE_DIMS)),
    ]
)
_ATTRIBUTE = pa.struct([("key", pa.string()), ("value", pa.string()), ("confidence", pa.float32())])
PLACE_SCHEMA = pa.schema(
    [
        ("source", pa.int32()),
        ("path", pa.string()),
        ("path_bytes", pa.binary()),
        ("size", pa.int64()),
        ("modified_ns", pa.int64()),
    ]
)
_CONTENT_SCHEMA = pa.schema(
    [
        ("sha256", pa.string()),
        ("glance", pa.binary(3 * GLANCE_SIDE**2)),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("box", pa.list_(pa.float32(), 4)),
        ("wearable", pa.bool_()),
        ("garments", pa.list_(_GARMENT)),
        ("attributes", pa.list_(_ATTRIBUTE)),
    ]
)


@dataclass(frozen=True, eq=False)
class Record:
    """All that is stored about one photo."""

    file: PhotoFile
    sha256: str
    glance: bytes  # the photo at 6x6 in RGB, by which its copies are known
    size: tuple[int, int]
    box: Box
    garments: tuple[Garment, ...]
    vectors: dict[str, np.ndarray]  # by space
    attributes: tuple[Attribute, ...]


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


def vector_column(space: str) -> str:
    return "vector" if space == "outfit" else f"vector_{space.replace('-', '_')}"


def content_table(records: Sequence[Record]) -> pa.Table:
    """The columns that follow from the photos' bytes, and so survive a rename."""
    rows = [
        {
            "sha256": record.sha256,
            "glance": record.glance,
            "width": record.size[0],
            "height": record.size[1],
            "box": list(record.box),
            "wearable": bool(record.garments),
            "garments": [_garment_fields(garment) for garment in record.garments],
            "attributes": [vars(attribute) for attribute in record.attributes],
        }
        for record in records
    ]
    table = pa.Table.from_pylist(rows, _CONTENT_SCHEMA)
    for space in records[0].vectors:
        vectors = np.stack([record.vectors[space] for record in records])
        table = table.append_column(vector_column(space), vectors_to_arrow(vectors))
    return table


def place_fields(source: int, relative: str, file: PhotoFile) -> dict[str, Any]:
    """Parquet text must be UTF-8, so a name that is not keeps its bytes as well."""
    relative = relative.replace(os.sep, "/")
    shown = printable(relative)
    return {
        "source": source,
        "path": shown,
        "path_bytes": None if shown == relative else os.fsencode(relative),
        "size": file.size,
        "modified_ns": file.modified_ns,
    }


def full_path(source: str, path: str, path_bytes: bytes | None) -> str:
    relative = os.fsdecode(path_bytes) if path_bytes else path
    return source.rstrip(os.sep) + os.sep + relative.replace("/", os.sep)


def vectors_to_arrow(vectors: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(pa.array(vectors.ravel()), vectors.shape[1])


def as_numpy(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A column of numbers, or of equal lists of them, without nulls.

    Arrow's own `to_numpy` imports pandas, which would double the time of a cold search.
    """
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_fixed_size_list(array.type):
        return as_numpy(array.flatten()).reshape(len(array), array.type.list_size)
    if pa.types.is_boolean(array.type):
        bits = np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), bitorder="little")
        return bits[array.offset : array.offset + len(array)].view(bool)
    return np.from_dlpack(array)


def garment_from_fields(fields: dict[str, Any]) -> Garment:
    colors = (Color(c["name"], (c["l"], c["a"], c["b"]), c["share"]) for c in fields["colors"])
    appearance = np.array(fields["appearance"], np.float16)
    return Garment(fields["name"], fields["confidence"], fields["area"], tuple(colors), appearance)


def _garment_fields(garment: Garment) -> dict[str, Any]:
    colors = [
        {"name": color.name, "share": color.share, **dict(zip("lab", color.lab, strict=True))}
        for color in garment.colors
    ]
    return vars(garment) | {"colors": colors}
