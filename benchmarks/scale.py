"""Opening, searching and growing large indexes.

    python -m benchmarks.scale INDEX QUERIES SCRATCH [--rows 10000,100000,1000000]

INDEX is a real one. Its rows are repeated with perturbed vectors and their real garment fields
(see synthetic.py). QUERIES is a folder of photos from another source.
"""

import argparse
import multiprocessing
import os
import re
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import faiss
import numpy as np

from benchmarks.commands import outfit
from retrieval import Collection
from retrieval.datasets.lookbook import write_lookbook
from retrieval.search.query import Analysis
from retrieval.testing.synthetic import fill, true_nearest

FILTERS = [[], ["pants"], ["coat"], ["black coat", "boots"], ["red skirt"], ["red dress", "hat"]]
SHARES = [0.5, 0.1, 0.01, 0.001, 0.0001]
QUERIES = 100


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def apart(work: Callable[..., None], *arguments: object) -> None:
    """In a fresh process, so that its peak memory is its own."""
    child = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
    child.start()
    child.join()


def build(real: Path, folder: Path, count: int) -> None:
    built = seconds(lambda: fill(Collection.open(real), folder, count))
    size = Collection.open(folder).info()["bytes"] / count
    print(
        f"{count:,} rows: built in {built:.0f} s and {peak_megabytes():.0f} MB, "
        f"{size:.0f} bytes a row",
        flush=True,
    )


def serve(folder: Path, queries: np.ndarray, photo: str) -> None:
    """Whole `Collection.search` calls, with the photo already parsed."""
    started = time.perf_counter()
    looks = Collection.open(folder)
    view = looks.view()
    view.vectors("outfit").nearest(queries[0], 10, view.allowed((), (), ()))
    print(f"  open and first neighbours: {time.perf_counter() - started:.2f} s")
    known = looks.analyse(photo)
    asked = [Analysis(known.picture, replace(known.outfit, vector=q)) for q in queries]
    found = {}
    for words in FILTERS:
        times = [seconds(lambda q=q, w=words: looks.search(q, wearing=w)) for q in asked]
        allowed = view.allowed(tuple(map(view.vocabulary.term, words)), (), ())
        found[" + ".join(words) or "no filter"] = (allowed, times)
    print(f"  peak memory while serving: {peak_megabytes():.0f} MB")
    for share in SHARES:
        allowed = np.random.default_rng(0).random(len(looks)) < share
        search = view.vectors("outfit")
        times = [seconds(lambda q=q, a=allowed, s=search: s.nearest(q, 10, a)) for q in queries]
        found[f"a random {share}, neighbours only"] = (allowed, times)
    for title, (allowed, times) in found.items():
        if allowed.sum() >= 10:
            truth = true_nearest(view.snapshot, queries, allowed)
            ours = (view.vectors("outfit").nearest(query, 10, allowed)[0] for query in queries)
            recall = np.mean(
                [np.isin(true, hits).mean() for hits, true in zip(ours, truth, strict=True)]
            )
            median, first = 1000 * np.median(times), 1000 * times[0]
            print(
                f"  {title} ({allowed.mean():.3%}): {median:.1f} ms, "
                f"first {first:.0f}, recall {recall:.3f}"
            )
    flat = faiss.IndexFlatL2(queries.shape[1])
    for _, vectors in view.snapshot.vectors("outfit"):
        flat.add(vectors)
    times = [seconds(lambda q=q: flat.search(q[None], 10)) for q in queries[:20]]
    print(
        f"  flat Faiss: {1000 * np.median(times):.1f} ms; info: {looks.info()['spaces']['outfit']}",
        flush=True,
    )


def unchanged_files(photo: Path, scratch: Path, count: int) -> None:
    """Hard links to a few photos, so that they are indexed as copies, without embedding."""
    folder = scratch / "links"
    for number in range(count):
        if number % 1000 == 0:
            (inner := folder / str(number)).mkdir(parents=True)
            shutil.copyfile(photo, original := inner / "first.jpg")
        else:
            os.link(original, inner / f"{number}.jpg")
    looks = Collection.build(folder / "0" / "first.jpg", scratch / "links-index")
    report = looks.add(folder)
    took, peak = outfit("index", "--index", looks.folder)
    print(f"sync of {report.photos:,} unchanged files: {took:.2f} s, {peak:.0f} MB")


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("index", type=Path)
    command.add_argument("queries", type=Path)
    command.add_argument("scratch", type=Path)
    command.add_argument("--rows", default="10000,100000,1000000")
    command.add_argument("--files", type=int, default=100_000)
    arguments = command.parse_args()
    real, scratch = Collection.open(arguments.index), arguments.scratch / "scale"
    shutil.rmtree(scratch, ignore_errors=True)
    photos = sorted(arguments.queries.iterdir())[:QUERIES]
    queries = np.stack([real.analyse(photo).outfit.vector for photo in photos])
    write_lookbook(scratch / "added", 100)
    for count in map(int, arguments.rows.split(",")):
        folder = scratch / f"rows-{count}"
        apart(build, arguments.index, folder, count)
        photo = str(scratch / "added" / "images" / "look-0000.jpg")
        apart(serve, folder, queries, photo)
        before = list(folder.glob("*.faiss"))
        took, peak = outfit("index", scratch / "added" / "images", "--index", folder)
        print(
            f"  adding 100 photos: {took:.1f} s, {peak:.0f} MB, "
            f"Faiss file kept: {before == list(folder.glob('*.faiss'))}"
        )
    unchanged_files(scratch / "added" / "images" / "look-0000.jpg", scratch, arguments.files)


if __name__ == "__main__":
    main()
