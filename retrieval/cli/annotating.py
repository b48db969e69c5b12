"""`outfit annotate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from retrieval.cli.console import TerminalProgress, plain
from retrieval.cli.options import Model, Port


def annotate(
    photos: Annotated[
        Path, Argument(help="A folder of photos, or js-segment-annotator's JSON file.")
    ],
    out: Annotated[
        Path, Option(metavar="DATASET", help="Where images/, masks/ and labels.txt go.")
    ],
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="One class a line, the background first.")
    ] = None,
    model: Model = "fast",
    export: Annotated[
        Path | None, Option(metavar="FILE.zip", help="Export for js-segment-annotator, and stop.")
    ] = None,
    port: Port = None,
) -> None:
    """Correct the model's parse in the browser, and save a training set.

    Example: outfit annotate ~/Pictures/looks --out my-set
    """
    from retrieval import Parser
    from retrieval.annotation.exchange import export_project
    from retrieval.annotation.prelabelling import most_uncertain_first
    from retrieval.annotation.session import Session, open_set
    from retrieval.files import writing_output
    from retrieval.ui.annotator import serve

    parser = Parser(model)
    annotations, items = open_set(photos, out, labels, parser)
    if export:
        with writing_output(export, f"the export of {out.resolve()}") as file:
            export_project(annotations, file)
        return print(plain(f"Wrote {export}."))
    items = most_uncertain_first(items, annotations, parser, TerminalProgress())
    serve(Session(annotations, items, parser), port)
