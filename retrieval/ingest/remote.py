"""Syncing the photos of feeds and buckets. What has changed is known only once they answer."""

from collections.abc import Sequence

from retrieval.errors import OutfitError
from retrieval.ingest.apply import Applier
from retrieval.ingest.embedder import Unchanged
from retrieval.ingest.paths import is_within
from retrieval.ingest.plan import Plan, fully_parsed
from retrieval.ingest.remote_listing import RemoteListing
from retrieval.photos.addresses import host_of, is_address, is_web_address, without_query
from retrieval.photos.skipping import DeadLink, Skipped
from retrieval.photos.thumbnails import StoredThumbnails, thumbnail_key
from retrieval.photos.walk import PhotoFile
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.writer import Store


class RemoteSync:
    def __init__(self, store: Store, applier: Applier, listing: RemoteListing, prune: bool) -> None:
        self._store, self._applier, self._listing, self._prune = store, applier, listing, prune
        self._failed: dict[str, Skipped] = {}
        self._live_hosts: set[str] = set()

    def run(self, *, hub_spaces: bool) -> None:
        """What is new is embedded first. With every answer in, rows are reused and dropped."""
        found = self._listing.found
        if self._listing:
            others = self._applier.carry_out(self._fetching(), hub_spaces=hub_spaces)
            self._failed = {other.path: other for other in others if isinstance(other, Skipped)}
            self._live_hosts = {host_of(path) for path in found if path not in self._failed}
            unchanged = [other for other in others if isinstance(other, Unchanged)]
            self._applier.carry_out(self._tidying(unchanged), hub_spaces=hub_spaces)

    def reached(self) -> dict[str, PhotoFile]:
        """The photos that can be downloaded again, whatever their versions."""
        found = self._listing.found.items()
        return {path: f._replace(version="") for path, f in found if path not in self._failed}

    def check_nothing_is_lost(self, live: Snapshot) -> None:
        """Before a move to another model replaces the live rows."""
        if self._prune or not (self._failed or self._listing.unavailable):
            return
        if kept := self._judged(_addresses(live))[1]:
            raise OutfitError(
                f"{next(iter(kept.values()))} did not give all its photos, so they are not yet "
                "embedded with the new model. Run the command again, or add --prune to go on "
                "without them."
            )

    def _fetching(self) -> Plan:
        snapshot = self._store.snapshot()
        rows, plan = _addresses(snapshot), Plan()
        reusable = self._reusable(snapshot, rows)
        plan.known = frozenset(reusable.values())
        for path, file in self._listing.found.items():
            if (position := rows.get(path)) in reusable:
                version = snapshot.photos.value(position, "version") or ""
                if is_web_address(path):
                    file = file._replace(version=version)
                elif file.version and version == file.version:  # a listing gives the ETag
                    continue
            if position is not None:
                plan.outdated[path] = position
            plan.to_embed.append(file)
        return plan

    def _tidying(self, unchanged: Sequence[Unchanged]) -> Plan:
        snapshot = self._store.snapshot()
        rows, plan = _addresses(snapshot), Plan()
        reusable = self._reusable(snapshot, rows)
        by_content = {key: position for position, key in reusable.items()}
        for file, key in ((u.file, u.key) for u in unchanged if u.key):
            if (position := rows.get(file.path)) is not None:
                version = snapshot.photos.value(position, "version") or ""
                if (reusable.get(position), version) == (key, file.version):
                    continue
                plan.outdated[file.path] = position
            if key in by_content:
                plan.to_reuse.append((by_content[key], file))
            else:  # the row with this content was itself replaced in this run
                plan.to_embed.append(file._replace(version=""))
        plan.gone, kept = self._judged(rows)
        plan.moved = len({position for position, _ in plan.to_reuse}.intersection(plan.gone))
        for place in kept.values():
            plan.keep(place)
        return plan

    def _judged(self, rows: dict[str, int]) -> tuple[list[int], dict[int, str]]:
        """Of the rows whose photos did not come: those that go, and for the rest who failed."""
        listing, gone, kept = self._listing, [], {}
        # A host that calls every link dead is more likely broken than empty.
        in_doubt = {
            path
            for path, failure in self._failed.items()
            if not (isinstance(failure, DeadLink) and host_of(path) in self._live_hosts)
        }
        # The old photo stays until its new address, such as one with another `?v=`, has answered.
        awaited = {without_query(path) for path in in_doubt if path not in rows}
        for path, position in rows.items():
            if not listing.covers(path) or (path in listing.found and path not in self._failed):
                continue
            away = next((b for b in listing.unavailable if is_within(path, {b})), None)
            if (away or path in in_doubt or without_query(path) in awaited) and not self._prune:
                kept[position] = away or host_of(path)
            else:
                gone.append(position)
        return gone, kept

    def _reusable(self, snapshot: Snapshot, rows: dict[str, int]) -> dict[int, str]:
        """The rows that lack nothing, their thumbnails included, each with its content's key."""
        complete, stored = fully_parsed(snapshot), StoredThumbnails(snapshot.folder).keys()
        keys = {n: thumbnail_key(digest) for n, digest in snapshot.hashes(rows.values()).items()}
        return {n: key for n, key in keys.items() if complete[n] and key in stored}


def delete_unused_thumbnails(snapshot: Snapshot) -> None:
    thumbnails = StoredThumbnails(snapshot.folder)
    if stored := thumbnails.keys():
        hashes = snapshot.hashes(_addresses(snapshot).values()).values()
        thumbnails.delete(stored.difference(map(thumbnail_key, hashes)))


def _addresses(snapshot: Snapshot) -> dict[str, int]:
    return {path: position for position, path in enumerate(snapshot.paths()) if is_address(path)}
