"""The terminal: results on standard output, everything else on standard error."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from retrieval.files import printable
from retrieval.progress import Meter, Progress, Task

_LOG_SECONDS = 15


def plain(text: object) -> str:
    """Text that cannot steer the terminal, whatever a file name or a table cell holds."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], printable(text))


def say(message: object) -> None:
    print(plain(message), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=1, default=str, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned and never wrapped or cut, so that paths can be copied."""
    lines = [list(map(plain, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


class TerminalProgress(Progress):
    """A bar on a terminal; a line now and then in a log."""

    def note(self, message: str) -> None:
        say(message)

    @contextmanager
    def task(self, title: str, total: int, unit: str, done: int = 0) -> Iterator[Task]:
        if done >= total:
            yield Task()
        elif sys.stderr.isatty():
            from rich import progress as bars
            from rich.console import Console

            columns = (bars.TextColumn(title, markup=False), bars.BarColumn(), "{task.description}")
            with bars.Progress(*columns, console=Console(stderr=True)) as display:
                bar = display.add_task("", total=total, completed=done)
                yield Meter(
                    total,
                    unit,
                    done,
                    0.1,
                    lambda n, text: display.update(bar, completed=n, description=text),
                )
        else:
            yield Meter(total, unit, done, _LOG_SECONDS, lambda _, text: say(f"{title}: {text}"))
