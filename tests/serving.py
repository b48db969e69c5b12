"""A real server process on loopback, and a browser page that may talk to nothing else."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def listening(port, host="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


@contextmanager
def served(*arguments, module="retrieval", port_option="--port", cwd=None, python=sys.executable):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [python, "-m", module, *map(str, arguments), port_option, str(port)]
    with subprocess.Popen(command, cwd=cwd) as server:
        try:
            until(lambda: server.poll() is not None or listening(port))
            assert server.poll() is None
            assert not listening(port, "127.0.0.2"), "it listens on more than its own address"
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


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
