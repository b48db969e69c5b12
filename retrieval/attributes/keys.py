"""FashionAI's eight keys and their 54 values. Its files add `_labels` to each key's name."""

from collections.abc import Iterable

from retrieval.tags import OUTERWEAR, TOPS, UPPER_GARMENTS
from retrieval.taxonomy import MERGED_INTO

INVISIBLE = "invisible"  # cropped or hidden
FILE_SUFFIX = "_labels"

VALUES = {
    key: (INVISIBLE, *values.split(", "))
    for key, values in {
        "skirt_length": "short, knee, midi, ankle, floor",
        "coat_length": "high waist, regular, long, micro, knee, midi, ankle and floor",
        "collar_design": "shirt, Peter Pan, Puritan, rib",
        "lapel_design": "notched, collarless, shawl, plus-size shawl",
        "neck_design": "turtle, ruffle semi-high, low turtle, draped",
        "neckline_design": "strapless, deep V, straight, V, square, off shoulder, round, "
        "sweetheart, one shoulder",
        "pant_length": "short, mid, 3/4, cropped, full",
        "sleeve_length": "sleeveless, cup, short, elbow, 3/4, wrist, long, extra long",
    }.items()
}

APPLIES_TO = dict.fromkeys(VALUES, UPPER_GARMENTS) | {
    "skirt_length": ("skirt", "dress"),
    "pant_length": ("pants", "shorts"),
    "lapel_design": OUTERWEAR,
    "coat_length": (*TOPS, *OUTERWEAR),
}


def applies(key: str, garments: Iterable[str]) -> bool:
    return any(MERGED_INTO.get(name) in APPLIES_TO[key] for name in garments)


def output_labels(keys: Iterable[str]) -> tuple[str, ...]:
    """A model's outputs, as its `model.json` lists them."""
    return tuple(f"{key}={value}" for key in keys for value in VALUES[key])


def output_spans(labels: Iterable[str]) -> dict[str, slice]:
    """Where each key's values lie among a model's outputs."""
    keys = [label.partition("=")[0] for label in labels]
    return {key: slice(keys.index(key), keys.index(key) + keys.count(key)) for key in keys}
