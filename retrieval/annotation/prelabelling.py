"""What the model contributes: a mask to start from, and which photos to correct first."""

from collections.abc import Sequence

import numpy as np

from retrieval.annotation.annotation_set import AnnotationSet, Item
from retrieval.errors import OutfitError, UnreadablePhotoError
from retrieval.parallel import map_in_order
from retrieval.parsing.outfit import mask_of_all
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import Picture
from retrieval.progress import Progress
from retrieval.taxonomy import NOT_WORN, map_labels


def starting_mask(parser: Parser, picture: Picture, labels: Sequence[str]) -> np.ndarray:
    """The parse of everyone under these labels. With no garment in common, all is background."""
    numbers = np.array([n or 0 for n in map_labels(parser.labels, labels, finer=True)], np.uint8)
    if not numbers[~np.isin(parser.labels, NOT_WORN)].any():
        return np.zeros(picture.size[::-1], np.uint8)
    return np.asarray(numbers[mask_of_all(parser.segment_people(picture), picture.size)])


def most_uncertain_first(
    items: Sequence[Item], annotations: AnnotationSet, parser: Parser, progress: Progress
) -> list[Item]:
    """Confirmed photos come last, and unreadable ones are left out with a note."""

    def uncertainty(item: Item) -> float | UnreadablePhotoError:
        if annotations.is_confirmed(item.id):
            return -1
        try:
            heats = [person.heat.scores for person in parser.parse_people(item.photo)]
        except UnreadablePhotoError as error:
            return error
        on_people = np.concatenate([heat.max(axis=-1)[heat.argmax(axis=-1) > 0] for heat in heats])
        return float(1 - np.exp(on_people).mean()) if on_people.size else 0

    readable = {}
    results = progress.track(map_in_order(uncertainty, items), "Parsing", len(items))
    for item, result in zip(items, results, strict=True):
        if isinstance(result, UnreadablePhotoError):
            progress.note(f"Skipped {result}")
        else:
            readable[item] = result
    if not readable:
        raise OutfitError("None of the photos can be read. Name a folder of JPEG or PNG files.")
    return sorted(readable, key=lambda item: -readable[item])
