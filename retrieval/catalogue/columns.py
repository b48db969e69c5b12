"""What shops call the columns that mean something to us."""

import re
from collections.abc import Iterable

# Stored beside the user's columns, and never shown.
PHOTO_NAMES = "__key__"  # the names of a variant's photos, one a line, the main one first
STYLE = "__style__"  # the product's id, shared by its colourways
COLORWAY = "__colorway__"  # set where a product has several, each with its own photos
AVAILABLE = "__available__"
INTERNAL = (PHOTO_NAMES, STYLE, COLORWAY, AVAILABLE)

# Each in order of preference.
TITLE = ("title", "name", "producttitle", "productname", "productdisplayname", "displayname")
PRICE = ("price", "variantprice", "retailprice", "sellingprice", "regularprice", "saleprice")
KIND = (
    "articletype", "producttype", "type", "subcategory", "category", "categories",
    "productcategory", "googleproductcategory",
)  # fmt: skip
COLOR = (
    "color", "colour", "colorway", "colourway", "colorname", "colourname", "basecolor",
    "basecolour", "colors", "colours", "farbe", "couleur", "colore", "cor", "kleur", "kolor",
    "färg", "farve", "farge", "väri", "barva", "renk", "цвет", "颜色", "色", "カラー", "색상",
    "shade", "wash", "print", "pattern",
)  # fmt: skip
STOCK = (
    "instock", "isinstock", "available", "availability", "stock", "qty", "quantity", "inventory",
    "variantinventoryqty", "inventoryquantity",
)  # fmt: skip
VARIANT_ID = ("sku", "variantsku", "id", "productid")


def simplified(name: str) -> str:
    """`Image Src`, `image_src` and `imageSrc` are one name."""
    return re.sub(r"[\W_]+", "", name.casefold().removeprefix("g:"))


def all_named(names: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """Those of `names` that are wanted, the most wanted first."""
    known = {simplified(name): name for name in reversed(list(names))}
    return [known[name] for name in map(simplified, wanted) if name in known]


def first_named(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    return next(iter(all_named(names, wanted)), None)
