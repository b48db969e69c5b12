"""The library's front class."""

import os
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from retrieval.errors import OutfitError
from retrieval.ingest.options import SyncOptions, SyncReport
from retrieval.models.spaces import OUTFIT_SPACE, HubSpace, checked_space
from retrieval.parsing.parser import Parser
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import PhotoSource, read_picture, source_name
from retrieval.progress import SILENT, Progress
from retrieval.search import ranking
from retrieval.search.query import (
    MOST_HITS,
    MOST_PHOTOS,
    Analysis,
    Hit,
    IndexedPhoto,
    QueryPhoto,
    SearchOptions,
    Words,
    listed,
)
from retrieval.search.query_embedding import QueryEmbedding, blended, edited, in_outfit
from retrieval.search.view import View
from retrieval.search.vocabulary import Term
from retrieval.storage.schema import garment_from_fields, vector_column
from retrieval.storage.snapshot import Snapshot, stored_parser

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]

_hub_space = cache(HubSpace)


class Collection:
    """An index on disk. Every call sees the latest commit, and threads may share one instance."""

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

    def remove(self, photos: Paths) -> int:
        """Drop these photos, or all under these folders, from the index. The files stay."""
        from retrieval.ingest import sync

        return sync.remove(self.folder, _as_list(photos), SILENT)

    def __len__(self) -> int:
        return len(self.view().snapshot)

    def info(self) -> dict[str, Any]:
        from retrieval.search.summary import summarise

        return summarise(self.view())

    def export(self, out: PathLike, space: str = OUTFIT_SPACE) -> int:
        """Write a Parquet file with a row for each photo. Returns how many."""
        from retrieval.search.export import export

        view = self.view()
        return export(view, _stored_space(view, space), Path(out))

    def get(self, photo_id: str) -> Hit:
        view = self.view()
        return view.hit(view.position_of(photo_id))

    def analyse(self, photo: PhotoSource, box: Sequence[float] | None = None) -> Analysis:
        """Parse a photo with the index's own model. `box` is in pixels, or in shares up to 1."""
        parser = self.parser()
        picture = read_picture(photo, parser.short_side)
        return Analysis(picture, parser.parse(picture, _chosen_box(box, picture.size)))

    def search(
        self,
        photo: QueryPhoto | Sequence[QueryPhoto] | None = None,
        k: int = 10,
        **options: Unpack[SearchOptions],
    ) -> list[Hit]:
        """The `k` nearest photos that pass the filters. Several photos act as a mood board."""
        view, photos, offset = self.view(), _as_list(photo), options.get("offset", 0)
        view.check_sizes()
        _check_request(len(photos), k, options)

        def terms(words: Words) -> tuple[Term, ...]:
            return tuple(map(view.vocabulary.term, listed(words)))

        wearing, without = terms(options.get("wearing", ())), terms(options.get("without", ()))
        add, drop = terms(options.get("add", ())), terms(options.get("drop", ()))
        space = _stored_space(
            view, options.get("space") or ("siglip" if options.get("text") else OUTFIT_SPACE)
        )
        # The vector holds the twelve outfit garments only, and no colours: the rest are filters.
        editable = space == OUTFIT_SPACE and not options.get("garment")
        wearing += tuple(
            t for t in add if t.colors or not (editable and in_outfit(t.garment or ""))
        )
        without += tuple(
            t for t in drop if t.colors or not (editable and in_outfit(t.garment or ""))
        )
        allowed = view.allowed(wearing, without, listed(options.get("where", ())))
        subjects = [self._subject(view, one, space, options.get("box")) for one in photos]
        if text := options.get("text"):
            from retrieval.models.text import embed_texts

            subjects = [
                *([blended(subjects)] if subjects else []),
                QueryEmbedding(embed_texts([text])[0]),
            ]
        subject = blended(subjects) if subjects else None
        if subject and editable and (add or drop):
            subject = edited(
                subject, *([t.garment for t in some if t.garment] for some in (add, drop))
            )
        weight = options.get("color_weight", 0.0)
        if subject is None:
            ranker = ranking.by_confidence(view, allowed, wearing)
        elif garment := options.get("garment"):
            ranker = ranking.by_garment(
                view, allowed, subject, view.vocabulary.garment(garment), weight
            )
        else:
            ranker = ranking.by_vector(view, allowed, subject, space, weight)
        found = ranking.distinct(view, ranker, offset + k, options.get("group_by"))[offset:]
        asked = subject.names if subject else ()
        return [
            view.hit(position, distance, asked, tuple(copies))
            for position, distance, copies in found
        ]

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

    def _subject(
        self, view: View, photo: QueryPhoto, space: str, box: Sequence[float] | None
    ) -> QueryEmbedding:
        if isinstance(photo, IndexedPhoto):
            position = view.position_of(photo.id)
            if not box:
                row = view.snapshot.whole_row(position)
                garments = tuple(map(garment_from_fields, row["garments"]))
                if (stored := row.get(vector_column(space))) is not None:
                    return _worn(
                        QueryEmbedding(np.array(stored, np.float32), garments), row["path"]
                    )
            photo = view.snapshot.path(position)
        analysis = photo if isinstance(photo, Analysis) else self.analyse(photo, box)
        picture, outfit = analysis.picture, analysis.outfit
        vector = outfit.vector
        if space != OUTFIT_SPACE:
            image = picture.with_detail(4 * HubSpace.short_side) if box else picture.image
            image = image.crop(_chosen_box(box, picture.size).whole_pixels(image.size))
            vector = _hub_space(space).embed([replace(picture, image=image)])[0]
        return _worn(QueryEmbedding(vector, outfit.garments), source_name(picture.source or b""))


