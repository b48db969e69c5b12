"""The window through which a person is parsed."""

import numpy as np

from retrieval.photos.box import WHOLE, Box

MARGIN = 0.06  # of the person's size, on each side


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
