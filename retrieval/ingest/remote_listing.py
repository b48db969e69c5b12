"""The addresses that one sync looks at: those of a feed, and those in buckets."""

from collections.abc import Iterable

from retrieval.errors import OutfitError
from retrieval.ingest import feeds
from retrieval.ingest.options import SyncOptions
from retrieval.ingest.paths import is_within
from retrieval.photos.addresses import is_web_address
from retrieval.photos.walk import PhotoFile, WalkNotes
from retrieval.progress import Progress
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.writer import Store


class RemoteListing:
    def __init__(self, buckets: Iterable[str], feed: feeds.Feed | None) -> None:
        self.found: dict[str, PhotoFile] = {}
        self.notes = WalkNotes()
        self.unavailable: dict[str, str] = {}  # a bucket that gave no photo, and the message
        self._buckets: set[str] = set()
        self._set_feed(feed)
        for address in buckets:
            if is_web_address(address):
                raise OutfitError(
                    f"{address} is a web address. Download the feed and name its file, or list "
                    "photos' addresses in a table."
                )
            self._add_bucket(address.rstrip("/"))

    def __bool__(self) -> bool:
        return bool(self.feed or self._buckets)

    def covers(self, path: str) -> bool:
        return bool(self.feed) if is_web_address(path) else is_within(path, self._buckets)

    def check_named(self, snapshot: Snapshot | None, options: SyncOptions) -> None:
        """Refuse a mistyped bucket. One that fails or is empty is right if the index knows it."""
        sources = {} if snapshot is None else {s.path: s.kind for s in snapshot.sources}
        for bucket, message in self.unavailable.items():
            paths = [] if snapshot is None else snapshot.readable_paths()
            if bucket not in sources and not any(is_within(path, {bucket}) for path in paths):
                raise OutfitError(message)
        if options.get("allow_private") and not (self.feed or "feed" in sources.values()):
            raise OutfitError("--allow-private concerns a feed, and there is none. Leave it out.")

    def add_known(self, snapshot: Snapshot, progress: Progress) -> None:
        self._set_feed(self.feed or feeds.known_feed(snapshot, progress))
        for source in snapshot.sources:
            if source.kind == "bucket":
                self._add_bucket(source.path)

    def add_sources(self, store: Store, *, prune: bool) -> None:
        if self.feed:
            feeds.follow(store, self.feed, prune=prune)
        for bucket in sorted(self._buckets):
            store.add_source(bucket, whole=True, kind="bucket")

    def _set_feed(self, feed: feeds.Feed | None) -> None:
        self.feed = feed
        self.found |= (
            {address: PhotoFile(address, 0, 0) for address in feed.addresses} if feed else {}
        )

    def _add_bucket(self, address: str) -> None:
        from retrieval.photos.buckets import BucketClient, BucketError  # from an extra

        if address in self._buckets:
            return
        self._buckets.add(address)
        try:
            files = {file.path: file for file in BucketClient().walk(address, self.notes)}
        except BucketError as error:
            self.unavailable[address] = error.message
            return
        if not files:
            self.unavailable[address] = f"There are no photos in {address}. Check the address."
        self.found |= files
