"""For tests that sync many times: each photo is parsed once, whatever index asks."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from retrieval import Parser
from retrieval.models.config import model_folder
from retrieval.models.spaces import HubSpace, unit
from retrieval.progress import Progress, Task

_parses, _parse_people, _fast = {}, Parser.parse_people, Parser()


@contextmanager
def remembered_parses():
    """Yields the hashes of the photos asked about. A model named `other` negates the vectors."""
    asked = []

    def parse_people(parser, picture):
        asked.append(picture.sha256)
        if picture.sha256 not in _parses:
            _parses[picture.sha256] = _parse_people(_fast, picture)
        sign = -1 if parser.config.name == "other" else 1
        return tuple(replace(o, vector=sign * o.vector) for o in _parses[picture.sha256])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Parser, "parse_people", parse_people)
        patch.setattr(Parser, "load", lambda parser: parser)
        yield asked


@pytest.fixture
def parsed():
    with remembered_parses() as asked:
        yield asked


@pytest.fixture
def hub_embedded(monkeypatch):
    """The hashes of the photos given to a hub network, whose vectors follow from the hash."""
    asked = []

    def embed(space, pictures):
        asked.extend(picture.sha256 for picture in pictures)
        return np.stack([hub_vector(picture.sha256, space.dims) for picture in pictures])

    monkeypatch.setattr(HubSpace, "embed", embed)
    monkeypatch.setattr(HubSpace, "load", lambda space: space)
    return asked


def hub_vector(sha256, dims=768):
    return unit(np.random.default_rng(int(sha256, 16)).normal(size=dims))


def changed_model(folder, **fields):
    """Another `frame_aspect` makes other vectors; another `crf` or `name` does not."""
    shutil.copytree(model_folder("fast"), folder, ignore=shutil.ignore_patterns("weights.*"))
    config = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(config | fields))
    return folder


def other_model(folder):
    return changed_model(folder, name="other", frame_aspect=0.7)


def paths(looks):
    return sorted(str(hit.path) for hit in looks)


def files_under(*folders):
    return sorted(str(path) for folder in folders for path in folder.rglob("*.jpg"))


def changes(report):
    return report.embedded, report.reused, report.removed


def flip_byte(path, share=0.5):
    with path.open("r+b") as file:
        file.seek(place := int(share * (path.stat().st_size - 1)))
        (byte,) = file.read(1)
        file.seek(place)
        file.write(bytes([byte ^ 0x10]))


class Interrupting(Progress, Task):
    """Ctrl-C, once so many photos are through a network."""

    def __init__(self, photos):
        self.left = photos

    @contextmanager
    def task(self, title, total, unit, done=0):
        yield self if title.startswith(("Embedding", "Adding")) else Task()

    def advance(self, count=1):
        self.left -= count
        if self.left == 0:
            raise KeyboardInterrupt
