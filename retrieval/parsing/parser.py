"""The parser: finds the people in a photo, and describes what each wears."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from retrieval.errors import OutfitError
from retrieval.models.config import GRAPH_FILE, WEIGHTS_FOLDER, CrfParameters, ModelChoice
from retrieval.models.network import Network, fingerprint_of
from retrieval.parsing.augmented_masks import augmented, joined
from retrieval.parsing.columns import find_by_columns, with_column_detection
from retrieval.parsing.describing import describe
from retrieval.parsing.forward_pass import Detection, ForwardPass, Kind
from retrieval.parsing.framing import frame
from retrieval.parsing.heat import Heat
from retrieval.parsing.look.heads import LOOK_FILE
from retrieval.parsing.look.model import LookModel
from retrieval.parsing.naming import agreeing, named
from retrieval.parsing.outfit import VECTOR_DIMS, Outfit
from retrieval.parsing.people import MOST_PEOPLE as MOST_PEOPLE
from retrieval.parsing.people import PersonFinder, confirmed
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import PhotoSource, Picture, read_picture

DETECTOR_FOLDER = "scout"  # in a copy of a model; stored indexes fix the name


class SpaceSpec(NamedTuple):
    """A vector space that a model fills."""

    table: str  # people or garments
    dims: int
    fingerprint: str  # of only those weights that decide its vectors


class Parser(Network):
    """A model on a slow backbone has `fast` as its person detector.

    One that is `alone` has neither a detector nor look vectors: it serves another model.
    """

    task = "parser"

    def __init__(
        self, model: ModelChoice = "fast", device: str = "cpu", *, alone: bool = False
    ) -> None:
        super().__init__(model, device)
        self.labels = self.config.labels
        has_looks = (self.folder / LOOK_FILE).exists()
        self.looks = LookModel(self.folder / LOOK_FILE) if has_looks and not alone else None
        self.tags: dict[str, tuple[str, ...]] = self.looks.tags if self.looks else {}
        self._detector: Parser | None = None
        if self.backbone.slow and not alone:
            kept = self.folder / DETECTOR_FOLDER
            shipped = WEIGHTS_FOLDER / ("fast-0.1" if self.config.format == 1 else "fast")
            self._detector = Parser(kept if kept.is_dir() else shipped, device, alone=True)
        self._hair = self.labels.index("hair") if "hair" in self.labels else -1

    @property
    def short_side(self) -> int:
        """How small a photo may be decoded for the first pass."""
        return max(self.config.input_size) * self.backbone.detail * 9 // 10

    @cached_property
    def spaces(self) -> dict[str, SpaceSpec]:
        """The vector spaces that these weights fill. Asking opens no session."""
        detector = self._detector.spaces["outfit"].fingerprint if self._detector else ""
        framing = f"{detector} {self.config.input_size} {self.config.frame_aspect}"
        own = fingerprint_of((self.folder / GRAPH_FILE).read_bytes(), framing, *self.labels)
        spaces = {"outfit": SpaceSpec("people", VECTOR_DIMS, own)}
        if self.looks:
            config = self.looks.config
            spaces["look"] = SpaceSpec(
                "garments", config.dims, fingerprint_of(own, config.fingerprint)
            )
        if self._gives_siglip:
            (network,), (dims,) = self.backbone.hub_networks, self.backbone.shapes["summary"]
            spaces["siglip-people"] = SpaceSpec(
                "people", dims, fingerprint_of(network.sha256, framing)
            )
        return spaces

    def files(self) -> dict[str, Path]:
        own = super().files() | ({LOOK_FILE: self.looks.path} if self.looks else {})
        borrowed = self._detector.files() if self._detector else {}
        return own | {f"{DETECTOR_FOLDER}/{n}": path for n, path in borrowed.items()}

    def likeness(self, distances: np.ndarray) -> np.ndarray:
        """From Euclidean distances between look vectors: the chance that both are one item."""
        if not self.looks:
            raise OutfitError(f"The model {self.config.name} gives no look vectors. Use fast.")
        return self.looks.config.calibration.likeness(np.asarray(distances))

    def load(self) -> Self:
        if self._detector:
            self._detector.load()
        return super().load()

    def parse(self, photo: PhotoSource | Picture, box: Box = WHOLE) -> Outfit:
        """Parse the most prominent person inside `box`."""
        return self.describe(self.find_people(self._picture(photo), box, 1)[0])

    def parse_people(self, photo: PhotoSource | Picture) -> tuple[Outfit, ...]:
        """Everyone, the most prominent first. A photo of nobody gives one without garments."""
        return tuple(map(self.describe, self.find_people(self._picture(photo))))

    def segment(
        self, photo: PhotoSource | Picture, box: Box = WHOLE, *, crf: bool = False
    ) -> Outfit:
        """As `parse`, with more passes for a better mask. `crf` draws it to the photo's edges."""
        picture = self._picture(photo)
        return self._segmented(picture, self.find_people(picture, box, 1)[0], crf)

    def segment_people(
        self, photo: PhotoSource | Picture, *, crf: bool = False
    ) -> tuple[Outfit, ...]:
        """As `parse_people`, with the masks of `segment`. `mask_of_all` joins them."""
        picture = self._picture(photo)
        return tuple(self._segmented(picture, found, crf) for found in self.find_people(picture))

    def refine(self, heat: Heat, picture: Picture) -> Heat:
        """Run the CRF with this model's parameters."""
        from retrieval.parsing import crf  # numba is slow to import

        image = picture.with_detail(crf.SIDE * min(picture.size) / max(picture.size))
        return crf.refined(heat, image, CrfParameters(**self.config.crf))

    def find_people(
        self, picture: Picture, bounds: Box = WHOLE, most: int = MOST_PEOPLE
    ) -> list[ForwardPass]:
        """The last pass on each person inside `bounds`, the most prominent first. Never empty."""
        if self._detector:
            found = self._detector._detect(picture, bounds, MOST_PEOPLE, thorough=True)
            closer = (self._after_detector(picture, first, bounds) for first in found)
            found = confirmed(closer, most)
        else:
            found = self._detect(picture, bounds, most, thorough=False)
        return [named(parsed, self.labels) for parsed in found]

    def forward(self, picture: Picture, window: Box = WHOLE, bounds: Box = WHOLE) -> ForwardPass:
        """One pass over `window`, with whatever lies outside `bounds` painted over."""
        pixels = self._pixels(picture, window, bounds)
        arrays = self.run_all(pixels)
        if self.config.detects and _is_blank(pixels):  # else it is a white shirt on white
            arrays["kinds"] = np.eye(len(Kind), dtype=np.float32)[Kind.NOTHING]
        parsed = ForwardPass(
            pixels,
            arrays["vector"],
            arrays["confidences"],
            arrays.get("presence", arrays["confidences"]),
            self._heat(arrays["heat"], arrays["confidences"], window),
            arrays["heat"].argmax(axis=-1),
            arrays["appearances"],
            arrays["features"],
            self.backbone.levels(arrays) if self.config.format > 1 else (),
            arrays["summary"] if self._gives_siglip else None,
            votes=arrays.get("people"),
            kinds=arrays.get("kinds"),
        )
        return parsed if self.config.detects else with_column_detection(parsed, self._hair, bounds)

    def describe(self, parsed: ForwardPass) -> Outfit:
        outfit = describe(parsed, self.labels)
        if parsed.summary is not None:
            outfit = replace(outfit, siglip=parsed.summary / np.linalg.norm(parsed.summary))
        return self.looks.describe(outfit, parsed) if self.looks else outfit

    @property
    def _gives_siglip(self) -> bool:
        return self.config.format > 1 and "summary" in self.backbone.shapes

    def _detect(
        self, picture: Picture, bounds: Box, most: int, *, thorough: bool
    ) -> list[ForwardPass]:
        aspect = self.config.frame_aspect
        if self.config.detects:
            return PersonFinder(self.forward, picture, bounds, aspect).find(most, thorough=thorough)
        return [find_by_columns(self.forward, picture, bounds, aspect)]

    def _after_detector(self, picture: Picture, first: ForwardPass, bounds: Box) -> ForwardPass:
        assert self._detector
        window = bounds
        if first.detection:
            bounds = first.detection.bounds
            window = frame(first.detection.box, picture.size, self.config.frame_aspect)
        window = first.heat.window if first.kind == Kind.ARTICLE else window
        parsed = self.forward(picture, window, bounds)
        return replace(parsed, detector=named(first, self._detector.labels))

    def _segmented(self, picture: Picture, parsed: ForwardPass, crf: bool) -> Outfit:
        heat, outfit, person = parsed.heat, self.describe(parsed), parsed.detection
        if person and self.config.augments_masks and parsed.kind in (None, Kind.PERSON):
            if small := self._detector:  # SigLIP would take 20 times as long
                finer = joined(heat, self.labels, small._augmented(picture, person), small.labels)
            else:
                finer = self._augmented(picture, person, heat)
            outfit = replace(outfit, heat=agreeing(finer, parsed, self.labels))
        return replace(outfit, heat=self.refine(outfit.heat, picture)) if crf else outfit

    def _augmented(self, picture: Picture, person: Detection, whole: Heat | None = None) -> Heat:
        def mirrored_heat(window: Box) -> Heat:
            pixels = np.fliplr(self._pixels(picture, window, person.bounds)).copy()
            scores, confidences = self.run(pixels, ["heat", "confidences"])
            return self._heat(np.fliplr(scores), confidences, window)

        window = frame(person.box, picture.size, self.config.frame_aspect)
        whole = whole or mirrored_heat(window)
        enlarged = window.height * picture.size[1] < 1.5 * self.config.input_size[1]
        if enlarged and window.height < 0.5:  # a close-up of a bystander would show nothing new
            return whole
        return augmented(whole, mirrored_heat, window)

    def _picture(self, photo: PhotoSource | Picture) -> Picture:
        return photo if isinstance(photo, Picture) else read_picture(photo, self.short_side)

    def _pixels(self, picture: Picture, window: Box, bounds: Box) -> np.ndarray:
        return np.asarray(_painted_over(self.cut(picture, window), bounds.relative_to(window)))

    def _heat(self, scores: np.ndarray, confidences: np.ndarray, window: Box) -> Heat:
        gate = np.log(np.maximum(confidences, 1e-12)) * self.config.gated
        return Heat(scores, np.arange(len(self.labels)), gate, window)


def _is_blank(pixels: np.ndarray) -> bool:
    sparse = pixels[::8, ::8].astype(np.int16)
    return bool(np.abs(sparse - sparse[0, 0]).max() <= 2)


def _painted_over(image: Image.Image, kept: Box) -> Image.Image:
    if kept.clipped() == WHOLE:
        return image
    edges, blank = kept.clipped().whole_pixels(image.size), Image.new("RGB", image.size, "grey")
    blank.paste(image.crop(edges), edges[:2])
    return blank
