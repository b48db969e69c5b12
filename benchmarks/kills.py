"""SIGKILL at random moments of a sync, with the index checked after each.

    python -m benchmarks.kills [--kills 200]

The writer commits after every photo, so that most kills fall among its writes.
"""

import argparse
import os
import random
import signal
import tempfile
import time
from pathlib import Path

import numpy as np

from retrieval import Collection, Parser
from retrieval.datasets.lookbook import write_lookbook
from retrieval.files import sha256_of
from retrieval.ingest import sync


def disturb(photos: Path, spare: list[bytes], chance: random.Random) -> None:
    for _ in range(6):
        present = sorted(photos.iterdir())
        chosen, fresh = chance.choice(present), photos / f"{chance.getrandbits(40):x}.jpg"
        action = chance.choice(["rename", "replace", "add" if len(present) < 30 else "delete"])
        if action == "rename":
            chosen.rename(fresh)
        elif action == "delete":
            chosen.unlink()
        else:
            (fresh if action == "add" else chosen).write_bytes(chance.choice(spare))


def stored(index: Path, wanted: dict[str, np.ndarray]) -> set[tuple[str, str]]:
    """Paths and hashes, after checking that every row is whole and can be found."""
    looks = Collection.open(index)
    snapshot = looks.view().snapshot
    assert not looks.info()["damaged"]
    hashes = [snapshot.value(position, "sha256") for position in range(len(snapshot))]
    vectors = np.concatenate([part for _, part in snapshot.vectors("outfit")])
    assert np.allclose(vectors, [wanted[digest] for digest in hashes], atol=1e-5)
    everything = np.ones(len(snapshot), bool)
    found, _ = looks.view().vectors("outfit").nearest(vectors[0], 999, everything)
    assert len(found) == len(set(snapshot.paths())) == len(snapshot)
    return set(zip(snapshot.paths(), hashes, strict=True))


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("--kills", type=int, default=200)
    wanted_kills, chance, kills, runs = command.parse_args().kills, random.Random(0), 0, 0
    sync.COMMIT_SECONDS = 0
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        write_lookbook(root, 100)
        photos, index, parser = root / "images", root / "index", Parser()
        spare = [path.read_bytes() for path in sorted(photos.iterdir())]
        vectors = {sha256_of(path): parser.parse(path).vector for path in photos.iterdir()}
        for path in sorted(photos.iterdir())[30:]:
            path.unlink()
        Collection.build(photos, index)
        span = 0.5
        while kills < wanted_kills:
            before = stored(index, vectors)
            disturb(photos, spare, chance)
            on_disk = {(str(path), sha256_of(path)) for path in photos.iterdir()}
            if (writer := os.fork()) == 0:  # no start-up, so every kill falls within the sync
                Collection.build(photos, index)
                os._exit(0)
            time.sleep(chance.uniform(0, span))
            os.kill(writer, signal.SIGKILL)
            status = os.waitpid(writer, 0)[1]
            assert status in (0, signal.SIGKILL)
            kills, runs, span = kills + bool(status), runs + 1, span * (1.03 if status else 0.85)
            assert before & on_disk <= stored(index, vectors) <= before | on_disk
        Collection.build(photos, index)
        assert stored(index, vectors) == on_disk
        files = {path.name for path in index.iterdir()} - {"manifest.json", "writer.lock"}
        assert files == Collection.open(index).view().snapshot.manifest.file_names()
    print(f"{kills} kills in {runs} runs: no committed row lost, none wrong, no file left over")


if __name__ == "__main__":
    main()
