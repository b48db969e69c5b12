"""Options that several commands share."""

import os
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


def _use_tower(folder: Path | None) -> None:
    if folder:
        os.environ["OUTFIT_SIGLIP_FOLDER"] = str(folder)


DEFAULT_INDEX = Path("index")

IndexFolder = Annotated[Path, Option("--index", metavar="DIR", help="Where the index is kept.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Model = Annotated[str, Option(help="fast, best or a model folder.")]
Port = Annotated[
    int | None, Option(min=1, max=65535, help="By default the usual one, or the next free.")
]
Tower = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        callback=_use_tower,
        help="A local copy of google/siglip-base-patch16-224, instead of downloading it.",
    ),
]
Split = Annotated[str, Option(help="train, val, test or all.")]
DatasetFolder = Annotated[
    Path,
    Argument(
        help="images/, masks/ and labels.txt; or CCP, Fashionista, CFPD or COCO as published."
    ),
]
TrainingDevice = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
ModelOut = Annotated[
    Path, Option("--out", metavar="DIR", help="The model folder to write, or to resume in.")
]
Backbone = Annotated[
    str | None,
    Option(help="A timm model (MobileNetV3 by default), or siglip for its frozen tower."),
]
Size = Annotated[str | None, Option(metavar="WxH", help="The input size, such as 192x288.")]
Views = Annotated[float, Option(min=0.01, help="On siglip: cached views a photo, 1 MB each.")]
Pretrained = Annotated[bool, Option(help="Start the backbone from its published weights.")]


def sides(size: str | None) -> tuple[int, int] | None:
    if size is None:
        return None
    if not (found := re.fullmatch(r"(\d+)[x\u00d7](\d+)", size.lower())):
        raise BadParameter("Write width and height, as in 192x288.", param_hint="--size")
    return int(found[1]), int(found[2])
