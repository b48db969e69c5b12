"""From a forward pass to an outfit: which garments it shows, where, and in which colours."""

import numpy as np

from retrieval.parsing.cells import box_around
from retrieval.parsing.colors import GROUND_WHITE, Color, main_colors
from retrieval.parsing.forward_pass import ForwardPass, Kind
from retrieval.parsing.naming import listed_classes
from retrieval.parsing.outfit import Garment, Outfit
from retrieval.photos.box import WHOLE


def describe(parsed: ForwardPass, labels: tuple[str, ...]) -> Outfit:
    cells = np.bincount(parsed.classes.ravel(), minlength=len(labels))
    shown = listed_classes(parsed, labels)
    window, presence = parsed.heat.window, parsed.presence
    if parsed.kinds is not None and parsed.kind == Kind.ARTICLE:  # it is one of the classes
        presence = np.maximum(presence, parsed.kinds[Kind.ARTICLE] * presence / presence[1:].sum())
    garments = [
        Garment(
            labels[number],
            float(presence[number]),
            float(cells[number] / parsed.classes.size * window.area),
            colors,
            parsed.appearances[number].astype(np.float16),
            box_around(parsed.classes == number).within(window).clipped(),
        )
        for number, colors in zip(np.flatnonzero(shown), _colors(parsed, shown), strict=True)
    ]
    located = bool(garments) or parsed.kind == Kind.PERSON
    return Outfit(
        vector=parsed.vector,
        garments=tuple(sorted(garments, key=lambda garment: -garment.area)),
        box=parsed.detection.box.clipped() if parsed.detection and located else WHOLE,
        labels=labels,
        confidences=parsed.confidences,
        heat=parsed.heat,
        worn=bool(garments) and parsed.kind != Kind.ARTICLE,
    )


def _colors(parsed: ForwardPass, shown: np.ndarray) -> list[tuple[Color, ...]]:
    numbers = np.flatnonzero(shown)
    rows, columns = np.nonzero(shown[parsed.classes])
    classes = parsed.classes[rows, columns]
    step = parsed.pixels.shape[0] // parsed.classes.shape[0]
    # Unsure cells lie on an edge, where the pixel may be the neighbour's.
    return main_colors(
        parsed.pixels[rows * step + step // 2, columns * step + step // 2],
        np.searchsorted(numbers, classes),
        np.exp(4 * parsed.heat.scores[rows, columns, classes]),
        len(numbers),
        studio=bool((parsed.pixels[::step, [0, -1]] >= GROUND_WHITE).mean() > 0.6),
    )
