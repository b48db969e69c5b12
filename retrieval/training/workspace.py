"""`DIR/work`: the checkpoints and caches that let a run resume."""

import json
import shutil
from pathlib import Path
from typing import Any

from retrieval.errors import OutfitError
from retrieval.files import write_atomically
from retrieval.models.config import CONFIG_FILE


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
    elif (out / CONFIG_FILE).exists() or (work.exists() and any(work.iterdir())):
        raise OutfitError(f"{out} already holds a model or other work. Choose another --out.")
    work.mkdir(parents=True, exist_ok=True)
    write_atomically(record, json.dumps(wanted, indent=1).encode())
    return work


def clear_workspace(work: Path) -> None:
    shutil.rmtree(work)
