"""Which networks fill the index. Vectors of two models never mix."""

from pathlib import Path

from retrieval.attributes.model import open_attribute_model
from retrieval.errors import OutfitError
from retrieval.ingest.options import SyncOptions
from retrieval.models.hub import SIGLIP
from retrieval.models.network import Network
from retrieval.models.spaces import HUB_SPACES, OUTFIT_SPACE, checked_space
from retrieval.parsing.outfit import VECTOR_DIMS
from retrieval.parsing.parser import Parser
from retrieval.search.query import listed
from retrieval.storage.manifest import StoredModel
from retrieval.storage.snapshot import DamagedFileError, stored_parser
from retrieval.storage.writer import Store


def choose_models(store: Store, options: SyncOptions) -> bool:
    """Record the choice in the store's manifest. Returns whether the parser is being replaced."""
    model, reembed, also = (
        options.get("model"),
        options.get("reembed"),
        listed(options.get("also", ())),
    )
    added = {name: HUB_SPACES[name] for name in map(checked_space, also) if name != OUTFIT_SPACE}
    networks = [network for network, _ in added.values()]
    moving = False
    if model or reembed or not store.exists:
        if reembed and not model and store.exists:
            raise OutfitError("--reembed moves the index to another model. Name it with --model.")
        parser = Parser(model or "fast")
        networks += [SIGLIP] if parser.config.on_tower else []

        def copy() -> StoredModel:
            folder = store.put_model(parser.files())
            return StoredModel(parser.config.name, parser.fingerprint, folder, list(parser.labels))

        if not store.exists:
            store.start(copy(), {OUTFIT_SPACE: VECTOR_DIMS})
        elif (kept := store.manifest.model).fingerprint == parser.fingerprint:
            try:
                stored_parser(store.folder, kept)
            except OutfitError:
                store.change(model=copy())
        elif reembed:
            store.stage_move(parser.fingerprint, copy)
            moving = True
        else:
            raise OutfitError(
                f"{store.folder} was made by other weights ({kept.name}, {kept.fingerprint}) than "
                f"{parser.config.name} ({parser.fingerprint}). Leave out --model to keep them, or "
                "add --reembed to embed every photo again."
            )
    if choice := options.get("attributes"):
        described = open_attribute_model(choice)
        networks += [SIGLIP] if isinstance(described, Network) and described.config.on_tower else []
        if described.fingerprint != store.manifest.attribute_fingerprint or not _has_attributes(
            store
        ):
            folder = store.put_model(files) if (files := described.files()) else ""
            store.change(
                attributes=StoredModel(
                    described.name, described.fingerprint, folder, list(described.keys)
                )
            )
    store.change(
        spaces=store.manifest.spaces | {name: dims for name, (_, dims) in added.items()},
        networks=store.manifest.networks | {n.repository: n.sha256 for n in networks},
    )
    return moving


def stored_attributes(store: Store) -> Path | str | None:
    """What opens the index's attribute model."""
    if (kept := store.manifest.attributes) is None:
        return None
    if not _has_attributes(store):
        raise DamagedFileError(store.folder / kept.folder, "Give the model again with --attributes")
    return store.folder.resolve() / kept.folder if kept.folder else kept.name


def _has_attributes(store: Store) -> bool:
    kept = store.manifest.attributes
    assert kept
    try:
        return (
            not kept.folder
            or open_attribute_model(store.folder / kept.folder).fingerprint == kept.fingerprint
        )
    except (OutfitError, OSError):
        return False
