"""Comparing folders with the index: what is new, what is only renamed, and what is gone."""

import os
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from retrieval.ingest.paths import is_within
from retrieval.ingest.places import Places
from retrieval.ingest.reach import Reach
from retrieval.parallel import map_in_order
from retrieval.photos.addresses import is_address
from retrieval.photos.reader import photo_hash
from retrieval.photos.skipping import Skipped
from retrieval.photos.walk import PhotoFile, WalkNotes, walk_photos
from retrieval.progress import Progress
from retrieval.storage.schema import GARMENTS, PHOTOS
from retrieval.storage.snapshot import Snapshot

_MOST_COPIES = 100  # of one photo that are traced, which keeps the time linear


@dataclass
class Listing:
    """What lies in the scopes: the folders and photos that one sync looks at."""

    scopes: set[str]
    found: dict[str, PhotoFile] = field(default_factory=dict)
    named: set[str] = field(default_factory=set)  # found only because they were named
    notes: WalkNotes = field(default_factory=WalkNotes)

    @property
    def unlistable(self) -> list[Skipped]:
        return [
            Skipped(
                folder, f"the folder cannot be listed ({error.strerror}); check its permissions"
            )
            for folder, error in self.notes.unlistable.items()
        ]


@dataclass
class Plan:
    """Positions are those of the snapshot that the plan was made for."""

    to_embed: list[PhotoFile] = field(default_factory=list)
    to_reuse: list[tuple[int, PhotoFile]] = field(default_factory=list)  # with a like photo
    outdated: dict[str, int] = field(default_factory=dict)  # a path, and the position it replaces
    gone: list[int] = field(default_factory=list)
    moved: int = 0  # how many of `gone` turned up elsewhere
    moved_folders: set[str] = field(default_factory=set)  # those that left nothing behind
    unavailable: dict[str, int] = field(default_factory=dict)  # a folder, and the rows kept for it
    partly_seen: set[str] = field(default_factory=set)  # folders with rows outside the scopes
    known: frozenset[str] = frozenset()  # thumbnail keys of content that needs no embedding

    def keep(self, folder: str, photos: int = 1) -> None:
        self.unavailable[folder] = self.unavailable.get(folder, 0) + photos


def list_photos(scopes: Iterable[str], left_out: Container[str] = ()) -> Listing:
    """`scopes` are absolute paths."""
    listing = Listing(set(scopes))
    for scope in sorted(listing.scopes, key=lambda path: (not os.path.isdir(path), path)):
        if os.path.exists(scope) and scope not in listing.found:
            files = walk_photos(Path(scope), notes=listing.notes)
            listing.found |= {
                f.path: f for f in files if not (left_out and is_within(f.path, left_out))
            }
            listing.named.update({scope} & listing.found.keys())
    for scope in listing.scopes:
        listing.notes.passed_over.pop(scope, None)
    return listing


