"""From photos that share a product to pairs of views of one garment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from retrieval.parsing.colors import SHADE_WEIGHTS
from retrieval.parsing.describing import describe
from retrieval.parsing.look.features import Blocks, garment_features
from retrieval.parsing.outfit import Garment
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import PhotoSource, read_picture
from retrieval.tags import FOOTWEAR, LEGWEAR, UPPER_GARMENTS
from retrieval.taxonomy import MERGED_INTO

_OTHER_COLOR = 24.0  # in CIELAB: past this, two photos show two colourways of the product
_FAMILIES = {
    name: family[0] for family in (UPPER_GARMENTS, (*LEGWEAR, "skirt"), FOOTWEAR) for name in family
}


@dataclass(frozen=True, eq=False)
class PooledGarment:
    garment: Garment | None  # None: all that the photo shows
    share: float  # of its photo's garments, by area
    worn: bool
    features: Blocks  # each of one row, without the first axis

    @property
    def family(self) -> str | None:
        if self.garment is None:
            return None
        name = MERGED_INTO.get(self.garment.name, self.garment.name)
        return _FAMILIES.get(name, name)


Pair = tuple[PooledGarment, PooledGarment]  # the worn one first, if only one is


def pool_garments(parser: Parser, photo: PhotoSource) -> list[PooledGarment]:
    """Those of the most prominent person, the largest first. Never empty."""
    (seen,) = parser.find_people(read_picture(photo, parser.short_side), most=1)
    outfit = describe(seen, parser.labels)
    blocks, area = garment_features(outfit, seen), sum(g.area for g in outfit.garments)
    return [
        PooledGarment(
            garment,
            garment.area / area if garment else 1,
            outfit.worn,
            {name: block[row].astype(np.float16) for name, block in blocks.items()},
        )
        for row, garment in enumerate(outfit.garments or [None])
    ]


def stacked(garments: Sequence[PooledGarment]) -> Blocks:
    return {name: np.stack([g.features[name] for g in garments]) for name in garments[0].features}


def product_pairs(photos: Sequence[list[PooledGarment]]) -> list[Pair]:
    """For each two photos of a product in one colour, the garment that they have in common.

    Those between a worn photo and a product shot come first.
    """
    photos = sorted(photos, key=lambda garments: not garments[0].worn)
    pairs = [max(product(*two), key=_plausibility) for two in combinations(photos, 2)]
    return sorted(filter(_one_colorway, pairs), key=lambda pair: pair[0].worn == pair[1].worn)


def _plausibility(pair: Pair) -> tuple[bool, float]:
    first, second = pair
    return first.family == second.family, first.share * second.share


def _one_colorway(pair: Pair) -> bool:
    """Either's main colour is among the other's. Else tuning would learn to ignore colour."""
    first, second = (pooled.garment for pooled in pair)
    if not (first and second):
        return True
    return any(
        math.hypot(*SHADE_WEIGHTS * np.subtract(one.colors[0].lab, color.lab)) < _OTHER_COLOR
        for one, other in ((first, second), (second, first))
        for color in other.colors
    )
