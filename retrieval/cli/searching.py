"""`outfit search`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from retrieval.cli.console import plain, print_json, print_table, say
from retrieval.cli.options import DEFAULT_INDEX, AsJson, IndexFolder, Tower
from retrieval.cli.search_options import with_options_of

if TYPE_CHECKING:
    from retrieval import Hit, Hits

_WITHOUT_A_PHOTO = ("wearing", "without", "outfit", "where", "text")


@with_options_of("search")
def search(
    photos: Annotated[
        list[Path] | None, Argument(help="One photo, or several as a mood board.")
    ] = None,
    index: IndexFolder = DEFAULT_INDEX,
    k: Annotated[int, Option("-k", min=1, help="How many hits.")] = 10,
    *,
    each: Annotated[bool, Option("--each", help="One search for each photo.")] = False,
    tower: Tower = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Find the nearest outfits.

    Example: outfit search me.jpg --with "red coat" --without hat --where "price<80"
    """
    if not (photos or any(options[name] for name in _WITHOUT_A_PHOTO)):
        raise BadParameter("Give a photo, or one of --with, --without, --where and --text.")
    if each and not photos:
        raise BadParameter("--each makes one search for each photo. Give the photos.")
    from retrieval import Collection

    collection = Collection.open(index)
    if not (each and photos):
        hits = collection.search(photos, k, **options)
        return print_json([hit.as_json() for hit in hits]) if as_json else _print_hits(hits)
    results = list(zip(photos, collection.search_each(photos, k, **options), strict=True))
    if as_json:
        return print_json(
            [{"photo": p, "hits": [h.as_json() for h in hits]} for p, hits in results]
        )
    for photo, hits in results:
        print(plain(photo))
        _print_hits(hits)


def _print_hits(hits: "Hits") -> None:
    if not hits:
        return say("No photo matches. Try fewer filters.")
    header = ["distance", "photo", "garments", "against the query" * any(map(_why, hits))]
    print_table(
        header, ((f"{h.distance:.3f}", _shown_path(h), h.description, _why(h)) for h in hits)
    )


def _shown_path(hit: "Hit") -> str:
    inside = hit.path.is_relative_to(Path.cwd())
    copies = f" (+{len(hit.copies)} of the same)" if hit.copies else ""
    return f"{os.path.relpath(hit.path) if inside else hit.path}{copies}"


def _why(hit: "Hit") -> str:
    parts = {"shared": hit.shared, "missing": hit.missing, "extra": hit.extra}
    return "; ".join(f"{title} {', '.join(names)}" for title, names in parts.items() if names)
