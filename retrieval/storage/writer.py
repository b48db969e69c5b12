"""The single writer: new files first, then the manifest, then the files that it left behind."""

import json
import os
import re
import secrets
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from retrieval.errors import OutfitError
from retrieval.files import replacing, write_atomically
from retrieval.models.config import CONFIG_FILE, GRAPH_FILE
from retrieval.parsing.parser import SCOUT_FOLDER
from retrieval.storage.manifest import (
    MANIFEST_FILE,
    NEXT_MANIFEST_FILE,
    Manifest,
    Segment,
    Source,
    StoredFile,
    StoredModel,
    parse_manifest,
)
from retrieval.storage.schema import Skipped
from retrieval.storage.snapshot import Snapshot

SEGMENT_ROWS = 16_384
_GROUP_ROWS = 1_024
_SEGMENT_BYTES = 64 << 20


@contextmanager
def writing(folder: Path) -> Iterator["Store"]:
    """Hold the folder's lock, which the system releases however the process ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "writer.lock", timeout=0):
            store = Store(folder)
            try:
                yield store
            finally:
                store.sweep()
    except Timeout:
        raise OutfitError(f"Another process is writing to {folder}. Wait for it to end.") from None
    except OSError as error:
        raise OutfitError(
            f"Cannot write to {folder}: {error.strerror or error}. What was committed is safe. "
            "Free some space or choose another --index, then run the command again."
        ) from error


class Store:
    """Changes gather in `manifest`, unseen by readers until `commit`."""

    manifest: Manifest

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = MANIFEST_FILE
        self.exists = self._adopt(self._stored(MANIFEST_FILE))
        self._token = self.manifest.token if self.exists else secrets.token_hex(4)

    def snapshot(self) -> Snapshot:
        return Snapshot(self.folder, self.manifest)

    def start(self, model: StoredModel, spaces: dict[str, int]) -> None:
        self.manifest = Manifest(self._token, str(self.folder.resolve()), model, spaces)

    def stage_move(self, fingerprint: str, copy_model: Callable[[], StoredModel]) -> None:
        """Commit to a second manifest from now on, so that readers keep the old model's rows."""
        self._file, staged = NEXT_MANIFEST_FILE, self._stored(NEXT_MANIFEST_FILE)
        kept = self.manifest
        empty = replace(kept, segments=[], vectors={}, next_row=0, revision=kept.revision + 1)
        known = [source.path for source in kept.sources]
        staged_sources = [s.path for s in staged.located_sources(self.folder)] if staged else []
        resumable = staged_sources[: len(known)] == known
        if staged and staged.model.fingerprint == fingerprint and resumable:
            self._adopt(staged)
            revision = max(staged.revision, kept.revision) + 1
            self.change(
                catalogue=kept.catalogue, spaces=kept.spaces | staged.spaces, revision=revision
            )
        else:
            self.manifest = replace(empty, model=copy_model())

    def finish(self) -> None:
        """Commit, and make a staged move the live index."""
        self._file = MANIFEST_FILE
        self.commit()

    def change(self, **fields: object) -> None:
        self.manifest = replace(self.manifest, **fields)  # type: ignore[arg-type]

    def commit(self) -> None:
        path, content = self.folder / self._file, self.manifest.to_bytes()
        if not path.exists() or path.read_bytes() != content:
            write_atomically(path, content)
            self.sweep()

    def source_of(self, path: str) -> tuple[int, str]:
        """The deepest source that holds this path, and the path within it."""
        numbers = {source.path: n for n, source in enumerate(self.manifest.sources)}
        folder = os.path.dirname(path)
        while folder not in numbers and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        return numbers[folder], path[len(folder) :].lstrip(os.sep)

    def add_source(self, path: str, *, whole: bool) -> None:
        sources = list(self.manifest.sources)
        if path not in (source.path for source in sources):
            sources.append(Source(path, whole))
        self.change(
            sources=[replace(s, whole=True) if whole and s.path == path else s for s in sources]
        )

    def append(self, table: pa.Table, spaces: Sequence[str], attributes: str | None) -> None:
        first = self.manifest.next_row
        table = table.add_column(0, "row", pa.array(np.arange(first, first + len(table))))
        segment = Segment(self.put_table("rows", table), len(table), sorted(spaces), attributes)
        self.change(
            segments=[*self.manifest.segments, segment],
            next_row=first + len(table),
            revision=self.manifest.revision + 1,
        )

    def drop(self, rows: Sequence[int] | np.ndarray) -> None:
        """Rewrite the segments that hold these rows, so that what is deleted is really gone."""
        if not len(rows):
            return
        snapshot, segments = self.snapshot(), []
        kept = ~np.isin(snapshot.rows, rows)
        for segment, start in zip(self.manifest.segments, snapshot.starts, strict=False):
            if (keep := kept[start : start + segment.rows]).all():
                segments.append(segment)
            elif keep.any():
                segments.append(self._rewritten(segment, snapshot.read(segment).filter(keep)))
        self.change(segments=segments, revision=self.manifest.revision + 1)

    def compact(self) -> None:
        """Merge neighbours of like size, so that a small addition never rewrites a large file."""
        snapshot, groups = self.snapshot(), list[list[Segment]]()
        for segment in self.manifest.segments:
            groups.append([segment])
            while len(groups) > 1 and _mergeable(*groups[-2:]):
                groups[-2:] = [groups[-2] + groups[-1]]
        self.change(
            segments=[
                self._rewritten(group[0], pa.concat_tables(map(snapshot.read, group)))
                if len(group) > 1
                else group[0]
                for group in groups
            ]
        )

    def set_skipped(self, skipped: Sequence[Skipped]) -> None:
        entries = [
            dict(
                zip(("source", "path", "reason"), (*self.source_of(s.path), s.reason), strict=True)
            )
            for s in sorted(skipped, key=lambda entry: entry.path)
        ]
        content, stored = json.dumps(entries, indent=1).encode(), self.manifest.skipped
        if not (stored and stored.crc32 == zlib.crc32(content) and self.snapshot().intact(stored)):
            file = self.put("skipped", ".json", lambda out: out.write(content)) if entries else None
            self.change(skipped=file)

    def put(self, kind: str, suffix: str, write: Callable[[BinaryIO], object]) -> StoredFile:
        path = self.folder / self._new_name(kind, suffix)
        with replacing(path) as file:
            write(file)
        crc32 = 0
        with path.open("rb") as written:
            while chunk := written.read(1 << 22):
                crc32 = zlib.crc32(chunk, crc32)
        return StoredFile(path.name, path.stat().st_size, crc32)

    def put_table(self, kind: str, table: pa.Table) -> StoredFile:
        names = [
            "source",
            "garments.list.element.name",
            "garments.list.element.colors.list.element.name",
        ]
        return self.put(
            kind,
            ".parquet",
            lambda file: pq.write_table(
                table,
                file,
                row_group_size=_GROUP_ROWS if kind == "rows" else None,
                use_dictionary=names if kind == "rows" else True,
                compression="lz4",
                write_statistics=False,
                write_page_checksum=True,
            ),
        )

    def put_model(self, files: dict[str, Path]) -> str:
        name = self._new_name("model", "")
        for place, original in files.items():
            (self.folder / name / place).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.folder / name / place, original.read_bytes())
        return name

    def sweep(self) -> None:
        """Delete files that no manifest names. Only this index's own names are ever matched."""
        live, staged = self._stored(MANIFEST_FILE), self._stored(NEXT_MANIFEST_FILE)
        if live and staged and live.model == staged.model:  # the move is done
            (self.folder / NEXT_MANIFEST_FILE).unlink()
            staged = None
        named = {name for manifest in (live, staged) if manifest for name in manifest.file_names()}
        ours = rf"[a-z]+-{self._token}-[0-9a-f]{{12}}(\.(parquet|faiss|json))?"
        ours += r"|\.outfit-[0-9a-f]{16}\.tmp"
        for path in self.folder.iterdir():
            if path.name not in named and re.fullmatch(ours, path.name):
                with suppress(OSError):  # Windows keeps a file that a reader has open
                    _remove_model(path) if path.is_dir() else path.unlink()

    def _adopt(self, manifest: Manifest | None) -> bool:
        if manifest:
            sources = manifest.located_sources(self.folder)
            self.manifest = replace(manifest, sources=sources, home=str(self.folder.resolve()))
        return manifest is not None

    def _stored(self, name: str) -> Manifest | None:
        path = self.folder / name
        return parse_manifest(path.read_bytes(), path) if path.exists() else None

    def _new_name(self, kind: str, suffix: str) -> str:
        return f"{kind}-{self._token}-{secrets.token_hex(6)}{suffix}"

    def _rewritten(self, like: Segment, table: pa.Table) -> Segment:
        return replace(like, file=self.put_table("rows", table), rows=len(table))


def _mergeable(earlier: list[Segment], later: list[Segment]) -> bool:
    before, after = (sum(segment.rows for segment in group) for group in (earlier, later))
    return (
        (earlier[0].spaces, earlier[0].attributes) == (later[0].spaces, later[0].attributes)
        and before + after <= SEGMENT_ROWS
        and sum(segment.file.size for segment in earlier + later) <= _SEGMENT_BYTES
        and before <= max(2 * after, _GROUP_ROWS)
    )


def _remove_model(folder: Path) -> None:
    if (folder / SCOUT_FOLDER).is_dir():
        _remove_model(folder / SCOUT_FOLDER)
    for path in (folder / CONFIG_FILE, folder / GRAPH_FILE, *folder.glob(".outfit-*.tmp")):
        path.unlink(missing_ok=True)
    folder.rmdir()
