"""What `outfit info` reports."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from retrieval.errors import DamagedFileError
from retrieval.storage.health import find_damage
from retrieval.storage.manifest import Space
from retrieval.storage.schema import PHOTOS
from retrieval.storage.snapshot import Snapshot


def summarise(snapshot: Snapshot, field_names: Callable[[], Iterable[str]]) -> dict[str, Any]:
    """Every file is checked against its checksum, so this also finds damage."""
    manifest = snapshot.manifest
    remedies = {error.path.name: error.remedy for error in find_damage(snapshot)}
    counts: dict[str, Any] = dict.fromkeys(("people", "garments", "nothing_worn"))
    without_garments, fields = [], []
    with suppress(DamagedFileError):  # `remedies` has it
        paths = snapshot.paths()
        without_garments = [paths[position] for position in snapshot.without_garments()]
        named = ~snapshot.garments.categories("name").is_in("")
        counts = {
            "people": int(snapshot.people.column("worn").sum()),
            "garments": int(named.sum()),
            "nothing_worn": len(without_garments),
        }
    with suppress(DamagedFileError):
        fields = list(field_names())
    return {
        "photos": len(snapshot),
        **counts,
        "without_garments": without_garments,
        "skipped": [vars(entry) for entry in snapshot.skipped()],
        "spaces": {name: _described(snapshot, space) for name, space in manifest.spaces.items()},
        "model": {"name": manifest.model.name, "fingerprint": manifest.model.fingerprint},
        "attributes": manifest.attributes and manifest.attributes.name,
        "networks": manifest.networks,
        "fields": fields,
        "sources": [source.path for source in snapshot.sources],
        "damaged": list(remedies),
        "remedies": remedies,
        "bytes": sum(file.size for file in manifest.files()),
        "format": json.loads(snapshot.stamp)["format"],
    }


def _described(snapshot: Snapshot, space: Space) -> dict[str, Any]:
    vectors = sum(part.rows for part in space.vectors)
    return {
        "table": space.table,
        "dimensions": space.dims,
        "fingerprint": space.fingerprint,
        "vectors": vectors,
        "photos": vectors if space.table == PHOTOS else len(snapshot),
        "search": "approximate" if space.faiss and space.faiss.probes else "exact",
        "recall_at_10": space.faiss.recall if space.faiss else 1.0,
    }
