"""Gives an outfit its look vectors, tags and learned colour names."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from retrieval.parsing.forward_pass import ForwardPass
from retrieval.parsing.look.features import garment_features
from retrieval.parsing.look.heads import LookConfig, LookHeads
from retrieval.parsing.look.tagging import Tagger
from retrieval.parsing.outfit import Garment, Outfit
from retrieval.tags import TAGS, UPPER_GARMENTS
from retrieval.taxonomy import MERGED_INTO

_SURE_WITHOUT_GARMENT = 0.6
_MAIN_COLOR_SHARE = 0.5  # below this, a garment has no one colour for the heads to name


class LookModel:
    """Reads only the file's header until a photo is described."""

    def __init__(self, path: Path) -> None:
        self.path, self.config = path, LookConfig.load(path)

    @property
    def tags(self) -> dict[str, tuple[str, ...]]:
        outputs = zip(self.config.outputs, self.config.thresholds, strict=True)
        given = [output for output, threshold in outputs if output in TAGS and threshold <= 1]
        return {key: tuple(value for k, value in given if k == key) for key, _ in given}

    @cached_property
    def heads(self) -> LookHeads:
        return LookHeads.load(self.path)

    def describe(self, outfit: Outfit, parsed: ForwardPass) -> Outfit:
        looks, probabilities = self.heads.apply(garment_features(outfit, parsed))
        if outfit.garments:
            garments = zip(outfit.garments, looks, strict=True)
            outfit = replace(outfit, garments=tuple(replace(g, look=look) for g, look in garments))
        else:
            outfit = replace(outfit, look=looks[0])
        return self._tagged(outfit, probabilities) if self.config.outputs else outfit

    @cached_property
    def _tagger(self) -> Tagger:
        return Tagger(self.config)

    def _tagged(self, outfit: Outfit, probabilities: np.ndarray) -> Outfit:
        tagger = self._tagger
        names = [MERGED_INTO.get(garment.name, garment.name) for garment in outfit.garments]
        if not names:
            tags = tagger.tags(probabilities[0], "")
            return replace(
                outfit, tags=tuple(t for t in tags if t.confidence >= _SURE_WITHOUT_GARMENT)
            )
        if not outfit.worn and len(names) == 1:
            name = tagger.class_of_article(probabilities[0], names[0])
            if name != names[0] and name in outfit.labels:
                outfit, names = _renamed(outfit, name), [name]
        if outfit.worn:
            probabilities = np.array(list(map(tagger.within_class, probabilities, names)))
        main = max(names, key=lambda name: name in UPPER_GARMENTS)
        garments = (
            _recolored(
                replace(garment, tags=tagger.tags(row, name, main=name == main)), tagger.color(row)
            )
            for garment, name, row in zip(outfit.garments, names, probabilities, strict=True)
        )
        return replace(outfit, garments=tuple(garments))


def _recolored(garment: Garment, name: str) -> Garment:
    main, *others = garment.colors
    if main.share < _MAIN_COLOR_SHARE:
        return garment
    return replace(garment, colors=(replace(main, name=name), *others))


def _renamed(outfit: Outfit, name: str) -> Outfit:
    """Its one garment under another class, in the mask too."""
    (garment,), heat = outfit.garments, outfit.heat
    old, new = outfit.labels.index(garment.name), outfit.labels.index(name)
    order = np.arange(len(outfit.labels))
    order[[old, new]] = new, old
    heat = replace(heat, scores=heat.scores[..., order], gate=heat.gate[order])
    return replace(outfit, garments=(replace(garment, name=name),), heat=heat)
