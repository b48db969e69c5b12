"""The whole `outfit index` command against its peers, and the time that a search takes.

    python -m benchmarks.speed PHOTOS

Peers are timed without start-up, decoding included, in float32, on the faster of torch and
ONNX Runtime. CLIP B/32 has random weights, which do not change its speed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from benchmarks.commands import outfit
from retrieval.evaluation.timm_space import TimmSpace
from retrieval.parallel import batched, map_in_order
from retrieval.photos.reader import Picture, read_picture
from retrieval.photos.walk import walk_photos
from retrieval.runtime import open_session

_WARM_QUERIES = """
import sys, time, statistics
from retrieval import Collection
looks, times = Collection.open(sys.argv[1]), []
for photo in sys.argv[2:]:
    started = time.perf_counter()
    looks.search(photo)
    times.append(time.perf_counter() - started)
print(f"warm query by photo: {1000 * statistics.median(times):.1f} ms")
"""


def rate(embed: Callable[[list[Picture]], object], photos: list[str]) -> float:
    def work(batch: list[str]) -> object:
        return embed([read_picture(photo, 224) for photo in batch])

    work(photos[:2])
    started = time.perf_counter()
    list(map_in_order(work, batched(photos, 16)))
    return len(photos) / (time.perf_counter() - started)


def peer_rate(name: str, photos: list[str], scratch: Path) -> float:
    peer, graph = TimmSpace(name, pretrained=False), scratch / f"{name}.onnx"
    torch.onnx.export(peer.network, (torch.zeros(16, 3, 224, 224),), graph, verbose=False)
    session = open_session(graph)

    def on_runtime(pictures: list[Picture]) -> object:
        pixels = np.resize(peer.standardised(pictures).numpy(), (16, 3, 224, 224))
        return session.run(None, {session.get_inputs()[0].name: pixels})

    rates = rate(peer.embed, photos), rate(on_runtime, photos)
    print(f"{name}: torch {rates[0]:.1f}, ONNX Runtime {rates[1]:.1f} photos/s", flush=True)
    return max(rates)


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("photos", type=Path)
    command.add_argument("--for-best", type=int, default=400, help="how many photos `best` gets")
    arguments = command.parse_args()
    photos = [file.path for file in walk_photos(arguments.photos)]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        outfit("parse", photos[0], "--model", "best", "--out", scratch)  # fetches the tower
        for model, peer, count, sample in (
            ("fast", "vit_base_patch32_clip_224", len(photos), 128),
            ("best", "vit_base_patch16_siglip_224", arguments.for_best, 32),
        ):
            theirs = peer_rate(peer, photos[:sample], scratch)
            chosen = [arguments.photos] if count >= len(photos) else photos[:count]
            seconds, peak = outfit("index", *chosen, "--model", model, "--index", scratch / model)
            ours = min(count, len(photos)) / seconds
            print(f"index with {model}: {ours:.1f} photos/s, {ours / theirs:.2f}x, {peak:.0f} MB")
        index = ["--index", scratch / "fast"]
        for title, words in {
            "--help": ["--help"],
            "cold search": ["search", photos[0], *index],
            "sync with no change": ["index", *index],
        }.items():
            print(f"{title}: {np.median([outfit(*words)[0] for _ in range(5)]):.2f} s", flush=True)
        warm = [sys.executable, "-c", _WARM_QUERIES, os.fspath(scratch / "fast"), *photos[:100]]
        subprocess.run(warm, check=True)


if __name__ == "__main__":
    main()
