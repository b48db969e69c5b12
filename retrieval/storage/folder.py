"""The files that an index owns: making them, and deleting those that no manifest names."""

import re
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from retrieval.files import replacing, write_atomically
from retrieval.storage.manifest import StoredFile
from retrieval.storage.manifest_file import own_names
from retrieval.storage.reader import checksum, open_file

_DRAFT = re.compile(r"\.outfit-[0-9a-f]{16}\.tmp")


class IndexFolder:
    """Only the holder of the writer's lock may put or delete."""

    def __init__(self, path: Path, token: str) -> None:
        self.path, self.token = path, token

    def put(self, kind: str, suffix: str, write: Callable[[BinaryIO], object]) -> StoredFile:
        path = self.path / self._new_name(kind, suffix)
        with replacing(path) as file:
            write(file)
        with open_file(path) as written:
            return StoredFile(path.name, written.size(), checksum(written))

    def put_table(self, kind: str, table: pa.Table, **layout: Any) -> StoredFile:
        """`layout` goes to Arrow's `write_table`."""
        layout |= {"compression": "lz4", "write_statistics": False, "write_page_checksum": True}
        return self.put(kind, ".parquet", lambda file: pq.write_table(table, file, **layout))

    def put_model(self, files: dict[str, Path]) -> str:
        name = self._new_name("model", "")
        for place, original in files.items():
            (self.path / name / place).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path / name / place, original.read_bytes())
        return name

    def all_but(self, kept: set[str]) -> list[Path]:
        """Only this index's own names are ever matched."""
        ours, others = own_names(self.token), (p for p in self.path.iterdir() if p.name not in kept)
        return [path for path in others if ours.fullmatch(path.name) or _DRAFT.fullmatch(path.name)]

    def delete_all_but(self, kept: set[str]) -> None:
        for path in self.all_but(kept):
            with suppress(OSError):  # Windows keeps a file that a reader has open
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)  # which follows no link either
                else:
                    path.unlink()

    def _new_name(self, kind: str, suffix: str) -> str:
        return f"{kind}-{self.token}-{secrets.token_hex(6)}{suffix}"
