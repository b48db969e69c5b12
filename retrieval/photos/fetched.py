"""What fetching one photo gives."""

from collections.abc import Iterable
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from retrieval.errors import UnreadablePhotoError
from retrieval.photos.walk import PhotoFile

_IN_MEMORY_BYTES = 2_000_000


class Fetched(NamedTuple):
    file: PhotoFile  # with the size and version that came
    body: IO[bytes] | None  # None if the server says that the version asked about still holds

    def content(self) -> bytes:
        """It can be read once."""
        assert self.body
        with self.body as body:
            body.seek(0)
            return body.read()


class DeadLinkError(UnreadablePhotoError):
    """The server answered, and says that it has no such photo."""


def spooled(chunks: Iterable[bytes], address: str, limit: int) -> IO[bytes]:
    """A large photo waits for its turn on disk. The file is left at its end."""
    body = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 (the caller closes it)
    try:
        for chunk in chunks:
            check_length(body.tell() + len(chunk), address, limit)
            body.write(chunk)
    except BaseException:
        body.close()
        raise
    return body


def check_length(length: int, address: str, limit: int) -> None:
    if length > limit:
        reason = f"it is larger than {limit // 10**6:,} MB; put a smaller copy there"
        raise UnreadablePhotoError(address, reason)
