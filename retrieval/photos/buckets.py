"""Listing and reading photos in object storage. Settings and credentials are the environment's."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from retrieval.errors import OutfitError, UnreadablePhotoError, needs_extra
from retrieval.photos.fetched import DeadLinkError, Fetched, check_length, spooled
from retrieval.photos.formats import PHOTO_SUFFIXES, suffix_of
from retrieval.photos.reader import BYTE_LIMIT
from retrieval.photos.walk import PhotoFile, WalkNotes, holds_copies

with needs_extra("buckets"):
    from obstore.exceptions import BaseError
    from obstore.store import from_url

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ObjectStore

RETRIES = 4
_ADVICE = "check the address, and the credentials, region and endpoint in the environment"


class BucketError(OutfitError):
    """The bucket cannot be listed, so nothing is known about its photos."""


class BucketClient:
    def __init__(self) -> None:
        self._store = lru_cache(_open_store)

    def walk(self, address: str, notes: WalkNotes) -> Iterator[PhotoFile]:
        """Every photo at or under `address`, by the rules for a folder."""
        bucket, prefix = _split(address)
        try:
            for entry in self._entries(bucket, prefix):
                below = entry["path"][len(prefix) :].strip("/")
                if _is_wanted(address, below, notes) and (entry["size"] or suffix_of(below)):
                    yield _described(f"{bucket}/{entry['path']}", entry)
        except (BaseError, OSError, ValueError) as error:
            raise BucketError(f"{address} cannot be listed ({_brief(error)}); {_ADVICE}.") from None

    def fetch(self, file: PhotoFile) -> Fetched:
        check_length(file.size, file.path, BYTE_LIMIT)
        bucket, key = _split(file.path)
        try:
            answer = self._store(bucket).get(key)
            described = _described(file.path, answer.meta)
            chunks = map(bytes, answer.stream(1 << 20))
            return Fetched(described, spooled(chunks, file.path, BYTE_LIMIT))
        except FileNotFoundError:
            raise DeadLinkError(file.path, "it has just left the bucket; index again") from None
        except (BaseError, ValueError) as error:
            reason = f"it cannot be downloaded ({_brief(error)}); {_ADVICE}"
            raise UnreadablePhotoError(file.path, reason) from None

    def _entries(self, bucket: str, prefix: str) -> Iterator[ObjectMeta]:
        if suffix_of(prefix) in PHOTO_SUFFIXES:
            with suppress(FileNotFoundError):
                yield self._store(bucket).head(prefix)
        for page in self._store(bucket).list(prefix or None, chunk_size=1000):
            yield from page


def _open_store(bucket: str) -> ObjectStore:
    retries: Any = {"max_retries": RETRIES, "retry_timeout": timedelta(minutes=2)}
    # Whoever names an http:// endpoint, as for MinIO, means it.
    endpoints = (text for name, text in os.environ.items() if name.startswith("AWS_ENDPOINT"))
    options: Any = {"allow_http": any(e.startswith("http://") for e in endpoints), "timeout": "10m"}
    return from_url(bucket, retry_config=retries, client_options=options)


def _split(address: str) -> tuple[str, str]:
    """`s3://bucket` and the key."""
    scheme, _, rest = address.partition("://")
    name, _, key = rest.partition("/")
    return f"{scheme}://{name}", key


def _is_wanted(address: str, below: str, notes: WalkNotes) -> bool:
    parts = below.split("/")
    if any(part.startswith(".") for part in parts):
        return False
    for part in parts[:-1]:
        if why := holds_copies(address := posixpath.join(address, part)):
            notes.passed_over[address] = why
            return False
    return suffix_of(below) in PHOTO_SUFFIXES or not suffix_of(below)


def _described(address: str, entry: ObjectMeta) -> PhotoFile:
    seconds = int(entry["last_modified"].timestamp())  # a download gives no finer time
    return PhotoFile(address, entry["size"], seconds * 10**9, (entry["e_tag"] or "").strip('"'))


def _brief(error: Exception) -> str:
    return " ".join(str(error).partition("\n\nDebug source")[0].split())[:300]
