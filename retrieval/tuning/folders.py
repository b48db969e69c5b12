"""Writing a copy of a model with other heads."""

from dataclasses import replace
from pathlib import Path

from retrieval.errors import OutfitError
from retrieval.files import write_atomically
from retrieval.models.config import CONFIG_FILE, WEIGHTS_FILE
from retrieval.parsing.look.heads import LOOK_FILE, LookHeads
from retrieval.parsing.parser import Parser


def check_unused(out: Path) -> None:
    if out.is_file() or any(out.glob("*")):
        raise OutfitError(f"{out} is already in use. Choose a new or empty folder for --out.")


def copy_model(parser: Parser, heads: LookHeads, out: Path) -> None:
    """`model.json` comes last, so that a folder left half written is not taken for a model."""
    files = parser.files() | {WEIGHTS_FILE: parser.folder / WEIGHTS_FILE}  # to train on from it
    for name, path in files.items():
        if name not in (CONFIG_FILE, LOOK_FILE) and path.exists():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(out / name, path.read_bytes())
    heads.save(out / LOOK_FILE)
    replace(parser.config, name=out.resolve().name).save(out)
