"""Writing files so that neither a crash nor a mistyped name loses one, and naming them in text."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from retrieval.errors import OutfitError


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block ends without an error."""
    draft = path.with_name(f".outfit-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable and os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as file:
        file.write(content)


def check_output(path: Path, subject: str) -> None:
    """Refuse a path that holds anything but our own unedited output about the same `subject`.

    `subject` says what the file is and what it is made from, such as "the mask of /looks/a.jpg".
    Call this before long work; `writing_output` calls it again.
    """
    try:
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            return
        if path.is_file() and _receipt(path, subject).exists():
            return
    except OSError as error:
        raise _unwritable(path, error) from error
    raise OutfitError(
        printable(
            f"{path} exists, and is not {subject} as outfit-search last wrote it, so it is not "
            "overwritten. Choose another name, or delete it first."
        )
    )


@contextmanager
def writing_output(path: Path, subject: str, *, durable: bool = True) -> Iterator[BinaryIO]:
    """`replacing`, for a path that the user named: see `check_output`. Makes the folder."""
    check_output(path, subject)
    try:
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        earlier = _receipt(target, subject) if target.exists() else None
        with replacing(target, durable=durable) as file:
            yield file
            file.flush()
            # Before the rename, so that a crash leaves a receipt for whichever content stays.
            receipt = _receipt(target, subject, Path(file.name))
            with suppress(OSError):  # without a receipt, the next run refuses, and nothing is lost
                receipt.touch()
    except OSError as error:
        raise _unwritable(path, error) from error
    if earlier and earlier != receipt:
        with suppress(OSError):
            earlier.unlink()


def write_output(path: Path, content: bytes, subject: str, *, durable: bool = True) -> None:
    with writing_output(path, subject, durable=durable) as file:
        file.write(content)


def _receipt(path: Path, subject: str, content: Path | None = None) -> Path:
    """An empty file in the cache, whose name records what was written where.

    A mark inside the output would not fit every format, and would survive the user's edits.
    """
    facts = repr((os.path.realpath(path), subject, sha256_of(content or path)))
    folder = _cache_root() / "outputs"
    with suppress(OSError):
        cache_folder(folder.name)
    return folder / hashlib.sha256(facts.encode()).hexdigest()


def _unwritable(path: Path, error: OSError) -> OutfitError:
    return OutfitError(
        f"Cannot write {printable(path)}: {error.strerror or error}. Choose another place."
    )


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def printable(name: object) -> str:
    r"""Text that can be shown or stored as UTF-8: a file name's stray bytes become `\xff`."""
    return str(name).encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def cache_folder(purpose: str) -> Path:
    """A folder in the user's cache. Deleting it loses none of the user's data."""
    folder = _cache_root() / purpose
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _cache_root() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("OUTFIT_CACHE") or user_cache_path("outfit-search"))
