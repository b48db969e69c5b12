"""`outfit export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from retrieval.cli.console import counted, plain
from retrieval.cli.options import DEFAULT_INDEX, IndexFolder

if TYPE_CHECKING:
    pass


def export(
    out: Annotated[Path, Option(metavar="FILE.parquet", help="The file to write.")],
    index: IndexFolder = DEFAULT_INDEX,
    space: Annotated[str, Option(help="Whose vectors to write.")] = "outfit",
) -> None:
    """Write a row for each photo: path, vector, garments and your own columns.

    Example: outfit export --out looks.parquet
    """
    from retrieval import Collection

    print(plain(f"Wrote {counted(Collection.open(index).export(out, space), 'photo')} to {out}."))
