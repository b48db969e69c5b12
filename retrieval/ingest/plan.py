"""Comparing folders with the index: what is new, what is only renamed, and what is gone."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from retrieval.files import sha256_of
from retrieval.parallel import map_in_order
from retrieval.photos.walk import PhotoFile, walk_photos
from retrieval.progress import Progress
from retrieval.storage.schema import Skipped
from retrieval.storage.snapshot import Snapshot


@dataclass
class Plan:
    found: dict[str, PhotoFile] = field(default_factory=dict)
    unlistable: list[Skipped] = field(default_factory=list)
    to_embed: list[PhotoFile] = field(default_factory=list)
    to_reuse: list[tuple[int, PhotoFile]] = field(default_factory=list)  # a like row's position
    outdated: dict[str, int] = field(default_factory=dict)  # path to the row that it replaces
    gone: list[int] = field(default_factory=list)  # rows
    moved: int = 0  # how many of `gone` turned up elsewhere
    unavailable: dict[str, int] = field(default_factory=dict)  # a folder, and the rows kept for it


def is_within(path: str, folders: set[str]) -> bool:
    while path not in folders:
        path, name = os.path.split(path)
        if not name:
            return False
    return True


def make_plan(snapshot: Snapshot, scopes: Sequence[str], prune: bool, progress: Progress) -> Plan:
    """`scopes` are absolute paths of folders or photos. Rows outside them are left alone."""
    plan = Plan()

    def unlistable(folder: str, error: OSError) -> None:
        reason = f"the folder cannot be listed ({error.strerror}); check its permissions"
        plan.unlistable.append(Skipped(folder, reason))

    for scope in filter(os.path.exists, scopes):
        plan.found |= {file.path: file for file in walk_photos(Path(scope), unlistable)}
    manifest, paths = snapshot.manifest, snapshot.paths()
    wanted = (sorted(manifest.spaces), manifest.attribute_fingerprint)
    complete = [
        (segment.spaces, segment.attributes) == wanted
        for segment in manifest.segments
        for _ in range(segment.rows)
    ]
    sizes, times = (snapshot.numbers(name, np.int64).tolist() for name in ("size", "modified_ns"))
    fresh, absent = dict(plan.found), []
    for position, path in enumerate(paths):
        file = plan.found.get(path)
        if file is None:
            absent.append(position)
        elif complete[position] and file[1:3] == (sizes[position], times[position]):
            fresh.pop(path, None)
        elif file.modified_ns == file.size == 0 and not prune:  # a link to an unplugged drive
            fresh.pop(path, None)
            plan.unavailable[os.path.dirname(path)] = (
                plan.unavailable.get(os.path.dirname(path), 0) + 1
            )
        else:
            plan.outdated[path] = int(snapshot.rows[position])
    hashes = _match_by_content(plan, snapshot, list(fresh.values()), sizes, complete, progress)
    _judge_absent(plan, snapshot, {n: paths[n] for n in absent}, set(scopes), hashes, prune)
    return plan


def _match_by_content(
    plan: Plan,
    snapshot: Snapshot,
    files: list[PhotoFile],
    sizes: list[int],
    complete: list[bool],
    progress: Progress,
) -> set[str]:
    """Only a file of a known size can be a known photo, so only those are hashed ahead."""
    stored_sizes = {size for size, usable in zip(sizes, complete, strict=True) if usable}
    suspects = [file for file in files if file.size in stored_sizes]
    digests = progress.track(map_in_order(_digest, suspects), "Looking for renames", len(suspects))
    hashes = {file.path: digest for digest, file in zip(digests, suspects, strict=True)}
    wanted, known = set(hashes.values()), dict[str, int]()
    for segment, start in zip(snapshot.manifest.segments, snapshot.starts.tolist(), strict=False):
        if suspects and complete[start]:
            stored = snapshot.read(segment, ["sha256"])["sha256"].to_pylist()
            known |= {digest: n for n, digest in enumerate(stored, start) if digest in wanted}
    for file in files:
        if (position := known.get(hashes.get(file.path, ""))) is None:
            plan.to_embed.append(file)
        else:
            plan.to_reuse.append((position, file))
    return set(known)


def _digest(file: PhotoFile) -> str:
    try:
        return sha256_of(Path(file.path)) if os.path.isfile(file.path) else ""
    except OSError:  # the reader will give the reason
        return ""


def _judge_absent(
    plan: Plan,
    snapshot: Snapshot,
    absent: dict[int, str],
    scopes: set[str],
    reappeared: set[str],
    prune: bool,
) -> None:
    sources = {source.path for source in snapshot.sources}
    blocked = {entry.path for entry in plan.unlistable}

    @cache
    def out_of_reach(folder: str) -> str | None:
        """The folder, or one above it, that looks like a drive that is not plugged in."""
        parent = os.path.dirname(folder)
        if parent != folder and is_within(parent, sources) and (above := out_of_reach(parent)):
            return above
        dangling = os.path.islink(folder) and not os.path.exists(folder)
        empty = folder in sources and not (os.path.isdir(folder) and any(walk_photos(Path(folder))))
        return folder if dangling or empty or folder in blocked else None

    in_scope = cache(lambda folder: is_within(folder, scopes))
    judged = []
    for position, path in absent.items():
        folder = os.path.dirname(path)
        named = path in scopes or in_scope(folder)
        moved = bool(reappeared) and snapshot.value(position, "sha256") in reappeared
        if named or reappeared:
            judged.append((position, path, named, moved, out_of_reach(folder)))
    held = Counter(away for *_, away in judged)
    found_again = Counter(away for *_, moved, away in judged if moved)
    for position, path, named, moved, away in judged:
        if away:  # a folder counts as moved when most of it turns up elsewhere
            gone = (named and prune) or (moved and 2 * found_again[away] > held[away])
        else:
            gone = (named or moved) and not os.path.isfile(path)
        if gone:
            plan.gone.append(int(snapshot.rows[position]))
            plan.moved += moved
        elif away and named:
            plan.unavailable[away] = plan.unavailable.get(away, 0) + 1
