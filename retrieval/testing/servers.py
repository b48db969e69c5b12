"""A command's server as a real process on loopback."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def until[Result](condition: Callable[[], Result], seconds: float = 60) -> Result:
    """The first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still false after {seconds} s: {condition}")
        time.sleep(0.05)
    return result


def listening(port: int, host: str = "127.0.0.1") -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


@contextmanager
def served(
    *arguments: object,
    module: str = "retrieval",
    port_option: str = "--port",
    port: int | None = None,
    cwd: Path | None = None,
    python: str | Path = sys.executable,
) -> Iterator[str]:
    """Yields the server's address, on a free port unless one is given, and kills it afterwards."""
    if port is None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = int(free.getsockname()[1])
    command = [python, "-m", module, *map(str, arguments), port_option, str(port)]
    with subprocess.Popen(command, cwd=cwd) as server:
        try:
            until(lambda: server.poll() is not None or listening(port), 120)
            if server.poll() is not None:
                raise subprocess.CalledProcessError(server.returncode, command)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
