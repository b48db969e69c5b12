"""From a question to its hits, on one state of the index."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from retrieval.errors import OutfitError
from retrieval.models.spaces import OUTFIT_SPACE, HubSpace, checked_space
from retrieval.parsing.parser import Parser
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import PhotoSource, read_picture, source_name
from retrieval.search import ranking
from retrieval.search.options import MOST_HITS, MOST_PHOTOS, Words, given_options, listed
from retrieval.search.query import Analysis, IndexedPhoto, QueryPhoto, QueryPhotos, as_list
from retrieval.search.query_embedding import QueryEmbedding, blended, edited, in_outfit
from retrieval.search.results import Hit, Hits
from retrieval.search.view import View
from retrieval.search.vocabulary import Term
from retrieval.storage.schema import garment_from_fields, vector_column

_hub_space = cache(HubSpace)


@dataclass(frozen=True)
class Searcher:
    view: View
    parser: Callable[[], Parser]

    def analyse(self, photo: PhotoSource, box: Sequence[float] | None = None) -> Analysis:
        parser = self.parser()
        picture = read_picture(photo, parser.short_side)
        outfit = parser.parse(picture, _chosen_box(box, picture.size))
        return Analysis(picture, outfit, (outfit,))

    def search(self, photo: QueryPhotos, k: int, options: Mapping[str, Any]) -> Hits:
        view, photos = self.view, as_list(photo)
        options = given_options(options, "search", len(photos))
        offset = options.get("offset", 0)
        _check_request(len(photos), k, options)
        view.check_sizes()

        def terms(words: Words) -> tuple[Term, ...]:
            return tuple(map(view.vocabulary.term, listed(words)))

        wearing, without = terms(options.get("wearing", ())), terms(options.get("without", ()))
        add, drop = terms(options.get("add", ())), terms(options.get("drop", ()))
        space = stored_space(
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
        if outfit := {view.vocabulary.garment(word) for word in options.get("outfit", ())}:
            others = filter(in_outfit, view.vocabulary.garments)
            wearing += tuple(map(Term, sorted(outfit)))
            without += tuple(Term(name) for name in others if name not in outfit)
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
        return Hits(
            view.hit(position, distance, asked, tuple(copies))
            for position, distance, copies in found
        )

    def _subject(
        self, view: View, photo: QueryPhoto, space: str, box: Sequence[float] | None
    ) -> QueryEmbedding:
        if isinstance(photo, IndexedPhoto | Hit):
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


def _check_request(photos: int, k: int, options: Mapping[str, Any]) -> None:
    if k < 1 or k + options.get("offset", 0) > MOST_HITS:
        raise OutfitError(f"Ask for between 1 and {MOST_HITS:,} hits, the offset included.")
    if photos > MOST_PHOTOS:
        raise OutfitError(f"A search takes at most {MOST_PHOTOS} photos, not {photos}.")
    if options.get("box") and photos > 1:
        raise OutfitError("A box marks a person in one photo. Give a single photo with it.")
    if "text" in options and ("garment" in options or options.get("space", "siglip") != "siglip"):
        raise OutfitError("Text is searched in the siglip space. Leave out --space and --garment.")
    if options.get("match") == "look" or "min_likeness" in options or options.get("person", 1) > 1:
        raise OutfitError(
            "The weights of this index give no look vectors and one person a photo. "
            "Upgrade it with: outfit index --model fast --reembed"
        )


def _worn(subject: QueryEmbedding, name: str) -> QueryEmbedding:
    if not subject.garments:
        raise OutfitError(
            f"Nothing wearable was found in {name}. Try a photo that shows a person or a garment, "
            "or mark the person with a box."
        )
    return replace(subject, names=tuple(garment.name for garment in subject.garments))


def stored_space(view: View, name: str) -> str:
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
