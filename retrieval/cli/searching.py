"""`outfit search`, `outfit shop` and `outfit duplicates`."""

import os
import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from retrieval.cli.console import plain, print_json, print_table, say
from retrieval.cli.options import DEFAULT_INDEX, AsJson, IndexFolder, Tower
from retrieval.cli.search_options import with_options_of
from retrieval.progress import counted

if TYPE_CHECKING:
    from retrieval import Collection, Hit, Hits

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
    collection = _opened(index, parses=bool(photos))
    if not (each and photos):
        hits = collection.search(photos, k, **options)
        _say_once(hits.notes)
        return print_json([hit.as_json() for hit in hits]) if as_json else _print_hits(hits)
    results = list(zip(photos, collection.search_each(photos, k, **options), strict=True))
    _say_once(note for _, hits in results for note in hits.notes)
    if as_json:
        return print_json(
            [{"photo": p, "hits": [h.as_json() for h in hits]} for p, hits in results]
        )
    _print_sections((str(photo), hits) for photo, hits in results)


@with_options_of("shop")
def shop(
    photos: Annotated[list[Path], Argument(help="Photos of what someone wears.")],
    index: IndexFolder = DEFAULT_INDEX,
    k: Annotated[int, Option("-k", min=1, help="How many products for each garment.")] = 5,
    *,
    tower: Tower = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Find the products that look most like each garment in a photo.

    Example: outfit shop me.jpg --where "price<80" --min-likeness 0.5
    """
    results = _opened(index, parses=True).shop(photos, k, **options)
    _say_once(results.notes)
    if as_json:
        return print_json([result.as_json() for result in results])
    _print_sections(
        (f"{r.photo}: {r.color} {r.garment}{_bracketed(r.tags)}", r.hits) for r in results
    )


def duplicates(index: IndexFolder = DEFAULT_INDEX, as_json: AsJson = False) -> None:
    """List the photos that are copies of one another, also resized or saved again.

    Each group starts with its largest photo. Nothing is deleted.

    Example: outfit duplicates
    """
    groups = _opened(index).duplicates()
    if as_json:
        return print_json([[hit.as_json() for hit in group] for group in groups])
    for number, group in enumerate(groups):
        print("\n" * bool(number) + "\n".join(plain(_shown_path(hit)) for hit in group))
    spare = counted(sum(len(group) - 1 for group in groups), "spare file")
    say(f"{counted(len(groups), 'group')} of copies, with {spare}." if groups else "No copies.")


def _opened(index: Path, *, parses: bool = False) -> Collection:
    """If it `parses`, the network loads on another core while the rest is imported."""
    from retrieval.storage.stored_models import loading_parser

    with loading_parser(index) if parses else nullcontext() as parser:
        from retrieval import Collection, SearchWarning

        warnings.simplefilter("ignore", SearchWarning)  # the results' notes say the same
        return Collection(index, parser=parser)


def _say_once(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        say(note)


def _print_sections(sections: Iterable[tuple[str, Hits]]) -> None:
    for number, (title, hits) in enumerate(sections):
        print("\n" * bool(number) + plain(title), flush=True)
        _print_hits(hits)


def _print_hits(hits: Hits) -> None:
    """Columns that no hit fills are left out."""
    if not hits:
        return say("No photo matches. Try fewer filters.")
    columns = {
        "distance": [f"{hit.distance:.3f}" for hit in hits],
        "likeness": ["" if hit.likeness is None else f"{hit.likeness:.2f}" for hit in hits],
        "photo": [_shown_path(hit) for hit in hits],
        "product": [", ".join(filter(None, [hit.title, hit.price])) for hit in hits],
        "garments": [_worn(hit) for hit in hits],
        "against the query": [_why(hit) for hit in hits],
    }
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    print_table(list(filled), zip(*filled.values(), strict=True))


def _shown_path(hit: Hit) -> str:
    inside = isinstance(hit.path, Path) and hit.path.is_relative_to(Path.cwd())
    person = f" (person {hit.person})" if hit.person > 1 else ""
    copies = f" (+{len(hit.copies)} of the same)" if hit.copies else ""
    return f"{os.path.relpath(hit.path) if inside else hit.path}{person}{copies}"


def _worn(hit: Hit) -> str:
    if name := hit.garment:
        return f"{hit.colors[name]} {name}{_bracketed(hit.tags[name])}"
    return hit.description or "(none recognised)"


def _bracketed(tags: list[str]) -> str:
    return f" ({', '.join(tags)})" if tags else ""


def _why(hit: Hit) -> str:
    parts = (
        {} if hit.garment else {"shared": hit.shared, "missing": hit.missing, "extra": hit.extra}
    )
    return "; ".join(f"{title} {', '.join(names)}" for title, names in parts.items() if names)
