"""Adding, dropping and merging rows. Each step writes new files and returns the next manifest."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from retrieval.storage import migrations
from retrieval.storage.arrays import as_arrow, as_numpy
from retrieval.storage.folder import IndexFolder
from retrieval.storage.manifest import Manifest, Part, Segment, Space, VectorFile
from retrieval.storage.rows import Rows
from retrieval.storage.schema import FEW_VALUES, PARENT_COLUMNS, PHOTOS, SCHEMAS
from retrieval.storage.snapshot import Snapshot

SEGMENT_PHOTOS = 32_768
VECTOR_FILE_BYTES = 64 << 20
_GROUP_BYTES = 256 << 10  # of vectors in a row group, all of which is read for one of them
_ALWAYS_MERGED = 1 / 32  # of a full file


def with_rows(manifest: Manifest, rows: Rows, folder: IndexFolder) -> Manifest:
    """The rows take the next free numbers."""
    firsts = {table: manifest.next_rows.get(table, 0) for table in SCHEMAS}
    for parent, table in zip((None, *SCHEMAS), SCHEMAS, strict=False):
        shifts = {"row": firsts[table]} | (
            {PARENT_COLUMNS[table]: firsts[parent]} if parent else {}
        )
        stored = rows.tables[table]
        rows = rows.changed(table, {name: as_numpy(stored[name]) + n for name, n in shifts.items()})
    for name, vectors in rows.vectors.items():
        numbers, present = as_numpy(rows.tables[manifest.spaces[name].table]["row"]), vectors.any(1)
        manifest = with_vectors(manifest, name, numbers[present], vectors[present], folder)
    return replace(
        manifest,
        segments=[
            *manifest.segments,
            _segment(rows.tables, manifest.attribute_fingerprint, folder),
        ],
        next_rows={table: first + len(rows.tables[table]) for table, first in firsts.items()},
        revision=manifest.revision + 1,
    )


def with_vectors(
    manifest: Manifest, name: str, rows: np.ndarray, vectors: np.ndarray, folder: IndexFolder
) -> Manifest:
    """Vectors for rows that have none in this space."""
    space = manifest.spaces[name]
    if space.faiss and (rows < space.faiss.below_row).any():  # it would hide them
        space = replace(space, faiss=None)
    space = replace(space, vectors=(*space.vectors, *_vector_files(rows, vectors, folder)))
    return replace(manifest, spaces=manifest.spaces | {name: space})


def without_photos(snapshot: Snapshot, rows: np.ndarray, folder: IndexFolder) -> Manifest:
    """The files that hold these photos are rewritten, so that what is deleted is really gone."""
    manifest, segments = snapshot.manifest, []
    kept, starts = ~np.isin(snapshot.photos.rows, rows), snapshot.photos.starts
    for number, segment in enumerate(manifest.segments):
        if (keep := kept[starts[number] : starts[number + 1]]).all():
            segments.append(segment)
        elif keep.any():
            segments.append(_segment(_filtered(snapshot, number, keep), segment.attributes, folder))
    manifest = replace(manifest, segments=segments, revision=manifest.revision + 1)
    return without_stray_vectors(Snapshot(snapshot.reader, manifest), folder)


def without_stray_vectors(snapshot: Snapshot, folder: IndexFolder) -> Manifest:
    """Drop the vectors of rows that are gone."""
    spaces = {}
    for name, space in snapshot.spaces.items():
        live, parts = np.zeros(snapshot.manifest.next_rows.get(space.table, 0), bool), []
        live[snapshot.tables[space.table].rows] = True
        for part in space.vectors:
            if (keep := live[snapshot.row_numbers(part.file)]).all():
                parts.append(part)
            elif keep.any():
                rows, vectors = _read_vectors(snapshot, name, [part])
                parts += _vector_files(rows[keep], vectors[keep], folder)
        spaces[name] = replace(space, vectors=tuple(parts))
    return replace(snapshot.manifest, spaces=spaces)


def compacted(snapshot: Snapshot, folder: IndexFolder) -> Manifest:
    """Merge small neighbours, and bring the files of an older format to today's."""
    stored, starts, segments = snapshot.manifest.segments, snapshot.photos.starts, []
    runs = _runs(
        range(len(stored)),
        lambda n: (starts[n + 1] - starts[n]) / SEGMENT_PHOTOS,
        lambda n: stored[n].attributes,
    )
    for run in runs:
        segment = stored[run[0]]
        if len(run) > 1 or migrations.is_outdated(segment.tables[PHOTOS].file):
            tables = {
                name: pa.concat_tables(_plain(name, table.read(number)) for number in run)
                for name, table in snapshot.tables.items()
            }
            segment = _segment(tables, segment.attributes, folder)
        segments.append(segment)
    spaces = {name: _compacted_space(snapshot, name, folder) for name in snapshot.spaces}
    return replace(snapshot.manifest, segments=segments, spaces=spaces)


