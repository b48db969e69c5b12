"""Bringing the index up to date with its folders."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from retrieval.catalogue import join as catalogue
from retrieval.catalogue.join import GivenTable
from retrieval.catalogue.report import JoinReport
from retrieval.errors import DamagedFileError, OutfitError
from retrieval.files import printable
from retrieval.ingest import feeds, move, scopes
from retrieval.ingest.apply import Applier, forget_departed
from retrieval.ingest.models import add_extras, choose_parser
from retrieval.ingest.options import SyncOptions, SyncReport, asks_table_only, check_options
from retrieval.ingest.paths import PathLike, absolute, is_within
from retrieval.ingest.places import Places
from retrieval.ingest.plan import Listing, Planner, list_photos
from retrieval.ingest.remote import RemoteSync, delete_unused_thumbnails
from retrieval.ingest.remote_listing import RemoteListing
from retrieval.ingest.repair import drop_damaged
from retrieval.parsing.parser import Parser
from retrieval.photos.addresses import is_address
from retrieval.progress import Progress
from retrieval.storage import faiss_files
from retrieval.storage.health import TABLE_REMEDY
from retrieval.storage.manifest_file import MANIFEST_FILE, holds_index, no_index
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.writer import Store, writing


def sync(
    folder: Path, photos: Sequence[PathLike], options: SyncOptions, progress: Progress
) -> SyncReport:
    """With no `photos`, every source that the index knows is brought up to date."""
    given = [os.fspath(path) for path in photos]
    named = scopes.as_on_disk(absolute(path) for path in given if not is_address(path))
    if feed := feeds.named_feed(named, options):
        named = [path for path in named if path != feed.path]
        options = options | {"metadata": feed.path}
    table_only = not given and asks_table_only(options)
    check_options(options, table_only=table_only)
    table = feed.table if feed else None
    if not feed and (metadata := options.get("metadata")) is not None:
        table = catalogue.read_catalogue(metadata, options.get("key"), options.get("product"))
    remote = RemoteListing(filter(is_address, given), feed)
    if not holds_index(folder):  # refuse before anything is created
        if not given:
            raise no_index(folder)
        scopes.check_named(named, None)
        remote.check_named(None, options)
    with writing(folder) as store:
        report = SyncReport(damaged=[MANIFEST_FILE] if store.restored else [])
        if store.restored:
            progress.note(f"{folder / MANIFEST_FILE} was damaged, and is restored from its backup.")
        if not table_only:
            table = _Sync(store, options, report, progress, remote).run(named, table)
        elif table:
            table = catalogue.with_key(table, store.snapshot().paths(), store.snapshot())
        report.metadata = settle(store, table, progress)
        report.photos = len(store.snapshot())
        if not table_only:
            delete_unused_thumbnails(store.snapshot())
        _mention_what_is_left(store, progress)
    if remote.found and report.skipped and not report.photos:
        first = report.skipped[0]
        raise OutfitError(f"No photo could be fetched. {first.path}: {first.reason}.")
    return report


def settle(store: Store, table: GivenTable | None, progress: Progress) -> JoinReport | None:
    """Everything that is derived from the rows, then the last commit."""
    store.compact()
    joined, snapshot = catalogue.relink(store, table, progress), store.snapshot()
    spaces = {
        name: replace(space, faiss=faiss_files.refreshed(snapshot, name, store.files.put))
        for name, space in snapshot.spaces.items()
    }
    store.change(spaces=spaces)
    store.finish()
    return joined


class _Sync:
    def __init__(
        self,
        store: Store,
        options: SyncOptions,
        report: SyncReport,
        progress: Progress,
        remote: RemoteListing,
    ) -> None:
        self._remote = remote
        self._store, self._options, self._report, self._progress = store, options, report, progress
        self._prune = options.get("prune", False)
        self._places = Places.load(store.snapshot()) if store.exists else Places()

    def run(self, named: list[str], table: GivenTable | None) -> GivenTable | None:
        """Brings the rows up to date. Returns the table with its key chosen."""
        store, options, remote = self._store, self._options, self._remote
        if store.exists:
            scopes.check_named(named, store.snapshot())
            remote.check_named(store.snapshot(), options)
        next_parser = choose_parser(store, options)
        self._report.damaged += drop_damaged(store, self._progress)
        # A new model or space concerns every photo, not only those named with it.
        concerns_all = next_parser is not None or add_extras(store, options)
        everything = concerns_all or bool(self._report.damaged) or not (named or remote)
        if everything:
            remote.add_known(store.snapshot(), self._progress)
        for message in remote.unavailable.values():
            self._progress.note(message)
        remote.add_sources(store, prune=self._prune)
        listing = self._listing(named, everything, next_parser)
        if remote.feed and not table:
            table = remote.feed.table
        if table:
            paths = list(dict.fromkeys([*store.snapshot().paths(), *listing.found, *remote.found]))
            table = catalogue.with_key(table, paths, store.snapshot())
        earlier = None
        if next_parser:
            earlier = self._begin_move(next_parser, listing)
            add_extras(store, options)
        self._update_rows(listing, earlier)
        if remote.feed:
            feeds.note_read(store, remote.feed)
        return table

    def _listing(self, named: list[str], everything: bool, next_parser: Parser | None) -> Listing:
        store, places = self._store, self._places
        known = scopes.known_scopes(store.snapshot(), places) if everything else []
        spelled = scopes.as_on_disk(known)
        scopes.add_sources(store, [*named, *spelled])
        staged = move.resumable(store, next_parser) if next_parser else None
        listing = list_photos(
            [*named, *spelled], set(staged.removed if staged else ()) - set(named)
        )
        listing.scopes.update(known)
        places.named = (places.named - listing.found.keys()) | listing.named
        self._report.passed_over = listing.notes.passed_over | self._remote.notes.passed_over
        self._report.skipped += listing.unlistable
        return listing

    def _begin_move(self, parser: Parser, listing: Listing) -> Snapshot:
        """Returns the live index, which stays as it is until the move is finished."""
        store = self._store
        plan = Planner(store.snapshot(), listing, self._places, self._progress).plan(
            prune=self._prune
        )
        if plan.unavailable:
            raise OutfitError(
                f"{printable(next(iter(plan.unavailable)))} is missing or empty, so its photos "
                "cannot be embedded with the new model. Connect it, or add --prune to go on "
                "without it."
            )
        forget_departed(store.snapshot(), plan)
        self._places.save(store)
        store.commit()  # both manifests then number the sources alike
        live = store.snapshot()
        move.begin_move(store, parser, listing.found, self._progress)
        return live

    def _update_rows(self, listing: Listing, earlier: Snapshot | None) -> None:
        store, places, report, found = self._store, self._places, self._report, listing.found
        skipped = [s for s in store.snapshot().skipped() if not is_within(s.path, listing.scopes)]
        skipped = [entry for entry in skipped if not self._remote.covers(entry.path)]
        planner = Planner(store.snapshot(), listing, places, self._progress)
        plan = planner.plan(prune=self._prune, verify=self._options.get("reembed", False))
        scopes.note_anchor_files(store, found.values())
        places.note_folders(found.values(), {source.path for source in store.manifest.sources})
        places.save(store)
        applier = Applier(store, self._options, report, self._progress)
        applier.carry_out(plan, hub_spaces=earlier is None)
        fetching = RemoteSync(store, applier, self._remote, self._prune)
        fetching.run(hub_spaces=earlier is None)
        if earlier is not None:
            fetching.check_nothing_is_lost(earlier)
            move.copy_hub_vectors(store, earlier)
        filled = applier.fill_hub_spaces(found | fetching.reached())
        report.embedded += filled if earlier is None else 0  # a move has counted them already
        places.note_checked(found.values(), plan.partly_seen)
        places.forget(plan.moved_folders | self._vanished(planner, listing))
        store.set_skipped([*skipped, *report.skipped])
        scopes.forget_idle_sources(store, places, plan.moved_folders | _respelled(store))
        places.save(store)

    def _vanished(self, planner: Planner, listing: Listing) -> set[str]:
        """The remembered folders and photos that this sync has seen to be gone."""
        remembered = (*self._places.named, *self._places.folders)
        return {
            path
            for path in remembered
            if is_within(path, listing.scopes)
            and not (os.path.isdir(path) or path in listing.found or planner.reach.has_file(path))
            and (self._prune or not planner.reach.unavailable(path))
        }


def _respelled(store: Store) -> set[str]:
    paths = [source.path for source in store.manifest.sources if source.kind == "folder"]
    return set(paths) - set(scopes.as_on_disk(paths))


def _mention_what_is_left(store: Store, progress: Progress) -> None:
    if store.staged():
        progress.note(
            "A move to another model is unfinished. `outfit index --reembed` goes on with it."
        )
    snapshot, stored = store.snapshot(), store.manifest.catalogue
    for file in stored.tables.values() if stored else ():
        if not snapshot.intact(file):
            raise DamagedFileError(store.folder / file.name, TABLE_REMEDY)
