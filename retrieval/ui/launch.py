"""Starting a Streamlit page on loopback, with usage statistics off."""

import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Sequence
from pathlib import Path

from retrieval.errors import OutfitError

_LOOPBACK = "127.0.0.1"
_USUAL_PORT = 8501


def launch(script: str, arguments: Sequence[object], port: int | None) -> None:
    """Run until interrupted. Flags outrank whatever the user's Streamlit settings say."""
    from streamlit.web.cli import main

    port = free_port(port)
    threading.Thread(target=announce, args=[port], daemon=True).start()
    flags = {
        "server.address": _LOOPBACK,
        "server.port": port,
        "server.headless": "true",  # or the first start would stop to ask for an email address
        "server.fileWatcherType": "none",
        "browser.gatherUsageStats": "false",
        "logger.hideWelcomeMessage": "true",
    }
    command = [
        "run",
        str(Path(__file__).with_name(script)),
        *(f"--{k}={v}" for k, v in flags.items()),
    ]
    main([*command, "--", *map(str, arguments)], prog_name="streamlit")


def free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else range(_USUAL_PORT, _USUAL_PORT + 100):
        try:
            socket.create_server((_LOOPBACK, port)).close()
        except OSError:
            continue
        return port
    raise OutfitError(f"Port {wanted or _USUAL_PORT} cannot be used. Choose another with --port.")


def announce(port: int) -> None:
    while True:
        with socket.socket() as probe:
            if probe.connect_ex((_LOOPBACK, port)) == 0:
                break
        time.sleep(0.1)
    address = f"http://{_LOOPBACK}:{port}"
    print(f"The app is at {address} (Ctrl-C stops it)", flush=True)
    if sys.stdout.isatty():
        webbrowser.open(address)
