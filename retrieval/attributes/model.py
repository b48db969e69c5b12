"""Running an attribute model: a trained folder, or the built-in `lengths`."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from retrieval.attributes.files import photo_of, read_questions, write_rows
from retrieval.attributes.geometry import GEOMETRY_KEYS, measure_lengths
from retrieval.attributes.keys import INVISIBLE, VALUES, applies, output_spans
from retrieval.errors import OutfitError
from retrieval.files import check_output
from retrieval.models.config import ModelChoice
from retrieval.models.network import Network
from retrieval.parallel import map_in_order
from retrieval.parsing.framing import frame
from retrieval.parsing.outfit import Attribute, Outfit
from retrieval.parsing.parser import Parser
from retrieval.photos.box import WHOLE
from retrieval.photos.reader import Picture, read_picture
from retrieval.photos.skipping import map_readable
from retrieval.photos.walk import walk_photos
from retrieval.progress import Progress

BUILT_IN = "lengths"
_SMALL_PERSON = 0.4  # of the photo: below this, the model is shown the person's frame


class AttributeModel(Protocol):
    name: str
    keys: tuple[str, ...]

    @property
    def fingerprint(self) -> str: ...

    def files(self) -> dict[str, Path]: ...

    def predict(self, picture: Picture, outfit: Outfit | None = None) -> dict[str, np.ndarray]:
        """Each key's probabilities, in the order of VALUES."""


def open_attribute_model(choice: ModelChoice, device: str = "cpu") -> AttributeModel:
    return Lengths() if choice == BUILT_IN else TrainedAttributes(choice, device)


class TrainedAttributes(Network):
    task = "attributes"

    def __init__(self, model: ModelChoice, device: str = "cpu") -> None:
        super().__init__(model, device)
        self._spans = output_spans(self.config.labels)
        self.name, self.keys = self.config.name, tuple(self._spans)

    def predict(self, picture: Picture, outfit: Outfit | None = None) -> dict[str, np.ndarray]:
        window = frame(outfit.box, picture.size, 2 / 3) if outfit else WHOLE
        pixels = np.asarray(self.cut(picture, window if window.area < _SMALL_PERSON else WHOLE))
        (probabilities,) = self.run(pixels, ["probabilities"])
        return {key: probabilities[span] for key, span in self._spans.items()}


class Lengths:
    name, fingerprint = BUILT_IN, "lengths-1"
    keys: tuple[str, ...] = GEOMETRY_KEYS

    def files(self) -> dict[str, Path]:
        return {}

    def predict(self, picture: Picture, outfit: Outfit | None = None) -> dict[str, np.ndarray]:
        return measure_lengths(outfit or self._parser.parse(picture), picture.size)

    @cached_property
    def _parser(self) -> Parser:
        return Parser()


def describe(model: AttributeModel, picture: Picture, outfit: Outfit) -> tuple[Attribute, ...]:
    """Only keys that apply to a garment in the parse, and that can be seen."""
    keys = [key for key in model.keys if applies(key, outfit.colors)]
    chances = model.predict(picture, outfit) if keys else {}
    best = (Attribute(k, VALUES[k][chances[k].argmax()], float(chances[k].max())) for k in keys)
    return tuple(attribute for attribute in best if attribute.value != INVISIBLE)


def answer_questions(
    model: AttributeModel, questions: Path, out: Path, root: Path | None, progress: Progress
) -> int:
    """Write a submission with the questions' rows, in their order. Returns how many."""
    check_output(out, subject := f"the answers to {questions.resolve()}")
    rows = read_questions(questions)
    if stranger := next((row for row in rows if row.key not in model.keys), None):
        raise OutfitError(
            f"{questions}, line {stranger.line}, asks for {stranger.key}, but {model.name} knows "
            f"only {', '.join(model.keys)}. Train a model on that key, or leave its rows out."
        )
    photos = [photo_of(row, questions, root) for row in rows]
    distinct = list(dict.fromkeys(photos))
    predicted = map_in_order(lambda photo: model.predict(read_picture(photo, 256)), distinct)
    chances = dict(
        zip(distinct, progress.track(predicted, "Predicting", len(distinct)), strict=True)
    )
    answers = (
        (row.image, row.key, ";".join(f"{p:.6f}" for p in chances[photo][row.key]))
        for row, photo in zip(rows, photos, strict=True)
    )
    write_rows(out, answers, subject)
    return len(rows)


def describe_photos(
    model: AttributeModel, sources: Iterable[Path], progress: Progress
) -> Iterator[tuple[str, tuple[Attribute, ...]]]:
    parser = Parser()

    def described(path: str) -> tuple[str, tuple[Attribute, ...]]:
        picture = read_picture(path, parser.short_side)
        return path, describe(model, picture, parser.parse(picture))

    if not (paths := [file.path for source in sources for file in walk_photos(source)]):
        raise OutfitError(
            "There are no photos to describe. Name photos, or folders that hold some."
        )
    yield from map_readable(described, paths, "Describing", progress)
