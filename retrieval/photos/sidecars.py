"""The rotation that a photo manager keeps in an .xmp file beside the photo."""

import os
import re

from retrieval.photos.formats import RAW_SUFFIXES

_READ_BYTES = 1_000_000
# XMP writes a property as an attribute or as an element.
_ORIENTATION = re.compile(rb"""tiff:Orientation\s*(?:=\s*["']|>)\s*([1-8])\b""")
_OWNER = re.compile(rb"""photoshop:SidecarForExtension\s*(?:=\s*["']|>)\s*(\w+)""")


def sidecar_orientation(path: str) -> int | None:
    """The EXIF orientation stated in `a.jpg.xmp` or `a.xmp`, which overrides the photo's own."""
    stem, suffix = os.path.splitext(path)
    for name in (path + ".xmp", path + ".XMP", stem + ".xmp", stem + ".XMP"):
        if not os.path.isfile(name):
            continue
        try:
            with open(name, "rb") as file:
                text = file.read(_READ_BYTES)
        except OSError:
            continue
        stated = _ORIENTATION.search(text)
        if stated and (name[:-4] == path or _describes(text, stem, suffix)):
            return int(stated[1])
    return None


def _describes(text: bytes, stem: str, suffix: str) -> bool:
    """`a.xmp` may belong to a RAW file, whose exported `a.jpg` is upright already."""
    if owner := _OWNER.search(text):
        return f".{owner[1].decode()}".lower() == suffix.lower()
    return not any(os.path.exists(stem + s) for raw in RAW_SUFFIXES for s in (raw, raw.upper()))
