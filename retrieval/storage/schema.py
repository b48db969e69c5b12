"""The columns of each table, and how a photo's path is kept in them."""

import os
from pathlib import Path

import pyarrow as pa

from retrieval.errors import OutfitError
from retrieval.files import printable
from retrieval.parsing.colors import MAIN_COLORS
from retrieval.parsing.outfit import APPEARANCE_DIMS

HASH_SIDE = 6  # a perceptual hash is the photo at this size, in RGB

PHOTOS, PEOPLE, GARMENTS, TAGS = "photos", "people", "garments", "tags"
LOOK_SPACE = "look"  # an index that has it keeps no `appearance` column
PARENT_COLUMNS = {PEOPLE: "photo", GARMENTS: "person", TAGS: "garment"}
COLOR_COLUMNS = tuple(f"color_{rank + 1}" for rank in range(MAIN_COLORS))
FEW_VALUES = ("name", *COLOR_COLUMNS, "key", "value")  # text that is stored as a dictionary
PATH_COLUMNS = ("source", "path", "path_bytes")
_ATTRIBUTE = pa.struct({"key": pa.string(), "value": pa.string(), "confidence": pa.float32()})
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


class ForeignIndexError(OutfitError):
    """An index that points outside itself, as none that outfit-search writes does."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(
            f"{path} {fault}. outfit-search writes no such index, and will not use it. Index the "
            "photos into another folder with --index."
        )


def stored_path(relative: str) -> tuple[str, bytes | None]:
    """`path` and `path_bytes`. Parquet text must be UTF-8, so another name keeps its bytes too."""
    relative = relative.replace(os.sep, "/")
    shown = printable(relative)
    return shown, None if shown == relative else os.fsencode(relative)


def has_parent_steps(path: str) -> bool:
    return ".." in path and ".." in path.replace(os.sep, "/").split("/")
