"""Bringing the index up to date with its folders."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa

from retrieval.catalogue import join as catalogue
from retrieval.catalogue.report import JoinReport
from retrieval.errors import OutfitError, needs_extra
from retrieval.files import printable
from retrieval.ingest.embedder import Embedder, EmbeddingJob
from retrieval.ingest.models import choose_models, stored_attributes
from retrieval.ingest.options import SyncOptions, SyncReport
from retrieval.ingest.plan import Plan, is_within, make_plan
from retrieval.loopback import is_loopback
from retrieval.photos.walk import PhotoFile, walk_photos
from retrieval.progress import Progress
from retrieval.storage import vector_files
from retrieval.storage.manifest import MANIFEST_FILE
from retrieval.storage.schema import PLACE_SCHEMA, Record, Skipped, content_table, place_fields
from retrieval.storage.snapshot import Snapshot, stored_parser
from retrieval.storage.writer import SEGMENT_ROWS, Store, writing

COMMIT_SECONDS = 15
_COMMIT_ROWS = 2_048

PathLike = str | os.PathLike[str]


def sync(
    folder: Path, photos: Sequence[PathLike], options: SyncOptions, progress: Progress
) -> SyncReport:
    """With no `photos`, every folder that the index knows is brought up to date."""
    scopes = [_absolute(path) for path in photos]
    metadata, key, prune = options.get("metadata"), options.get("key"), options.get("prune", False)
    if key and not metadata:
        raise OutfitError("--key names a column of the --metadata file. Give that file too.")
    table = catalogue.read_catalogue(Path(metadata), key) if metadata else None
    _check_scopes(folder, scopes)
    with writing(folder) as store:
        report = SyncReport()
        before = store.snapshot() if store.exists else None
        moving = choose_models(store, options)
        report.damaged = _drop_damaged(store, progress)
        if before is not None and (
            moving or report.damaged or not scopes or _asks_more(store, before)
        ):
            scopes = [*scopes, *_known_scopes(before)]
        for scope in filter(os.path.exists, scopes):
            if os.path.isdir(scope):  # also inside a known one: it may be a drive of its own
                store.add_source(scope, whole=True)
            elif not is_within(scope, {s.path for s in store.manifest.sources if s.whole}):
                store.add_source(os.path.dirname(scope), whole=False)
        snapshot = store.snapshot()
        plan = make_plan(snapshot, list(dict.fromkeys(scopes)), prune, progress)
        if before is not None and moving and not prune:
            _check_nothing_is_lost(before, scopes, progress)
        if table:
            table = catalogue.with_key(table, [*snapshot.paths(), *plan.found])
        _carry_out(plan, store, snapshot, options, report, progress)
        kept = [s for s in snapshot.skipped() if not is_within(s.path, set(scopes))]
        store.set_skipped([*kept, *report.skipped])
        report.metadata = settle(store, table, progress)
        report.photos = len(store.snapshot())
        return report


def remove(folder: Path, photos: Sequence[PathLike], progress: Progress) -> int:
    """Drop the rows of these photos, or of all under these folders. Returns how many."""
    scopes = {_absolute(path) for path in photos}
    Snapshot.open(folder)
    with writing(folder) as store:
        snapshot = store.snapshot()
        rows = snapshot.rows[np.array([is_within(p, scopes) for p in snapshot.paths()], bool)]
        store.drop(rows)
        store.set_skipped([s for s in snapshot.skipped() if not is_within(s.path, scopes)])
        sources = store.manifest.sources
        store.change(
            sources=[replace(s, whole=s.whole and not is_within(s.path, scopes)) for s in sources]
        )
        settle(store, None, progress)
        return len(rows)


def _absolute(path: PathLike) -> str:
    """Two ways to one folder are one source. A file keeps its name, even if it is a link."""
    given = Path(path).expanduser()
    return str(given.resolve() if given.is_dir() else given.parent.resolve() / given.name)


def _check_scopes(folder: Path, scopes: list[str]) -> None:
    """Refuse a mistyped path before anything is created."""
    indexed = (folder / MANIFEST_FILE).exists()
    sources = {s.path for s in Snapshot.open(folder).sources} if indexed or not scopes else set()
    for scope in scopes:
        if not os.path.exists(scope) and not is_within(scope, sources):
            raise OutfitError(
                f"{printable(scope)} does not exist. Name a folder of photos, or a photo."
            )
    if not indexed and not any(any(walk_photos(Path(scope))) for scope in scopes):
        raise OutfitError(
            f"There are no photos in {printable(', '.join(scopes))}. Name a folder with JPEG, PNG, "
            "WebP, AVIF, HEIC, TIFF, BMP or GIF files."
        )


def _asks_more(store: Store, before: Snapshot) -> bool:
    """A new space or attribute model concerns every photo, not only the folder named with it."""
    now, earlier = store.manifest, before.manifest
    return now.spaces != earlier.spaces or now.attributes != earlier.attributes


def _known_scopes(snapshot: Snapshot) -> list[str]:
    whole = [source.path for source in snapshot.sources if source.whole]
    singles = [entry.path for entry in snapshot.skipped()]
    if len(whole) < len(snapshot.sources):
        readable = (s for s in snapshot.manifest.segments if snapshot.intact(s.file))
        singles += [path for segment in readable for path in snapshot.paths_in(segment)]
    folders = set(whole)
    return whole + [path for path in singles if not is_within(path, folders)]


def _check_nothing_is_lost(before: Snapshot, scopes: list[str], progress: Progress) -> None:
    sound = [segment for segment in before.manifest.segments if before.intact(segment.file)]
    earlier = Snapshot(before.folder, replace(before.manifest, segments=sound))
    if away := make_plan(earlier, scopes, False, progress).unavailable:
        raise OutfitError(
            f"{printable(next(iter(away)))} is missing or empty, so its photos cannot be embedded "
            "with the new model. Connect it, or add --prune to go on without it."
        )


def _drop_damaged(store: Store, progress: Progress) -> list[str]:
    snapshot, segments = store.snapshot(), store.manifest.segments
    damaged = [segment.file.name for segment in segments if not snapshot.intact(segment.file)]
    for name in damaged:
        progress.note(f"{store.folder / name} is damaged. Its photos will be embedded again.")
    if damaged:
        sound = [segment for segment in segments if segment.file.name not in damaged]
        store.change(segments=sound, revision=store.manifest.revision + 1)
    return damaged


def _carry_out(
    plan: Plan,
    store: Store,
    snapshot: Snapshot,
    options: SyncOptions,
    report: SyncReport,
    progress: Progress,
) -> None:
    report.unavailable, report.skipped = plan.unavailable, list(plan.unlistable)
    report.reused, report.removed = len(plan.to_reuse), len(plan.gone) - plan.moved
    results = _embedded(plan.to_embed, store, options)  # refuses a bad device before any change
    _note_witnesses(store, plan)
    # Renames are one commit with the rows that they replace, so no photo is ever missing.
    for segment, group in groupby(sorted(plan.to_reuse), lambda pair: snapshot.locate(pair[0])[0]):
        positions, files = zip(*group, strict=True)
        content = snapshot.read(segment).drop_columns(["row", *PLACE_SCHEMA.names])
        offsets = [snapshot.locate(position)[1] for position in positions]
        for start in range(0, len(files), SEGMENT_ROWS):
            part = slice(start, start + SEGMENT_ROWS)
            _append(store, files[part], content.take(offsets[part]))
    replaced = (plan.outdated.get(file.path) for _, file in plan.to_reuse)
    store.drop([*plan.gone, *(row for row in replaced if row is not None)])
    store.commit()
    for batch in _commit_batches(progress.track(results, "Embedding", len(plan.to_embed))):
        records = [result for result in batch if isinstance(result, Record)]
        skipped = [result for result in batch if isinstance(result, Skipped)]
        for entry in skipped:
            progress.note(f"Skipped {printable(entry.path)}: {entry.reason}")
        paths = [record.file.path for record in records] + [entry.path for entry in skipped]
        store.drop([plan.outdated[path] for path in paths if path in plan.outdated])
        if records:
            _append(store, [record.file for record in records], content_table(records))
        store.compact()
        store.commit()
        report.embedded += len(records)
        report.skipped += skipped


def _embedded(
    files: list[PhotoFile], store: Store, options: SyncOptions
) -> Iterable[Record | Skipped]:
    manifest, home = store.manifest, store.folder.resolve()
    attributes = stored_attributes(store)
    job = EmbeddingJob(
        home / manifest.model.folder,
        tuple(manifest.spaces),
        attributes,
        options.get("device", "cpu"),
    )
    if not files:
        return []
    stored_parser(store.folder, manifest.model)
    if address := options.get("ray"):
        if address == "local" or is_loopback(address.rpartition(":")[0]):
            # Read at import, on every system. Without it Ray swaps loopback for a public address.
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        with needs_extra("ray"):
            from retrieval.ingest.cluster import embed_on_ray
        return embed_on_ray(job, files, address)
    return Embedder(job).stream(files)


def _commit_batches(results: Iterator[Record | Skipped]) -> Iterator[list[Record | Skipped]]:
    """What has gathered is also handed over on Ctrl-C, before the interrupt goes on."""
    batch: list[Record | Skipped] = []
    since = time.monotonic()
    try:
        for result in results:
            batch.append(result)
            if len(batch) >= _COMMIT_ROWS or time.monotonic() - since > COMMIT_SECONDS:
                yield batch
                batch, since = [], time.monotonic()
    except KeyboardInterrupt:
        yield batch
        raise
    yield batch


def _append(store: Store, files: Sequence[PhotoFile], content: pa.Table) -> None:
    places = [place_fields(*store.source_of(file.path), file) for file in files]
    table = pa.Table.from_pylist(places, PLACE_SCHEMA)
    for name in content.column_names:
        table = table.append_column(name, content[name])
    store.append(table, list(store.manifest.spaces), store.manifest.attribute_fingerprint)


def _note_witnesses(store: Store, plan: Plan) -> None:
    sources = []
    for source in store.manifest.sources:
        prefix = source.path.rstrip(os.sep) + os.sep
        file = next((f for f in plan.found.values() if f.size and f.path.startswith(prefix)), None)
        sources.append(
            replace(source, witness=(file.path[len(prefix) :], file.size)) if file else source
        )
    store.change(sources=sources)


def settle(
    store: Store, table: catalogue.Catalogue | None, progress: Progress
) -> JoinReport | None:
    """Everything that is derived from the rows, then the last commit."""
    store.compact()
    joined = catalogue.relink(store, table, progress)
    snapshot = store.snapshot()
    store.change(
        vectors={s: vector_files.refreshed(snapshot, s, store.put) for s in store.manifest.spaces}
    )
    store.finish()
    return joined
