"""The parser's features of each garment in each view."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from retrieval.parallel import map_in_order
from retrieval.parsing.describing import describe
from retrieval.parsing.look.features import Blocks, garment_features
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import Picture
from retrieval.progress import Progress
from retrieval.training.look.views import Item, View, Viewer

_LEAST_OVERLAP = 0.3  # IoU of a parsed garment and the one that it is taken for


@dataclass(frozen=True)
class Sample:
    item: Item
    kind: str  # of view
    worn: bool
    share: float  # of the view's garments, by area
    visible: float  # how much of the garment is in the view
    lab: tuple[float, float, float] | None  # its main colour, if it was parsed


@dataclass(frozen=True, eq=False)
class Samples:
    rows: list[Sample]
    blocks: Blocks  # float16


def collect_samples(parser: Parser, viewer: Viewer, drawings: int, progress: Progress) -> Samples:
    jobs = [partial(viewer.of_photo, place) for place in range(len(viewer.photos))]
    jobs += [partial(viewer.of_drawing, place) for place in range(drawings)]
    results = map_in_order(lambda job: [s for v in job() for s in _samples(parser, v)], jobs)
    found = [pair for pairs in progress.track(results, "Pooling", len(jobs)) for pair in pairs]
    names = found[0][1] if found else ()
    blocks = {name: np.stack([features[name] for _, features in found]) for name in names}
    return Samples([sample for sample, _ in found], blocks)


def _samples(parser: Parser, view: View) -> Iterator[tuple[Sample, Blocks]]:
    """Features come from the parser's own masks, so that they are as noisy as in use."""
    seen = parser.find_people(Picture(view.image, view.image.size, ""), most=1)[0]
    outfit = describe(seen, parser.labels)
    blocks, areas = garment_features(outfit, seen), view.mask.histogram()
    shown = seen.heat.window.cut(view.mask, seen.classes.shape[::-1], Image.Resampling.NEAREST)
    truth = np.asarray(shown).ravel()
    numbers = [parser.labels.index(garment.name) for garment in outfit.garments]
    cells = np.bincount(256 * seen.classes.ravel() + truth, minlength=256 * 256)
    shared = cells.reshape(256, 256)[numbers]
    unions = shared.sum(axis=1, keepdims=True) + np.bincount(truth, minlength=256) - shared
    overlaps = shared / np.maximum(unions, 1)
    for number, item in view.items.items():
        if view.worn and (not numbers or overlaps[:, number].max() < _LEAST_OVERLAP):
            continue
        row = int(overlaps[:, number].argmax()) if view.worn else 0
        share = areas[number] / max(1, sum(areas[n] for n in view.items))
        visible = areas[number] / item.area if item.area else 1
        features = {name: block[row].astype(np.float16) for name, block in blocks.items()}
        lab = outfit.garments[row].colors[0].lab if numbers else None
        yield Sample(item, view.kind, view.worn, share, visible, lab), features
