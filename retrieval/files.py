"""Writing files so that a crash leaves the old content or the new, and naming them in text."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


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


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def printable(name: object) -> str:
    r"""Text that can be shown or stored as UTF-8: a file name's stray bytes become `\xff`."""
    return str(name).encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def cache_folder(purpose: str) -> Path:
    """A folder in the user's cache. Everything in it can be made again."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("OUTFIT_CACHE") or user_cache_path("outfit-search")) / purpose
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
