"""The catalogue's two files in an index: the variants, and their links to photos."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from retrieval.errors import DamagedFileError
from retrieval.storage.arrays import as_numpy
from retrieval.storage.manifest import StoredCatalogue
from retrieval.storage.snapshot import Snapshot

VARIANTS = "metadata"  # among the stored catalogue's tables
REMEDY = "Give the table again with `outfit index --metadata FILE`"


@dataclass(frozen=True, eq=False)
class Links:
    """Pairs of a photo and a variant that it shows, by photo and then by preference.

    Every photo is there: one without a row is paired with the variant -1.
    """

    photos: np.ndarray
    variants: np.ndarray
    ranks: np.ndarray  # orders a variant's photos

    @classmethod
    def none(cls, photos: int) -> Links:
        positions = np.arange(photos, dtype=np.int32)
        return cls(positions, np.full_like(positions, -1), np.zeros_like(positions))

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each photo's pairs start, then their number."""
        return np.append(np.flatnonzero(np.diff(self.photos, prepend=-1)), len(self.photos))

    def photos_of(self, variants: np.ndarray) -> list[int]:
        """In the table's order, so the main photo comes first."""
        pairs = np.flatnonzero(np.isin(self.variants, variants))
        pairs = pairs[self.ranks[pairs].argsort(kind="stable")]
        return list(dict.fromkeys(self.photos[pairs].tolist()))


def read_variants(snapshot: Snapshot, stored: StoredCatalogue) -> pa.Table:
    file = stored.tables[VARIANTS]
    if not snapshot.intact(file):
        raise DamagedFileError(snapshot.folder / file.name, REMEDY)
    return snapshot.table(file)


def links_are_fresh(snapshot: Snapshot, stored: StoredCatalogue) -> bool:
    return stored.linked_at == snapshot.manifest.revision and snapshot.intact(stored.links)


def read_links(snapshot: Snapshot, stored: StoredCatalogue, variants: pa.Table) -> Links:
    if not links_are_fresh(snapshot, stored):  # a run is under way, or was cut short
        from retrieval.catalogue.matching import match_variants

        return match_variants(snapshot.paths(), variants).links
    links = snapshot.table(stored.links)
    rows = as_numpy(links["row"])
    photos = np.cumsum(np.diff(rows, prepend=rows[:1]) != 0, dtype=np.int32)
    ranks = as_numpy(links["rank"]) if "rank" in links.column_names else np.zeros_like(photos)
    return Links(photos, as_numpy(links["metadata_row"]), ranks)


def links_table(snapshot: Snapshot, links: Links) -> pa.Table:
    rows = snapshot.photos.rows[links.photos]
    return pa.table({"row": rows, "metadata_row": links.variants, "rank": links.ranks})
