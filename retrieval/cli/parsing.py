"""`outfit parse`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from retrieval.cli.console import TerminalProgress, plain, print_json
from retrieval.cli.options import AsJson, Model, Tower


def parse(
    photos: Annotated[list[Path], Argument(help="Folders or photos.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the masks and labels.txt go.")],
    model: Model = "fast",
    crf: Annotated[bool, Option("--crf", help="Draw the masks to the photos' edges.")] = False,
    tower: Tower = None,
    as_json: AsJson = False,
) -> None:
    """Write each photo's mask of everyone in it, a palette PNG of class numbers.

    Example: outfit parse me.jpg --out masks --crf
    """
    from retrieval import Parser
    from retrieval.parsing.mask_files import write_masks

    written = write_masks(Parser(model), photos, out, TerminalProgress(), crf=crf)
    if as_json:
        return print_json([entry.to_json() for entry in written])
    for entry in written:
        people = (
            ", ".join(f"{color} {name}" for name, color in person.colors.items())
            for person in entry.people
        )
        print(plain(f"{entry.mask}: {'; '.join(filter(None, people)) or 'nothing wearable'}"))