def _compacted_space(snapshot: Snapshot, name: str, folder: IndexFolder) -> Space:
    space, parts = snapshot.spaces[name], []
    for run in _runs(space.vectors, lambda part: 4 * space.dims * part.rows / VECTOR_FILE_BYTES):
        if len(run) > 1 or migrations.is_outdated(run[0].file):
            run = _vector_files(*_read_vectors(snapshot, name, run), folder)
        parts += run
    return replace(space, vectors=tuple(parts))


def _runs[Piece](
    pieces: Iterable[Piece],
    fullness: Callable[[Piece], float],
    kind: Callable[[Piece], object] = lambda _: None,
) -> list[list[Piece]]:
    """Neighbours of like size that fit one file. A small addition never rewrites a large file."""
    runs: list[list[Piece]] = []
    for piece in pieces:
        runs.append([piece])
        while len(runs) > 1 and kind(runs[-2][0]) == kind(runs[-1][0]):
            before, after = (sum(map(fullness, run)) for run in runs[-2:])
            if before + after > 1 or before > max(2 * after, _ALWAYS_MERGED):
                break
            runs[-2:] = [runs[-2] + runs[-1]]
    return runs


def _filtered(snapshot: Snapshot, segment: int, keep: np.ndarray) -> dict[str, pa.Table]:
    tables: dict[str, pa.Table] = {}
    for parent, name in zip((None, *SCHEMAS), SCHEMAS, strict=False):
        stored = snapshot.tables[name].read(segment)
        if parent:
            keep = np.isin(as_numpy(stored[PARENT_COLUMNS[name]]), as_numpy(tables[parent]["row"]))
        tables[name] = stored.filter(pa.array(keep))
    return tables


def _plain(name: str, table: pa.Table) -> pa.Table:
    """With text as text again, where it was read as a dictionary."""
    return table.cast(pa.schema(map(SCHEMAS[name].field, table.column_names)))


def _segment(tables: dict[str, pa.Table], attributes: str | None, folder: IndexFolder) -> Segment:
    parts = {}
    for name, table in tables.items():
        file = folder.put_table(
            name,
            _plain(name, table),
            use_dictionary=["source", *FEW_VALUES],
            column_encoding=dict.fromkeys(("row", *PARENT_COLUMNS.values()), "DELTA_BINARY_PACKED"),
        )
        parts[name] = Part(file, len(table))
    return Segment(parts, attributes)


def _read_vectors(
    snapshot: Snapshot, space: str, parts: Sequence[VectorFile]
) -> tuple[np.ndarray, np.ndarray]:
    rows = [snapshot.row_numbers(part.file) for part in parts]
    vectors = [as_numpy(snapshot.reader.vectors(part.file, space)) for part in parts]
    return np.concatenate(rows), np.concatenate(vectors)


def _vector_files(rows: np.ndarray, vectors: np.ndarray, folder: IndexFolder) -> list[VectorFile]:
    order, width, parts = np.argsort(rows), 4 * vectors.shape[1], []
    for start in range(0, len(rows), VECTOR_FILE_BYTES // width):
        chosen = order[start : start + VECTOR_FILE_BYTES // width]
        file = folder.put_table(
            "vectors",
            pa.table({"row": as_arrow(rows[chosen]), "vector": as_arrow(vectors[chosen])}),
            row_group_size=max(64, _GROUP_BYTES // width),
            use_dictionary=False,
            column_encoding={"row": "DELTA_BINARY_PACKED"},
        )
        parts.append(VectorFile(file, len(chosen), int(rows[chosen[0]]), int(rows[chosen[-1]]) + 1))
    return parts
