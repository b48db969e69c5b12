"""The file formats that are read, and those that are recognised in order to be named as skipped."""

import os

import pi_heif
from PIL import Image

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
RAW_SUFFIXES = frozenset(
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf "
    ".rw2 .rwl .sr2 .srf .srw .x3f".split()
)
PHOTO_SUFFIXES = RAW_SUFFIXES.union(
    ".jpg .jpeg .jpe .jfif .png .webp .avif .heic .heif .hif .tif .tiff .bmp .gif".split(),
    (".jxl", ".psd", ".psb"),
)
SIGNATURE_BYTES = 32

_SIGNATURES = {
    "JPEG XL": (b"\xff\x0a", b"\0\0\0\x0cJXL "),
    "Photoshop": (b"8BPS",),
    "camera RAW": (b"FUJIFILMCCD-RAW", b"IIRO", b"IIU\0", b"II*\0\x10\0\0\0CR"),
}
_SUBFILE_TYPE, _SUB_IFDS, _DNG_VERSION = 254, 330, 50706

pi_heif.register_heif_opener()


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def has_photo_signature(start: bytes, name: str) -> bool:
    """For a file whose name does not say that it is a photo."""
    Image.init()
    # Many kinds of data start like TIFF, and any text may start with BMP's "BM".
    kinds = [kind for kind in FORMATS if not suffix_of(name) or kind not in ("TIFF", "BMP")]
    return any((accepts := Image.OPEN[kind][1]) and accepts(start) is True for kind in kinds)


def webp_pixels(start: bytes) -> int:
    """From a WebP's header, since Pillow reserves two canvases on opening. 0 for other files."""
    kind, bits = start[8:16], int.from_bytes(start[21:30], "little")
    if kind == b"WEBPVP8L":
        return ((bits & 0x3FFF) + 1) * ((bits >> 14 & 0x3FFF) + 1)
    if kind == b"WEBPVP8X":
        return ((bits >> 24 & 0xFFFFFF) + 1) * ((bits >> 48) + 1)
    return (bits >> 40 & 0x3FFF) * (bits >> 56 & 0x3FFF) if kind == b"WEBPVP8 " else 0


def unsupported_reason(start: bytes, name: str) -> str:
    """Why a file with these first bytes is not read."""
    kind = next((kind for kind, starts in _SIGNATURES.items() if start.startswith(starts)), None)
    if kind or suffix_of(name) in RAW_SUFFIXES:
        return export_advice(kind or "camera RAW")
    return "it is not a JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP or GIF photo; save it as one"


def export_advice(kind: str) -> str:
    return f"it is a {kind} file, which is not read; export it as a JPEG"


def is_raw(image: Image.Image, start: bytes, name: str) -> bool:
    """Most RAW files open as a TIFF, whose first image is only a preview."""
    if image.format != "TIFF":
        return False
    tags = image.getexif()
    return (
        suffix_of(name) in RAW_SUFFIXES
        or start.startswith(_SIGNATURES["camera RAW"])
        or _DNG_VERSION in tags
        or (tags.get(_SUBFILE_TYPE) == 1 and _SUB_IFDS in tags)
    )
