"""`outfit export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from retrieval.cli.console import plain
from retrieval.cli.options import DEFAULT_INDEX, IndexFolder
from retrieval.progress import counted


class Level(StrEnum):
    photos = "photos"
    people = "people"
    garments = "garments"


def export(
    out: Annotated[Path, Option(metavar="FILE", help="The .parquet or .csv file to write.")],
    index: IndexFolder = DEFAULT_INDEX,
    level: Annotated[Level, Option(help="What a row is.")] = Level.photos,
    space: Annotated[
        str | None,
        Option(help="Whose vectors to write.", show_default="outfit; for garments, look"),
    ] = None,
) -> None:
    """Write a row for each photo, person or garment, with its tags and your own columns.

    Example: outfit export --level garments --out garments.csv
    """
    from retrieval import Collection

    rows = Collection.open(index).export(out, space, level.value)
    print(plain(f"Wrote {counted(rows, 'photo' if level is Level.photos else 'row')} to {out}."))