def update_index(
    index: PathLike, photos: Paths, progress: Progress = SILENT, **options: Unpack[SyncOptions]
) -> SyncReport:
    from retrieval.ingest import sync  # searches do without the writer's imports

    _check_names(options, SyncOptions)
    return sync.sync(Path(index).expanduser(), _as_list(photos), options, progress)


def _worn(subject: QueryEmbedding, name: str) -> QueryEmbedding:
    if not subject.garments:
        raise OutfitError(
            f"Nothing wearable was found in {name}. Try a photo that shows a person or a garment, "
            "or mark the person with a box."
        )
    return replace(subject, names=tuple(garment.name for garment in subject.garments))


def _as_list(items: Any) -> list[Any]:
    if items is None:
        return []
    return (
        [items]
        if isinstance(items, str | bytes | os.PathLike | IndexedPhoto | Analysis)
        else list(items)
    )


def _check_names(options: Any, known: type) -> None:
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(
            f"Unknown option '{min(unknown)}'. The options are: {', '.join(known.__annotations__)}."
        )


def _check_request(photos: int, k: int, options: SearchOptions) -> None:
    _check_names(options, SearchOptions)
    offset, space = options.get("offset", 0), options.get("space")
    if k < 1 or offset < 0 or k + offset > MOST_HITS:
        raise OutfitError(f"Ask for between 1 and {MOST_HITS:,} hits, the offset included.")
    if photos > MOST_PHOTOS:
        raise OutfitError(f"A search takes at most {MOST_PHOTOS} photos, not {photos}.")
    if not 0 <= options.get("color_weight", 0) <= 1:
        raise OutfitError("The colour weight must lie between 0 and 1.")
    for name in ("add", "drop", "garment", "color_weight", "box"):
        if options.get(name) and not photos:
            raise OutfitError(
                f"'{name.replace('_', ' ')}' changes a search by photo. Give a photo too."
            )
    if options.get("box") and photos > 1:
        raise OutfitError("A box marks a person in one photo. Give a single photo with it.")
    if options.get("text") and (options.get("garment") or (space or "siglip").lower() != "siglip"):
        raise OutfitError(
            "Text is searched in the siglip space. Leave out the space and the garment."
        )


def _stored_space(view: View, name: str) -> str:
    if (space := checked_space(name)) not in view.snapshot.manifest.spaces:
        raise OutfitError(
            f"{view.snapshot.folder} has no {space} space. Add it with: outfit index --also {space}"
        )
    return space


def _chosen_box(edges: Sequence[float] | None, size: tuple[int, int]) -> Box:
    if not edges:
        return WHOLE
    if len(edges) == 4:
        scale = (1, 1, 1, 1) if max(edges) <= 1 else size * 2
        box = Box(*(edge / side for edge, side in zip(edges, scale, strict=True))).clipped()
        if box.width * size[0] >= 4 and box.height * size[1] >= 4:
            return box
    raise OutfitError(
        f"The box {','.join(f'{edge:g}' for edge in edges)} marks no part of the photo, which is "
        f"{size[0]}x{size[1]}. Give left,top,right,bottom in pixels, or as shares from 0 to 1."
    )
