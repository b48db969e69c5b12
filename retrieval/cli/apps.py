"""`outfit demo`, `app`, `annotate` and `serve`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from retrieval.cli.console import TerminalProgress, plain
from retrieval.cli.options import DEFAULT_INDEX, IndexFolder, Model, Port
from retrieval.errors import needs_extra


def demo(
    photos: Annotated[Path | None, Option(metavar="DIR", help="Your own photos instead.")] = None,
    index: Annotated[
        Path | None, Option(metavar="DIR", help="By default a folder of its own under data/.")
    ] = None,
    port: Port = None,
) -> None:
    """Index sample photos and open the app.

    It downloads the Clothing Co-Parsing photos into data/, or draws figures if it cannot.

    Example: outfit demo --photos ~/Pictures/looks
    """
    from retrieval.ui.demo import prepare_demo
    from retrieval.ui.launch import launch

    launch("search_app.py", [prepare_demo(Path("data"), photos, index, TerminalProgress())], port)


def app(index: IndexFolder = DEFAULT_INDEX, port: Port = None) -> None:
    """Open the app in a browser. It is reachable from this computer only.

    Example: outfit app --index looks-index
    """
    from retrieval.ui.launch import launch

    launch("search_app.py", [index], port)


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
    from retrieval.files import write_atomically
    from retrieval.ui.launch import launch

    bench, items = open_workbench(photos, out, labels, model)
    if export:
        write_atomically(export, export_project(bench))
        return print(plain(f"Wrote {export}."))
    queue_of(bench, items, TerminalProgress())
    launch("annotate_app.py", [photos, out, labels or "", model], port)


def serve(
    index: IndexFolder = DEFAULT_INDEX,
    host: Annotated[str, Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8000,
    token: Annotated[
        str | None, Option(envvar="OUTFIT_TOKEN", help="Clients send it as a bearer token.")
    ] = None,
) -> None:
    """Serve searches over HTTP, read-only.

    Example: outfit serve --port 8000
    """
    with needs_extra("serve"):
        from retrieval.service.server import serve as run

    run(index, host, port, token)
