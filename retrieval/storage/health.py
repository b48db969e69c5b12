"""Finding damage: thoroughly for `outfit info`, and cheaply for a service that asks often."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from retrieval.errors import DamagedFileError, OutfitError
from retrieval.storage.manifest import StoredFile
from retrieval.storage.manifest_file import backup_path, read_manifest
from retrieval.storage.reader import Reader
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.stored_models import stored_attributes, stored_parser

TABLE_REMEDY = "Give the table again with `outfit index --metadata FILE`"

Check = Callable[[], object]  # raises DamagedFileError


def find_damage(snapshot: Snapshot) -> list[DamagedFileError]:
    """Every file is read whole."""
    folder, manifest, found = snapshot.folder, snapshot.manifest, []
    checks = dict(_needed_files(snapshot, snapshot.reader))
    for file in manifest.files():
        checks.setdefault(file.name, partial(_check_file, snapshot.reader, file))
    if (backup := backup_path(folder, manifest.token)).exists():
        checks[backup.name] = partial(_check_backup, backup)
    for check in checks.values():
        try:
            check()
        except DamagedFileError as error:
            found.append(error.with_traceback(None))
    return found


class HealthCheck:
    """Whether searches can be answered. A file is read again only once its status has changed."""

    def __init__(self) -> None:
        self._passed: dict[str, list[tuple[int, ...]]] = {}

    def check(self, snapshot: Snapshot) -> None:
        """Raises DamagedFileError. Files that searches can do without are not looked at."""
        passed = {}
        # By name, since a file that the snapshot holds open may have been deleted or replaced.
        for name, check in _needed_files(snapshot, Reader(snapshot.folder)):
            try:
                passed[name] = _status(snapshot.folder / name)
                if passed[name] != self._passed.get(name):
                    check()
                    self._passed[name] = passed[name]
            except DamagedFileError:
                if (latest := Snapshot.open(snapshot.folder, snapshot)) is snapshot:
                    raise
                return self.check(latest)  # a writer has replaced the file
        self._passed = passed
        return None


def _needed_files(snapshot: Snapshot, reader: Reader) -> Iterator[tuple[str, Check]]:
    folder, manifest = snapshot.folder, snapshot.manifest
    yield manifest.model.folder, partial(stored_parser, folder, manifest.model)
    if manifest.attributes and manifest.attributes.folder:
        yield manifest.attributes.folder, partial(stored_attributes, folder, manifest.attributes)
    for file in manifest.row_files():
        yield file.name, partial(_check_file, reader, file)
    for file in manifest.catalogue.tables.values() if manifest.catalogue else ():
        yield file.name, partial(_check_file, reader, file, TABLE_REMEDY)


def _check_file(reader: Reader, file: StoredFile, *remedy: str) -> None:
    if not reader.intact(file):
        raise DamagedFileError(reader.folder / file.name, *remedy)


def _check_backup(path: Path) -> None:
    try:
        read_manifest(path)
    except OutfitError:
        raise DamagedFileError(path) from None


def _status(path: Path) -> list[tuple[int, ...]]:
    try:
        statuses = [each.stat() for each in (path, *sorted(path.rglob("*")))]
    except OSError:
        return []
    return [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in statuses]
