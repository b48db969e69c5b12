"""The 25 classes of the shipped models, and the other names that they go by."""

import colorsys
from collections.abc import Sequence

CLASSES = (
    "background", "skin", "hair", "bag", "belt", "boots", "coat", "dress", "glasses", "gloves",
    "hat", "jacket", "necklace", "pants", "scarf", "shirt", "shoes", "shorts", "skirt", "socks",
    "sweater", "tights", "top", "vest", "bracelet",
)  # fmt: skip

# An outfit is the set of these that a photo shows.
OUTFIT_CLASSES = (
    "boots", "coat", "dress", "jacket", "pants", "shirt", "shorts", "skirt", "sweater", "tights",
    "top", "vest",
)  # fmt: skip

NOT_WORN = ("background", "skin", "hair")
IGNORE = 255  # in a mask: counts in neither loss nor score

# Finer classes of the public data sets, under the class that each is merged into.
_MERGED = {
    "skin": ("face",),
    "bag": ("purse", "wallet"),
    "coat": ("cape",),
    "dress": ("romper", "bodysuit", "jumpsuit"),
    "glasses": ("sunglasses",),
    "jacket": ("blazer", "suit", "outer"),  # ModaNet's outer has coats too, but mostly jackets
    "pants": ("jeans",),
    "scarf": ("tie",),
    "shirt": ("blouse",),
    "shoes": ("clogs", "flats", "heels", "loafers", "pumps", "sandals", "sneakers", "wedges"),
    "hat": ("headband",),
    "sweater": ("cardigan", "jumper", "sweatshirt", "hoodie"),
    "tights": ("leggings", "stockings"),
    "top": ("t-shirt", "polo", "undershirt"),
    "bracelet": ("watch",),
}
# The same thing under another name, as in Refined Fashionista, CFPD, ModaNet and Fashionpedia.
_ALIASES = {
    "null": "background", "bg": "background", "bk": "background", "shoe": "shoes",
    "footwear": "shoes", "sock": "socks", "glove": "gloves", "headwear": "hat",
    "legging": "leggings", "stocking": "stockings", "sunglass": "sunglasses",
    "hat/headband": "hat", "jacket/blazer": "jacket", "pants/jeans": "pants", "scarf/tie": "scarf",
    "shirt/blouse": "shirt", "sweater/cardigan": "sweater", "tights/leggings": "tights",
    "top/t-shirt": "top", "watch/bracelet": "bracelet",
}  # fmt: skip
MERGED_INTO = {name: name for name in CLASSES} | {
    name: merged for merged, names in _MERGED.items() for name in names
}
MERGED_INTO |= {alias: MERGED_INTO[name] for alias, name in _ALIASES.items()}


def map_labels(
    names: Sequence[str], onto: Sequence[str], *, finer: bool = False
) -> list[int | None]:
    """For each of `names`, the number of the label in `onto` that means it, or None.

    Both lists start with the background, whatever they call it. A name goes to the same name, else
    to the same thing under another name, else to the class that it is merged into. With `finer`,
    a name still left goes to the first label of its class, as shoes to sneakers: a guess, which
    will do to start from but not to score with.
    """
    numbered = list(enumerate(onto))[::-1]  # so that the first of several wins
    by_name = {label: number for number, label in numbered}
    by_meaning = {_ALIASES.get(label, label): number for number, label in numbered}
    by_class = {MERGED_INTO.get(label, label): number for number, label in numbered if finer}

    def number_of(name: str) -> int | None:
        merged = MERGED_INTO.get(name, name)
        choices = (
            by_name.get(name),
            by_meaning.get(_ALIASES.get(name, name)),
            by_meaning.get(merged),
            by_class.get(merged),
        )
        return next((number for number in choices if number is not None), None)

    return [0, *map(number_of, names[1:])]


_COLORS = {
    "background": "000000", "skin": "f4c7a1", "hair": "7a4a21", "bag": "ff8c1a", "belt": "ffe119",
    "boots": "8e2043", "coat": "0f8b8d", "dress": "e6194b", "glasses": "9ef0ff", "gloves": "b5b35c",
    "hat": "bfef45", "jacket": "3cb44b", "necklace": "fff3a8", "pants": "4363d8", "scarf": "f032e6",
    "shirt": "42d4f4", "shoes": "911eb4", "shorts": "25317e", "skirt": "ff87b7", "socks": "aaffc3",
    "sweater": "c99700", "tights": "8d99ae", "top": "c9a7ff", "vest": "1e5c2e",
    "bracelet": "ff6f59",
}  # fmt: skip


def palette(labels: tuple[str, ...]) -> list[tuple[int, ...]]:
    """An RGB colour to draw each label in. A known class has the same one in every model."""
    return [
        tuple(bytes.fromhex(_COLORS[name if number else "background"]))
        if name in _COLORS or not number
        else tuple(round(255 * c) for c in colorsys.hsv_to_rgb(number * 0.618 % 1, 0.65, 0.9))
        for number, name in enumerate(labels)
    ]
