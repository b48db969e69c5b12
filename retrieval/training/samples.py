"""From examples on disk to samples in memory, with a teacher filling in what is unlabelled."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from retrieval.datasets.examples import Example, tags_of
from retrieval.datasets.lookbook import draw_figure
from retrieval.files import replacing
from retrieval.parallel import map_in_order
from retrieval.parsing.framing import frame
from retrieval.parsing.parser import Parser
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import Picture, read_picture
from retrieval.progress import Progress
from retrieval.taxonomy import CLASSES, IGNORE
from retrieval.training.augmentation.views import Sample, box_of

_DRAWN_SEEDS = 1_000_000  # clear of the demo's and the tests' figures
_MEMORY = 4e9  # bytes of decoded samples kept


def drawn_examples(count: int) -> list[Example]:
    examples = []
    for seed in range(_DRAWN_SEEDS, _DRAWN_SEEDS + count):
        figure, file = draw_figure(seed), io.BytesIO()
        figure.image.save(file, "JPEG", quality=92)
        examples.append(Example(f"drawn-{seed}", "drawn", file.getvalue(), figure.mask.copy))
    return examples


class SampleStore:
    """Samples by number. The teacher's lessons are kept in `folder`, so a run resumes quickly."""

    def __init__(
        self, examples: Sequence[Example], classes: int, height: int, folder: Path,
        teacher: Parser | None = None,
    ) -> None:  # fmt: skip
        self.examples = examples
        self._classes, self._height, self._folder, self._teacher = classes, height, folder, teacher
        self.sample = lru_cache(int(_MEMORY / (3 * height**2 + 60_000)))(self._load)

    def teach(self, progress: Progress) -> None:
        missing = [e for e in self.examples if (p := self._lesson_path(e)) and not p.exists()]
        self._folder.mkdir(parents=True, exist_ok=True)
        for _ in progress.track(map_in_order(self._ask, missing), "Teaching", len(missing)):
            pass

    def _load(self, number: int) -> Sample:
        example = self.examples[number]
        sample = self._as_labelled(example)
        if path := self._lesson_path(example):
            with np.load(path) as lesson:
                return _with_lesson(sample, dict(lesson))
        if example.lone and (np.nan_to_num(sample.tags[1:]) == 1).any():
            return replace(sample, mask=_middle_and_corners(sample.tags))
        return sample

    def _as_labelled(self, example: Example) -> Sample:
        image = read_picture(example.photo, self._height * 2 // 3).image
        image.thumbnail((self._height * 3 // 2, self._height), Image.Resampling.BILINEAR)
        if example.read_mask is None or not (numbers := example.read_mask()).any():
            tags = replace(example, read_mask=None).shown(self._classes)  # blank means unlabelled
            return Sample(image, tags, box=example.box, lone=example.lone)
        mask = Image.fromarray(numbers).resize(image.size, Image.Resampling.NEAREST)
        return Sample(image, tags_of(numbers, self._classes), mask, box_of(mask))

    def _lesson_path(self, example: Example) -> Path | None:
        if self._teacher is None or example.split == "drawn":
            return None
        photo = example.photo if isinstance(example.photo, bytes) else bytes(Path(example.photo))
        name = hashlib.sha256(photo + self._teacher.fingerprint.encode()).hexdigest()
        return self._folder / f"{name[:24]}.npz"

    def _ask(self, example: Example) -> None:
        teacher, path = self._teacher, self._lesson_path(example)
        assert teacher and path
        sample = self._as_labelled(example)
        picture = Picture.from_image(sample.image)
        if sample.box:
            look = teacher.forward(
                picture, frame(sample.box, picture.size, teacher.config.frame_aspect)
            )
        else:
            look = (
                teacher.forward(picture, WHOLE) if sample.lone else teacher.find_people(picture)[0]
            )
        # Known tags overrule the teacher's gate, which makes its masks much better.
        known = np.where(sample.tags == 1, 1 / (look.confidences + 0.01), 1e-4)
        gate = look.heat.gate + np.log(np.where(np.isnan(sample.tags), 1, known))
        mask = look.heat.regated(gate).mask(picture.size)
        if look.detection and not sample.box and not sample.lone:
            left, _, right, _ = look.detection.bounds.whole_pixels(picture.size)
            mask[:, :left] = mask[:, right:] = IGNORE  # other people
        ungated = look.heat.regated(0).scores.transpose(2, 0, 1)
        classes, rows, columns = ungated.shape
        scores = ungated.reshape(classes, rows // 2, 2, columns // 2, 2).mean((2, 4))
        with replacing(path, durable=False) as file:
            np.savez(
                file, mask=mask, tags=look.confidences, window=look.heat.window,
                features=look.features.astype(np.float16), scores=scores.astype(np.float16),
            )  # fmt: skip


def _with_lesson(sample: Sample, lesson: dict[str, np.ndarray]) -> Sample:
    mask = sample.mask or Image.fromarray(lesson["mask"])
    # People disagree on a third of the tags, so the teacher softens even the known ones.
    trust = 0.9 if sample.lone else 0.5
    blended = trust * sample.tags + (1 - trust) * lesson["tags"]
    return replace(
        sample,
        tags=np.where(np.isnan(sample.tags), lesson["tags"], blended),
        mask=mask,
        box=box_of(mask),
        features=lesson["features"],
        scores=lesson["scores"],
        taught_window=Box(*lesson["window"].tolist()),
    )


def _middle_and_corners(tags: np.ndarray) -> Image.Image:
    """A garment photographed alone covers the middle of its photo and leaves the corners free."""
    mask = np.full((20, 20), IGNORE, np.uint8)
    mask[np.ix_([0, 1, 18, 19], [0, 19])] = 0
    number = 1 + int(np.nan_to_num(tags[1:]).argmax())
    two_legs = len(tags) == len(CLASSES) and CLASSES[number] in ("pants", "shorts")
    mask[slice(5, 8) if two_legs else slice(7, 14), 7:13] = number
    return Image.fromarray(mask)
