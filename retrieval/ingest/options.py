"""What a sync is asked to do, and what it reports."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypedDict

from retrieval.catalogue.report import JoinReport
from retrieval.models.config import ModelChoice
from retrieval.storage.schema import Skipped


class SyncOptions(TypedDict, total=False):
    model: ModelChoice | None  # left out, the index keeps its own; a new one gets `fast`
    reembed: bool  # allow a model other than the index's
    also: str | Sequence[str]  # more spaces
    attributes: ModelChoice | None
    metadata: str | os.PathLike[str] | None
    key: str | None
    prune: bool  # drop the rows of folders that are missing or empty
    device: str
    ray: str | None


@dataclass
class SyncReport:
    photos: int = 0  # in the index afterwards
    embedded: int = 0
    reused: int = 0  # renamed, copied or touched, and so not embedded again
    removed: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    unavailable: dict[str, int] = field(default_factory=dict)  # a folder, and the rows kept for it
    damaged: list[str] = field(default_factory=list)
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
