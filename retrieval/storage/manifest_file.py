"""The manifest on disk, with its checksum and its backup. Replacing it is the only commit."""

import json
import os
import re
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from retrieval.errors import DamagedFileError, NoIndexError, OutfitError
from retrieval.files import write_atomically
from retrieval.storage import migrations
from retrieval.storage.manifest import INDEX_FORMAT, Manifest
from retrieval.storage.schema import SCHEMAS, ForeignIndexError, has_parent_steps

KIND = "outfit-search index"
MANIFEST_FILE = "manifest.json"
NEXT_MANIFEST_FILE = "manifest.next.json"  # an unfinished move to another model

_TOKEN = "[0-9a-f]{8}"
_RETRY_SECONDS = (0.01, 0.03, 0.1, 0.3, 1.0)


def own_names(token: str) -> re.Pattern[str]:
    """What the files and model folders of one index are called."""
    return re.compile(rf"[a-z]+-{re.escape(token)}-[0-9a-f]{{12}}(\.(parquet|faiss|json))?")


def backup_path(folder: Path, token: str) -> Path:
    return folder / f"backup-{token}.json"


def holds_index(folder: Path) -> bool:
    return os.path.lexists(folder / MANIFEST_FILE) or bool(_backups(folder))


def read_stamp(path: Path) -> bytes:
    """The manifest's bytes, which differ for every commit."""
    try:
        return _patiently(path.read_bytes)
    except FileNotFoundError, NotADirectoryError:
        raise _damaged(path) if _backups(path.parent) else no_index(path.parent) from None


def no_index(folder: Path) -> NoIndexError:
    return NoIndexError(
        f"There is no index in {folder}. Make one with: outfit index PHOTOS, "
        "or name another with --index."
    )


def read_manifest(path: Path) -> Manifest:
    return decoded(read_stamp(path), path)


def write_manifest(path: Path, manifest: Manifest) -> None:
    fields = {"kind": KIND, "format": INDEX_FORMAT, **msgspec.to_builtins(manifest)}
    _write_if_changed(path, json.dumps(fields | {"crc32": _checksum(fields)}, indent=1).encode())


def back_up(folder: Path, token: str) -> None:
    if json.loads(content := read_stamp(folder / MANIFEST_FILE))["format"] == INDEX_FORMAT:
        _write_if_changed(backup_path(folder, token), content)


def decoded(content: bytes, path: Path) -> Manifest:
    """A manifest of any known format, which names nothing outside its own folder."""
    try:
        fields = json.loads(content)  # msgspec's JSON has no room for names that are not UTF-8
        _check_origin(fields, path)
        if fields["format"] < INDEX_FORMAT:
            fields = migrations.manifest_fields(fields)
        elif fields.pop("crc32") != _checksum(fields):
            raise _damaged(path)
        del fields["kind"], fields["format"]
        manifest = msgspec.convert(fields, Manifest)
        if any(segment.tables.keys() != SCHEMAS.keys() for segment in manifest.segments):
            raise _damaged(path)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise _damaged(path) from error
    _check_names(manifest, path)
    return manifest


def restore_manifest(folder: Path) -> bool:
    """Put the backup in the place of a damaged manifest. Returns whether there was a sound one."""
    for backup in _backups(folder):
        with suppress(OutfitError):
            decoded(content := read_stamp(backup), backup)
            _write_if_changed(folder / MANIFEST_FILE, content)
            return True
    return False


def _write_if_changed(path: Path, content: bytes) -> None:
    if not path.is_file() or _patiently(path.read_bytes) != content:
        _patiently(lambda: write_atomically(path, content))


def _checksum(fields: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields).encode())


def _backups(folder: Path) -> list[Path]:
    found = [p for p in folder.glob("backup-*.json") if re.fullmatch(f"backup-{_TOKEN}", p.stem)]
    return sorted(found, key=lambda path: -path.lstat().st_mtime_ns)


def _damaged(path: Path) -> DamagedFileError:
    if _backups(path.parent):
        return DamagedFileError(path, "Run `outfit index` to restore it from its backup")
    return DamagedFileError(
        path, "Restore it from a backup, or index into another folder with --index"
    )


def _check_origin(fields: dict[str, Any], path: Path) -> None:
    """Another program's file, or a later version's, is never repaired."""
    backups = _backups(path.parent) if "crc32" in fields else []
    if fields.get("kind") == KIND and fields["format"] > INDEX_FORMAT:
        raise OutfitError(
            f"{path.parent} is an index of format {fields['format']}, and this outfit-search reads "
            f"up to format {INDEX_FORMAT}. Upgrade outfit-search."
        )
    if fields.get("kind") != KIND or not re.fullmatch(_TOKEN, fields["token"]):
        remedy = f"Copy {backups[0].name} over it" if backups else "Restore it from a backup"
        raise OutfitError(
            f"{path} is damaged, or is not outfit-search's. {remedy}, or index into another "
            "folder with --index."
        )


def _check_names(manifest: Manifest, path: Path) -> None:
    ours = own_names(manifest.token)
    for name in (manifest.model.folder, *manifest.file_names()):
        if not ours.fullmatch(name):
            raise ForeignIndexError(path, f"names {name!r}, which is not one of its own files")
    for source in manifest.sources:
        if source.kind == "folder" and has_parent_steps(source.path):
            raise ForeignIndexError(path, f"has the folder {source.path!r}")


def _patiently[Result](action: Callable[[], Result]) -> Result:
    """Windows neither replaces a file that is being read, nor opens one that is being replaced."""
    for seconds in _RETRY_SECONDS:
        with suppress(PermissionError):
            return action()
        time.sleep(seconds)
    return action()
