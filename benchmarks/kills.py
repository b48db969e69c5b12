"""SIGKILL at random moments of syncs, moves to another model and migrations.

    python -m benchmarks.kills [--kills 1000]

After each kill the index is opened and checked. So that the kills fall among the writes, writers
are forked from this process, commit after every photo, and look their parses up.
"""

import argparse
import json
import os
import random
import shutil
import signal
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from retrieval import Collection, Parser
from retrieval.collection import update_index
from retrieval.datasets.lookbook import write_lookbook
from retrieval.files import sha256_of
from retrieval.ingest import apply
from retrieval.models.config import model_folder
from retrieval.parsing.outfit import Outfit
from retrieval.photos.reader import Picture
from retrieval.storage.health import find_damage
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.vectors import VectorSearch

FORMAT_1 = Path(__file__).parents[1] / "tests" / "fixtures" / "index-format-1"
SHARES = {"sync": 0.5, "migration": 0.3, "move": 0.2}
SIGNS = {"first": 1, "second": -1}  # the two models' vectors are opposite, so a mix would show
PHOTOS = 12


class Killer:
    """Its delays adapt, so that kills reach the end of the work and few come after it."""

    def __init__(self, chance: random.Random) -> None:
        self.kills, self._chance, self._span = 0, chance, 0.2

    def run(self, work: Callable[[], object]) -> bool:
        """Returns whether the work ended by itself."""
        if (writer := os.fork()) == 0:
            try:
                work()
                os._exit(0)
            finally:  # a writer that fails must not go on as a second benchmark
                traceback.print_exc()
                os._exit(1)
        time.sleep(self._chance.uniform(0, self._span))
        os.kill(writer, signal.SIGKILL)
        status = os.waitpid(writer, 0)[1]
        assert status in (0, signal.SIGKILL)
        self.kills += bool(status)
        self._span *= 1.03 if status else 0.85
        return not status


class Looks:
    """Photos that come and go, an index of them, and what the parser says of each."""

    def __init__(self, root: Path, chance: random.Random) -> None:
        write_lookbook(root, 3 * PHOTOS)
        self.photos, self.index, self._chance = root / "images", root / "index", chance
        self.models = {name: stand_in_model(root / name, sign) for name, sign in SIGNS.items()}
        paths, parser = sorted(self.photos.iterdir()), Parser()
        self._spare = [path.read_bytes() for path in paths]
        self._parses = {sha256_of(path): parser.parse_people(path) for path in paths}
        for path in paths[PHOTOS:]:
            path.unlink()

    def parse_people(self, parser: Parser, picture: Picture) -> tuple[Outfit, ...]:
        sign = SIGNS[parser.config.name]
        return tuple(replace(o, vector=sign * o.vector) for o in self._parses[picture.sha256])

    def disturb(self) -> None:
        for _ in range(2):
            present = sorted(self.photos.iterdir())
            chosen = self._chance.choice(present)
            fresh = self.photos / f"{self._chance.getrandbits(40):x}.jpg"
            fitting = "add" if len(present) < PHOTOS else "delete"
            if (action := self._chance.choice(["rename", "replace", fitting])) == "rename":
                chosen.rename(fresh)
            elif action == "delete":
                chosen.unlink()
            else:
                (fresh if action == "add" else chosen).write_bytes(self._chance.choice(self._spare))

    def on_disk(self) -> set[tuple[str, str]]:
        return {(str(path), sha256_of(path)) for path in self.photos.iterdir()}

    def stored(self) -> set[tuple[str, str]]:
        """Paths and hashes, after checking that every row is whole and can be found."""
        snapshot = Snapshot.open(self.index)
        assert not find_damage(snapshot)
        hashes = list(snapshot.hashes(range(len(snapshot))).values())
        people = [person for digest in hashes for person in self._parses[digest]]
        wanted = {
            "outfit": [SIGNS[snapshot.manifest.model.name] * person.vector for person in people],
            "look": [worn.look for person in people for worn in person.garments or [person]],
        }
        for space, vectors in wanted.items():
            assert np.array_equal(snapshot.vectors_at(space, np.arange(len(vectors))), vectors)
            everything = np.ones(len(vectors), bool)
            found, _ = VectorSearch(snapshot, space).nearest(vectors[0], 999, everything)
            assert sorted(found) == list(range(len(vectors)))
        assert len(snapshot.tags) == sum(len(g.tags) for p in people for g in p.garments or [p])
        assert len(set(snapshot.paths())) == len(snapshot)
        return set(zip(snapshot.paths(), hashes, strict=True))


