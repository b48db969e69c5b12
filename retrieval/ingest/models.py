"""Which networks fill the index. Vectors of two models never mix."""

from contextlib import suppress

from msgspec.structs import replace

from retrieval.attributes.model import open_attribute_model
from retrieval.errors import DamagedFileError, OutfitError
from retrieval.ingest.options import SyncOptions
from retrieval.models.hub import HubNetwork
from retrieval.models.network import Network
from retrieval.models.spaces import HUB_SPACES
from retrieval.parsing.parser import Parser
from retrieval.search.options import listed
from retrieval.storage.manifest import Manifest, Space, StoredModel
from retrieval.storage.schema import PHOTOS
from retrieval.storage.stored_models import shipped_twin, stored_attributes, stored_parser
from retrieval.storage.writer import Store


def choose_parser(store: Store, options: SyncOptions) -> Parser | None:
    """Returns the parser that the index is to move to, if its rows would differ."""
    model, reembed = options.get("model"), options.get("reembed")
    if not store.exists:
        parser = Parser(model or "fast")
        store.start(copied_model(store, parser), spaces_of(parser))
        note_networks(store, *parser.backbone.hub_networks)
        return None
    if reembed and not model and (staged := store.staged()):
        return stored_parser(store.folder, staged.model)
    kept, own = store.manifest.model, None
    with suppress(DamagedFileError):
        own = stored_parser(store.folder, kept)
        _note_fingerprints(store, own)
    parser = (
        Parser(model) if model else own or shipped_twin(kept) or stored_parser(store.folder, kept)
    )
    if parser.fingerprint == kept.fingerprint or _gives_the_same_rows(parser, store.manifest):
        if own is None or parser.fingerprint != kept.fingerprint:
            store.change(model=copied_model(store, parser))
        if reembed:
            store.discard_staged()
        return None
    if not reembed:
        raise OutfitError(
            f"{store.folder} was made by other weights ({kept.name}, {kept.fingerprint}) than "
            f"{parser.config.name} ({parser.fingerprint}). Leave out --model to keep them, or "
            "add --reembed to embed every photo again."
        )
    return parser


def add_extras(store: Store, options: SyncOptions) -> bool:
    """Add the hub spaces and the attribute model that are asked for. Returns if any is new."""
    before, spaces = store.manifest, dict(store.manifest.spaces)
    for name in (*spaces, *(name.lower() for name in listed(options.get("also", ())))):
        if name in HUB_SPACES:
            network, dims = HUB_SPACES[name]
            if name not in spaces or spaces[name].fingerprint != network.sha256[:16]:
                spaces[name] = Space(PHOTOS, dims, network.sha256[:16])
            note_networks(store, network)
        elif name not in spaces:
            raise OutfitError(
                f"There is no space '{name}' to add. Use {' or '.join(HUB_SPACES)}; the other "
                "spaces come with the model."
            )
    store.change(spaces=spaces)
    if choice := options.get("attributes"):
        model = open_attribute_model(choice)
        note_networks(store, *model.backbone.hub_networks if isinstance(model, Network) else ())
        if model.fingerprint != store.manifest.attribute_fingerprint or not _has_attributes(store):
            folder = store.files.put_model(files) if (files := model.files()) else ""
            stored = StoredModel(model.name, model.fingerprint, folder, list(model.keys))
            store.change(attributes=stored)
    return (spaces, store.manifest.attributes) != (before.spaces, before.attributes)


def copied_model(store: Store, parser: Parser) -> StoredModel:
    folder = store.files.put_model(parser.files())
    return StoredModel(
        parser.config.name, parser.fingerprint, folder, list(parser.labels), _tags(parser)
    )


def spaces_of(parser: Parser) -> dict[str, Space]:
    return {name: Space(*spec) for name, spec in parser.spaces.items()}


def note_networks(store: Store, *networks: HubNetwork) -> None:
    store.change(networks=store.manifest.networks | {n.repository: n.sha256 for n in networks})


def _note_fingerprints(store: Store, own: Parser) -> None:
    spaces = {
        name: replace(space, fingerprint=own.spaces[name].fingerprint)
        if name in own.spaces
        else space
        for name, space in store.manifest.spaces.items()
    }
    store.change(spaces=spaces)


def _gives_the_same_rows(parser: Parser, manifest: Manifest) -> bool:
    """True of a model that was only renamed, or whose CRF was fitted again."""
    stored = {n: s.fingerprint for n, s in manifest.spaces.items() if s.table != PHOTOS}
    offered = {name: spec.fingerprint for name, spec in parser.spaces.items()}
    model = manifest.model
    return (offered, list(parser.labels), _tags(parser)) == (stored, model.labels, model.tags)


def _tags(parser: Parser) -> dict[str, list[str]]:
    return {key: list(values) for key, values in parser.tags.items()}


def _has_attributes(store: Store) -> bool:
    try:
        return bool((kept := store.manifest.attributes) and stored_attributes(store.folder, kept))
    except DamagedFileError:
        return False
