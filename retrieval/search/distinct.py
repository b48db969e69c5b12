"""From people in order to hits: each photo, product and group once, with copies folded."""

from collections.abc import Container
from dataclasses import dataclass, field

import numpy as np

from retrieval.catalogue.selection import Selection
from retrieval.search.copies import Originals
from retrieval.search.ranked import Ranker
from retrieval.storage.snapshot import Snapshot


@dataclass(frozen=True)
class Match:
    person: int
    garment: int = -1  # the one that matched, where a single garment was sought
    distance: float = 0.0
    likeness: float = np.nan
    copies: list[int] = field(default_factory=list)  # photos


def distinct(
    snapshot: Snapshot,
    selection: Selection,
    ranker: Ranker,
    count: int,
    group_by: str | None = None,
    left_out: Container[int] = (),
) -> list[Match]:
    """The first `count`, going deeper into the ranking until there are enough."""
    groupings = [selection.products, *([selection.groups(group_by)] if group_by else [])]
    depth = count + 6
    while True:
        found = ranker(depth)
        kept = _first_distinct(snapshot, found, count, groupings, left_out)
        if len(kept) == count or len(found) < depth:
            return kept
        depth *= 4


def _first_distinct(
    snapshot: Snapshot,
    found: np.ndarray,
    count: int,
    groupings: list[np.ndarray],
    left_out: Container[int],
) -> list[Match]:
    photos = snapshot.people.parents[found["person"]]
    keys = np.stack([grouping[photos] for grouping in groupings], axis=1).tolist()
    kept: list[Match] = []
    products: list[int] = []
    shown = Originals()
    seen_photos, seen_groups = set[int](), set[tuple[int, int]]()
    for match, photo, key in zip(found.tolist(), photos.tolist(), keys, strict=True):
        if photo in seen_photos or photo in left_out:
            continue
        seen_photos.add(photo)
        own = snapshot.photos.value(photo, "perceptual_hash")
        # One photo under two SKUs is two products.
        if originals := [place for place in shown.of(own) if key[0] in (-1, products[place])]:
            kept[originals[0]].copies.append(photo)
            continue
        groups = {(kind, group) for kind, group in enumerate(key) if group >= 0}
        if groups & seen_groups:
            continue
        if len(kept) == count:
            break
        seen_groups |= groups
        shown.add(own)
        products.append(key[0])
        kept.append(Match(*match))
    return kept
