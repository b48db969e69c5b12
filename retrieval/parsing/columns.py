"""Finding one person by the columns of a coarse parse, for models without a person detector."""

from dataclasses import replace

import numpy as np

from retrieval.parsing.forward_pass import Detection, Forward, ForwardPass
from retrieval.parsing.framing import frame, grown_where_cut
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import Picture

_FEWEST_CELLS = 4
_WELL_FRAMED = 0.58  # the person's frame, as a share of the window just parsed
_MOST_PASSES = 3


def find_by_columns(forward: Forward, picture: Picture, bounds: Box, aspect: float) -> ForwardPass:
    """The last of up to three passes, each framing the most prominent person more closely."""
    last = forward(
        picture, bounds if bounds == WHOLE else frame(bounds, picture.size, aspect), bounds
    )
    for _ in range(_MOST_PASSES - 1):
        if (detection := last.detection) is None:
            break
        person = grown_where_cut(detection.box, last.heat.window, bounds)
        window = frame(person, picture.size, aspect)
        settled = person == detection.box and detection.bounds == bounds
        if settled and window.area > _WELL_FRAMED * last.heat.window.area:
            break
        bounds = detection.bounds
        last = forward(picture, window, bounds)
    return last


def with_column_detection(parsed: ForwardPass, hair: int, bounds: Box) -> ForwardPass:
    """`hair` is that class's number. The bounds narrow where the person has a neighbour."""
    if (seen := _most_prominent(parsed.classes > 0, parsed.classes == hair)) is None:
        return parsed
    window = parsed.heat.window
    beside = seen.bounds.within(window)
    left = max(bounds.left, beside.left) if seen.bounds.left > 0 else bounds.left
    right = min(bounds.right, beside.right) if seen.bounds.right < 1 else bounds.right
    bounds = bounds._replace(left=left, right=right) if left < right else bounds
    return replace(parsed, detection=Detection(seen.box.within(window), bounds))


def _most_prominent(body: np.ndarray, hair: np.ndarray) -> Detection | None:
    """From (h, w) boolean maps of everything but background, and of hair."""
    height, width = body.shape
    mass = body.sum(axis=0)
    if mass.sum() < _FEWEST_CELLS:
        return None
    heads = hair.sum(axis=0)
    # A gap is bridged unless both sides have a head: a bag may hang apart from its owner.
    people = [
        person
        for span in _runs(mass > 0.04 * mass.max(), bridging=width // 24)
        for person in _split_between_heads(span, mass, heads)
    ]

    def prominence(span: tuple[int, int]) -> float:
        return float(mass[slice(*span)].sum() * (1 - 0.5 * abs(sum(span) / 2 / width - 0.5)))

    left, right = chosen = max(people, key=prominence)
    rivals = [s for s in people if s != chosen and prominence(s) > 0.25 * prominence(chosen)]
    bound_left = max(((end + left) / 2 for _, end in rivals if end <= left), default=0)
    bound_right = min(((start + right) / 2 for start, _ in rivals if start >= right), default=width)
    rows = body[:, left:right].sum(axis=1)
    top, bottom = max(_runs(rows > 0, height // 10), key=lambda span: rows[slice(*span)].sum())
    return Detection(
        Box(left / width, top / height, right / width, bottom / height),
        Box(bound_left / width, 0, bound_right / width, 1),
    )


def _runs(present: np.ndarray, bridging: int) -> list[tuple[int, int]]:
    places = np.flatnonzero(present)
    breaks = np.flatnonzero(np.diff(places) > bridging + 1)
    starts, ends = places[np.append(0, breaks + 1)], places[np.append(breaks, -1)] + 1
    return list(zip(starts.tolist(), ends.tolist(), strict=True))


def _split_between_heads(
    span: tuple[int, int], mass: np.ndarray, heads: np.ndarray
) -> list[tuple[int, int]]:
    """People who touch are parted at the thinnest place between two heads."""
    start, end = span
    columns, hair = mass[start:end], np.cumsum(heads[start:end])
    flanks = np.minimum(np.maximum.accumulate(columns), np.maximum.accumulate(columns[::-1])[::-1])
    between = (np.minimum(hair, hair[-1] - hair) >= 2) & (heads[start:end] == 0)
    thinness = np.where(between, columns / np.maximum(flanks, 1), 1)
    if thinness.min() > 0.7:
        return [span]
    cut = start + int(thinness.argmin())
    halves = ((start, cut), (cut, end))
    return [person for half in halves for person in _split_between_heads(half, mass, heads)]
