"""`outfit tune`: look vectors fitted to one shop's photos."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from retrieval.errors import OutfitError
from retrieval.parsing.look.heads import LookHeads
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import PhotoSource
from retrieval.photos.skipping import map_readable
from retrieval.progress import Progress
from retrieval.search.results import Hit
from retrieval.tuning.contrastive import contrastive_correction
from retrieval.tuning.folders import check_unused, copy_model
from retrieval.tuning.metric import calibrate, instance_weights, nearest_distances
from retrieval.tuning.pairs import Pair, PooledGarment, pool_garments, product_pairs, stacked
from retrieval.tuning.reduction import Reduction

FEWEST_PRODUCTS, MOST_PRODUCTS, MOST_PHOTOS = 20, 3000, 4  # the last, of each product
_ONE_HELD_OUT_IN = 5
_FEWEST_TO_CALIBRATE = 100

Thumbnail = Callable[[str], bytes | None]  # by a photo's id; all that is kept of one from the web


@dataclass(frozen=True)
class TuningReport:
    products: int  # learned from
    pairs: int
    held_out: int  # products
    before: float  # the share of those whose one photo finds their other first
    after: float
    out: Path


def tune(
    parser: Parser, photos: Iterable[Hit], thumbnail: Thumbnail, out: Path, progress: Progress
) -> TuningReport:
    """Learn from each product's photos, and write a copy of the model into `out`."""
    if not parser.looks:
        raise OutfitError(
            "The index's model gives no look vectors to tune. "
            "Run `outfit index --model fast --reembed` first."
        )
    check_unused(out)
    products = _paired(parser, _by_product(photos, thumbnail), progress)
    held_out = [pairs[0] for pairs in products[::_ONE_HELD_OUT_IN]]
    learned = [pairs for n, pairs in enumerate(products) if n % _ONE_HELD_OUT_IN]
    heads = _tuned(parser.looks.heads, learned)
    before, after = (_looks(h, held_out) for h in (parser.looks.heads, heads))
    if len(held_out) >= _FEWEST_TO_CALIBRATE:
        heads = heads.configured(calibration=calibrate(*after))
    copy_model(parser, heads, out)
    shipped, tuned = (float(np.less(*nearest_distances(*two)).mean()) for two in (before, after))
    return TuningReport(len(learned), sum(map(len, learned)), len(held_out), shipped, tuned, out)


def _by_product(hits: Iterable[Hit], thumbnail: Thumbnail) -> dict[PhotoSource, str]:
    """Photos and their products, which are shuffled in the same way at every run."""
    photos = defaultdict(list)
    for hit in hits:
        if hit.product is not None:
            photos[hit.product].append(hit)
    several = [product for product in photos if len(photos[product]) > 1]
    several.sort(key=lambda product: hashlib.sha256(product.encode()).digest())
    _check_enough(len(several), "have two or more photos in the index")
    return {
        source: product
        for product in several[:MOST_PRODUCTS]
        for hit in photos[product][:MOST_PHOTOS]
        if (source := hit.path if isinstance(hit.path, Path) else thumbnail(hit.id))
    }


def _paired(parser: Parser, owners: dict[PhotoSource, str], progress: Progress) -> list[list[Pair]]:
    pooled: dict[str, list[list[PooledGarment]]] = defaultdict(list)
    for product, garments in map_readable(
        lambda photo: (owners[photo], pool_garments(parser, photo)), owners, "Parsing", progress
    ):
        pooled[product].append(garments)
    products = list(filter(None, map(product_pairs, pooled.values())))
    _check_enough(len(products), "have two readable photos in one colour")
    return products


def _check_enough(products: int, that: str) -> None:
    if products < FEWEST_PRODUCTS:
        raise OutfitError(
            f"Tuning needs {FEWEST_PRODUCTS} products that {that}; there are {products}. Index "
            "more photos, with a table (--metadata, --product) that ties them together."
        )


def _tuned(heads: LookHeads, products: list[list[Pair]]) -> LookHeads:
    blocks = stacked([pair[side] for side in (0, 1) for pairs in products for pair in pairs])
    groups = np.repeat(np.arange(len(products)), list(map(len, products)))
    reduction, weights = Reduction.fit(blocks), instance_weights(blocks)
    projected = heads.projected(blocks)
    centre, fixed = projected.mean(axis=0), heads.apply(blocks)[0][:, projected.shape[1] :]
    parts = reduction.apply(blocks, weights), projected - centre, fixed
    features, projected, fixed = (part.reshape(2, len(groups), -1) for part in parts)
    steps = round(len(groups) ** 0.5)  # few pairs are soon learned by heart
    correction = contrastive_correction(features, projected, fixed, groups, steps)
    matrix, offset = reduction.folded(correction, weights)
    return replace(
        heads, projection=heads.projection + matrix, offset=heads.offset - centre + offset
    )


def _looks(heads: LookHeads, pairs: list[Pair]) -> list[np.ndarray]:
    return [heads.apply(stacked(side))[0] for side in zip(*pairs, strict=True)]
