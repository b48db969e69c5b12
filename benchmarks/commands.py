"""Timing a whole `outfit` command, and printing a result."""

import os
import subprocess
import sys

# A child of this process would inherit its peak memory, torch and all.
_MEASURED = """
import os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


def outfit(*arguments: object) -> tuple[float, float]:
    """Seconds and peak megabytes of a whole command."""
    command = [sys.executable, "-c", _MEASURED, sys.executable, "-m", "retrieval"]
    # An installed package has its bytecode, so compiling it is no part of a start.
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    output = subprocess.check_output([*command, *map(str, arguments)], env=settings)
    seconds, megabytes = map(float, output.split())
    return seconds, megabytes


def row(what: str, result: str, against: str = "") -> None:
    print(f"| {what} | {result} | {against} |", flush=True)
