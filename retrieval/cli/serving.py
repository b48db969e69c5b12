"""`outfit serve`."""

from typing import Annotated

from typer import Option

from retrieval.cli.options import DEFAULT_INDEX, IndexFolder
from retrieval.errors import needs_extra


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
