"""Find the photos in a collection that show the same outfit."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retrieval.errors import OutfitError
    from retrieval.index.collection import Collection
    from retrieval.index.query import Hit, IndexedPhoto
    from retrieval.parsing.outfit import Outfit
    from retrieval.parsing.parser import Parser

__all__ = ["Collection", "Hit", "IndexedPhoto", "Outfit", "OutfitError", "Parser"]

_HOMES = {
    "Collection": "index.collection",
    "Hit": "index.query",
    "IndexedPhoto": "index.query",
    "Outfit": "parsing.outfit",
    "OutfitError": "errors",
    "Parser": "parsing.parser",
}


def __getattr__(name: str) -> object:
    """Loaded on first use, so that `outfit --help` and training start without Faiss."""
    if name not in _HOMES:
        raise AttributeError(f"module 'retrieval' has no attribute '{name}'")
    return getattr(import_module(f"retrieval.{_HOMES[name]}"), name)
