"""`model.json`: what a model folder says about itself."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from retrieval.errors import OutfitError
from retrieval.files import write_atomically

MODEL_FORMAT = 2
CONFIG_FILE, GRAPH_FILE, WEIGHTS_FILE = "model.json", "model.onnx", "weights.safetensors"
SHIPPED_MODELS = ("fast", "best")
WEIGHTS_FOLDER = Path(__file__).parents[1] / "weights"
SIGLIP_BACKBONE = "siglip"
PYRAMID = "pyramid"
STAGES_FOLDER = "stages"  # in a model folder: one for each earlier stage of its training

ModelChoice = str | os.PathLike[str]


class CrfParameters(NamedTuple):
    """The defaults are where the paper starts its search."""

    w1: float = 10.0
    w2: float = 10.0
    sigma_position: float = 30.0
    sigma_color: float = 10.0
    sigma_smooth: float = 3.0


@dataclass(frozen=True)
class ModelConfig:
    name: str
    labels: tuple[str, ...]  # the first is the background
    backbone: str  # a timm model, or `siglip` for heads on frozen SigLIP
    input_size: tuple[int, int]  # width, height
    frame_aspect: float  # width over height of the window around a person
    training: dict[str, Any] = field(default_factory=dict)
    task: str = "parser"  # or `attributes`, whose labels are key=value
    decoder: str = PYRAMID  # or the paper's fcn-32s, fcn-16s or fcn-8s
    gated: bool = True  # whether it has an outfit encoder; the paper's first stages have none
    crf: dict[str, float] = field(default_factory=dict)  # CrfParameters; empty if never fitted
    detects: bool = False  # whether it has the heads that find people and tell the kind of photo
    augments_masks: bool = True  # whether `Parser.segment` adds test-time augmentation
    format: int = MODEL_FORMAT

    def save(self, folder: Path) -> None:
        write_atomically(folder / CONFIG_FILE, json.dumps(asdict(self), indent=1).encode() + b"\n")

    @classmethod
    def load(cls, folder: Path) -> ModelConfig:
        path = folder / CONFIG_FILE
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] > MODEL_FORMAT:
                raise OutfitError(f"{path} comes from a newer outfit-search. Upgrade to use it.")
            if fields["format"] == 1:
                fields["augments_masks"] = fields.get("decoder", PYRAMID) == PYRAMID
            return cls(**fields | {key: tuple(fields[key]) for key in ("labels", "input_size")})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise OutfitError(
                f"{path} does not describe a model ({error}). Copy the model again, or train it."
            ) from error


def model_folder(choice: ModelChoice) -> Path:
    """`fast` and `best` are the shipped models; anything else is a folder."""
    if isinstance(choice, str) and choice in SHIPPED_MODELS:
        return WEIGHTS_FOLDER / choice
    if not (Path(choice) / CONFIG_FILE).is_file():
        raise OutfitError(
            f"{os.fspath(choice)} is not a model: there is no {CONFIG_FILE} in it. "
            "Use fast, best or a folder written by `outfit train`."
        )
    return Path(choice)
