"""The vectors that `outfit compare` scores: computed and cached, derived, or a user's own."""

import hashlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.optimize import minimize
from scipy.special import expit

from retrieval.catalogue.matching import single_rows
from retrieval.datasets import Dataset, Example
from retrieval.datasets.examples import StoredPhoto
from retrieval.errors import OutfitError
from retrieval.evaluation.spaces import HIDDEN_LAYER, LazySpace, space_named
from retrieval.files import cache_folder, replacing
from retrieval.models.spaces import unit
from retrieval.parallel import map_in_order
from retrieval.photos.reader import read_picture
from retrieval.progress import Progress
from retrieval.taxonomy import OUTFIT_CLASSES

OUTFIT_ONLY = ("siglip-zero-shot", "siglip-probe")  # their values are the twelve garments' chances
_PROMPTS = ("a photo of a person wearing {}.", "street style outfit with {}.", "{}")
_PLURALS = ("boots", "pants", "shorts", "tights")
_PROBE_PENALTY = 0.1  # by cross-validation over CCP's train and val
_BATCH = 4


@dataclass(frozen=True)
class Embedded:
    vectors: np.ndarray
    photos_per_second: float | None  # decoding included, as measured when they were computed


def title_of(name: str) -> str:
    """Without the folders above it, since a report gets shared."""
    path = name.removesuffix(HIDDEN_LAYER)
    return Path(path).resolve().name + name.removeprefix(path) if os.path.exists(path) else name


def embed_photos(
    name: str, photos: Sequence[StoredPhoto], progress: Progress, ids: Sequence[str] = ()
) -> Embedded:
    """`ids` name those photos that are no files."""
    if name.lower().endswith(".parquet"):
        keys = [str(photo) if isinstance(photo, Path) else ids[n] for n, photo in enumerate(photos)]
        return Embedded(_own_vectors(Path(name), keys), None)
    embedded = _cached(space_named(name), photos, name, progress)
    # Getting at the hidden layer takes a second pass, which is no measure of its speed.
    return replace(embedded, photos_per_second=None) if name.endswith(HIDDEN_LAYER) else embedded


def embed(
    name: str, examples: Sequence[Example], probe_data: Dataset, progress: Progress
) -> Embedded:
    if name not in OUTFIT_ONLY:
        return embed_photos(name, [e.photo for e in examples], progress, [e.id for e in examples])
    siglip = embed("siglip", examples, probe_data, progress)
    if name == "siglip-zero-shot":
        return replace(siglip, vectors=_zero_shot(siglip.vectors))
    training = probe_data.required_split("train")
    if {e.photo for e in training} & {e.photo for e in examples}:
        raise OutfitError(
            "The probe would be scored on its training photos. Use --split test or val."
        )
    outfits = np.array([probe_data.outfit(example) for example in training])
    probe = _fit_probe(embed("siglip", training, probe_data, progress).vectors, outfits)
    return replace(siglip, vectors=unit(probe(siglip.vectors)))


def _cached(
    lazy: LazySpace, photos: Sequence[StoredPhoto], name: str, progress: Progress
) -> Embedded:
    digest = hashlib.sha256(lazy.key.encode())
    for photo in photos:
        digest.update(photo if isinstance(photo, bytes) else Path(photo).read_bytes())
    path = cache_folder("embeddings") / f"{digest.hexdigest()[:32]}.npz"
    if not path.exists():
        space = lazy.open()

        def embed_batch(batch: Sequence[StoredPhoto]) -> np.ndarray:
            return space.embed([read_picture(photo, space.short_side) for photo in batch])

        embed_batch([photos[0]])  # the first call is slow, and not typical
        started = time.perf_counter()
        rows = (row for part in map_in_order(embed_batch, batched(photos, _BATCH)) for row in part)
        vectors = np.array(list(progress.track(rows, f"Embedding with {name}", len(photos))))
        with replacing(path, durable=False) as file:
            np.savez(file, vectors=vectors, rate=len(photos) / (time.perf_counter() - started))
    with np.load(path) as stored:
        return Embedded(stored["vectors"], float(stored["rate"]))


def _zero_shot(vectors: np.ndarray) -> np.ndarray:
    """Each garment's likeness is standardised over the photos: the raw ones are not comparable."""
    from retrieval.models.text import embed_texts

    garments = [name if name in _PLURALS else f"a {name}" for name in OUTFIT_CLASSES]
    texts = embed_texts([prompt.format(garment) for garment in garments for prompt in _PROMPTS])
    likeness = vectors @ unit(texts.reshape(len(garments), len(_PROMPTS), -1).mean(axis=1)).T
    likeness -= likeness.mean(axis=1, keepdims=True)
    return unit(expit(2 * (likeness - likeness.mean(axis=0)) / (likeness.std(axis=0) + 1e-9) - 1))


def _fit_probe(vectors: np.ndarray, outfits: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Logistic regression for each of the twelve garments."""
    mean, spread = vectors.mean(axis=0), np.sqrt(vectors.var(axis=0).sum())

    def inputs(rows: np.ndarray) -> np.ndarray:
        return np.hstack([(rows - mean) / spread, np.full((len(rows), 1), 3)])

    x, shape = inputs(vectors), (vectors.shape[1] + 1, outfits.shape[1])

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logits = x @ flat.reshape(shape)
        value = (np.logaddexp(0, logits) - outfits * logits).sum() + _PROBE_PENALTY * flat @ flat
        return value, (x.T @ (expit(logits) - outfits)).ravel() + 2 * _PROBE_PENALTY * flat

    weights = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B").x.reshape(shape)
    return lambda rows: np.asarray(expit(inputs(rows) @ weights))


def _own_vectors(path: Path, names: list[str]) -> np.ndarray:
    """Used as they are, without scaling to unit length."""
    try:
        table = pq.read_table(path)
        table = table.rename_columns([name.strip().lower() for name in table.column_names])
        keys = table["path" if "path" in table.column_names else "id"].to_pylist()
        links = single_rows(names, list(map(str, keys)))
        if missing := [name for name, row in zip(names, links, strict=True) if row < 0]:
            raise OutfitError(
                f"{path} lacks a single vector for {len(missing)} of the photos, such as "
                f"{missing[0]}. Give each photo of the split exactly one row."
            )
        vectors = np.array(table["vector"].take(links).to_pylist(), np.float32)
    except (OSError, KeyError, ValueError, TypeError, pa.ArrowException) as error:
        raise OutfitError(
            f"{path} cannot be read as vectors ({error}). It needs a column `path` or `id`, and a "
            "column `vector` of equally long lists of numbers."
        ) from error
    if vectors.ndim != 2 or not np.isfinite(vectors).all():
        raise OutfitError(f"{path} has vectors that are empty or not finite. Compute them again.")
    return vectors
