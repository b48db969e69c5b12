"""A real server process on loopback, and a browser page that may talk to nothing else."""

from contextlib import contextmanager
from urllib.parse import urlsplit

from retrieval.testing import servers
from retrieval.testing.servers import listening, until

__all__ = ["listening", "served", "until", "visiting"]


@contextmanager
def served(*arguments, **options):
    with servers.served(*arguments, **options) as address:
        port = urlsplit(address).port
        assert not listening(port, "127.0.0.2"), "it listens on more than its own address"
        yield address


@contextmanager
def visiting(browser, address, **options):
    context = browser.new_context(**{"viewport": {"width": 1440, "height": 1000}} | options)
    context.set_default_timeout(30_000)
    faults = []
    context.route(
        lambda url: urlsplit(url).hostname not in ("127.0.0.1", None),
        lambda route: faults.append(route.request.url) or route.abort(),
    )
    page = context.new_page()
    page.on("pageerror", faults.append)
    try:
        page.goto(address)
        yield page
        assert not page.get_by_test_id("stException").count()
        assert not faults
    finally:
        context.close()
