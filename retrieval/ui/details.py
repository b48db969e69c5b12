"""The dialog that any page can open on one photo."""

from dataclasses import dataclass

from retrieval import Hit, OutfitError
from retrieval.ui.address import Address, ordinal
from retrieval.ui.workspace import Photo, Workspace


@dataclass(frozen=True)
class Details:
    photo: Photo | None = None
    hit: Hit | None = None
    others: tuple[Hit, ...] = ()  # the other photos of its product
    error: str | None = None


def details(workspace: Workspace, address: Address) -> Details | None:
    """`detail` is a photo's id, then a dot and the person."""
    if not address.get("detail"):
        return None
    key, _, person = address.get("detail").partition(".")
    try:
        photo = workspace.photo(key, ordinal("person", person or "1"))
        hit = workspace.collection.get(key)
        siblings = workspace.collection.product(hit.product).photos if hit.product else []
    except OutfitError as error:
        return Details(error=error.message)
    return Details(photo, hit, tuple(other for other in siblings if other.id != key))
