"""From `outfit annotate`'s arguments to the photos to work through."""

from functools import cache
from pathlib import Path

from retrieval.annotation.exchange import import_project, read_project
from retrieval.annotation.workbench import Item, Workbench
from retrieval.datasets.folders import read_labels
from retrieval.errors import OutfitError
from retrieval.parsing.parser import Parser
from retrieval.progress import Progress

_queues: dict[Workbench, list[Item]] = {}


@cache
def open_workbench(
    photos: Path, out: Path, labels: Path | None, model: str
) -> tuple[Workbench, list[Item]]:
    """`photos` is a folder, a photo, or js-segment-annotator's JSON file."""
    if not photos.exists():
        raise OutfitError(f"{photos} does not exist. Name a folder of photos.")
    if photos.suffix.lower() != ".json":
        bench = Workbench(out, read_labels(labels) if labels else None, Parser(model))
        return bench, bench.items([photos])
    if labels:
        raise OutfitError(f"{photos} brings its own labels. Leave out --labels.")
    project = read_project(photos)
    bench = Workbench(out, project.labels, Parser(model))
    return bench, import_project(project, bench)


def queue_of(bench: Workbench, items: list[Item], progress: Progress) -> list[Item]:
    """Ordered once, before the page opens, and shared by every tab."""
    if bench not in _queues:
        _queues[bench] = bench.queue(items, progress)
    return _queues[bench]
