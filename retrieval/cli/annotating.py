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
    from retrieval.annotation.exchange import export_project
    from retrieval.annotation.session import open_workbench, queue_of
    from retrieval.files import write_output
    from retrieval.ui.launch import launch

    bench, items = open_workbench(photos, out, labels, model)
    if export:
        write_output(export, export_project(bench), f"the export of {out.resolve()}")
        return print(plain(f"Wrote {export}."))
    queue_of(bench, items, TerminalProgress())
    launch("annotate_app.py", [photos, out, labels or "", model], port)
