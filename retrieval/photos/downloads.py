"""Fetching many photos at once, a bounded number ahead of the work on them."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from retrieval.errors import UnreadablePhotoError
from retrieval.photos.addresses import is_bucket_address
from retrieval.photos.fetched import DeadLinkError, Fetched
from retrieval.photos.skipping import DeadLink, Skipped
from retrieval.photos.walk import PhotoFile
from retrieval.photos.web import WebClient

if TYPE_CHECKING:
    from retrieval.photos.buckets import BucketClient

_AHEAD = 32


class Downloader:
    def __init__(self, allow_private: bool, connections: int) -> None:
        self._web = WebClient(connections, allow_private)

    def stream(self, files: Iterable[PhotoFile]) -> Iterator[Fetched | Skipped]:
        """In the order of arrival, so that one slow photo holds up no other."""
        waiting, pool = iter(files), ThreadPoolExecutor(_AHEAD)
        pending: set[Future[Fetched | Skipped]] = set()
        try:
            while pending := pending.union(
                pool.submit(self._fetch, file) for file in islice(waiting, _AHEAD - len(pending))
            ):
                done = wait(pending, return_when=FIRST_COMPLETED).done.pop()
                pending.remove(done)
                yield done.result()
        finally:
            if pending:  # the caller has given up, as on Ctrl-C
                self._web.close()
            pool.shutdown(wait=False, cancel_futures=True)

    @cached_property
    def _buckets(self) -> BucketClient:
        from retrieval.photos.buckets import BucketClient  # from an extra

        return BucketClient()

    def _fetch(self, file: PhotoFile) -> Fetched | Skipped:
        try:
            return (self._buckets if is_bucket_address(file.path) else self._web).fetch(file)
        except UnreadablePhotoError as error:
            kind = DeadLink if isinstance(error, DeadLinkError) else Skipped
            return kind(file.path, error.reason)
