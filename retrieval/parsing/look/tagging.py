"""From the heads' logits to tags, colour names and the class of an article shown alone."""

import numpy as np

from retrieval.parsing.look.heads import COLOR, LookConfig
from retrieval.parsing.outfit import Attribute
from retrieval.tags import PATTERN, TAGS, TYPE
from retrieval.taxonomy import CLASSES

_SURE_OF_CLASS = 0.6
_SURE_OF_PATTERN = 0.5  # except on the main garment: legs and slivers pass for stripes
_OTHER_CLASS = 0.02  # so that a garment unlike all its class's types gets none


def classes_of_type(value: str) -> tuple[str, ...]:
    """Its own class first. A class's name stands for that class's other types."""
    return TAGS[TYPE, value].classes if (TYPE, value) in TAGS else (value,)


class Tagger:
    def __init__(self, config: LookConfig) -> None:
        self._outputs, self._thresholds = config.outputs, np.array(config.thresholds)
        keys = [key for key, _ in config.outputs]
        self._stricter = np.maximum(self._thresholds, _SURE_OF_PATTERN * np.equal(keys, PATTERN))
        self._types = np.flatnonzero(np.equal(keys, TYPE))
        self._colors = np.flatnonzero(np.equal(keys, COLOR))
        self._homes = np.array([classes_of_type(config.outputs[n][1])[0] for n in self._types])
        self._carried = {name: self._carried_by(name) for name in (*CLASSES, "")}
        kinds = [classes_of_type(config.outputs[number][1]) for number in self._types]
        self._fitting = {name: np.array([name in classes for classes in kinds]) for name in CLASSES}

    def within_class(self, probabilities: np.ndarray, name: str) -> np.ndarray:
        """With only this class's types competing."""
        chances = probabilities[self._types] * self._fitting.get(name, False)
        return np.append(chances / (chances.sum() + _OTHER_CLASS), probabilities[len(chances) :])

    def tags(
        self, probabilities: np.ndarray, name: str, *, main: bool = True
    ) -> tuple[Attribute, ...]:
        """Each key's likeliest tag, if it is likely enough. Without a class, only a type."""
        thresholds = self._thresholds if main else self._stricter
        held = np.flatnonzero((probabilities >= thresholds) & self._carried.get(name, False))
        rising = sorted(held, key=lambda number: probabilities[number])
        likeliest = {self._outputs[number][0]: number for number in rising}
        return tuple(
            Attribute(*self._outputs[number], float(probabilities[number]))
            for number in sorted(likeliest.values())
        )

    def color(self, probabilities: np.ndarray) -> str:
        return self._outputs[int(self._colors[probabilities[self._colors].argmax()])][1]

    def class_of_article(self, probabilities: np.ndarray, name: str) -> str:
        """The parsed class, unless its type rules that out, as of a watch taken for a bag."""
        chances = probabilities[self._types]
        home = str(self._homes[chances.argmax()])
        against = chances[~self._fitting[name]].sum() if name in self._fitting else 0
        return home if against > _SURE_OF_CLASS and home in CLASSES else name

    def _carried_by(self, name: str) -> np.ndarray:
        tags = (TAGS.get(output) for output in self._outputs)
        return np.array(
            [bool(tag and (name in tag.classes if name else tag.key == TYPE)) for tag in tags]
        )
