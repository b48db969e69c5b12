"""`outfit serve`."""

import csv
from typing import Annotated

from typer import Option

from retrieval.cli.console import say
from retrieval.cli.options import DEFAULT_INDEX, IndexFolder
from retrieval.errors import needs_extra


def serve(
    index: IndexFolder = DEFAULT_INDEX,
    fields: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="The only fields of your table that clients can see or use."),
    ] = None,
    origins: Annotated[
        list[str] | None,
        Option(
            "--origins", metavar="URL,URL", help="Sites whose pages may call the service (CORS)."
        ),
    ] = None,
    host: Annotated[str, Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8000,
    token: Annotated[
        str | None, Option(envvar="OUTFIT_TOKEN", help="Clients send it as a bearer token.")
    ] = None,
) -> None:
    """Serve searches over HTTP, read-only.

    Example: outfit serve --fields title,price --port 8000
    """
    with needs_extra("serve"):
        from retrieval.service.server import serve as run

    if not fields:
        say("No field of your table is served. Name those that clients may see with --fields.")
    run(index, host, port, token, _names(fields), _names(origins))


def _names(lists: list[str] | None) -> list[str]:
    """A name that holds a comma is quoted, as in CSV."""
    rows = csv.reader(lists or [], skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]
