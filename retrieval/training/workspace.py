"""`DIR/work`: the checkpoints and caches that let a run resume."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from retrieval.errors import OutfitError
from retrieval.files import write_atomically
from retrieval.models.config import CONFIG_FILE, GRAPH_FILE, STAGES_FOLDER, WEIGHTS_FILE
from retrieval.parsing.look.heads import LOOK_FILE

PLOT_FILE = "loss.png"
_WRITTEN = (CONFIG_FILE, GRAPH_FILE, WEIGHTS_FILE, LOOK_FILE, STAGES_FOLDER, PLOT_FILE)


def open_workspace(out: Path, settings: dict[str, Any]) -> Path:
    """Make it, or check that the run being resumed had the same settings."""
    work = out / "work"
    record, wanted = work / "settings.json", json.loads(json.dumps(settings, default=str))
    if record.exists():
        earlier = json.loads(record.read_bytes())
        if changed := [name for name in wanted if earlier.get(name) != wanted[name]]:
            raise OutfitError(
                f"{out} holds an unfinished run with other settings ({', '.join(changed)}). "
                f"Repeat its command to resume it, choose another --out, or delete {work}."
            )
    elif any((out / name).exists() for name in _WRITTEN) or any(work.glob("*")):
        raise OutfitError(f"{out} already holds a model or other work. Choose another --out.")
    work.mkdir(parents=True, exist_ok=True)
    write_atomically(record, json.dumps(wanted, indent=1).encode())
    return work


def clear_workspace(work: Path) -> None:
    shutil.rmtree(work)


def public_record(recipe: Any) -> dict[str, Any]:
    """A recipe with folders by name only: a model gets shared, its author's paths should not."""

    def public(value: object) -> object:
        if isinstance(value, tuple):
            return list(map(public, value))
        is_path = isinstance(value, Path) or (isinstance(value, str) and Path(value).is_dir())
        return Path(str(value)).resolve().name if is_path else value

    return {name: public(value) for name, value in asdict(recipe).items()}
