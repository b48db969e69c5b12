"""A photo's record, and its form as a Parquet row."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from retrieval.files import printable
from retrieval.parsing.colors import MAIN_COLORS, Color
from retrieval.parsing.outfit import APPEARANCE_DIMS, Attribute, Garment
from retrieval.photos.box import Box
from retrieval.photos.walk import PhotoFile
from retrieval.storage.arrays import as_numpy as as_numpy

GLANCE_SIDE = HASH_SIDE = 6  # a perceptual hash is the photo at this size, in RGB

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

PHOTOS, PEOPLE, GARMENTS, TAGS = "photos", "people", "garments", "tags"
PARENT_COLUMNS = {PEOPLE: "photo", GARMENTS: "person", TAGS: "garment"}
COLOR_COLUMNS = tuple(f"color_{rank + 1}" for rank in range(MAIN_COLORS))
_BOX = pa.list_(pa.float32(), 4)
SCHEMAS = {
    PHOTOS: pa.schema(
        {
            "row": pa.int64(),
            "source": pa.int32(),
            "path": pa.string(),
            "path_bytes": pa.binary(),
            "size": pa.int64(),
            "modified_ns": pa.int64(),
            "version": pa.string(),
            "sha256": pa.string(),
            "perceptual_hash": pa.binary(3 * HASH_SIDE**2),
            "width": pa.int32(),
            "height": pa.int32(),
            "captured": pa.timestamp("ms"),
            "attributes": pa.list_(_ATTRIBUTE),
        }
    ),
    PEOPLE: pa.schema({"row": pa.int64(), "photo": pa.int64(), "box": _BOX, "worn": pa.bool_()}),
    GARMENTS: pa.schema(
        {
            "row": pa.int64(),
            "person": pa.int64(),
            "name": pa.string(),
            "confidence": pa.float32(),
            "area": pa.float32(),
            "box": _BOX,
            **dict.fromkeys(COLOR_COLUMNS, pa.string()),
            "color_shares": pa.list_(pa.float32(), MAIN_COLORS),
            "color_labs": pa.list_(pa.float32(), 3 * MAIN_COLORS),
            "appearance": pa.list_(pa.float16(), APPEARANCE_DIMS),
        }
    ),
    TAGS: pa.schema(
        {
            "row": pa.int64(),
            "garment": pa.int64(),
            "key": pa.string(),
            "value": pa.string(),
            "confidence": pa.float32(),
        }
    ),
}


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
