"""`outfit demo` and `outfit app`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from retrieval.cli.console import TerminalProgress
from retrieval.cli.options import DEFAULT_INDEX, IndexFolder, Port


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
