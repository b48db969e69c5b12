"""The refusals that every interface shows as a plain message."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class OutfitError(Exception):
    """A request that cannot be met. The message names the subject, the cause and the remedy."""

    _as_written: str | None = None

    @property
    def message(self) -> str:
        """With the command line's flags, where `str` may name Python's arguments."""
        return self._as_written or str(self)

    def reword(self, text: str) -> None:
        if text != self.message:
            self._as_written, self.args = self.message, (text, *self.args[1:])


class NoIndexError(OutfitError):
    """The folder holds no index yet."""


class DamagedFileError(OutfitError):
    """A file of an index that is missing, or is no longer as it was written."""

    def __init__(self, path: Path, remedy: str = "Run `outfit index` to repair it") -> None:
        super().__init__(f"{path} is damaged or missing. {remedy}.")
        self.path, self.remedy = path, remedy


class UnknownPhotoError(OutfitError):
    """No photo or product of the collection has this id."""


class UnreadablePhotoError(OutfitError):
    """A file that cannot be turned into a picture."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name = name
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap imports from an optional extra, so that its absence is answered with the fix."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise OutfitError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f'In the outfit-search checkout, run: pip install ".[{extra}]"'
        ) from error
