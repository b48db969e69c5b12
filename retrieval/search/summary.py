"""What `outfit info` reports."""

from typing import Any

from retrieval.errors import OutfitError
from retrieval.search.view import View
from retrieval.storage.manifest import INDEX_FORMAT


def summarise(view: View) -> dict[str, Any]:
    """Every file is checked against its checksum, so this also finds damage."""
    snapshot, manifest = view.snapshot, view.snapshot.manifest
    damaged = [file.name for file in manifest.files() if not snapshot.intact(file)]
    try:
        nothing_worn, fields = int((~view.garments.dressed).sum()), view.catalogue.names
    except OutfitError:  # `damaged` says why
        nothing_worn, fields = None, []
    spaces = {}
    for name, dims in manifest.spaces.items():
        entry = manifest.vectors.get(name)
        spaces[name] = {
            "dimensions": dims,
            "photos": sum(segment.rows for segment in manifest.segments if name in segment.spaces),
            "search": "approximate" if entry and entry.probes else "exact",
            "recall_at_10": entry.recall if entry else 1.0,
        }
    return {
        "photos": len(snapshot),
        "nothing_worn": nothing_worn,
        "skipped": [vars(entry) for entry in snapshot.skipped()],
        "spaces": spaces,
        "model": {"name": manifest.model.name, "fingerprint": manifest.model.fingerprint},
        "attributes": manifest.attributes and manifest.attributes.name,
        "networks": manifest.networks,
        "fields": fields,
        "sources": [source.path for source in snapshot.sources],
        "damaged": damaged,
        "bytes": sum(file.size for file in manifest.files()),
        "format": INDEX_FORMAT,
    }
