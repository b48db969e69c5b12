"""Finding the most prominent person in a coarse parse, and the window to look at them through."""

from dataclasses import dataclass

import numpy as np

from retrieval.photos.box import WHOLE, Box

MARGIN = 0.06  # of the person's size, on each side
_FEWEST_CELLS = 4


@dataclass(frozen=True)
class Detection:
    box: Box
    room: Box  # reaches as far as the next person on either side


def find_person(body: np.ndarray, hair: np.ndarray) -> Detection | None:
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
    room_left = max(((end + left) / 2 for _, end in rivals if end <= left), default=0)
    room_right = min(((start + right) / 2 for start, _ in rivals if start >= right), default=width)
    rows = body[:, left:right].sum(axis=1)
    top, bottom = max(_runs(rows > 0, height // 10), key=lambda span: rows[slice(*span)].sum())
    return Detection(
        Box(left / width, top / height, right / width, bottom / height),
        Box(room_left / width, 0, room_right / width, 1),
    )


def frame(person: Box, photo_size: tuple[int, int], aspect: float) -> Box:
    """A window around the person, inside the photo, `aspect` wide to 1 high where they fit it."""
    photo_aspect = photo_size[0] / photo_size[1]
    width, height = person.width * (1 + 2 * MARGIN), person.height * (1 + 2 * MARGIN)
    width = min(1, max(width, height * aspect / photo_aspect))
    height = min(1, max(height, width * photo_aspect / (2 * aspect)))
    left = min(max(0, (person.left + person.right - width) / 2), 1 - width)
    top = min(max(0, (person.top + person.bottom - height) / 2), 1 - height)
    return Box(left, top, left + width, top + height)


def grown_where_cut(person: Box, window: Box, bounds: Box = WHOLE) -> Box:
    """The person's box, extended past each edge of the window that they run into."""
    steps = (-person.width, -person.height, person.width, person.height)
    return Box(
        *(
            edge + 0.3 * step if abs(edge - seen) < 1e-4 < (bound - seen) * np.sign(step) else edge
            for edge, seen, bound, step in zip(person, window, bounds, steps, strict=True)
        )
    ).clipped()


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
