"""Opening, searching and growing large indexes.

    python -m benchmarks.scale build REAL LARGE [--photos 1000000]
    python -m benchmarks.scale search LARGE QUERIES
    python -m benchmarks.scale sync LARGE [--files 100000]

`build` repeats the rows of the index REAL with perturbed vectors (retrieval/testing/synthetic.py),
and goes on where it was stopped. QUERIES is a folder of photos from another source.
"""

import argparse
import os
import resource
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from unittest.mock import patch

import faiss
import numpy as np

from benchmarks.commands import outfit, row
from retrieval import Collection
from retrieval.datasets.lookbook import write_lookbook
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.vectors import VectorSearch
from retrieval.testing.synthetic import fill, true_nearest

FILTERS = [[], ["pants"], ["coat"], ["black coat", "boots"], ["red dress", "hat"]]
SHARES = [0.45, 0.1, 0.01, 0.0001]
QUERIES = 100


@dataclass
class Run:
    """One kind of call, with what it asked of the vector search and got."""

    title: str
    space: str
    seconds: list[float] = field(default_factory=list)
    queries: list[np.ndarray] = field(default_factory=list)
    filters: list[np.ndarray] = field(default_factory=list)
    found: list[np.ndarray] = field(default_factory=list)

    @contextmanager
    def recording(self) -> Iterator[None]:
        real = VectorSearch.nearest

        def nearest(search: VectorSearch, query: np.ndarray, k: int, allowed: np.ndarray) -> object:
            positions, distances = real(search, query, k, allowed)
            self.queries.append(query)
            self.filters.append(allowed)
            self.found.append(positions[:10])
            return positions, distances

        with patch.object(VectorSearch, "nearest", nearest):
            yield


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def timed(title: str, space: str, calls: list[Callable[[], object]]) -> Run:
    """Each call is made twice. The first round reads what a served index has long read."""
    run = Run(title, space)
    with run.recording():
        run.seconds.append(seconds(calls[0]))
        for call in calls[1:]:
            call()
    run.seconds += map(seconds, calls)
    return run


def build(real: Path, large: Path, photos: int) -> None:
    took = seconds(lambda: fill(Collection.open(real), large, photos))
    snapshot = Snapshot.open(large)
    size = sum(file.size for file in snapshot.manifest.files()) / photos
    row(f"Writing {photos:,} photos with {len(snapshot.garments):,} garments", f"{took:.0f} s")
    row("Peak memory, and disk", f"{peak_megabytes():.0f} MB; {size:,.0f} bytes a photo")


def search(large: Path, queries: Path) -> None:
    """Whole calls of `Collection`, with the photo already parsed."""
    parsed = map(Collection.open(large).analyse, sorted(queries.iterdir())[:QUERIES])
    asked = [analysis for analysis in parsed if analysis.outfit.garments]
    row(
        "Opening, and the first search",
        f"{seconds(lambda: Collection.open(large).search(asked[0])):.2f} s",
    )
    looks, runs = Collection.open(large), []
    for words in FILTERS:
        calls = [partial(looks.search, query, wearing=words) for query in asked]
        runs.append(timed(f"Search with {' and '.join(words) or 'no filter'}", "outfit", calls))
    row("Peak memory, searching outfits", f"{peak_megabytes():.0f} MB")
    runs.append(timed("`shop`", "look", [partial(looks.shop, query) for query in asked]))
    calls = [partial(looks.search, query, match="look") for query in asked[:30]]
    runs.append(timed("`--match look`", "look", calls))
    row("Peak memory, with looks", f"{peak_megabytes():.0f} MB")
    snapshot = Snapshot.open(large)
    vectors, outfits = VectorSearch(snapshot, "outfit"), [query.outfit.vector for query in asked]
    for share in SHARES:
        allowed = np.random.default_rng(0).random(len(snapshot.people)) < share
        calls = [lambda q=q, a=allowed: vectors.nearest(q, 10, a) for q in outfits]
        runs.append(timed("Neighbours under a random filter", "outfit", calls))
    report(snapshot, runs)
    flat = faiss.IndexFlatL2(snapshot.spaces["outfit"].dims)
    for _, part in snapshot.vectors("outfit"):
        flat.add(part)
    times = [seconds(partial(flat.search, query[None], 10)) for query in outfits[:10]]
    row("Flat Faiss, neighbours only", f"{1000 * np.median(times):.1f} ms")


def report(snapshot: Snapshot, runs: list[Run]) -> None:
    """Recall@10 is that of every vector search that a call made, against brute force."""
    by_space, truths = defaultdict(list), {}
    for run in runs:
        by_space[run.space].append(run)
    for space, some in by_space.items():
        queries = np.array([query for run in some for query in run.queries])
        filters = [allowed for run in some for allowed in run.filters]
        truths[space] = iter(true_nearest(snapshot, space, queries, filters))
    for run in runs:
        pairs = [(found, next(truths[run.space])) for found in run.found]
        hits = [np.isin(true[true >= 0], found) for found, true in pairs]
        recall = np.concatenate(hits).mean() if any(map(len, hits)) else 1.0
        first, *later = 1000 * np.array(run.seconds)
        share = np.mean([allowed.mean() for allowed in run.filters[:20]])
        row(
            f"{run.title} ({share:.2%} of rows)",
            f"{np.median(later):.1f} ms, recall {recall:.3f}",
            f"first {first:.0f} ms",
        )


def sync(large: Path, files: int) -> None:
    with tempfile.TemporaryDirectory(dir=large.parent) as name:
        scratch = Path(name)
        write_lookbook(scratch, 100)
        copy = shutil.copytree(large, scratch / "index", copy_function=os.link)
        before = set(copy.glob("*.faiss"))
        took, peak = outfit("index", scratch / "images", "--index", copy)
        kept = "kept" if before == set(copy.glob("*.faiss")) else "written again"
        row("Adding 100 photos", f"{took:.1f} s, {peak:.0f} MB", f"Faiss files {kept}")
        unchanged_files(scratch / "images" / "look-0000.jpg", scratch, files)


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
    photos = looks.add(folder).photos
    took, peak = outfit("index", "--index", looks.folder)
    row(f"A sync of {photos:,} unchanged files", f"{took:.2f} s, {peak:.0f} MB")


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    steps = command.add_subparsers(required=True)
    for step, folders, counts in (
        (build, ["real", "large"], {"--photos": 1_000_000}),
        (search, ["large", "queries"], {}),
        (sync, ["large"], {"--files": 100_000}),
    ):
        arguments = steps.add_parser(step.__name__)
        arguments.set_defaults(step=step)
        for name in folders:
            arguments.add_argument(name, type=Path)
        for name, default in counts.items():
            arguments.add_argument(name, type=int, default=default)
    given = vars(command.parse_args())
    given.pop("step")(**given)


if __name__ == "__main__":
    main()