def stand_in_model(folder: Path, sign: int) -> Path:
    """`fast` without its network, whose hashing would take most of a writer's time."""
    shutil.copytree(model_folder("fast"), folder, ignore=shutil.ignore_patterns("weights.*"))
    config = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(config | {"name": folder.name}))
    (folder / "model.onnx").write_text(str(sign))
    return folder


def check_no_leftovers(index: Path) -> None:
    manifest = Snapshot.open(index).manifest
    others = {path.name for path in index.iterdir()} - manifest.file_names()
    assert others == {"manifest.json", f"backup-{manifest.token}.json", "writer.lock"}, others


def kill_syncs(looks: Looks, killer: Killer, kills: int) -> None:
    after = looks.stored()
    while killer.kills < kills:
        looks.disturb()
        before, on_disk = after, looks.on_disk()
        ended = killer.run(partial(update_index, looks.index, []))
        after = looks.stored()
        assert before & on_disk <= after <= before | on_disk
        assert not ended or after == on_disk
    update_index(looks.index, [])
    assert looks.stored() == looks.on_disk()
    check_no_leftovers(looks.index)


def kill_moves(looks: Looks, killer: Killer, kills: int) -> None:
    on_disk = looks.on_disk()
    while killer.kills < kills:
        (name,) = SIGNS.keys() - {Snapshot.open(looks.index).manifest.model.name}
        move = partial(update_index, looks.index, [], model=looks.models[name], reembed=True)
        killer.run(move)
        assert looks.stored() == on_disk
    move()
    assert looks.stored() == on_disk
    check_no_leftovers(looks.index)


def kill_migrations(folder: Path, killer: Killer, kills: int) -> Counter[int]:
    """Returns how often a kill left each format."""

    def content() -> object:
        hits, snapshot = list(Collection.open(folder / "index")), Snapshot.open(folder / "index")
        return hits, snapshot.vectors_at("outfit", np.arange(len(hits))).tolist()

    original, formats = shutil.copytree(FORMAT_1, folder.with_name("format-1")), Counter[int]()
    while killer.kills < kills:
        shutil.copytree(original, folder, copy_function=os.link)
        wanted, version = content(), 1
        while version == 1:
            ended = killer.run(partial(update_index, folder / "index", []))
            assert content() == wanted
            version = json.loads((folder / "index" / "manifest.json").read_bytes())["format"]
            formats[version] += not ended
        assert update_index(folder / "index", []).embedded == 0
        check_no_leftovers(folder / "index")
        shutil.rmtree(folder)
    return formats


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("--kills", type=int, default=1000)
    total, chance = command.parse_args().kills, random.Random(0)
    kills = {kind: round(share * total) for kind, share in SHARES.items()}
    killers = {kind: Killer(chance) for kind in SHARES}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        looks = Looks(root, chance)
        apply.COMMIT_SECONDS = 0
        Parser.load = lambda parser: parser
        Parser.parse_people = lambda parser, picture: looks.parse_people(parser, picture)
        update_index(looks.index, looks.photos, model=looks.models["first"])
        kill_syncs(looks, killers["sync"], kills["sync"])
        kill_moves(looks, killers["move"], kills["move"])
        formats = kill_migrations(root / "collection", killers["migration"], kills["migration"])
    print("Kills:", ", ".join(f"{killer.kills} in a {kind}" for kind, killer in killers.items()))
    print(f"Of those in a migration, {formats[1]} left format 1 and {formats[2]} format 2.")
    print("No committed row was lost, none was wrong, and no file was left over.")


if __name__ == "__main__":
    main()
