"""Everyday words for garments and colours, as in "red coat" or "Grey Trousers"."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from retrieval.errors import OutfitError
from retrieval.parsing.colors import COLOR_NAMES
from retrieval.taxonomy import MERGED_INTO, NOT_WORN

_GARMENT_WORDS = {
    "bag": "handbag clutch backpack tote satchel", "boots": "bootie wellies",
    "coat": "overcoat trench trenchcoat raincoat parka", "dress": "gown frock sundress",
    "glasses": "shades spectacles eyeglasses", "gloves": "mittens", "hat": "cap beanie beret",
    "pants": "trousers slacks chinos joggers sweatpants denims", "scarf": "scarves shawl necktie",
    "shoes": "trainers footwear", "skirt": "miniskirt", "sweater": "pullover knit hoody",
    "tights": "pantyhose", "top": "tee teeshirt tank tanktop camisole", "vest": "waistcoat gilet",
}  # fmt: skip
_COLOR_WORDS = {
    "grey": "gray silver charcoal", "white": "ivory offwhite", "beige": "cream tan camel nude sand",
    "brown": "chocolate", "burgundy": "maroon wine darkred", "pink": "rose magenta fuchsia",
    "yellow": "gold mustard", "olive": "khaki olivegreen", "teal": "turquoise aqua",
    "navy": "navyblue darkblue", "blue": "lightblue skyblue", "purple": "violet lilac lavender",
    "red": "scarlet crimson", "green": "darkgreen lightgreen", "orange": "rust",
}  # fmt: skip
# Whoever asks for blue expects navy too, though not the other way round.
_ALSO_MEANS = {"blue": ("navy",), "red": ("burgundy",), "green": ("olive", "teal")}


@dataclass(frozen=True)
class Term:
    garment: str | None  # None: any garment
    colors: tuple[str, ...] = ()  # empty: any colour


def _squeezed(words: str) -> str:
    return re.sub(r"[\s_-]+", "", words.casefold())


def _spellings(word: str) -> set[str]:
    word = _squeezed(word)
    return {word, f"{word}s", f"{word}es", word.removesuffix("s"), word.removesuffix("es")}


_COLORS = {name: name for name in COLOR_NAMES} | {
    word: name for name, words in _COLOR_WORDS.items() for word in words.split()
}


class Vocabulary:
    """The words for one model's classes. A class's own name wins over any synonym."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.garments = [name for name in labels[1:] if name not in NOT_WORN]
        everyday = {word: name for name, words in _GARMENT_WORDS.items() for word in words.split()}
        self._known = {
            w: name for w, name in (MERGED_INTO | everyday).items() if name in self.garments
        }
        self._known |= {name: name for name in self.garments}
        self._garments = {s: name for word, name in self._known.items() for s in _spellings(word)}
        self._garments |= {_squeezed(name): name for name in self.garments}

    def term(self, text: str) -> Term:
        """A garment, a colour, or a colour and then a garment."""
        words = text.split()
        for cut in range(min(len(words), 2) + 1):
            color, garment = _squeezed("".join(words[:cut])), _squeezed("".join(words[cut:]))
            if (
                words
                and (not color or color in _COLORS)
                and (not garment or garment in self._garments)
            ):
                name = _COLORS.get(color)
                return Term(
                    self._garments.get(garment), (name, *_ALSO_MEANS.get(name, ())) if name else ()
                )
        raise OutfitError(self._complaint(text))

    def garment(self, text: str) -> str:
        if (term := self.term(text)).garment is None or term.colors:
            raise OutfitError(f"'{text}' should be one garment without a colour, such as jacket.")
        return term.garment

    def _complaint(self, text: str) -> str:
        for word in text.casefold().split():
            if _squeezed(word) not in self._garments and word not in _COLORS:
                near = difflib.get_close_matches(word, [*self._known, *_COLORS], 3, cutoff=0.3)
                return (
                    f"'{word}' is not a known garment or colour. "
                    f"The nearest are: {', '.join(near or self.garments)}."
                )
        return (
            f"'{text}' should be one garment with at most one colour before it, such as red coat."
        )
