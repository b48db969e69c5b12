"""The 25 classes of the shipped models, and the other names that they go by."""

import colorsys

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

# Classes of CCP and Fashionista v0.2, and what other data sets call them.
_MERGED = {
    "background": ("null", "bg", "bk"),
    "bag": ("purse", "wallet"),
    "coat": ("cape",),
    "dress": ("romper", "bodysuit"),
    "glasses": ("sunglasses",),
    "jacket": ("blazer", "suit"),
    "pants": ("jeans",),
    "scarf": ("tie",),
    "shirt": ("blouse",),
    "shoes": ("clogs", "flats", "heels", "loafers", "pumps", "sandals", "sneakers", "wedges",
              "shoe", "footwear"),
    "socks": ("sock",),
    "gloves": ("glove",),
    "hat": ("headwear",),
    "sweater": ("cardigan", "jumper", "sweatshirt", "hoodie"),
    "tights": ("leggings", "stockings"),
    "top": ("t-shirt", "polo", "undershirt"),
    "bracelet": ("watch",),
}  # fmt: skip
MERGED_INTO = {name: name for name in CLASSES} | {
    name: merged for merged, names in _MERGED.items() for name in names
}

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
