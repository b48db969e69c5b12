"""The parser at work: find the person, look closely, describe what is worn."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from retrieval.parsing.colors import GROUND_WHITE, main_colors
from retrieval.parsing.config import ModelChoice
from retrieval.parsing.framing import Sighting, find_person, frame, grown_where_cut
from retrieval.parsing.labels import NOT_WORN
from retrieval.parsing.network import Network
from retrieval.parsing.outfit import Garment, Outfit
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import PhotoSource, Picture, read_picture

SCOUT_FOLDER = "scout"
_WORTH_ANOTHER_LOOK = 0.58  # the person's frame, as a share of the window just seen
_MOST_LOOKS = 3
_LEAST_SURENESS = 0.47
_FEWEST_CELLS = 2


@dataclass(frozen=True, eq=False)
class Look:
    """One pass of the network over one window of a photo."""

    window: Box
    pixels: np.ndarray  # (H, W, 3) uint8, as the network saw them
    vector: np.ndarray  # (256,)
    confidences: np.ndarray  # (classes,)
    heat: np.ndarray  # (h, w, classes) gated log probabilities
    classes: np.ndarray  # (h, w) the likeliest class
    appearances: np.ndarray  # (classes, 32)
    features: np.ndarray  # (128, h / 4, w / 4), what `appearances` is pooled from
    sighting: Sighting | None = None  # in the photo's coordinates


class Parser(Network):
    """A model on the SigLIP tower is too slow to look twice, so `fast` scouts for it."""

    task = "parser"

    def __init__(
        self, model: ModelChoice = "fast", device: str = "cpu", *, alone: bool = False
    ) -> None:
        super().__init__(model, device)
        self.labels = self.config.labels
        self._scout: Parser | None = None
        if self.config.on_tower and not alone:
            kept = self.folder / SCOUT_FOLDER
            self._scout = Parser(kept if kept.is_dir() else "fast", device)
        self._hair = self.labels.index("hair") if "hair" in self.labels else -1
        self._worn = np.array([name not in NOT_WORN for name in self.labels])
        self._worn[0] = False

    @property
    def short_side(self) -> int:
        """How small a photo may be decoded for the first look."""
        return max(self.config.input_size) * (2 if self.config.on_tower else 1) * 9 // 10

    def files(self) -> dict[str, Path]:
        scouts = self._scout.files() if self._scout else {}
        return super().files() | {f"{SCOUT_FOLDER}/{name}": path for name, path in scouts.items()}

    def load(self) -> Self:
        if self._scout:
            self._scout.load()
        return super().load()

    def parse(self, photo: PhotoSource | Picture, box: Box = WHOLE) -> Outfit:
        """Parse the most prominent person inside `box`."""
        picture = photo if isinstance(photo, Picture) else read_picture(photo, self.short_side)
        return self.describe(self.look_closely(picture, box))

    def look_closely(self, picture: Picture, room: Box = WHOLE) -> Look:
        aspect = self.config.frame_aspect
        if self._scout:
            scouted = self._scout.look_closely(picture, room)
            if scouted.sighting is None:
                return self.look(picture, room, room)
            window = frame(scouted.sighting.box, picture.size, aspect)
            return self.look(picture, window, scouted.sighting.room)
        look = self.look(
            picture, room if room == WHOLE else frame(room, picture.size, aspect), room
        )
        for _ in range(_MOST_LOOKS - 1):
            if (sighting := look.sighting) is None:
                break
            person = grown_where_cut(sighting.box, look.window, room)
            window = frame(person, picture.size, aspect)
            settled = person == sighting.box and sighting.room == room
            if settled and window.area > _WORTH_ANOTHER_LOOK * look.window.area:
                break
            room = sighting.room
            look = self.look(picture, window, room)
        return look

    def look(self, picture: Picture, window: Box, room: Box = WHOLE) -> Look:
        """One pass over `window`, with whatever lies outside `room` painted over."""
        pixels = np.asarray(_painted_over(self.cut(picture, window), room.relative_to(window)))
        names = ["vector", "confidences", "heat", "appearances", "features"]
        vector, confidences, heat, appearances, features = self.run(pixels, names)
        look = Look(
            window, pixels, vector, confidences, heat, heat.argmax(axis=-1), appearances, features
        )
        if (seen := find_person(look.classes > 0, look.classes == self._hair)) is None:
            return look
        beside = seen.room.within(window)
        left = max(room.left, beside.left) if seen.room.left > 0 else room.left
        right = min(room.right, beside.right) if seen.room.right < 1 else room.right
        room = room._replace(left=left, right=right) if left < right else room
        return replace(look, sighting=Sighting(seen.box.within(window), room))

    def describe(self, look: Look) -> Outfit:
        cells = np.bincount(look.classes.ravel(), minlength=len(self.labels))
        # A garment that covers much of the body is there, even when its name is in doubt.
        sureness = look.confidences + np.minimum(cells / max(cells[1:].sum(), 150), 0.25)
        shown = self._worn & (cells >= _FEWEST_CELLS) & (sureness >= _LEAST_SURENESS)
        numbers = np.flatnonzero(shown)
        rows, columns = np.nonzero(shown[look.classes])
        classes = look.classes[rows, columns]
        step = look.pixels.shape[0] // look.classes.shape[0]
        # Unsure cells lie on an edge, where the pixel may be the neighbour's.
        colors = main_colors(
            look.pixels[rows * step + step // 2, columns * step + step // 2],
            np.searchsorted(numbers, classes),
            np.exp(4 * look.heat[rows, columns, classes]),
            len(numbers),
            studio=bool((look.pixels[::step, [0, -1]] >= GROUND_WHITE).mean() > 0.6),
        )
        garments = [
            Garment(
                self.labels[number],
                float(look.confidences[number]),
                float(cells[number] / look.classes.size * look.window.area),
                garment_colors,
                look.appearances[number].astype(np.float16),
            )
            for number, garment_colors in zip(numbers, colors, strict=True)
        ]
        return Outfit(
            vector=look.vector,
            garments=tuple(sorted(garments, key=lambda garment: -garment.area)),
            box=look.sighting.box.clipped() if look.sighting and garments else WHOLE,
            labels=self.labels,
            confidences=look.confidences,
            heat=look.heat,
            window=look.window,
        )


def _painted_over(image: Image.Image, kept: Box) -> Image.Image:
    if kept.clipped() == WHOLE:
        return image
    edges, blank = kept.clipped().whole_pixels(image.size), Image.new("RGB", image.size, "grey")
    blank.paste(image.crop(edges), edges[:2])
    return blank
