"""Joining photos to the variants that name them. The most specific name wins."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from retrieval.catalogue.columns import AVAILABLE, PHOTO_NAMES
from retrieval.catalogue.photo_names import Found, LooseNames, PhotoNames, normal, starts_of
from retrieval.catalogue.stored import Links
from retrieval.errors import OutfitError
from retrieval.photos.addresses import is_address
from retrieval.storage.arrays import as_numpy, whole
from retrieval.tables.text_table import codes_of

MOST_LINKS = 20_000_000


@dataclass(frozen=True)
class Matches:
    links: Links
    unused: list[str]  # the first name of each row, or of like rows, that got no photo
    ambiguous: list[str]


def match_variants(paths: Sequence[str], variants: pa.Table) -> Matches:
    has_stock = AVAILABLE in variants.column_names
    available = as_numpy(variants[AVAILABLE]) if has_stock else None
    return _match(paths, whole(variants[PHOTO_NAMES]), available)


def _match(
    paths: Sequence[str], photo_names: pa.Array, available: np.ndarray | None = None
) -> Matches:
    """`photo_names` has a cell for each variant, with one name a line."""
    encoded = photo_names.dictionary_encode()
    lists = [cell.split("\n") for cell in encoded.dictionary.to_pylist()]
    places = defaultdict(list)  # for each name, its lists and its rank in them
    for number, names in enumerate(lists):
        for rank, name in enumerate(names):
            places[name].append((number, rank))
    claims, ambiguous = _claims(PhotoNames(paths), list(places))
    triples = []
    for photo, (precision, names) in claims.items():
        if len(names) > 1 and _conflicting(names, places):
            ambiguous.update(names)
            continue
        loose = precision[0] == 0  # comes after the photo that has the name itself
        triples += [(photo, n, 2 * rank + loose) for name in names for n, rank in places[name]]
        check_link_count(len(triples))
    photos, numbers, ranks = np.array(triples, np.int32).reshape(-1, 3).T
    used = set(numbers.tolist())
    unused = [names[0] for n, names in enumerate(lists) if n not in used]
    return Matches(
        _links(len(paths), photos, numbers, ranks, codes_of(encoded), available),
        [name for name in unused if name not in ambiguous],
        sorted(ambiguous),
    )


def single_rows(paths: Sequence[str], keys: Sequence[str]) -> np.ndarray:
    """For each path, the one row whose key names it as it stands, or -1."""
    links = _match(paths, pa.array(keys, pa.string())).links
    first = links.starts[:-1]
    return np.where(
        (np.diff(links.starts) == 1) & (links.ranks[first] == 0), links.variants[first], -1
    )


def any_photo_is_named(paths: Sequence[str], names: Sequence[str]) -> bool:
    photo_names = PhotoNames(paths)
    if any(found.photos and not found.ambiguous for found in map(photo_names.find, names)):
        return True
    return bool(_claims(photo_names, list(dict.fromkeys(names)))[0])


def check_link_count(count: int) -> None:
    if count > MOST_LINKS:
        raise OutfitError(
            f"The table pairs photos with variants more than {MOST_LINKS:,} times. Check that "
            "--key and --product name columns that tell products apart."
        )


def _claims(
    photo_names: PhotoNames, names: list[str]
) -> tuple[dict[int, tuple[tuple[int, ...], list[str]]], set[str]]:
    """For each photo its most specific names; and the names that fit photos in two folders."""
    claims: dict[int, tuple[tuple[int, ...], list[str]]] = {}

    def claim(name: str, found: Found) -> None:
        for photo in found.photos:
            if photo not in claims or claims[photo][0] < found.precision:
                claims[photo] = (found.precision, [name])
            elif claims[photo][0] == found.precision:
                claims[photo][1].append(name)

    found = {name: result for name in names if (result := photo_names.find(name)).photos}
    # Where the table's folders are the photos' folders, `sale/1.jpg` is not `new/1.jpg`.
    same_folders = any(r.precision[0] > 1 and not is_address(n) for n, r in found.items())
    misplaced = {
        name
        for name, result in found.items()
        if same_folders
        and result.precision[0] == 1
        and not is_address(name)
        and "/" in normal(name)
    }
    ambiguous = {name: r for name, r in found.items() if r.ambiguous and name not in misplaced}
    for name in found:
        if name not in ambiguous and name not in misplaced:
            claim(name, found[name])
    if unclaimed := [photo for photo in range(len(photo_names.paths)) if photo not in claims]:
        loose = LooseNames(photo_names, unclaimed)
        extended = {start for name in names if "/" not in name for start in starts_of(normal(name))}
        for name in names:
            if name not in ambiguous and name not in misplaced:
                own = found[name].photos if name in found else ()
                claim(name, loose.find(name, own, extended=normal(name) in extended))
    return claims, {n for n, r in ambiguous.items() if not all(p in claims for p in r.photos)}


def _conflicting(names: list[str], places: dict[str, list[tuple[int, int]]]) -> bool:
    """`a/1.jpg` and `b/1.jpg` on different rows cannot both be the one `1.jpg` that is here."""
    if len({normal(name) for name in names}) == 1:
        return False
    return not set.intersection(*({number for number, _ in places[name]} for name in names))


def _links(
    photo_count: int,
    photos: np.ndarray,
    lists: np.ndarray,
    ranks: np.ndarray,
    list_of_variant: np.ndarray,
    available: np.ndarray | None,
) -> Links:
    """Each pair of a photo and a list becomes a pair for each variant that has the list."""
    by_list = np.argsort(list_of_variant, kind="stable").astype(np.int32)
    first, end = (list_of_variant[by_list].searchsorted(lists, side) for side in ("left", "right"))
    counts = end - first
    check_link_count(total := int(counts.sum()))
    variants = by_list[np.arange(total) + np.repeat(first - (counts.cumsum() - counts), counts)]
    sold_out = np.zeros(total, bool) if available is None else ~available[variants]
    alone = np.flatnonzero(np.bincount(photos, minlength=photo_count) == 0).astype(np.int32)
    photos = np.append(np.repeat(photos, counts), alone)
    variants, ranks, sold_out = (
        np.pad(part, (0, len(alone)), constant_values=filler)
        for part, filler in ((variants, -1), (np.repeat(ranks, counts), 0), (sold_out, False))
    )
    # A photo belongs first to the product whose main photo it is, then to what is in stock.
    order = np.lexsort((variants, sold_out, ranks > 1, photos))
    return Links(photos[order], variants[order], ranks[order])
