"""The `outfit` command. Each command imports what it needs when it runs, to start quickly."""

import atexit
import gc
import io
import os
import sys

import typer

from retrieval.cli import (
    annotating,
    apps,
    attributes,
    cutting,
    evaluating,
    exporting,
    indexing,
    look,
    parsing,
    searching,
    serving,
    training,
)
from retrieval.cli.console import say
from retrieval.errors import OutfitError

app = typer.Typer(
    help="Find the photos in a collection that show the same outfit.",
    epilog="Example: outfit index ~/Pictures/looks && outfit search me.jpg",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for command in (
    apps.demo,
    indexing.index,
    searching.search,
    searching.shop,
    searching.duplicates,
    parsing.parse,
    cutting.cutout,
    indexing.info,
    exporting.export,
    apps.app,
    serving.serve,
    annotating.annotate,
    look.tune,
    training.train,
    look.train_look,
    evaluating.evaluate,
    evaluating.compare,
):
    app.command()(command)
app.add_typer(attributes.app, name="attributes")


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # its libraries would print pages about what is left
        gc.freeze()


def main() -> None:
    # Looking for cycles among imported modules, and again on exit, is a quarter of a search.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # Streams already fill the cores; numpy's own threads would only fight them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show
    try:
        app(prog_name="outfit")
    except OutfitError as error:
        say(f"Error: {error.message}")
        sys.exit(1)
    except OSError as error:
        say(f"Error: {error.filename or 'a file'}: {error.strerror}. Check the path and the disk.")
        sys.exit(1)
