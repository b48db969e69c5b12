"""The parser at work: find the person, look closely, describe what is worn."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from retrieval.models.config import CrfParameters, ModelChoice
from retrieval.models.network import Network
from retrieval.parsing.colors import GROUND_WHITE, main_colors
from retrieval.parsing.framing import Detection, find_person, frame, grown_where_cut
from retrieval.parsing.heat import Heat, fused
from retrieval.parsing.outfit import Garment, Outfit
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import PhotoSource, Picture, read_picture
from retrieval.taxonomy import MERGED_INTO, NOT_WORN

SCOUT_FOLDER = "scout"
_WORTH_ANOTHER_LOOK = 0.58  # the person's frame, as a share of the window just seen
_MOST_LOOKS = 3
_LEAST_SURENESS = 0.47
_LEAST_PRESENCE = 0.7  # of the two surest classes; a cat or a cup is a little like many
_FEWEST_CELLS = 2
_NARROWED = Box(0.12, 0, 0.88, 1)
_CLOSE_UPS = [Box(0.15, top, 0.85, top + 0.5) for top in (0, 0.25, 0.5)]
_TRACED_CELLS = (80, 120)
_SCOUT_WEIGHT = 0.4  # of its masks, against the tower's


@dataclass(frozen=True, eq=False)
class ForwardPass:
    """One pass of the network over one window of a photo."""

    pixels: np.ndarray  # (H, W, 3) uint8, as the network saw them
    vector: np.ndarray  # (256,)
    confidences: np.ndarray  # (classes,) the outfit encoder's
    presence: np.ndarray  # (classes,) how likely each is; the same, but for the paper's networks
    heat: Heat
    classes: np.ndarray  # (h, w) the likeliest class
    appearances: np.ndarray  # (classes, 32)
    features: np.ndarray  # (128, h / 4, w / 4), what `appearances` is pooled from
    detection: Detection | None = None  # in the photo's coordinates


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
        return self.describe(self.look_closely(self._picture(photo), box))

    def segment(
        self, photo: PhotoSource | Picture, box: Box = WHOLE, *, crf: bool = False
    ) -> Outfit:
        """As `parse`, with more passes for a better mask. `crf` draws it to the photo's edges."""
        picture = self._picture(photo)
        look = self.look_closely(picture, box)
        heat = self._traced(picture, look)
        return replace(self.describe(look), heat=self.refine(heat, picture) if crf else heat)

    def refine(self, heat: Heat, picture: Picture) -> Heat:
        """Run the CRF with this model's parameters."""
        from retrieval.parsing import crf  # numba is slow to import

        image = picture.with_detail(crf.SIDE * min(picture.size) / max(picture.size))
        return crf.refined(heat, image, CrfParameters(**self.config.crf))

    def look_closely(self, picture: Picture, room: Box = WHOLE) -> ForwardPass:
        aspect = self.config.frame_aspect
        if self._scout:
            scouted = self._scout.look_closely(picture, room)
            if scouted.detection is None:
                return self.look(picture, room, room)
            window = frame(scouted.detection.box, picture.size, aspect)
            return self.look(picture, window, scouted.detection.room)
        look = self.look(
            picture, room if room == WHOLE else frame(room, picture.size, aspect), room
        )
        for _ in range(_MOST_LOOKS - 1):
            if (detection := look.detection) is None:
                break
            person = grown_where_cut(detection.box, look.heat.window, room)
            window = frame(person, picture.size, aspect)
            settled = person == detection.box and detection.room == room
            if settled and window.area > _WORTH_ANOTHER_LOOK * look.heat.window.area:
                break
            room = detection.room
            look = self.look(picture, window, room)
        return look

    def look(self, picture: Picture, window: Box, room: Box = WHOLE) -> ForwardPass:
        """One pass over `window`, with whatever lies outside `room` painted over."""
        pixels = self._pixels(picture, window, room)
        names = ["vector", "confidences", "heat", "appearances", "features"]
        names += ["presence"] * self.config.as_in_paper
        vector, confidences, scores, appearances, features, *other = self.run(pixels, names)
        heat = self._heat(scores, confidences, window)
        presence, classes = other[0] if other else confidences, scores.argmax(axis=-1)
        look = ForwardPass(
            pixels, vector, confidences, presence, heat, classes, appearances, features
        )
        if (seen := find_person(look.classes > 0, look.classes == self._hair)) is None:
            return look
        beside = seen.room.within(window)
        left = max(room.left, beside.left) if seen.room.left > 0 else room.left
        right = min(room.right, beside.right) if seen.room.right < 1 else room.right
        room = room._replace(left=left, right=right) if left < right else room
        return replace(look, detection=Detection(seen.box.within(window), room))

    def describe(self, look: ForwardPass) -> Outfit:
        cells = np.bincount(look.classes.ravel(), minlength=len(self.labels))
        # A garment that covers much of the body is there, even when its name is in doubt.
        sureness = look.presence + np.minimum(cells / max(cells[1:].sum(), 150), 0.25)
        shown = self._worn & (cells >= _FEWEST_CELLS) & (sureness >= _LEAST_SURENESS)
        shown &= np.sort(look.presence[1:])[-2:].sum() >= _LEAST_PRESENCE
        numbers = np.flatnonzero(shown)
        rows, columns = np.nonzero(shown[look.classes])
        classes = look.classes[rows, columns]
        step = look.pixels.shape[0] // look.classes.shape[0]
        # Unsure cells lie on an edge, where the pixel may be the neighbour's.
        colors = main_colors(
            look.pixels[rows * step + step // 2, columns * step + step // 2],
            np.searchsorted(numbers, classes),
            np.exp(4 * look.heat.scores[rows, columns, classes]),
            len(numbers),
            studio=bool((look.pixels[::step, [0, -1]] >= GROUND_WHITE).mean() > 0.6),
        )
        garments = [
            Garment(
                self.labels[number],
                float(look.presence[number]),
                float(cells[number] / look.classes.size * look.heat.window.area),
                garment_colors,
                look.appearances[number].astype(np.float16),
            )
            for number, garment_colors in zip(numbers, colors, strict=True)
        ]
        return Outfit(
            vector=look.vector,
            garments=tuple(sorted(garments, key=lambda garment: -garment.area)),
            box=look.detection.box.clipped() if look.detection and garments else WHOLE,
            labels=self.labels,
            confidences=look.confidences,
            heat=look.heat,
        )

    def _picture(self, photo: PhotoSource | Picture) -> Picture:
        return photo if isinstance(photo, Picture) else read_picture(photo, self.short_side)

    def _pixels(self, picture: Picture, window: Box, room: Box) -> np.ndarray:
        return np.asarray(_painted_over(self.cut(picture, window), room.relative_to(window)))

    def _heat(self, scores: np.ndarray, confidences: np.ndarray, window: Box) -> Heat:
        gate = np.log(np.maximum(confidences, 1e-12)) * self.config.gated
        return Heat(scores, np.arange(len(self.labels)), gate, window)

    def _traced(self, picture: Picture, look: ForwardPass) -> Heat:
        """Closely framed, whole and in parts. The tower is slow, so its scout does that."""
        if look.detection is None or self.config.as_in_paper:  # the paper's looks only once
            return look.heat
        person, cells = look.detection, _TRACED_CELLS
        if self._scout:
            scouted = _translated(
                self._scout._traced(picture, look), self._scout.labels, self.labels
            )
            return fused([look.heat, scouted], [1 - _SCOUT_WEIGHT, _SCOUT_WEIGHT], cells)
        window = frame(person.box, picture.size, self.config.frame_aspect)

        def seen(part: Box, *, mirrored: bool = False) -> Heat:
            pixels = self._pixels(picture, part.within(window), person.room)
            outputs = self.run(
                np.fliplr(pixels).copy() if mirrored else pixels, ["heat", "confidences"]
            )
            scores = np.fliplr(outputs[0]) if mirrored else outputs[0]
            return self._heat(scores, outputs[1], part.within(window))

        whole = [seen(WHOLE), seen(_NARROWED, mirrored=True)]
        gate = (whole[0].gate + whole[1].gate) / 2  # half of a dress looks like a top
        parts = [seen(part, mirrored=n == 1).regated(gate) for n, part in enumerate(_CLOSE_UPS)]
        return fused([*whole, *parts], [1, 1, 1.3, 1.3, 1.3], cells)


def _translated(heat: Heat, labels: tuple[str, ...], wanted: tuple[str, ...]) -> Heat:
    """Each wanted class scores as the one that it is merged into, or else as anything worn."""
    anything = heat.scores[..., 1:].max(axis=-1, keepdims=True)
    names = [labels[0], *(MERGED_INTO.get(name) for name in wanted[1:])]
    places = [labels.index(name) if name in labels else len(labels) for name in names]
    scores, gate = np.concatenate([heat.scores, anything], -1), np.append(heat.gate, 0)
    return Heat(scores[..., places], np.arange(len(wanted)), gate[places], heat.window)


def _painted_over(image: Image.Image, kept: Box) -> Image.Image:
    if kept.clipped() == WHOLE:
        return image
    edges, blank = kept.clipped().whole_pixels(image.size), Image.new("RGB", image.size, "grey")
    blank.paste(image.crop(edges), edges[:2])
    return blank
