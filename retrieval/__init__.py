"""Find the photos in a collection that show the same outfit."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retrieval.collection import Collection
    from retrieval.errors import OutfitError, UnknownPhotoError
    from retrieval.parsing.outfit import Outfit
    from retrieval.parsing.parser import Parser
    from retrieval.search.options import SearchOptions
    from retrieval.search.query import Analysis, IndexedPhoto, IndexedProduct
    from retrieval.search.results import Hit, Hits, Product, SearchWarning, ShopResult

__all__ = [
    "Analysis",
    "Collection",
    "Hit",
    "Hits",
    "IndexedPhoto",
    "IndexedProduct",
    "Outfit",
    "OutfitError",
    "Parser",
    "Product",
    "SearchOptions",
    "SearchWarning",
    "ShopResult",
    "UnknownPhotoError",
]

_HOMES = {
    "Analysis": "search.query",
    "Collection": "collection",
    "Hit": "search.results",
    "Hits": "search.results",
    "IndexedPhoto": "search.query",
    "IndexedProduct": "search.query",
    "Outfit": "parsing.outfit",
    "OutfitError": "errors",
    "Parser": "parsing.parser",
    "Product": "search.results",
    "SearchOptions": "search.options",
    "SearchWarning": "search.results",
    "ShopResult": "search.results",
    "UnknownPhotoError": "errors",
}


def __getattr__(name: str) -> object:
    """Loaded on first use, so that `outfit --help` and training start without Faiss."""
    if name not in _HOMES:
        raise AttributeError(f"module 'retrieval' has no attribute '{name}'")
    return getattr(import_module(f"retrieval.{_HOMES[name]}"), name)
