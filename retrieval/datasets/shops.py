"""Shop photos: tables with a split column, and pairs of worn photos and product shots."""

from pathlib import Path

from retrieval.errors import OutfitError
from retrieval.tables import read_table


def read_split(table: Path, split: str) -> list[dict[str, str]]:
    read = read_table(table)
    lines = zip(*map(read.cells, read.columns), strict=True)
    rows = [dict(zip(read.columns, cells, strict=True)) for cells in lines]
    if not (rows := [row for row in rows if split in (row.get("split"), "all")]):
        raise OutfitError(f"{table} has no split called '{split}'. Choose val, test or all.")
    return rows


def read_pairs(folder: Path, split: str) -> tuple[list[Path], list[Path]]:
    """The worn photos, and the product shot of each."""
    names = [f"{row['id']}.jpg" for row in read_split(folder / "splits.csv", split)]
    worn, products = ([folder / kind / name for name in names] for kind in ("worn", "product"))
    return worn, products
