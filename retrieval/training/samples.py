"""From examples on disk to samples in memory, with teachers filling in what is unlabelled."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops

from retrieval.datasets.examples import Example, tags_of
from retrieval.datasets.lookbook import draw_figure
from retrieval.files import replacing
from retrieval.parallel import map_in_order
from retrieval.parsing.forward_pass import Kind
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import Picture, read_picture
from retrieval.progress import Progress
from retrieval.taxonomy import CLASSES, IGNORE
from retrieval.training.augmentation.groups import people_map
from retrieval.training.augmentation.scene import IN_BOX, MAIN, Sample, box_of
from retrieval.training.person_boxes import PersonLabeller, main_and_others
from retrieval.training.teacher import Arrays, teacher_outputs, with_targets

_DRAWN = "drawn"
_DRAWN_SEEDS = 1_000_000  # clear of the demo's and the tests' figures
_MEMORY = 6e9  # bytes of decoded samples kept


@dataclass(frozen=True)
class Teachers:
    """Their outputs are kept in `folder`, so that a run resumes quickly."""

    folder: Path
    parser: Parser | None = None
    people: PersonLabeller | None = None

    def cached(self, purpose: str, picture: Picture, compute: Callable[[], Arrays]) -> Arrays:
        path = self.folder / purpose / f"{picture.sha256[:24]}.npz"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path, durable=False) as file:
                np.savez(file, allow_pickle=False, **compute())
        with np.load(path) as arrays:
            return dict(arrays)


def drawn_examples(count: int) -> list[Example]:
    examples = []
    for seed in range(_DRAWN_SEEDS, _DRAWN_SEEDS + count):
        figure, file = draw_figure(seed), io.BytesIO()
        figure.image.save(file, "JPEG", quality=92)
        examples.append(Example(f"drawn-{seed}", _DRAWN, file.getvalue(), figure.mask.copy))
    return examples


def kind_of(example: Example) -> Kind:
    return Kind.NOTHING if example.empty else Kind.ARTICLE if example.lone else Kind.PERSON


class SampleStore:
    """Samples by number, at most `height` pixels high."""

    def __init__(
        self, examples: Sequence[Example], labels: tuple[str, ...], height: int,
        teachers: Teachers | None = None,
    ) -> None:  # fmt: skip
        self.examples = examples
        self._labels, self._height, self._teachers = labels, height, teachers
        self._numbers = {
            kind: [n for n, e in enumerate(examples) if kind_of(e) == kind] for kind in Kind
        }
        room = int(_MEMORY / (3 * height**2 + 60_000))
        self.sample, self.in_memory = lru_cache(room)(self._load), len(examples) <= room

    def draw(self, kind: Kind, random: np.random.Generator) -> Sample | None:
        numbers = self._numbers[kind]
        return self.sample(numbers[random.integers(len(numbers))]) if numbers else None

    def label(self, progress: Progress) -> None:
        """Read every photo and run the teachers now, rather than in the first epoch."""
        taught = self._teachers and (self._teachers.parser or self._teachers.people)
        if taught or self.in_memory:
            count, title = len(self.examples), "Labelling" if taught else "Reading"
            for _ in progress.track(map_in_order(self.sample, range(count)), title, count):
                pass

    def _load(self, number: int) -> Sample:
        example = self.examples[number]
        picture = read_picture(example.photo, self._height * 2 // 3)
        sample = self._as_labelled(example, picture)
        teachers = None if example.split == _DRAWN or example.empty else self._teachers
        main, others, masked = None, np.zeros((0, 5)), sample.mask is not None
        if teachers and (labeller := teachers.people) and sample.kind == Kind.PERSON:
            found = teachers.cached(
                "people", picture, lambda: {"boxes": labeller.boxes(picture.image)}
            )
            main, others = main_and_others(found["boxes"], example, sample.box)
            sample = replace(sample, box=sample.box or main)
        if teachers and (parser := teachers.parser):
            box, kind = sample.box, sample.kind
            outputs = teachers.cached(
                "teacher", picture, lambda: teacher_outputs(parser, picture, box, kind)
            )
            sample = with_targets(sample, outputs, example, self._labels, main)
        elif sample.kind == Kind.ARTICLE and (np.nan_to_num(sample.tags[1:]) == 1).any():
            return replace(sample, mask=_middle_and_corners(sample.tags))
        if sample.kind != Kind.PERSON or sample.mask is None:
            return sample
        people = people_map(sample.mask, None if masked else main, others)
        if masked:
            return replace(sample, people=people)
        # A teacher's mask says nothing about the others' clothes.
        unknown = people.point(lambda who: IGNORE * (MAIN < who < IN_BOX))
        return replace(sample, people=people, mask=ImageChops.lighter(sample.mask, unknown))

    def _as_labelled(self, example: Example, picture: Picture) -> Sample:
        image, classes = picture.image.copy(), len(self._labels)
        image.thumbnail((self._height * 3 // 2, self._height), Image.Resampling.BILINEAR)
        if example.read_mask is None or not (numbers := example.read_mask()).any():
            tags = replace(example, read_mask=None).shown(classes)  # blank means unlabelled
            tags = np.nan_to_num(tags) if example.empty else tags
            return Sample(image, tags, box=example.box, kind=kind_of(example))
        mask = Image.fromarray(numbers).resize(image.size, Image.Resampling.NEAREST)
        return Sample(image, tags_of(numbers, classes), mask, box_of(mask))


def _middle_and_corners(tags: np.ndarray) -> Image.Image:
    """A garment photographed alone covers the middle of its photo and leaves the corners free."""
    mask = np.full((20, 20), IGNORE, np.uint8)
    mask[np.ix_([0, 1, 18, 19], [0, 19])] = 0
    number = 1 + int(np.nan_to_num(tags[1:]).argmax())
    two_legs = len(tags) == len(CLASSES) and CLASSES[number] in ("pants", "shorts")
    mask[slice(5, 8) if two_legs else slice(7, 14), 7:13] = number
    return Image.fromarray(mask)
