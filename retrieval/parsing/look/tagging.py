"""From the heads' logits to tags, colour names and the class of an article shown alone."""

from collections.abc import Sequence

import numpy as np

from retrieval.parsing.look.heads import COLOR, LookConfig
from retrieval.parsing.outfit import Attribute
from retrieval.tags import TAGS, TYPE
from retrieval.taxonomy import CLASSES

_SURE_OF_CLASS = 0.6


def classes_of_type(value: str) -> tuple[str, ...]:
    """Its own class first. A class's name stands for that class's other types."""
    return TAGS[TYPE, value].classes if (TYPE, value) in TAGS else (value,)


class Tagger:
    def __init__(self, config: LookConfig) -> None:
        self._outputs, self._thresholds = config.outputs, np.array(config.thresholds)
        keys = [key for key, _ in config.outputs]
        self._starts, self._sizes = np.unique([keys.index(key) for key in keys], return_counts=True)
        self.types = np.flatnonzero(np.equal(keys, TYPE))
        self._colors = np.flatnonzero(np.equal(keys, COLOR))
        self._homes = np.array([classes_of_type(config.outputs[n][1])[0] for n in self.types])
        # By class: which outputs it may carry, and which take part in its softmax.
        self._carried = {name: self._carried_by(name) for name in (*CLASSES, "")}
        self._possible = {
            name: np.array(
                [key != TYPE or name in classes_of_type(value) for key, value in self._outputs]
            )
            for name in CLASSES
        }

    def probabilities(self, logits: np.ndarray, names: Sequence[str], worn: bool) -> np.ndarray:
        """A softmax over each key. What is worn keeps to its class's types."""
        odds = np.exp(logits - self._of_key(np.maximum, logits), dtype=np.float64)
        for row, name in zip(odds, names, strict=True) if worn else ():
            row *= self._possible.get(name, True)
        return np.asarray(odds / (self._of_key(np.add, odds) + 1e-300))

    def tags(self, probabilities: np.ndarray, name: str) -> tuple[Attribute, ...]:
        """Each key's likeliest tag, if it is likely enough. Without a class, only a type."""
        held = np.flatnonzero((probabilities >= self._thresholds) & self._carried.get(name, False))
        rising = sorted(held, key=lambda number: probabilities[number])
        likeliest = {self._outputs[number][0]: number for number in rising}
        return tuple(
            Attribute(*self._outputs[number], float(probabilities[number]))
            for number in sorted(likeliest.values())
        )

    def color(self, probabilities: np.ndarray) -> str:
        return self._outputs[self._colors[probabilities[self._colors].argmax()]][1]

    def class_of_article(self, probabilities: np.ndarray, name: str) -> str:
        """The parsed class, unless its type rules that out, as of a watch taken for a bag."""
        chances = probabilities[self.types]
        home = str(self._homes[chances.argmax()])
        against = chances[~self._possible[name][self.types]].sum() if name in self._possible else 0
        return home if against > _SURE_OF_CLASS and home in CLASSES else name

    def _carried_by(self, name: str) -> np.ndarray:
        tags = (TAGS.get(output) for output in self._outputs)
        return np.array(
            [bool(tag and (name in tag.classes if name else tag.key == TYPE)) for tag in tags]
        )

    def _of_key(self, reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        """For each output, the reduction over the outputs of its key."""
        return np.repeat(reduction.reduceat(values, self._starts, axis=1), self._sizes, axis=1)
