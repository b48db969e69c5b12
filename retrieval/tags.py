"""Tags: what a garment is besides its class and colour, and the words for each.

Sleeves, necklines and hems use FashionAI's keys and values. A model gives the tags that its
`Parser.tags` lists, which may be fewer than these.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

TYPE, PATTERN, MATERIAL = "type", "pattern", "material"

TOPS = ("top", "shirt", "sweater", "vest")
OUTERWEAR = ("jacket", "coat")
UPPER_GARMENTS = (*TOPS, *OUTERWEAR, "dress")
LEGWEAR = ("pants", "tights", "shorts")
FOOTWEAR = ("shoes", "boots")
CLOTHES = (*UPPER_GARMENTS, *LEGWEAR, "skirt")


@dataclass(frozen=True)
class Tag:
    key: str
    value: str
    classes: tuple[str, ...]  # that may carry it; a type's own class comes first
    words: tuple[str, ...]  # the first is shown; no word belongs to two tags

    @property
    def word(self) -> str:
        return self.words[0]


# Each entry is a value, then its synonyms. One top may be parsed as a top, a shirt or a sweater,
# so a type also applies to the neighbours of its class.
_TYPES = {
    ("top", "shirt", "sweater", "vest"): (
        "t-shirt, tee, tee shirt", "tank top, tank, camisole, cami, singlet, undershirt",
        "polo, polo shirt", "crop top",
    ),
    ("shirt", "top", "sweater"): ("blouse", "button-up, button-down, dress shirt"),
    ("shirt", "top", "dress"): ("tunic, kurta",),
    ("sweater", "top", "shirt", "jacket"): ("hoodie, hoody", "sweatshirt", "pullover, jumper"),
    ("sweater", "jacket", "coat"): ("cardigan",),
    ("jacket", "coat"): (
        "blazer, suit jacket, suit, sport coat", "biker jacket, moto jacket",
        "bomber jacket, bomber", "puffer, puffer jacket, down jacket",
        "windbreaker, track jacket, rain jacket",
    ),
    ("coat", "jacket"): ("trench coat, trench", "parka", "overcoat", "cape, poncho"),
    ("dress",): (
        "gown, evening dress, evening gown", "wedding dress, bridal gown", "sundress, summer dress",
        "shirt dress", "bodycon dress, bodycon, sheath dress",
    ),
    ("dress", "pants"): ("jumpsuit, overalls, dungarees",),
    ("dress", "shorts"): ("romper, playsuit",),
    ("pants", "tights"): (
        "jeans, denims", "sweatpants, joggers, track pants", "dress pants, slacks, suit trousers",
        "chinos", "cargo pants", "wide-leg pants, wide-leg trousers, palazzo pants",
    ),
    ("tights", "pants"): ("leggings", "stockings, pantyhose"),
    ("skirt",): ("pencil skirt", "pleated skirt", "flared skirt, skater skirt, A-line skirt"),
    ("shoes", "boots"): (
        "sneakers, trainers, sports shoes, running shoes", "heels, high heels, pumps, stilettos",
        "sandals", "flip flops", "flats, ballet flats", "loafers, moccasins",
        "dress shoes, formal shoes, oxfords, brogues", "wedges",
    ),
    ("boots", "shoes"): ("ankle boots, booties", "knee boots, knee-high boots, tall boots"),
    ("bag",): ("backpack, rucksack", "handbag, purse", "clutch", "wallet"),
    ("hat",): (
        "cap, baseball cap", "beanie", "fedora, trilby", "sun hat, straw hat", "beret", "headband",
    ),
    ("glasses",): ("sunglasses, shades", "eyeglasses, spectacles"),
    ("bracelet",): ("watch, wristwatch",),
    ("scarf",): ("tie, necktie", "bow tie"),
}  # fmt: skip
_PATTERNS = {
    (*CLOTHES, "scarf"): (
        "solid, plain", "striped, stripes, stripy", "plaid, checked, checkered, tartan, gingham",
        "floral, flowery, flowered", "spotted, polka dot, dotted, dots",
        "graphic, graphic print, logo, slogan", "animal, animal print", "camouflage, camo",
    ),
}  # fmt: skip
_MATERIALS = {
    CLOTHES: ("denim", "lace", "sequins, sequined, sequinned"),
    (*CLOTHES, *FOOTWEAR, "bag"): ("leather",),
    (*UPPER_GARMENTS, "scarf", "hat"): ("knit, knitted, knitwear", "fur, furry"),
}
# FashionAI's values say little without their key, so here only what follows a value is a word.
_CUTS: dict[str, dict[tuple[str, ...], tuple[str, ...]]] = {
    "sleeve_length": {
        UPPER_GARMENTS: (
            "sleeveless, sleeveless", "short, short-sleeved, short sleeves",
            "long, long-sleeved, long sleeves",
        ),
    },
    "neckline_design": {
        (*TOPS, "dress"): (
            "round, round-neck, crew neck, scoop neck", "V, V-neck", "strapless, strapless",
            "off shoulder, off-shoulder, off the shoulder",
        ),
    },
    "neck_design": {(*TOPS, "dress"): ("turtle, turtleneck, roll neck, polo neck",)},
    "collar_design": {(*TOPS, "dress"): ("shirt, collared, shirt collar",)},
    "skirt_length": {
        ("skirt", "dress"): (
            "short, mini", "knee, knee-length", "midi, midi", "floor, maxi, floor-length",
        ),
    },
    "pant_length": {("pants",): ("cropped, cropped, capri", "full, full-length")},
}  # fmt: skip


def _listed(key: str, table: Mapping[Any, Sequence[str]], first_word: int) -> list[Tag]:
    entries = ((classes, entry.split(", ")) for classes in table for entry in table[classes])
    return [Tag(key, names[0], classes, tuple(names[first_word:])) for classes, names in entries]


TAGS: dict[tuple[str, str], Tag] = {
    (tag.key, tag.value): tag
    for tags in (
        _listed(TYPE, _TYPES, 0),
        _listed(PATTERN, _PATTERNS, 0),
        _listed(MATERIAL, _MATERIALS, 0),
        *(_listed(key, table, 1) for key, table in _CUTS.items()),
    )
    for tag in tags
}


def tag_word(key: str, value: str) -> str:
    """The word to show, such as long-sleeved for the sleeve length `long`."""
    return TAGS[key, value].word if (key, value) in TAGS else value
