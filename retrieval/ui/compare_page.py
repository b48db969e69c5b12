"""Compare: one query, and each space's hits side by side."""

from functools import partial
from typing import Any

from retrieval import Collection, Hits
from retrieval.ui.address import Address
from retrieval.ui.query import Query
from retrieval.ui.workspace import Workspace

_HITS = 12
_PATIENCE_SECONDS = 0.5  # for each space, so that one that is downloading holds up no other
_ABOUT = {
    "outfit": "The outfit encoder: the kinds of garment worn",
    "look": "Look vectors: these garments, in these colours and prints",
    "siglip-people": "SigLIP: the person",
    "siglip": "SigLIP: the whole photo",
    "vgg-fc7": "ImageNet VGG16: the whole photo",
}


def context(workspace: Workspace, address: Address) -> dict[str, Any]:
    collection, query = workspace.collection, Query.when_ready(workspace, address)
    unused = [
        (f"Compare matches in every space, so '{name}' has no part in it.", address.without([name]))
        for name in ("match", "space", "garment", "page")
        if address.get(name)
    ]
    columns = [
        (
            space,
            _ABOUT.get(space, ""),
            workspace.slow_calls.outcome(
                (address.with_detail(None), space),
                partial(_hits, collection, query, space),
                _PATIENCE_SECONDS,
            ),
        )
        for space in (collection.choices().spaces if query.has_photos else ())
    ]
    examples = [] if columns else collection.search(k=2 * _HITS)
    return {"query": query, "unused": unused, "columns": columns, "examples": examples}


def _hits(collection: Collection, query: Query, space: str) -> Hits:
    options = query.options()
    options.update(space=space, garment=None)  # a notice names these if the address has them
    return collection.search(query.queries(), _HITS, **options)
