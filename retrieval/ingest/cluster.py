"""The embedder on Ray Data. Workers read or download the photos; the driver alone commits."""

import logging
import os
import pickle
import sys
import tempfile
from collections.abc import Generator, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np
import ray
import ray.data

from retrieval.errors import OutfitError
from retrieval.ingest.embedder import Embedder, EmbeddingJob, Result
from retrieval.photos.addresses import is_address
from retrieval.photos.walk import PhotoFile

_PHOTOS_A_TASK = 32


class Worker:
    """The model arrives by value, so workers need no access to the index."""

    def __init__(self, job: EmbeddingJob, model_files: dict[str, bytes]) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="outfit-model-")
        home = Path(self._folder.name)
        for name, content in model_files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_bytes(content)
        attributes = home / kept.name if isinstance(kept := job.attributes, Path) else kept
        self._embedder = Embedder(replace(job, model=home / job.model.name, attributes=attributes))

    def __call__(self, tasks: dict[str, np.ndarray]) -> dict[str, list[bytes]]:
        results = []
        for task in tasks["item"]:
            files: list[PhotoFile] = pickle.loads(task)
            local = [file.path for file in files if not is_address(file.path)]
            if unseen := [path for path in local if not os.path.isdir(os.path.dirname(path))]:
                raise OutfitError(f"a worker cannot see {unseen[0]}; mount it on every node")
            results.append(pickle.dumps(list(self._embedder.stream(files, streams=1))))
        return {"item": results}


def embed_on_ray(job: EmbeddingJob, files: list[PhotoFile], address: str) -> Generator[Result]:
    """A task whose worker dies is run again elsewhere, and yields its results once."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ours = not ray.is_initialized()
    try:
        with redirect_stdout(sys.stderr):
            if ours:
                _connect(address)
            yield from _embedded(job, files)
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise OutfitError(
            f"Ray at {address} failed: {str(error).strip().splitlines()[-1]}. What was committed "
            "is safe. Check the cluster with `ray status`, then run the command again."
        ) from error
    finally:
        if ours:
            ray.shutdown()


def _connect(address: str) -> None:
    if address == "local":
        ray.init("local", include_dashboard=False, logging_level=logging.ERROR)
    else:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)


def _embedded(job: EmbeddingJob, files: list[PhotoFile]) -> Iterator[Result]:
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    model_files = {
        path.relative_to(folder.parent).as_posix(): path.read_bytes()
        for folder in (job.model, job.attributes)
        if isinstance(folder, Path)
        for path in folder.rglob("*")
        if path.is_file()
    }
    unit = "GPU" if job.device == "cuda" else "CPU"
    if not (capacity := int(ray.cluster_resources().get(unit, 0))):
        raise OutfitError(
            f"The Ray cluster has no {unit}. Add a node with one, or change --device."
        )
    tasks = [pickle.dumps(part) for part in batched(files, _PHOTOS_A_TASK)]
    workers = min(capacity, len(tasks))
    job = replace(job, connections=max(1, job.connections // workers))  # a host sees them all
    results = ray.data.from_items(tasks, override_num_blocks=len(tasks)).map_batches(
        Worker,
        fn_constructor_args=(job, model_files),
        batch_size=1,
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers),
        num_cpus=1,
        num_gpus=int(unit == "GPU"),
    )
    for row in results.iter_rows():
        yield from pickle.loads(row["item"])
