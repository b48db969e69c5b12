"""Working through many photos, where one that cannot be read must not stop the rest."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from retrieval.errors import UnreadablePhotoError
from retrieval.files import printable
from retrieval.parallel import map_in_order
from retrieval.progress import Progress


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str

    def __str__(self) -> str:
        return f"Skipped {printable(self.path)}: {self.reason}"


class DeadLink(Skipped):
    """Its server says that the photo is gone."""


def or_skipped[Result](path: object, work: Callable[[], Result]) -> Result | Skipped:
    try:
        return work()
    except UnreadablePhotoError as error:
        return Skipped(str(path), error.reason)


def map_readable[Photo, Result](
    work: Callable[[Photo], Result], paths: Collection[Photo], title: str, progress: Progress
) -> Iterator[Result]:
    """On every core, in order. An unreadable photo gets a note, or is an error if it is alone."""
    results = map_in_order(lambda path: or_skipped(path, lambda: work(path)), paths)
    for result in progress.track(results, title, len(paths)):
        if not isinstance(result, Skipped):
            yield result
        elif len(paths) == 1:
            raise UnreadablePhotoError(printable(result.path), result.reason)
        else:
            progress.note(str(result))
