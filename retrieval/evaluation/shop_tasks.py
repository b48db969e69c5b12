"""The measures of look vectors, tags and colour names. A photo left out counts as a miss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retrieval.datasets.shops import read_pairs, read_split
from retrieval.errors import OutfitError
from retrieval.evaluation.shop_engines import Engine, Gallery

_SHOWN = 5
_SHOP_WORDS = {
    "jeans": "Jeans", "heels": "Heels", "sandals": "Sandals", "flip flops": "Flip Flops",
    "sneakers": "Sports Shoes", "watch": "Watches", "sunglasses": "Sunglasses",
    "backpack": "Backpacks", "handbag": "Handbags", "wallet": "Wallets", "belt": "Belts",
    "cap": "Caps", "tie": "Ties", "socks": "Socks",
}  # fmt: skip
_PATTERNS = ("floral", "spotted", "graphic", "plaid", "striped")
_SLEEVES = {"none": "sleeveless", "short": "short-sleeved", "long": "long-sleeved"}
# The labels' colours, and which of our names count as each.
COLOR_LABELS = {
    "black": ("black",), "white": ("white",), "gray": ("grey",), "brown": ("brown", "beige"),
    "red": ("red", "burgundy"), "yellow": ("yellow",), "green": ("green", "olive", "teal"),
    "blue": ("blue", "navy"), "purple": ("purple",), "cyan": (),
}  # fmt: skip


@dataclass(frozen=True)
class Trial:
    """One query, a photo or a word, with its first hits for a report to show."""

    query: Path | str
    score: float  # from 0 to 1
    hits: tuple[Path, ...] = ()
    right: tuple[bool, ...] = ()  # for each hit


Results = dict[str, list[Trial]]  # by task; a task's figure is the mean score of its trials


def score_folder(folder: Path, split: str, engine: Engine, *, words: bool = True) -> Results:
    """The tasks that a folder's layout supports. Without `words`, only queries by photo."""
    if not (tasks := tasks_of(folder)):
        raise OutfitError(f"{folder} holds no shop task. See data/README.md for their layouts.")
    return tasks(folder.resolve(), split, engine, words)


def tasks_of(folder: Path) -> Callable[[Path, str, Engine, bool], Results] | None:
    if (folder / "worn").is_dir() and (folder / "product").is_dir():
        return _pairs
    if (labels := folder / "labels.csv").is_file():
        header = labels.read_text("utf-8").partition("\n")[0]
        return _articles if "articleType" in header else _patterns if "plaid" in header else None
    return _views if any(folder.glob("images/**/*_back.jpg")) else None


def _pairs(folder: Path, split: str, engine: Engine, _: bool) -> Results:
    worn, products = read_pairs(folder, split)
    with engine(products) as gallery:
        return {"Exact product": _first_is(worn, gallery.products(worn, _SHOWN), products)}


def _views(folder: Path, _split: str, engine: Engine, _: bool) -> Results:
    backs = sorted(folder.glob("images/**/*_back.jpg"))
    fronts = [path.with_name(path.name.replace("_back", "_main")) for path in backs]
    with engine(sorted(folder.glob("images/**/*_main.jpg"))) as gallery:
        return {"Other view": _first_is(backs, gallery.similar(backs, _SHOWN), fronts)}


def _articles(folder: Path, split: str, engine: Engine, words: bool) -> Results:
    kinds = {path: row["articleType"] for path, row in _labelled(folder, split).items()}

    def precision(query: Path | str, hits: Sequence[Path], kind: str, depth: int) -> Trial:
        hits = [hit for hit in hits if hit != query][:depth]
        right = tuple(kinds[hit] == kind for hit in hits)
        return Trial(query, sum(right) / depth, tuple(hits), right)

    with engine(list(kinds)) as gallery:
        found = zip(kinds.items(), gallery.similar(list(kinds), 6), strict=True)
        results = {"More like this": [precision(q, hits, kind, 5) for (q, kind), hits in found]}
        if words:
            results["Shop words"] = [
                precision(word, gallery.with_word(word), kind, 10)
                for word, kind in _SHOP_WORDS.items()
            ]
    return results


def _patterns(folder: Path, split: str, engine: Engine, words: bool) -> Results:
    if not words:
        return {}
    rows = _labelled(folder, split)
    with engine(list(rows)) as gallery:
        patterns = [_average_precision(word, gallery, rows) for word in _PATTERNS]
        named = gallery.upper_garments()
    colors = [
        Trial(path, any(name in named.get(path, ()) for name in COLOR_LABELS[label]))
        for path, row in rows.items()
        if (label := one_color(row))
    ]
    sleeves = [
        Trial(word, float(np.mean([word in named.get(path, ()) for path in paths])))
        for length, word in _SLEEVES.items()
        if (paths := [path for path, row in rows.items() if row["sleeves"] == length])
    ]
    return {"Patterns": patterns, "Colour": colors, "Sleeves": sleeves}


def one_color(row: dict[str, str]) -> str | None:
    """The label of a solid garment that has exactly one, unless we have no name for it."""
    labels = [label for label in COLOR_LABELS if row[label] == "yes"]
    usable = row["solid"] == "yes" and len(labels) == 1 and COLOR_LABELS[labels[0]]
    return labels[0] if usable else None


def _labelled(folder: Path, split: str) -> dict[Path, dict[str, str]]:
    rows = read_split(folder / "labels.csv", split)
    return {folder / "images" / f"{row['id']}.jpg": row for row in rows}


def _first_is(queries: list[Path], found: list[list[Path]], wanted: list[Path]) -> list[Trial]:
    return [
        Trial(query, hits[:1] == [own], tuple(hits), tuple(hit == own for hit in hits))
        for query, hits, own in zip(queries, found, wanted, strict=True)
    ]


def _average_precision(word: str, gallery: Gallery, rows: dict[Path, dict[str, str]]) -> Trial:
    """Photos on which the labellers disagreed are left out."""
    hits = [hit for hit in gallery.with_word(word) if rows[hit][word]]
    right = np.array([rows[hit][word] == "yes" for hit in hits], bool)
    precisions = right.cumsum() / np.arange(1, len(hits) + 1)
    true_photos = max(1, sum(row[word] == "yes" for row in rows.values()))
    score = float(precisions[right].sum() / true_photos)
    return Trial(word, score, tuple(hits[:10]), tuple(right[:10].tolist()))
