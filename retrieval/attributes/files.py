"""FashionAI's CSV files: `ImageName,AttrKey,third`, where the third column differs by file."""

import csv
import io
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from retrieval.attributes.keys import FILE_SUFFIX, VALUES
from retrieval.errors import OutfitError
from retrieval.files import write_output
from retrieval.tables import read_lines


@dataclass(frozen=True)
class Row[Third]:
    line: int
    image: str
    key: str
    third: Third

    @property
    def question(self) -> tuple[str, str]:
        return self.image.replace("\\", "/"), self.key


def read_labels(path: Path) -> list[Row[str]]:
    """One letter a value: y (it is), m (it may be) or n."""

    def letters(cells: list[str], count: int) -> str:
        text = "".join(cells).lower()
        if len(text) != count or text.strip("ymn") or text.count("y") != 1:
            raise ValueError(f"{count} of the letters y, m and n, with exactly one y")
        return text

    return _read(path, letters)


def read_questions(path: Path) -> list[Row[None]]:
    return _read(path, lambda cells, count: None)


def read_submission(path: Path) -> list[Row[list[float]]]:
    def probabilities(cells: list[str], count: int) -> list[float]:
        try:
            values = [float(part.replace(",", ".")) for part in ";".join(cells).split(";")]
        except ValueError:
            values = []
        if len(values) != count or not all(math.isfinite(v) and v >= 0 for v in values):
            raise ValueError(f"{count} probabilities joined by semicolons")
        return values

    return _read(path, probabilities)


def write_rows(
    path: Path, rows: Iterable[tuple[str, str, str]], subject: str = "a FashionAI table"
) -> None:
    text = io.StringIO()
    lines = ((image, key + FILE_SUFFIX, third) for image, key, third in rows)
    csv.writer(text, lineterminator="\n").writerows(lines)
    write_output(path, text.getvalue().encode(), subject)


def photo_of[Third](row: Row[Third], table: Path, root: Path | None = None) -> Path:
    """Images are named from the part's folder, which is one above the table's."""
    name = row.question[0]
    for folder in [root] if root else [table.absolute().parents[1], table.parent]:
        if (folder / name).is_file():
            return folder / name
    raise OutfitError(
        f"{table}, line {row.line}: {name} is not there. Keep Images/ beside the table's folder."
    )


def _key_in(cell: str) -> str | None:
    return key if (key := cell.lower().removesuffix(FILE_SUFFIX)) in VALUES else None


def _read[Third](path: Path, read_third: Callable[[list[str], int], Third]) -> list[Row[Third]]:
    # Semicolons also join probabilities, so the right separator is the one that shows the key.
    _, lines = read_lines(path, lambda cells: len(cells) > 1 and bool(_key_in(cells[1].strip())))
    rows: dict[tuple[str, str], Row[Third]] = {}
    for number, (image, *rest) in lines:
        key = _key_in(rest[0]) if rest else None
        if key is None and not rows and not Path(image).suffix:
            continue  # a title or a header
        place = f"{path}, line {number}"
        if key is None or not image:
            known = ", ".join(name + FILE_SUFFIX for name in VALUES)
            raise OutfitError(f"{place}, should hold an image, then one of: {known}.")
        try:
            row = Row(number, image, key, read_third([c for c in rest[1:] if c], len(VALUES[key])))
        except ValueError as error:
            raise OutfitError(f"{place}: the third column should hold {error}.") from error
        if (earlier := rows.setdefault(row.question, row)) is not row:
            raise OutfitError(
                f"{place}, repeats line {earlier.line} ({image}). Delete one of them."
            )
    if not rows:
        raise OutfitError(f"{path} has no rows of the form ImageName,AttrKey,... Check the file.")
    return list(rows.values())
