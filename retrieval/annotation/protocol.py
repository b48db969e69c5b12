"""What the page and the server say to each other. docs/annotating.md has the rules."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from retrieval.errors import OutfitError
from retrieval.taxonomy import IGNORE

Count = Annotated[int, Meta(ge=0)]
Run = tuple[Count, Count, Count]  # first pixel, length and class, row by row at full size

# repeated: it was applied before. stale: it was made on another mask, photo or label list.
Outcome = Literal["saved", "repeated", "stale"]


class Sheet(Struct):
    """One photo, ready to paint on."""

    sha256: str
    labels: tuple[str, ...]
    colors: list[tuple[int, ...]]
    size: tuple[int, int]  # the upright photo's and the mask's (w, h); `image` may be smaller
    image: str  # a data address
    runs: list[Run]
    revision: str
    confirmed: bool


class Edit(Struct, forbid_unknown_fields=True):
    photo: str
    sha256: str  # these three are as in the Sheet that it was made on
    labels: tuple[str, ...]
    revision: str
    tab: Annotated[str, Meta(pattern=r"^[\w-]{1,40}$")]
    number: Annotated[int, Meta(ge=1, le=2**53)]  # rises with each of the tab's edits
    runs: list[Run]
    confirmed: bool | None = None  # None leaves it as it is


class Receipt(Struct):
    outcome: Outcome
    revision: str | None = None  # after the edit; unless it was saved now, fetch the Sheet again
    confirmed: bool | None = None


def revision_of(mask: np.ndarray) -> str:
    """From the pixels alone, so that it holds across restarts and for a mask not yet stored."""
    return hashlib.sha256(np.ascontiguousarray(mask).data).hexdigest()[:16]


def runs_of(mask: np.ndarray) -> list[Run]:
    flat = mask.ravel()
    starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
    lengths = np.diff(np.append(starts, len(flat)))
    return list(zip(starts.tolist(), lengths.tolist(), flat[starts].tolist(), strict=True))


def painted(mask: np.ndarray, runs: Sequence[Run], classes: int) -> np.ndarray:
    """A copy of the mask with the runs applied in order."""
    flat = mask.flatten()
    for start, length, label in runs:
        if start + length > len(flat) or not (label < classes or label == IGNORE):
            raise OutfitError("The edit lies outside the photo or its classes. Reload the page.")
        flat[start : start + length] = label
    return flat.reshape(mask.shape)
