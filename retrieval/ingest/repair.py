"""Taking damaged files out of the manifest, so that the sync that follows makes them again."""

from msgspec.structs import replace

from retrieval.files import printable
from retrieval.progress import Progress
from retrieval.storage import segments
from retrieval.storage.writer import Store


def drop_damaged(store: Store, progress: Progress) -> list[str]:
    """Returns the names of the files that held rows or vectors and are damaged."""
    snapshot, manifest = store.snapshot(), store.manifest
    damaged = [file for file in manifest.row_files() if not snapshot.intact(file)]
    if not damaged:
        return []
    for file in damaged:
        progress.note(f"{store.folder / file.name} is damaged. Its photos will be embedded again.")
    if manifest.places is None or not snapshot.intact(manifest.places):
        for source in (source for source in manifest.sources if not source.whole):
            progress.note(f"If a photo of {printable(source.path)} stays away, name it again.")
    spaces = {}
    for name, space in manifest.spaces.items():
        sound = tuple(part for part in space.vectors if part.file not in damaged)
        spaces[name] = (
            space if sound == space.vectors else replace(space, vectors=sound, faiss=None)
        )
    store.change(
        segments=[s for s in manifest.segments if not any(file in damaged for file in s.files)],
        spaces=spaces,
        revision=manifest.revision + 1,
    )
    store.manifest = segments.without_stray_vectors(store.snapshot(), store.files)
    return [file.name for file in damaged]
