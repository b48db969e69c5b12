"""`--reembed`: a second manifest gathers another model's rows, while readers keep the first."""

from collections.abc import Container
from contextlib import suppress
from itertools import batched

import numpy as np
from msgspec.structs import replace

from retrieval.errors import DamagedFileError
from retrieval.ingest.models import copied_model, note_networks, spaces_of
from retrieval.ingest.repair import drop_damaged
from retrieval.parsing.parser import Parser
from retrieval.photos.addresses import is_address
from retrieval.progress import Progress
from retrieval.storage.manifest import Manifest, Space
from retrieval.storage.schema import PHOTOS
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.stored_models import stored_parser
from retrieval.storage.writer import Store

_COPIED_AT_ONCE = 4_096


def resumable(store: Store, parser: Parser) -> Manifest | None:
    """The unfinished move to this parser, if there is one."""
    if (staged := store.staged()) and staged.model.fingerprint == parser.fingerprint:
        with suppress(DamagedFileError):
            stored_parser(store.folder, staged.model)
            return staged
    return None


def begin_move(store: Store, parser: Parser, found: Container[str], progress: Progress) -> None:
    """An unfinished move lends its rows for the files `found`; all else follows the live index."""
    live = store.manifest
    hub_spaces = {
        name: Space(PHOTOS, space.dims, space.fingerprint)
        for name, space in live.spaces.items()
        if space.table == PHOTOS
    }
    if staged := resumable(store, parser):
        store.stage(staged)
        drop_damaged(store, progress)
        _drop_strays(store, live, found)
        staged = store.manifest
    else:
        model = copied_model(store, parser)
        staged = Manifest(live.token, live.home, model, spaces_of(parser))
    store.stage(
        replace(
            live,
            model=staged.model,
            spaces=staged.spaces | {n: s for n, s in hub_spaces.items() if n not in staged.spaces},
            networks=live.networks | staged.networks,
            segments=staged.segments,
            attributes=staged.attributes or live.attributes,
            next_rows=staged.next_rows,
            revision=max(staged.revision, live.revision) + 1,
            removed=staged.removed,
        )
    )
    note_networks(store, *parser.backbone.hub_networks)


def copy_hub_vectors(store: Store, earlier: Snapshot) -> None:
    """Vectors of whole photos owe nothing to the parser, so they come along unchanged."""
    snapshot = store.snapshot()
    for name, space in snapshot.spaces.items():
        old = earlier.spaces.get(name)
        if space.table == PHOTOS and old and old.fingerprint == space.fingerprint:
            stored = earlier.hashes(np.flatnonzero(earlier.has_space(name)).tolist())
            known = {digest: position for position, digest in stored.items()}
            lacking = snapshot.hashes(np.flatnonzero(~snapshot.has_space(name)).tolist())
            pairs = [(n, known[digest]) for n, digest in lacking.items() if digest in known]
            for batch in batched(pairs, _COPIED_AT_ONCE):
                new, olds = np.array(batch).T
                store.add_vectors(name, snapshot.photos.rows[new], earlier.vectors_at(name, olds))
    store.commit()


def _drop_strays(store: Store, live: Manifest, found: Container[str]) -> None:
    """The rows of photos and sources that have left the live index since the move began."""
    snapshot, sources = store.snapshot(), {(s.number, s.path) for s in live.sources}
    numbers = [s.number for s in snapshot.sources if (s.number, s.path) in sources]
    kept = np.array([path in found or is_address(path) for path in snapshot.paths()], bool)
    kept &= np.isin(snapshot.photos.column("source"), numbers)
    store.drop(snapshot.photos.rows[~kept])
