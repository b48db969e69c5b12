"""Timing a whole `outfit` command."""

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
    seconds, megabytes = subprocess.check_output([*command, *map(str, arguments)]).split()
    return float(seconds), float(megabytes)
