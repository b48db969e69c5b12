"""`outfit cutout`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from retrieval.cli.console import TerminalProgress, plain, print_json
from retrieval.cli.options import AsJson, Model, Tower


def cutout(
    photos: Annotated[list[Path], Argument(help="Folders or photos.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the PNGs go.")] = Path("cutouts"),
    garment: Annotated[
        list[str] | None, Option(help="Only this garment, such as coat. Left out: all.")
    ] = None,
    trim: Annotated[
        bool, Option("--trim", help="Crop each PNG to its garment. The scale stays the photo's.")
    ] = False,
    model: Model = "fast",
    tower: Tower = None,
    as_json: AsJson = False,
) -> None:
    """Write each garment as a PNG with transparency, at its photo's size.

    Example: outfit cutout looks --out pieces --garment coat --trim
    """
    from retrieval import Parser
    from retrieval.parsing.cutout_files import write_cutouts
    from retrieval.search.vocabulary import Vocabulary

    parser = Parser(model)
    garments = list(map(Vocabulary(parser.labels, {}).garment, garment or ()))
    written = write_cutouts(parser, photos, out, TerminalProgress(), garments=garments, trim=trim)
    if as_json:
        return print_json([vars(entry) for entry in written])
    for entry in written:
        print(plain(entry.cutout))
