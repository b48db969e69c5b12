"""From a forward pass to an outfit: which garments it shows, where, and in which colours."""

import numpy as np

from retrieval.parsing.colors import GROUND_WHITE, Color, main_colors
from retrieval.parsing.forward_pass import ForwardPass
from retrieval.parsing.outfit import Garment, Outfit
from retrieval.photos.box import WHOLE, Box
from retrieval.taxonomy import NOT_WORN

_LEAST_EVIDENCE = 0.47
_LEAST_PRESENCE = 0.7  # of the two likeliest classes; a cat or a cup is a little like many
_FEWEST_CELLS = 2
_STRAY_SHARE = 0.02  # of a garment's cells, left outside each edge of its box


def describe(parsed: ForwardPass, labels: tuple[str, ...]) -> Outfit:
    cells = np.bincount(parsed.classes.ravel(), minlength=len(labels))
    wearable = np.array([number > 0 and name not in NOT_WORN for number, name in enumerate(labels)])
    # A garment that covers much of the body is there, even when its name is in doubt.
    evidence = parsed.presence + np.minimum(cells / max(cells[1:].sum(), 150), 0.25)
    shown = wearable & (cells >= _FEWEST_CELLS) & (evidence >= _LEAST_EVIDENCE)
    shown &= np.sort(parsed.presence[1:])[-2:].sum() >= _LEAST_PRESENCE
    window = parsed.heat.window
    garments = [
        Garment(
            labels[number],
            float(parsed.presence[number]),
            float(cells[number] / parsed.classes.size * window.area),
            colors,
            parsed.appearances[number].astype(np.float16),
            box_around(parsed.classes == number).within(window).clipped(),
        )
        for number, colors in zip(np.flatnonzero(shown), _colors(parsed, shown), strict=True)
    ]
    return Outfit(
        vector=parsed.vector,
        garments=tuple(sorted(garments, key=lambda garment: -garment.area)),
        box=parsed.detection.box.clipped() if parsed.detection and garments else WHOLE,
        labels=labels,
        confidences=parsed.confidences,
        heat=parsed.heat,
        worn=bool(garments),
    )


def box_around(cells: np.ndarray) -> Box:
    """Around all but a few stray cells of an (h, w) boolean map, in shares of the map."""

    def span(counts: np.ndarray) -> list[float]:
        running = counts.cumsum()
        stray = int(_STRAY_SHARE * running[-1])
        first, last = running.searchsorted([stray + 1, running[-1] - stray]).tolist()
        return [first / len(counts), (last + 1) / len(counts)]

    (left, right), (top, bottom) = span(cells.sum(axis=0)), span(cells.sum(axis=1))
    return Box(left, top, right, bottom)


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