class Planner:
    """Rows outside the scopes are left alone, unless their photos turn out to have moved."""

    def __init__(
        self, snapshot: Snapshot, listing: Listing, places: Places, progress: Progress
    ) -> None:
        self._snapshot, self._listing, self._places = snapshot, listing, places
        self._progress, self._plan = progress, Plan()
        self._paths, self._complete = snapshot.paths(), fully_parsed(snapshot)
        self._sizes, self._times = map(snapshot.photos.column, ("size", "modified_ns"))
        sources = {source.path for source in snapshot.sources if source.kind == "folder"}
        self.reach = Reach(sources, places, listing.notes.unlistable)

    def plan(self, *, prune: bool = False, verify: bool = False) -> Plan:
        """With `verify`, every file is compared with its row by content."""
        plan, found = self._plan, self._listing.found
        fresh, absent, doubted = dict(found), [], {}
        stored = (self._paths, self._sizes.tolist(), self._times.tolist(), self._complete.tolist())
        for position, (path, size, time, complete) in enumerate(zip(*stored, strict=True)):
            if (file := found.get(path)) is None:
                absent.append(position)
            elif complete and (file.size, file.modified_ns) == (size, time):
                fresh.pop(path, None)
                if verify or self._places.may_have_changed(file):
                    doubted[position] = file
            elif file.modified_ns == file.size == 0 and not prune:  # a link to an unplugged drive
                fresh.pop(path, None)
                plan.keep(os.path.dirname(path))
            else:
                plan.outdated[path] = position
        changed = self._changed_unseen(doubted)
        arrivals = self._match_by_content([*fresh.values(), *changed])
        self._judge_absent([n for n in absent if not is_address(self._paths[n])], arrivals, prune)
        return plan

    def _changed_unseen(self, doubted: dict[int, PhotoFile]) -> list[PhotoFile]:
        stored, changed = self._snapshot.hashes(doubted), []
        digests = self._hashed(list(doubted.values()), "Checking")
        for (position, file), digest in zip(doubted.items(), digests, strict=True):
            if digest not in ("", stored[position]):
                self._plan.outdated[file.path] = position
                changed.append(file)
        return changed

    def _match_by_content(self, files: list[PhotoFile]) -> dict[str, list[PhotoFile]]:
        """Returns the files that are known photos, by hash. Only those of a known size can be."""
        known_sizes = set(self._sizes[self._complete].tolist()) if files else set()
        suspects = [file for file in files if file.size in known_sizes]
        hashes = dict(zip(suspects, self._hashed(suspects, "Looking for renames"), strict=True))
        alike = np.flatnonzero(self._complete & np.isin(self._sizes, [f.size for f in suspects]))
        known = {digest: n for n, digest in self._snapshot.hashes(alike.tolist()).items()}
        arrivals = defaultdict(list)
        for file in files:
            if (position := known.get(hashes.get(file, ""))) is None:
                self._plan.to_embed.append(file)
            else:
                self._plan.to_reuse.append((position, file))
                arrivals[hashes[file]].append(file)
        return arrivals

    def _hashed(self, files: Sequence[PhotoFile], title: str) -> list[str]:
        return list(self._progress.track(map_in_order(_digest, files), title, len(files)))

    def _judge_absent(
        self, absent: list[int], arrivals: dict[str, list[PhotoFile]], prune: bool
    ) -> None:
        plan, scopes = self._plan, self._listing.scopes
        hashes = self._snapshot.hashes(absent) if arrivals else {}
        moved = {position for position, digest in hashes.items() if digest in arrivals}
        by_folder = defaultdict(list)
        unplugged: dict[str, list[int]] = defaultdict(list)
        for position in absent:
            by_folder[os.path.dirname(self._paths[position])].append(position)
        named = set[int]()
        for folder, positions in by_folder.items():
            whole = is_within(folder, scopes)
            named.update(n for n in positions if whole or self._paths[n] in scopes)
            if not named.issuperset(positions):
                plan.partly_seen.add(folder)
            if not moved and named.isdisjoint(positions):
                continue
            if away := self.reach.unavailable(folder):
                unplugged[away] += positions
            else:
                plan.gone += [
                    n for n in positions if (n in named or n in moved) and self._is_gone(n)
                ]
        for away, positions in unplugged.items():
            followed = [position for position in positions if position in moved]
            places = self._new_places(away, {n: arrivals[hashes[n]] for n in followed})
            if followed and self.reach.has_moved(away, len(positions), places):
                gone = set(positions)
            else:  # a few copies elsewhere say nothing about the drive
                gone = set(followed if 2 * len(followed) > len(positions) else ())
            if len(gone) == len(positions):
                plan.moved_folders.add(away)
            gone |= named.intersection(positions) if prune else set()
            plan.gone += gone
            if kept := [n for n in positions if n not in gone and (n in named or followed)]:
                plan.keep(away, len(kept))
        plan.moved = len(moved.intersection(plan.gone))

    def _is_gone(self, position: int) -> bool:
        """A photo in a folder that is now passed over goes too, unless it was asked for."""
        path, passed_over = self._paths[position], self._listing.notes.passed_over
        if passed_over and is_within(path, passed_over) and path not in self._places.named:
            sources = (source.path for source in self._snapshot.sources if source.whole)
            if not is_within(path, {s for s in sources if is_within(s, passed_over)}):
                return True
        return not self.reach.has_file(path)

    def _new_places(self, folder: str, arrivals: dict[int, list[PhotoFile]]) -> list[str]:
        """Where the folder would lie, for each photo that kept its path in it and its time."""
        places = []
        for position, files in arrivals.items():
            inner = self._paths[position][len(folder) :]
            places += [
                file.path.removesuffix(inner)
                for file in files[:_MOST_COPIES]
                if file.path.endswith(inner) and file.modified_ns == self._times[position]
            ]
        return places


def fully_parsed(snapshot: Snapshot) -> np.ndarray:
    """For each photo, whether it has all that the parser and the attribute model give."""
    manifest = snapshot.manifest
    current = [s.attributes == manifest.attribute_fingerprint for s in manifest.segments]
    complete = np.repeat(np.array(current, bool), np.diff(snapshot.photos.starts))
    for name, space in snapshot.spaces.items():
        stored = sum(part.rows for part in space.vectors)
        if space.table != PHOTOS and stored < len(snapshot.tables[space.table]):
            lacking = np.flatnonzero(~snapshot.has_space(name))
            people = snapshot.garments.parents[lacking] if space.table == GARMENTS else lacking
            complete[snapshot.people.parents[people]] = False
    return complete


def _digest(file: PhotoFile) -> str:
    try:
        return photo_hash(file.path) if os.path.isfile(file.path) else ""
    except OSError:  # the reader will give the reason
        return ""
