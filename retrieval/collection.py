"""The library's front class."""

import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from PIL.Image import Image

from retrieval.ingest.options import SyncOptions, SyncReport
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import Picture
from retrieval.progress import SILENT, Progress
from retrieval.search import facets
from retrieval.search.options import SearchOptions, Words, check_names, listed
from retrieval.search.overview import Overview
from retrieval.search.query import Analysis, QueryPhoto, QueryPhotos
from retrieval.search.request import interpret
from retrieval.search.results import Choices, Hit, Hits, Product, ShopResults
from retrieval.search.searcher import Searcher
from retrieval.search.view import View
from retrieval.search.wording import python_wording
from retrieval.storage.health import HealthCheck
from retrieval.storage.manifest import Source
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.stored_models import stored_parser

if TYPE_CHECKING:
    from retrieval.boards.boards import Boards
    from retrieval.tuning.tuner import TuningReport

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


class Collection:
    """An index on disk. Every call sees the latest commit, and threads may share one instance."""

    @python_wording()
    def __init__(
        self, folder: Path, fields: Words | None = None, parser: Parser | None = None
    ) -> None:
        self.folder = folder.expanduser().absolute()
        self._fields = None if fields is None else listed(fields)
        self.last_view = View(Snapshot.open(self.folder), fields=self._fields)
        self._parser = parser
        self._health = HealthCheck()
        self._overview: Overview | None = None
        self._lock = threading.Lock()

    @classmethod
    def open(cls, index: PathLike = "index", fields: Words | None = None) -> Collection:
        """With `fields`, no other of the table's fields can be seen, filtered or grouped by."""
        return cls(Path(index), fields)

    @classmethod
    def build(
        cls,
        photos: Paths,
        index: PathLike = "index",
        progress: Progress = SILENT,
        **options: Unpack[SyncOptions],
    ) -> Collection:
        """Make the index, or bring it up to date, and open it."""
        update_index(index, photos, progress, **options)
        return cls.open(index)

    def add(
        self, photos: Paths = (), progress: Progress = SILENT, **options: Unpack[SyncOptions]
    ) -> SyncReport:
        """Sync these folders or photos; with none, every folder that is already indexed."""
        report = update_index(self.folder, photos, progress, **options)
        self._release_old_files()
        return report

    @python_wording()
    def remove(self, photos: Paths) -> int:
        """Drop these photos, or whole folders and sources, from the index. The files stay."""
        from retrieval.ingest.removal import remove

        count = remove(self.folder, _paths(photos), SILENT)
        self._release_old_files()
        return count

    def __len__(self) -> int:
        return len(self.view().snapshot)

    def __iter__(self) -> Iterator[Hit]:
        """Every photo, described by its most prominent person."""
        view = self.view()
        return map(view.hit, range(len(view.snapshot)))

    @python_wording()
    def info(self) -> dict[str, Any]:
        """What `outfit info --json` prints. Every file is checked against its checksum."""
        from retrieval.storage.summary import summarise

        view = View(Snapshot.open(self.folder), fields=self._fields)  # the files as they are now
        return summarise(view.snapshot, lambda: view.catalogue.names)

    @python_wording()
    def check(self) -> None:
        """Raise if the index cannot be read, or is damaged. It is quick enough to ask often."""
        self._health.check(self.view().snapshot)

    @python_wording()
    def choices(self) -> Choices:
        """The words, fields and spaces that a search can name."""
        return self.view().choices

    @python_wording()
    def export(self, out: PathLike, space: str | None = None, level: str = "photos") -> int:
        """Write a table with a row for each photo, person or garment. Returns how many."""
        from retrieval.search.export import export

        return export(self.view(), space, Path(out), level)

    @python_wording()
    def tune(self, out: PathLike, progress: Progress = SILENT) -> TuningReport:
        """Write a model whose look vectors are fitted to the photos that share a product."""
        from retrieval.tuning.tuner import tune

        return tune(self.parser(), self, self.thumbnail, Path(out).expanduser(), progress)

    def sources(self) -> list[Source]:
        """The folders, feeds and buckets that are indexed."""
        return self.view().snapshot.sources

    @python_wording()
    def get(self, photo_id: str) -> Hit:
        view = self.view()
        return view.hit(view.ids.position_of(photo_id))

    @python_wording()
    def people(self, photo_id: str) -> Hits:
        """A hit for each person in an indexed photo, the most prominent first."""
        view = self.view()
        return view.people(view.ids.position_of(photo_id))

    @python_wording()
    def product(self, product_id: str) -> Product:
        """By `Hit.product`, or by the id or a SKU that the table gives it."""
        return self.view().product(product_id)

    @python_wording()
    def thumbnail(self, photo_id: str) -> bytes | None:
        """A JPEG of at most 420 pixels, or None if the photo's file is away."""
        view = self.view()
        return view.thumbnail(view.ids.position_of(photo_id))

    @python_wording()
    def analyse(
        self, photo: QueryPhoto, box: Sequence[float] | str | None = None, person: int | None = None
    ) -> Analysis:
        """Parse a photo with the index's own model. `box` is in pixels, or in shares up to 1."""
        return self._searcher().reader(box, person).analyse(photo)

    @python_wording()
    def segment(
        self,
        photo: QueryPhoto,
        box: Sequence[float] | str | None = None,
        person: int | None = None,
        *,
        crf: bool = False,
    ) -> Analysis:
        """As `analyse`, with finer masks. `crf` draws them to the photo's edges."""
        return self._searcher().reader(box, person).segment(photo, crf)

    @python_wording()
    def search(
        self, photo: QueryPhotos = None, k: int = 10, **options: Unpack[SearchOptions]
    ) -> Hits:
        """The `k` nearest photos that pass the filters. Several photos act as a mood board."""
        return self._searcher().search(photo, k, options)

    @python_wording()
    def search_each(
        self, photos: QueryPhotos, k: int = 10, **options: Unpack[SearchOptions]
    ) -> list[Hits]:
        """One search for each photo. One that cannot be used has no hits, and a note."""
        return self._searcher().search_each(photos, k, options)

    @python_wording()
    def shop(
        self, photos: QueryPhotos, k: int = 5, **options: Unpack[SearchOptions]
    ) -> ShopResults:
        """For each garment in each photo, the `k` products that look most like it."""
        return self._searcher().shop(photos, k, options)

    @python_wording()
    def duplicates(self) -> list[Hits]:
        """Groups of copies: the largest group first, and within each the largest photo."""
        return self.view().duplicates()

    @python_wording()
    def count(self, **filters: Unpack[SearchOptions]) -> int:
        """How many products pass the filters. A photo without a product counts as one."""
        return facets.count(self.view(), filters)

    @python_wording()
    def facets(
        self, names: Words | None = None, **filters: Unpack[SearchOptions]
    ) -> dict[str, dict[str, int]]:
        """That count for each value of these fields, or of `garments`, `colors` and `tags`."""
        return facets.facets(self.view(), names, filters)

    @python_wording()
    def interpret(self, text: str) -> SearchOptions:
        """The options that one box of words stands for: a condition, filters or free text."""
        return interpret(self.view(), text)

    @python_wording()
    def picture(self, photo: QueryPhoto) -> Picture:
        """The photo, upright and in sRGB. Of a fetched photo, the copy that the index keeps."""
        return self._searcher().reader(None, None).picture(photo)

    @python_wording()
    def cutout(
        self,
        photo: QueryPhoto,
        garment: str,
        box: Sequence[float] | str | None = None,
        person: int | None = None,
    ) -> Image:
        """One garment, by its class, with a soft edge, as RGBA at the photo's size."""
        from retrieval.parsing.matte import cut_out

        analysis = self.segment(photo, box, person)
        return cut_out(self.parser(), analysis.picture, analysis.outfit, garment)

    def overview(self) -> Overview:
        """Counts and their photos, capture dates, and the map of looks."""
        view, overview = self.view(), self._overview
        if overview is None or overview.view is not view:
            overview = self._overview = Overview(view)
        return overview

    @property
    def boards(self) -> Boards:
        from retrieval.boards.boards import Boards

        return Boards(self)

    def without_paths(self, message: str) -> str:
        """The message with the folders of the index and its photos hidden."""
        return self.last_view.without_paths(message)

    def view(self) -> View:
        with self._lock:
            snapshot = Snapshot.open(self.folder, self.last_view.snapshot)
            if snapshot is not self.last_view.snapshot:
                self.last_view = View(snapshot, self.last_view, self._fields)
            return self.last_view

    def parser(self) -> Parser:
        stored = self.view().snapshot.manifest.model
        with self._lock:
            if self._parser is None or self._parser.fingerprint != stored.fingerprint:
                self._parser = stored_parser(self.folder, stored)
            return self._parser.load()

    def _release_old_files(self) -> None:
        from retrieval.storage.writer import tidy

        tidy(self.view().snapshot)

    def _searcher(self) -> Searcher:
        return Searcher(self.view(), self.parser)


@python_wording()
def update_index(
    index: PathLike, photos: Paths, progress: Progress = SILENT, **options: Unpack[SyncOptions]
) -> SyncReport:
    from retrieval.ingest import sync  # searches do without the writer's imports

    check_names(options, SyncOptions)
    return sync.sync(Path(index).expanduser(), _paths(photos), options, progress)


def _paths(photos: Paths | None) -> list[PathLike]:
    return [photos] if isinstance(photos, str | os.PathLike) else list(photos or ())
