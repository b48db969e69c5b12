"""Everything that decides a training run."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT_BACKBONE = "mobilenetv3_large_100.ra_in1k"
STANDARD, PAPER = "standard", "paper"


@dataclass(frozen=True)
class Recipe:
    """Settings left at None follow the backbone, or the model in `start_from`."""

    dataset: Path
    method: str = STANDARD  # or PAPER, its five stages
    extra: tuple[Path, ...] = ()  # more data sets; folders without labels need a teacher
    backbone: str | None = None
    size: tuple[int, int] | None = None
    teacher: str | None = None
    distil_siglip: bool = False  # on every view, which wants a GPU
    detector: str | None = None  # a DETR model, whose boxes train the person detector
    nothing: tuple[Path, ...] = ()  # folders of photos in which nothing is worn
    start_from: str | None = None
    standard_classes: bool = False  # map the data set's labels to the 25
    unconfirmed: bool = False  # also learn from masks that no person has confirmed
    epochs: float | None = None
    batch: int = 16
    rate: float | None = None
    views: float = 3  # on SigLIP: how many augmented views of each photo are cached
    drawn: float = 0.03  # share of drawn figures, when the labels are the 25
    seed: int = 0
