"""A table that names its photos by web address. An index follows one, as it has one table."""

import os
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from retrieval.catalogue.join import GivenTable, read_catalogue
from retrieval.errors import OutfitError
from retrieval.files import printable, sha256_of
from retrieval.ingest.options import SyncOptions
from retrieval.ingest.paths import absolute
from retrieval.photos.addresses import is_web_address, without_query
from retrieval.progress import Progress
from retrieval.storage.manifest import FeedState, Source
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.writer import Store
from retrieval.tables import is_table


@dataclass(frozen=True)
class Feed:
    path: str
    state: FeedState | None
    addresses: list[str]
    table: GivenTable | None  # None if the index has read this content before


def named_feed(paths: list[str], options: SyncOptions) -> Feed | None:
    """The feed among these absolute paths. Beside photos, as from `*`, a table need not be one."""
    feeds = []
    for path in filter(is_table, paths):
        try:
            feeds.append(_read(path, options.get("key"), options.get("product")))
        except OutfitError:
            if len(paths) == 1:
                raise
    if len(feeds) > 1:
        names = printable(" and ".join(feed.path for feed in feeds[:2]))
        raise OutfitError(f"{names} are both feeds, and an index has one. Merge them, or name one.")
    table = options.get("metadata")
    same = feeds and isinstance(table, str | os.PathLike) and absolute(table) == feeds[0].path
    if feeds and table is not None and not same:
        raise OutfitError("A feed is its own table of fields. Leave out --metadata.")
    return feeds[0] if feeds else None


def known_feed(snapshot: Snapshot, progress: Progress) -> Feed | None:
    """The index's feed as its file is now. A price list given since then stays until it changes."""
    if (source := _feed_source(snapshot)) is None:
        return None
    if not (source.feed and os.path.isfile(source.path)):
        progress.note(f"{printable(source.path)} is missing. Its photos are checked as they were.")
        return Feed(source.path, source.feed, _stored_addresses(snapshot), None)
    feed = _read(source.path, source.feed.key, source.feed.product)
    return feed if feed.state != source.feed else Feed(feed.path, feed.state, feed.addresses, None)


def follow(store: Store, feed: Feed, *, prune: bool) -> None:
    """Each export may have a new file name, so a feed is known by its photos."""
    earlier = _feed_source(store.snapshot())
    if earlier is None:
        store.add_source(feed.path, whole=True, kind="feed")
    elif earlier.path != feed.path and not prune:
        lists = (_stored_addresses(store.snapshot()), feed.addresses)
        old, new = (set(map(without_query, addresses)) for addresses in lists)
        if 2 * len(old & new) < min(len(old), len(new)):
            raise OutfitError(
                f"{printable(feed.path)} shares few photos with {printable(earlier.path)}, which "
                "this index follows. Choose another --index, or add --prune to replace that feed."
            )
    _change_source(store, path=feed.path)


def note_read(store: Store, feed: Feed) -> None:
    """Belongs in the commit that stores the feed's table."""
    _change_source(store, feed=feed.state)


def _change_source(store: Store, **fields: object) -> None:
    sources = store.manifest.sources
    store.change(sources=[replace(s, **fields) if s.kind == "feed" else s for s in sources])


def _read(path: str, key: str | None, product: str | None) -> Feed:
    table = read_catalogue(Path(path), key, product)
    if not (addresses := table.addresses()):
        raise OutfitError(
            f"{printable(path)} names no photo by an http(s) address. For photos in a folder, "
            "run: outfit index PHOTOS --metadata FILE"
        )
    return Feed(path, FeedState(sha256_of(Path(path)), key, product), addresses, table)


def _feed_source(snapshot: Snapshot) -> Source | None:
    return next((source for source in snapshot.sources if source.kind == "feed"), None)


def _stored_addresses(snapshot: Snapshot) -> list[str]:
    paths = [*snapshot.readable_paths(), *(entry.path for entry in snapshot.skipped())]
    return list(dict.fromkeys(filter(is_web_address, paths)))
