"""What a sync is asked to do, and what it reports."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict

from retrieval.catalogue.report import JoinReport
from retrieval.errors import OutfitError
from retrieval.models.config import ModelChoice
from retrieval.photos.addresses import is_address, location
from retrieval.photos.skipping import Skipped
from retrieval.progress import counted

if TYPE_CHECKING:
    from pandas import DataFrame

_NAMED = 10


class SyncOptions(TypedDict, total=False):
    model: ModelChoice | None  # left out, the index keeps its own; a new one gets `fast`
    reembed: bool  # allow a model other than the index's, and trust no file's size and time
    also: str | Sequence[str]  # more spaces
    attributes: ModelChoice | None
    metadata: str | os.PathLike[str] | DataFrame | None
    key: str | None
    product: str | None
    prune: bool  # drop the rows of folders that are missing or empty
    allow_private: bool  # let a feed's addresses lead to private and loopback hosts
    device: str
    ray: str | None


def asks_table_only(options: SyncOptions) -> bool:
    """Given no photos. Such a run reads the table, and looks at no folder."""
    others = (options.get(name) for name in ("model", "reembed", "also", "attributes", "prune"))
    return options.get("metadata") is not None and not any(others)


def check_options(options: SyncOptions, *, table_only: bool) -> None:
    """An option that this run would not use is refused."""
    device = options.get("device", "cpu")
    if device not in ("cpu", "cuda"):
        raise OutfitError(f"There is no device '{device}'. Use cpu or cuda.")
    for name in ("key", "product"):
        if options.get(name) and options.get("metadata") is None:
            raise OutfitError(
                f"--{name} names a column of the --metadata file. Give that file too."
            )
    flags = {
        "--ray": options.get("ray"),
        "--device": device != "cpu",
        "--allow-private": options.get("allow_private"),
    }
    if table_only and (flag := next(filter(flags.get, flags), None)):
        raise OutfitError(
            f"--metadata alone embeds nothing, so {flag} has no use. Leave it out, or name the "
            "photos too."
        )


@dataclass
class SyncReport:
    photos: int = 0  # in the index afterwards
    embedded: int = 0
    reused: int = 0  # renamed, copied or touched, and so not embedded again
    removed: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    without_garments: list[str] = field(default_factory=list)  # of the photos embedded
    unavailable: dict[str, int] = field(default_factory=dict)  # a folder, and the rows kept for it
    passed_over: dict[str, str] = field(default_factory=dict)  # a folder, and what it holds
    damaged: list[str] = field(default_factory=list)  # the files that this run repaired
    metadata: JoinReport | None = None

    @property
    def changes(self) -> str:
        counts = {
            "embedded": self.embedded,
            "renamed or copied": self.reused,
            "removed": self.removed,
            "skipped": len(self.skipped),
        }
        return ", ".join(f"{n:,} {what}" for what, n in counts.items() if n) or "nothing to embed"

    def warnings(self) -> Iterator[str]:
        """What the user should know besides the changes."""
        for folder, kept in self.unavailable.items():
            trouble = "failed; kept" if is_address(folder) else "is missing or empty; kept its"
            yield f"{folder} {trouble} {counted(kept, 'photo')}. --prune drops them."
        if folders := [f"{path} ({why})" for path, why in self.passed_over.items()]:
            yield f"Passed over {counted(len(folders), 'folder')}: {_first_few(folders)}"
        if names := [location(path).name for path in self.without_garments]:
            photos = counted(len(names), "photo")
            yield f"No garment was recognised in {photos}: {_first_few(names)}"
        yield from self.metadata.lines() if self.metadata else ()


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (", ... (--json lists all)" if len(names) > _NAMED else "")
