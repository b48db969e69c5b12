"""Find the photos in a collection that show the same outfit."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retrieval.collection import Collection
    from retrieval.errors import OutfitError
    from retrieval.parsing.outfit import Outfit
    from retrieval.parsing.parser import Parser
    from retrieval.search.query import Hit, IndexedPhoto

__all__ = ["Collection", "Hit", "IndexedPhoto", "Outfit", "OutfitError", "Parser"]

_HOMES = {
    "Collection": "collection",
    "Hit": "search.query",
    "IndexedPhoto": "search.query",
    "Outfit": "parsing.outfit",
    "OutfitError": "errors",
    "Parser": "parsing.parser",
}


def __getattr__(name: str) -> object:
    """Loaded on first use, so that `outfit --help` and training start without Faiss."""
    if name not in _HOMES:
        raise AttributeError(f"module 'retrieval' has no attribute '{name}'")
    return getattr(import_module(f"retrieval.{_HOMES[name]}"), name)
