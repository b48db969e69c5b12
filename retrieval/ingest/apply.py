"""Carrying out a plan, with a commit every few seconds."""

import os
import time
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import batched, groupby

import numpy as np

from retrieval.errors import needs_extra
from retrieval.ingest.embedder import Embedder, EmbeddingJob, Result, Unchanged
from retrieval.ingest.options import SyncOptions, SyncReport
from retrieval.ingest.plan import Plan
from retrieval.loopback import is_loopback
from retrieval.photos.addresses import is_address
from retrieval.photos.skipping import Skipped
from retrieval.photos.thumbnails import StoredThumbnails, forget_thumbnails
from retrieval.photos.walk import PhotoFile
from retrieval.progress import Progress
from retrieval.storage.rows import Record, Rows, copied_rows, rows_of
from retrieval.storage.schema import PHOTOS
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.stored_models import stored_attributes
from retrieval.storage.writer import Store

COMMIT_SECONDS = 15
_COMMIT_PHOTOS = 2_048

Results = Generator[Result]


class Applier:
    """Writes to the store, and counts in the report."""

    def __init__(
        self, store: Store, options: SyncOptions, report: SyncReport, progress: Progress
    ) -> None:
        self._store, self._options, self._report, self._progress = store, options, report, progress

    def carry_out(self, plan: Plan, *, hub_spaces: bool = True) -> list[Skipped | Unchanged]:
        """Returns what gave no new row. The plan must be for the store's rows as they are now."""
        store, report, snapshot = self._store, self._report, self._store.snapshot()
        job = replace(self._job(photo_spaces(snapshot) if hub_spaces else ()), known=plan.known)
        results = self._embedded(job, plan.to_embed)  # refuses a bad device before any change
        report.unavailable |= plan.unavailable
        report.reused += len(plan.to_reuse)
        report.removed += len(plan.gone) - plan.moved
        forget_departed(snapshot, plan)
        outdated = {path: snapshot.photos.rows[n] for path, n in plan.outdated.items()}
        gone = snapshot.photos.rows[plan.gone].tolist()
        # Renames are one commit with the rows that they replace, so no photo is ever missing.
        self._reuse(snapshot, plan.to_reuse)
        store.drop(gone + [outdated[f.path] for _, f in plan.to_reuse if f.path in outdated])
        store.commit()
        left: list[Skipped | Unchanged] = []
        with closing(results):
            for records, others in self._batches(results, "Embedding", len(plan.to_embed)):
                left += others
                # A file that cannot be read is no longer that photo; an address may only be down.
                spoilt = [
                    s.path for s in others if isinstance(s, Skipped) and not is_address(s.path)
                ]
                paths = [record.file.path for record in records] + spoilt
                store.drop([outdated[path] for path in paths if path in outdated])
                if records:
                    self._append(rows_of(records, store.manifest.spaces), [r.file for r in records])
                store.commit()
                report.embedded += len(records)
                report.without_garments += [r.file.path for r in records if not _is_dressed(r)]
        return left

    def fill_hub_spaces(self, found: Mapping[str, PhotoFile]) -> int:
        """Give the photos among `found` the vectors that they lack, unparsed. Returns how many."""
        snapshot, lacking, filled = self._store.snapshot(), defaultdict(list), 0
        for name in photo_spaces(snapshot):
            for position in np.flatnonzero(~snapshot.has_space(name)).tolist():
                lacking[position].append(name)
        paths, hashes = snapshot.paths() if lacking else [], snapshot.hashes(lacking)
        rows = {(paths[n], hashes[n]): snapshot.photos.rows[n] for n in lacking}
        files = defaultdict(list)
        for position, names in lacking.items():
            if paths[position] in found:
                files[tuple(names)].append(found[paths[position]])
        for spaces, group in files.items():
            job = replace(self._job(spaces), parse=False, attributes=None)
            with closing(self._embedded(job, group)) as results:
                for records, _ in self._batches(results, f"Adding {', '.join(spaces)}", len(group)):
                    # A file that has changed since it was parsed waits for the next sync.
                    same = {rows[k]: r for r in records if (k := (r.file.path, r.sha256)) in rows}
                    for name in spaces if same else ():
                        vectors = np.stack([record.vectors[name] for record in same.values()])
                        self._store.add_vectors(name, np.array(list(same)), vectors)
                    self._store.commit()
                    filled += len(same)
        return filled

    def _reuse(self, snapshot: Snapshot, pairs: list[tuple[int, PhotoFile]]) -> None:
        for segment, group in groupby(sorted(pairs), lambda p: snapshot.photos.locate(p[0])[0]):
            for batch in batched(group, 2 * _COMMIT_PHOTOS):
                positions, files = zip(*batch, strict=True)
                offsets = np.array(positions) - snapshot.photos.starts[segment]
                self._append(copied_rows(snapshot, segment, offsets), files)

    def _append(self, rows: Rows, files: Sequence[PhotoFile]) -> None:
        self._store.append(rows.placed(files, self._store.places_of([f.path for f in files])))

    def _job(self, hub_spaces: tuple[str, ...]) -> EmbeddingJob:
        folder, manifest = self._store.folder, self._store.manifest
        return EmbeddingJob(
            folder.resolve() / manifest.model.folder,
            hub_spaces,
            stored_attributes(folder, manifest.attributes) if manifest.attributes else None,
            self._options.get("device", "cpu"),
            allow_private=self._options.get("allow_private", False),
        )

    def _embedded(self, job: EmbeddingJob, files: list[PhotoFile]) -> Results:
        if not files:
            return (result for result in list[Result]())
        if address := self._options.get("ray"):
            if address == "local" or is_loopback(address.rpartition(":")[0]):
                # Read at import, on every system. Without it, Ray leaves loopback.
                os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
            with needs_extra("ray"):
                from retrieval.ingest.cluster import embed_on_ray
            return embed_on_ray(job, files, address)
        return Embedder(job).stream(files)

    def _batches(
        self, results: Results, title: str, total: int
    ) -> Iterator[tuple[list[Record], list[Skipped | Unchanged]]]:
        for batch in _gathered(self._progress.track(self._stored(results), title, total)):
            skipped = [result for result in batch if isinstance(result, Skipped)]
            for entry in skipped:
                self._progress.note(str(entry))
            self._report.skipped += skipped
            if batch:
                records = [result for result in batch if isinstance(result, Record)]
                yield records, [result for result in batch if not isinstance(result, Record)]

    def _stored(self, results: Results) -> Iterator[Result]:
        """Thumbnails are written as they come, ahead of their rows."""
        thumbnails = StoredThumbnails(self._store.folder)
        for result in results:
            if isinstance(result, Record) and result.thumbnail:
                thumbnails.put(result.sha256, result.thumbnail)
                result = replace(result, thumbnail=None)
            yield result


def photo_spaces(snapshot: Snapshot) -> tuple[str, ...]:
    return tuple(name for name, space in snapshot.spaces.items() if space.table == PHOTOS)


def forget_departed(snapshot: Snapshot, plan: Plan) -> None:
    """The thumbnails of the photos that are about to go. It comes first, in case of a kill."""
    if leaving := [*plan.gone, *plan.outdated.values()]:
        staying = snapshot.hashes(position for position, _ in plan.to_reuse)
        forget_thumbnails(set(snapshot.hashes(leaving).values()).difference(staying.values()))


def _is_dressed(record: Record) -> bool:
    return any(garment.name for person in record.people for garment in person.garments)


def _gathered(results: Iterator[Result]) -> Iterator[list[Result]]:
    """What has gathered is also handed over on Ctrl-C, before the interrupt goes on."""
    batch: list[Result] = []
    since = time.monotonic()
    try:
        for result in results:
            batch.append(result)
            if len(batch) >= _COMMIT_PHOTOS or time.monotonic() - since > COMMIT_SECONDS:
                yield batch
                batch, since = [], time.monotonic()
    except KeyboardInterrupt:
        yield batch
        raise
    yield batch
