"""Random runs of changes, syncs and mishaps, against a dict of what the index should hold."""

import os
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from retrieval import Collection, OutfitError, Parser
from retrieval.datasets.lookbook import draw_figure
from retrieval.photos.reader import read_picture
from retrieval.photos.thumbnails import as_jpeg
from retrieval.storage.snapshot import Snapshot
from tests.syncing import Interrupting, flip_byte, other_model, paths, remembered_parses

BROKEN = 5
NAMES = st.tuples(st.sampled_from("ab"), st.sampled_from(["1.jpg", "2.jpg", "sub/1.jpg"]))


@cache
def content(number):
    return b"broken" if number == BROKEN else as_jpeg(draw_figure(number).image)


@cache
def vector(number):
    parser = Parser()
    return parser.parse_people(read_picture(content(number), parser.short_side))[0].vector


class Folders(RuleBasedStateMachine):
    """`a` and `b` are synced whole, `a/usb` leads to a drive, and `c` has photos named singly.

    Each folder keeps one photo, so that only the drive looks unplugged.
    """

    def __init__(self):
        super().__init__()
        self.cleanup = ExitStack()
        self.cleanup.enter_context(remembered_parses())
        self.root = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory())).resolve()
        self.disk, self.clock, self.plugged = {}, 0, True
        for folder in "abc":
            self.write((folder, "keep.jpg"), 4)
        (self.root / "drive").mkdir()
        (self.root / "a" / "usb").symlink_to(self.root / "drive")
        self.write(("a", "usb/keep.jpg"), 6)
        self.scopes = {self.root / "a", self.root / "b"}
        self.looks = Collection.build(sorted(self.scopes), self.root / "index")
        self.indexed = {path: n for path, n in self.disk.items() if path.parent.name != "c"}
        self.models = ["fast", other_model(self.root / "other")]
        self.sign, self.moving, self.left_out = 1, False, set()

    def teardown(self):
        self.cleanup.close()

    @rule(name=NAMES, number=st.sampled_from([0, 1, 2, 3, BROKEN]))
    def write(self, name, number):
        path = self.root.joinpath(*name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content(number))
        self.clock += 1
        os.utime(path, (self.clock, self.clock))
        self.disk[path] = number

    def movable(self):
        return sorted(path for path in self.disk if path.name != "keep.jpg")

    @precondition(movable)
    @rule(place=st.integers(0, 5), renamed=st.none() | NAMES)
    def delete_or_rename(self, place, renamed):
        path = self.movable()[place % len(self.movable())]
        path.unlink()
        number = self.disk.pop(path)
        if renamed and path.parent.name != "c":
            self.write(renamed, number)

    @rule()
    def unplug_or_plug_in(self):
        drive, away = self.root / "drive", self.root / "away"
        if self.plugged:
            drive.rename(away)
            drive.mkdir()
        else:
            drive.rmdir()
            away.rename(drive)
        self.plugged = not self.plugged

    @rule(number=st.sampled_from([7, 8]))
    def name_a_single_photo(self, number):
        self.write(("c", f"{number}.jpg"), number)
        self.looks.add(path := self.root / "c" / f"{number}.jpg")
        self.scopes.add(path)
        self.expect_synced({path})

    @rule(folders=st.sampled_from(["a", "b", "ab", ""]))
    def sync(self, folders):
        named = {self.root / folder for folder in folders}
        self.scopes |= named
        arrived, known = self.arrivals(named or self.scopes), set(self.indexed.values())
        report = self.looks.add(sorted(named))
        assert (report.embedded > 0) == bool(arrived - known)
        assert bool(report.unavailable) == self.keeps_the_drive(named or self.scopes)
        self.expect_synced(named or self.scopes, arrived)

    @rule(name=NAMES | st.just(("b",)) | st.just(("c", "7.jpg")))
    def remove(self, name):
        gone = self.root.joinpath(*name)
        kept = {path: n for path, n in self.indexed.items() if not path.is_relative_to(gone)}
        assert self.looks.remove(gone) == len(self.indexed) - len(kept)
        self.indexed = kept
        self.scopes.discard(gone)
        self.left_out |= {gone} if self.moving else set()

    @precondition(lambda self: self.plugged)
    @rule(place=st.integers(0, 99), harm=st.sampled_from([flip_byte, Path.unlink]))
    def damage_and_repair(self, place, harm):
        manifest = Snapshot.open(self.looks.folder).manifest
        names = ["manifest.json", *(file.name for file in manifest.files())]
        harm(self.looks.folder / (name := names[place % len(names)]))
        try:
            assert self.looks.info()["damaged"] == [name]
        except OutfitError as error:
            assert name == "manifest.json" and name in str(error)
        self.looks.add()
        assert self.looks.info()["damaged"] == []
        self.expect_synced(self.scopes)

    @rule(photos=st.sampled_from([1, 2, 99]))
    def move_to_the_other_model(self, photos):
        try:
            self.looks.add((), Interrupting(photos), model=self.models[self.sign > 0], reembed=True)
        except KeyboardInterrupt:
            self.moving = True
        except OutfitError:
            assert self.keeps_the_drive(self.scopes)
        else:
            assert not self.keeps_the_drive(self.scopes)
            self.indexed = {
                path: n
                for path, n in self.present(self.scopes).items()
                if not within(path, self.left_out)
            }
            self.expect_synced(set())
            self.sign, self.moving, self.left_out = -self.sign, False, set()

    def present(self, scopes):
        reached = {p: n for p, n in self.disk.items() if self.plugged or p.parent.name != "usb"}
        return {path: n for path, n in reached.items() if within(path, scopes) and n != BROKEN}

    def keeps_the_drive(self, scopes):
        return not self.plugged and any(
            path.parent.name == "usb" and within(path, scopes) for path in self.indexed
        )

    def arrivals(self, scopes):
        snapshot = Snapshot.open(self.looks.folder)
        times = dict(zip(snapshot.paths(), snapshot.photos.column("modified_ns"), strict=True))
        present = self.present(scopes).items()
        return {n for path, n in present if times.get(str(path)) != path.stat().st_mtime_ns}

    def expect_synced(self, scopes, arrived=()):
        """Outside the scopes, only a photo that has moved into them loses its row."""
        self.indexed = self.present(scopes) | {
            path: n
            for path, n in self.indexed.items()
            if (path.parent.name == "usb" and not self.plugged)
            or (not within(path, scopes) and (path in self.disk or n not in arrived))
        }
        self.scopes -= {scope for scope in scopes if not scope.exists()}

    @invariant()
    def rows_and_hits_match_the_dict(self):
        assert paths(self.looks) == sorted(map(str, self.indexed))
        hits = self.looks.search(self.sign * vector(0), k=20)
        found = {path: hit.distance for hit in hits for path in (hit.path, *hit.copies)}
        wanted = {p: np.linalg.norm(vector(n) - vector(0)) for p, n in self.indexed.items()}
        assert found == pytest.approx(wanted, abs=2e-3)


def within(path, scopes):
    return any(map(path.is_relative_to, scopes))


TestFolders = Folders.TestCase
TestFolders.settings = settings(max_examples=12, stateful_step_count=20)
