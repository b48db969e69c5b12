"""The library's front class."""

import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Unpack

from retrieval.ingest.options import SyncOptions, SyncReport
from retrieval.models.spaces import OUTFIT_SPACE
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import PhotoSource
from retrieval.progress import SILENT, Progress
from retrieval.search.options import SearchOptions, check_names
from retrieval.search.query import Analysis, QueryPhotos, as_list
from retrieval.search.results import Choices, Hit, Hits
from retrieval.search.searcher import Searcher, stored_space
from retrieval.search.view import View
from retrieval.search.wording import python_wording
from retrieval.storage.snapshot import Snapshot, stored_parser

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


class Collection:
    """An index on disk. Every call sees the latest commit, and threads may share one instance."""

    @python_wording()
    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser().absolute()
        self.last_view = View(Snapshot.open(self.folder))
        self._parser: tuple[str, Parser] | None = None
        self._lock = threading.Lock()

    @classmethod
    def open(cls, index: PathLike = "index") -> "Collection":
        return cls(Path(index))

    @classmethod
    def build(
        cls,
        photos: Paths,
        index: PathLike = "index",
        progress: Progress = SILENT,
        **options: Unpack[SyncOptions],
    ) -> "Collection":
        """Make the index, or bring it up to date, and open it."""
        update_index(index, photos, progress, **options)
        return cls.open(index)

    def add(
        self, photos: Paths = (), progress: Progress = SILENT, **options: Unpack[SyncOptions]
    ) -> SyncReport:
        """Sync these folders or photos; with none, every folder that is already indexed."""
        return update_index(self.folder, photos, progress, **options)

    @python_wording()
    def remove(self, photos: Paths) -> int:
        """Drop these photos, or all under these folders, from the index. The files stay."""
        from retrieval.ingest import sync

        return sync.remove(self.folder, as_list(photos), SILENT)

    def __len__(self) -> int:
        return len(self.view().snapshot)

    def __iter__(self) -> Iterator[Hit]:
        """Every photo, described by its most prominent person."""
        view = self.view()
        return map(view.hit, range(len(view.snapshot)))

    @python_wording()
    def info(self) -> dict[str, Any]:
        from retrieval.search.summary import summarise

        return summarise(self.view())

    @python_wording()
    def check(self) -> None:
        """Raise if the index cannot be read."""
        self.view().check_sizes()

    @python_wording()
    def choices(self) -> Choices:
        """The words, fields and spaces that a search can name."""
        return self.view().choices

    @python_wording()
    def export(self, out: PathLike, space: str = OUTFIT_SPACE) -> int:
        """Write a Parquet file with a row for each photo. Returns how many."""
        from retrieval.search.export import export

        view = self.view()
        return export(view, stored_space(view, space), Path(out))

    @python_wording()
    def get(self, photo_id: str) -> Hit:
        view = self.view()
        return view.hit(view.position_of(photo_id))

    @python_wording()
    def thumbnail(self, photo_id: str) -> bytes | None:
        """A JPEG of at most 420 pixels, or None if the photo's file is away."""
        view = self.view()
        return view.thumbnail(view.position_of(photo_id))

    @python_wording()
    def analyse(self, photo: PhotoSource, box: Sequence[float] | None = None) -> Analysis:
        """Parse a photo with the index's own model. `box` is in pixels, or in shares up to 1."""
        return self._searcher().analyse(photo, box)

    @python_wording()
    def search(
        self, photo: QueryPhotos = None, k: int = 10, **options: Unpack[SearchOptions]
    ) -> Hits:
        """The `k` nearest photos that pass the filters. Several photos act as a mood board."""
        return self._searcher().search(photo, k, options)

    def search_each(
        self, photos: QueryPhotos, k: int = 10, **options: Unpack[SearchOptions]
    ) -> list[Hits]:
        """One search for each photo."""
        return [self.search(photo, k, **options) for photo in as_list(photos)]

    def without_paths(self, message: str) -> str:
        """The message with the folders of the index and its photos hidden."""
        return self.last_view.without_paths(message)

    def view(self) -> View:
        with self._lock:
            snapshot = Snapshot.open(self.folder, self.last_view.snapshot)
            if snapshot is not self.last_view.snapshot:
                self.last_view = View(snapshot, self.last_view)
            return self.last_view

    def parser(self) -> Parser:
        stored = self.view().snapshot.manifest.model
        with self._lock:
            if self._parser is None or self._parser[0] != stored.fingerprint:
                self._parser = (stored.fingerprint, stored_parser(self.folder, stored).load())
            return self._parser[1]

    def _searcher(self) -> Searcher:
        return Searcher(self.view(), self.parser)


@python_wording()
def update_index(
    index: PathLike, photos: Paths, progress: Progress = SILENT, **options: Unpack[SyncOptions]
) -> SyncReport:
    from retrieval.ingest import sync  # searches do without the writer's imports

    check_names(options, SyncOptions)
    return sync.sync(Path(index).expanduser(), as_list(photos), options, progress)
