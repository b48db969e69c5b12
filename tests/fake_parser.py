"""A parser that finds exactly the people that a test put into a photo, whatever the weights.

    def test_something(staged):
        looks = staged.index(
            anna=person("red striped coat", "blue jeans pants"),
            couple=[person("red coat"), person("black boots")],
            flat=product_shot(garment("red top", look="A")),
            cat=nothing(),
        )
        looks.shop(staged.photo("me", person(garment("red shirt", look="A", off=0.2))))

A photo is a small PNG whose first pixels spell out its people.
"""

import json
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor

from retrieval import Collection, Outfit, Parser
from retrieval.models.config import GRAPH_FILE, ModelConfig, model_folder
from retrieval.models.spaces import unit
from retrieval.parsing.colors import Color, srgb_to_lab
from retrieval.parsing.heat import Heat
from retrieval.parsing.outfit import APPEARANCE_DIMS, VECTOR_DIMS, Attribute, Garment
from retrieval.parsing.parser import SpaceSpec
from retrieval.parsing.signature import SET_DIMS, SIGNATURE_DIMS, set_signatures
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import read_picture
from retrieval.tags import TAGS
from retrieval.taxonomy import CLASSES, OUTFIT_CLASSES

LOOK_DIMS = 64
MODELS = ("fake", "fake-best", "fake-without-looks")
_SIDE = 48
_TAGS = {tag.word: tag for tag in TAGS.values()}
_NOT_GIVEN = ("fur", "cape")


def garment(words, *, look=None, off=0.0, area=None, box=None, sure=0.9):
    """A colour, tags and a class, as in "red striped coat".

    Garments with the same `look`, by default the words, lie `off` from that look's vector.
    """
    color, *tags, name = words.split()
    shown = {"name": name, "color": color, "tags": tags, "area": area, "box": box, "sure": sure}
    return shown | {"look": look or words, "off": off}


def person(*garments, worn=True, text=None):
    """Garments, largest first. `text` is what the person's SigLIP vector stands for."""
    garments = [garment(one) if isinstance(one, str) else one for one in garments]
    return {"garments": garments, "worn": worn, "text": text}


def product_shot(article):
    return person(article, worn=False)


def nothing(look="nothing", off=0.0, tags=()):
    """A photo in which no garment is recognised."""
    return person(worn=False) | {"look": look, "off": off, "tags": list(tags)}


def vector_of(seed, dims):
    return unit(np.random.default_rng(zlib.crc32(str(seed).encode())).normal(size=dims))


def _moved(seed, distance):
    """The seed's look vector, turned until it is this far from where it was."""
    start, other = vector_of(seed, LOOK_DIMS), vector_of((seed, distance), LOOK_DIMS)
    angle = 2 * np.arcsin(distance / 2)
    return unit(np.cos(angle) * start + np.sin(angle) * unit(other - other @ start * start))


class Stage:
    """Writes photos of chosen people, and indexes them with the fake parser."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def model(self, name="fake"):
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        shipped = ModelConfig.load(model_folder("fast"))
        ModelConfig(name, CLASSES, shipped.backbone, shipped.input_size, 0.6).save(folder)
        (folder / GRAPH_FILE).write_text(name)
        return folder

    def photo(self, name, people, folder="queries"):
        """`people` is one person, or a list of them, who stand side by side."""
        script = json.dumps([name, people if isinstance(people, list) else [people]]).encode()
        blocks = np.random.default_rng(zlib.crc32(name.encode())).integers(256, size=(6, 6, 3))
        pixels = blocks.astype(np.uint8).repeat(_SIDE // 6, 0).repeat(_SIDE // 6, 1)
        pixels.reshape(-1)[: len(script) + 1] = list(script + b"\0")
        (path := self.folder / folder / f"{name}.png").parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(path)
        return path

    def index(self, table=None, model="fake", **photos):
        """Each keyword is a photo's stem. `table` is the text of a CSV."""
        for name, people in photos.items():
            self.photo(name, people, "photos")
        options = {"model": self.model(model)}
        if table:
            (path := self.folder / "table.csv").write_text(table)
            options["metadata"] = path
        return Collection.build(self.folder / "photos", self.folder / "index", **options)


