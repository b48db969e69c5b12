"""`outfit search`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from retrieval.cli.console import print_json, print_table, say
from retrieval.cli.options import DEFAULT_INDEX, AsJson, IndexFolder, Tower

if TYPE_CHECKING:
    from retrieval import Hit

Words = list[str] | None


def search(
    photos: Annotated[
        list[Path] | None, Argument(help="One photo, or several as a mood board.")
    ] = None,
    index: IndexFolder = DEFAULT_INDEX,
    k: Annotated[int, Option("-k", min=1, help="How many hits.")] = 10,
    wearing: Annotated[
        Words, Option("--with", metavar="GARMENT", help='Must show, as in "red coat".')
    ] = None,
    without: Annotated[Words, Option(metavar="GARMENT", help="Must not show.")] = None,
    where: Annotated[
        Words, Option(metavar="CONDITION", help='On your fields, as in "price<80".')
    ] = None,
    add: Annotated[
        Words, Option(metavar="GARMENT", help="This look, but with this garment.")
    ] = None,
    drop: Annotated[
        Words, Option(metavar="GARMENT", help="This look, but without this one.")
    ] = None,
    color_weight: Annotated[
        float,
        Option(
            "--color-weight",
            "--colour-weight",
            min=0,
            max=1,
            help="0: any colours. 1: these colours.",
        ),
    ] = 0,
    garment: Annotated[str | None, Option(help="Rank by the look of this one garment.")] = None,
    text: Annotated[
        str | None, Option(help="Free text; needs `outfit index --also siglip`.")
    ] = None,
    box: Annotated[
        str | None, Option(metavar="L,T,R,B", help="Which person: in pixels, or in shares up to 1.")
    ] = None,
    group_by: Annotated[str | None, Option(metavar="FIELD", help="One hit for each value.")] = None,
    space: Annotated[str | None, Option(help="outfit (the default), vgg-fc7 or siglip.")] = None,
    tower: Tower = None,
    as_json: AsJson = False,
) -> None:
    """Find the nearest outfits.

    Example: outfit search me.jpg --with "red coat" --without hat --where "price<80"
    """
    if not (photos or wearing or without or where or text):
        raise BadParameter("Give a photo, or one of --with, --without, --where and --text.")
    try:
        edges = [float(edge) for edge in box.split(",")] if box else None
    except ValueError:
        raise BadParameter(
            "Write four numbers, as in 120,40,480,900.", param_hint="--box"
        ) from None
    from retrieval import Collection

    hits = Collection.open(index).search(
        photos,
        k,
        wearing=wearing or (),
        without=without or (),
        where=where or (),
        add=add or (),
        drop=drop or (),
        color_weight=color_weight,
        garment=garment,
        text=text,
        box=edges,
        group_by=group_by,
        space=space,
    )
    if as_json:
        print_json([hit.as_json() for hit in hits])
    elif hits:
        header = ["distance", "photo", "garments", "against the query" if photos else ""]
        print_table(
            header, ((f"{h.distance:.3f}", _shown_path(h), h.description, _why(h)) for h in hits)
        )
    else:
        say("No photo matches. Try fewer filters.")


def _shown_path(hit: "Hit") -> str:
    inside = hit.path.is_relative_to(Path.cwd())
    copies = f" (+{len(hit.copies)} of the same)" if hit.copies else ""
    return f"{os.path.relpath(hit.path) if inside else hit.path}{copies}"


def _why(hit: "Hit") -> str:
    parts = {"shared": hit.shared, "missing": hit.missing, "extra": hit.extra}
    return "; ".join(f"{title} {', '.join(names)}" for title, names in parts.items() if names)