class FakeParser(Parser):
    @property
    def spaces(self):
        spaces = {"outfit": SpaceSpec("people", VECTOR_DIMS, "fake")}
        if self._has_looks:
            spaces["look"] = SpaceSpec("garments", LOOK_DIMS, "fake")
        if self.config.name == "fake-best":
            spaces["siglip-people"] = SpaceSpec("people", 768, "fake")
        return spaces

    @property
    def _has_looks(self):
        return self.config.name != "fake-without-looks"

    def load(self):
        return self

    def likeness(self, distances):
        """1 at no distance, a half at 0.6, and 0 from 1.2 on."""
        return np.clip(1 - np.asarray(distances) / 1.2, 0, 1)

    def parse_people(self, photo, crf=False):
        name, people = json.loads(read_picture(photo).image.tobytes().partition(b"\0")[0])
        width = 1 / len(people)
        boxes = (Box(n * width, 0, (n + 1) * width, 1) for n in range(len(people)))
        return tuple(self._outfit(name, *pair) for pair in zip(people, boxes, strict=True))

    def parse(self, photo, box=WHOLE, crf=False):
        people = self.parse_people(photo)
        inside = (p for p in people if box.left <= (p.box.left + p.box.right) / 2 <= box.right)
        return next(inside, None) or self._outfit("", nothing(), WHOLE)

    segment, segment_people = parse, parse_people

    def _outfit(self, photo, written, box):
        garments = [self._garment(g, n, box) for n, g in enumerate(written["garments"])]
        worn = np.array([[any(g.name == name for g in garments) for name in OUTFIT_CLASSES]])
        vector = np.zeros(VECTOR_DIMS, np.float32)
        vector[:SET_DIMS] = set_signatures(worn.astype(np.float32))[0]
        vector[SIGNATURE_DIMS:] = 0.1 * vector_of((photo, box), VECTOR_DIMS - SIGNATURE_DIMS)
        heat = Heat(np.zeros((4, 4, 1), np.float32), np.arange(1), np.zeros(1), WHOLE)
        siglip = vector_of(written["text"] or photo, 768)
        bare = not garments and self._has_looks
        return Outfit(
            unit(vector), tuple(garments), box, CLASSES, np.zeros(len(CLASSES)), heat,
            worn=written["worn"],
            look=_moved(written["look"], written["off"]) if bare else None,
            siglip=siglip if "siglip-people" in self.spaces else None,
            tags=self._tags(written.get("tags", ()), 0.9),
        )  # fmt: skip

    def _garment(self, written, rank, wearer):
        name = written["color"].replace("burgundy", "maroon")
        lab = srgb_to_lab(np.array(ImageColor.getrgb(name), np.uint8))
        look = _moved(written["look"], written["off"])
        return Garment(
            written["name"],
            written["sure"],
            written["area"] or 0.3 * 0.7**rank,
            (Color(written["color"], tuple(lab.tolist()), 1.0),),
            unit(look[:APPEARANCE_DIMS]).astype(np.float16),
            Box(*(written["box"] or (0.1, 0.1, 0.9, 0.9))).within(wearer),
            look if self._has_looks else None,
            self._tags(written["tags"], written["sure"]),
        )

    def _tags(self, words, confidence):
        tags = [_TAGS[word] for word in words if self._has_looks]
        return tuple(Attribute(tag.key, tag.value, confidence) for tag in tags)


def install(monkeypatch):
    """A Parser opened on one of `Stage.model`'s folders becomes the fake. Others stay real."""
    real = Parser.__init__

    def initialise(self, *arguments, **options):
        real(self, *arguments, **options)
        if self.config.name in MODELS:
            self.__class__ = FakeParser
            given = [t for t in TAGS.values() if self._has_looks and t.value not in _NOT_GIVEN]
            self.tags = {t.key: tuple(o.value for o in given if o.key == t.key) for t in given}

    monkeypatch.setattr(Parser, "__init__", initialise)
