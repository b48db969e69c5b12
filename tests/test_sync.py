import json
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from retrieval import Collection, IndexedPhoto, OutfitError, Parser
from retrieval.collection import update_index
from retrieval.datasets.lookbook import draw_figure
from retrieval.models.config import model_folder
from retrieval.photos.thumbnails import as_jpeg
from tests.conftest import WARDROBE

COUNT = len(WARDROBE)


def paths(looks):
    return sorted(looks.view().snapshot.paths())


def changes(report):
    return report.embedded, report.reused, report.removed


def changed_model(folder, **fields):
    shutil.copytree(model_folder("fast"), folder)
    config = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(config | fields))
    return folder


def test_only_new_and_changed_photos_are_embedded(photos, tmp_path):
    looks = Collection.build(photos, tmp_path / "index")
    assert changes(looks.add(photos)) == (0, 0, 0)
    draw_figure(70).image.save(photos / "new.jpg")
    draw_figure(71, {"dress": "pink"}).image.save(photos / "red-coat.jpg")
    (photos / "sub").mkdir()
    (photos / "blue-coat.jpg").rename(photos / "sub" / "renamed.jpg")
    os.utime(photos / "top-pants.jpg", (1, 1))
    (photos / "top-skirt.jpg").unlink()
    assert changes(looks.add()) == (2, 2, 1)
    assert paths(looks) == sorted(map(str, photos.rglob("*.jpg")))
    assert [hit.name for hit in looks.search(wearing="pink dress")] == ["red-coat.jpg"]


def test_bad_files_are_skipped_with_reasons_and_shift_no_row(photos, tmp_path):
    (photos / "a-empty.jpg").touch()
    (photos / "m-cut.jpg").write_bytes((photos / "red-coat.jpg").read_bytes()[:3000])
    (photos / "n-dangling.jpg").symlink_to(photos / "nowhere")
    os.mkfifo(photos / "pipe.jpg")
    (photos / "top-pants.jpg").rename(odd := photos / os.fsdecode(b"\xe9t\xe9.jpg"))
    looks = Collection.build(photos, tmp_path / "índex")
    assert len(looks.info()["skipped"]) == 4
    for path in map(Path, paths(looks)):
        assert looks.search(path, k=1)[0].path == path
    assert str(odd) in paths(looks)
    (photos / "a-empty.jpg").unlink()
    assert changes(looks.add()) == (0, 0, 0)
    assert len(looks.info()["skipped"]) == 3


def test_a_second_folder_keeps_the_first_and_no_photo_is_indexed_twice(photos, lookbook, tmp_path):
    looks = Collection.build(photos / "red-coat.jpg", tmp_path / "index")
    assert changes(looks.add()) == (0, 0, 0)
    looks.add(lookbook / "images")
    (tmp_path / "alias").symlink_to(photos)
    looks.add([photos, tmp_path / "alias", tmp_path])
    assert len(looks) == COUNT + 40
    assert looks.remove(lookbook) == 40
    assert looks.add().photos == COUNT


@pytest.mark.parametrize("left_empty", [False, True])
@pytest.mark.parametrize("named", [False, True])
def test_an_unplugged_source_loses_nothing_unless_asked(photos, tmp_path, left_empty, named):
    looks = Collection.build(photos, tmp_path / "index")
    shutil.rmtree(photos)
    if left_empty:
        photos.mkdir()
    report = looks.add([photos] * named)
    assert (report.photos, report.unavailable) == (COUNT, {str(photos): COUNT})
    assert looks.search(IndexedPhoto(looks.search(k=1)[0].id))
    assert looks.add([photos] * named, prune=True).photos == 0
    assert looks.search(wearing="coat") == []


def test_a_collection_moves_with_or_without_its_photos(photos, tmp_path):
    home = tmp_path / "home"
    shutil.copytree(photos, home / "photos")
    Collection.build(home / "photos", home / "index")
    moved = home.rename(tmp_path / "moved")
    assert paths(Collection.open(moved / "index")) == sorted(map(str, (moved / "photos").iterdir()))
    assert changes(Collection.open(moved / "index").add()) == (0, 0, 0)
    (tmp_path / "far" / "away").mkdir(parents=True)
    alone = Collection.open((moved / "index").rename(tmp_path / "far" / "away" / "index"))
    assert all(map(os.path.exists, paths(alone)))
    elsewhere = (moved / "photos").rename(tmp_path / "elsewhere")
    assert changes(alone.add(elsewhere)) == (0, COUNT, 0)
    assert paths(alone) == sorted(map(str, elsewhere.iterdir()))


def test_the_users_own_files_are_never_touched(photos):
    mine = ["rows-2024.parquet", "vectors.faiss", ".notes.tmp", "model-a/model.onnx"]
    for name in mine:
        (photos / name).parent.mkdir(exist_ok=True)
        (photos / name).write_text("mine")
    before = {path: path.read_bytes() for path in photos.rglob("*") if path.is_file()}
    Collection.build(photos, photos).remove(photos)
    assert {path: path.read_bytes() for path in before} == before


def test_small_additions_are_compacted_and_pandas_reads_the_rows(photos, tmp_path):
    for photo in sorted(photos.glob("green*")):
        update_index(tmp_path / "index", photo)
    (segment,) = (tmp_path / "index").glob("garments-*.parquet")
    dresses = pd.read_parquet(segment).query("name == 'dress'")
    assert list(dresses.color_1) == ["green", "green"]
    assert all(labs[1] < -20 for labs in dresses.color_labs)


def test_a_new_table_embeds_nothing_and_follows_later_photos(photos, tmp_path):
    looks = Collection.build(photos, tmp_path / "index")
    (tmp_path / "t.csv").write_text("id;price\nRED-COAT;1,5\nlater;2,5\n")
    report = looks.add(metadata=tmp_path / "t.csv")
    assert (report.embedded, report.metadata.rows_without_photo) == (0, ["later"])
    assert len(report.metadata.photos_without_row) == COUNT - 1
    draw_figure(72).image.save(photos / "later.jpg")
    looks.add()
    assert [hit.name for hit in looks.search(where="price>2")] == ["later.jpg"]


def test_the_index_keeps_its_own_weights_and_changes_them_only_when_told(photos, tmp_path):
    other = changed_model(tmp_path / "other", name="mine", frame_aspect=0.7)
    looks = Collection.build(photos, tmp_path / "index", model=other)
    shutil.rmtree(other)
    assert looks.search(photos / "red-coat.jpg")[0].name == "red-coat.jpg"
    with pytest.raises(OutfitError, match="reembed"):
        looks.add(model="fast")
    away = photos.rename(tmp_path / "away")
    with pytest.raises(OutfitError, match="missing or empty"):
        looks.add(model="fast", reembed=True)
    away.rename(photos)
    assert (looks.add().photos, looks.info()["model"]["name"]) == (COUNT, "mine")
    assert looks.add(model="fast", reembed=True).embedded == COUNT
    assert looks.info()["model"]["fingerprint"] == Parser("fast").fingerprint
    assert len(list(looks.folder.glob("model-*"))) == len(list(looks.folder.glob("manifest*"))) == 1


@cache
def content(number):
    """A photo and its vector. The last one is not a photo."""
    if number == 5:
        return b"broken", None
    photo = as_jpeg(draw_figure(number).image)
    return photo, Parser().parse(photo).vector


FOLDERS = st.sampled_from("ab")
NAMES = st.tuples(FOLDERS, st.sampled_from(["1.jpg", "2.jpg", "sub/1.jpg"]))


class Folders(RuleBasedStateMachine):
    """The index against a dict. Each folder keeps one photo, so that none looks unplugged."""

    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp()).resolve()
        self.disk, self.indexed, self.clock = {}, {}, 0
        for folder in "ab":
            self.write((folder, "keep.jpg"), 4)
        self.looks = Collection.build([self.root / "a", self.root / "b"], self.root / "index")
        self.indexed = dict(self.disk)

    def teardown(self):
        shutil.rmtree(self.root)

    @rule(name=NAMES, number=st.sampled_from([0, 1, 2, 3, 5]))
    def write(self, name, number):
        path = self.root.joinpath(*name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content(number)[0])
        self.clock += 1
        os.utime(path, (self.clock, self.clock))
        self.disk[path] = number

    @precondition(lambda self: len(self.disk) > 2)
    @rule(place=st.integers(0, 5), renamed=st.none() | NAMES)
    def delete_or_rename(self, place, renamed):
        movable = sorted(path for path in self.disk if path.name != "keep.jpg")
        path = movable[place % len(movable)]
        path.unlink()
        number = self.disk.pop(path)
        if renamed:
            self.write(renamed, number)

    @rule(folders=st.sampled_from(["a", "b", "ab"]))
    def sync(self, folders):
        def named(path):
            return path.relative_to(self.root).parts[0] in folders

        present = {path: n for path, n in self.disk.items() if named(path) and n != 5}
        arrived = {
            n for path, n in present.items() if path not in self.indexed or self.touched(path)
        }
        known = set(self.indexed.values())
        report = self.looks.add([self.root / folder for folder in folders])
        assert (report.embedded > 0) == bool(arrived - known)
        self.indexed = present | {
            path: n
            for path, n in self.indexed.items()
            if not named(path) and (path in self.disk or n not in arrived)
        }

    def touched(self, path):
        snapshot = self.looks.view().snapshot
        stored = snapshot.photos.value(snapshot.paths().index(str(path)), "modified_ns")
        return stored != path.stat().st_mtime_ns

    @rule(name=NAMES)
    def remove(self, name):
        path = self.root.joinpath(*name)
        assert self.looks.remove(path) == (self.indexed.pop(path, None) is not None)

    @rule()
    def lose_the_faiss_file(self):
        for path in self.looks.folder.glob("*.faiss"):
            path.unlink()
        self.looks = Collection.open(self.looks.folder)

    @invariant()
    def rows_and_hits_match_the_dict(self):
        assert paths(self.looks) == sorted(map(str, self.indexed))
        hits = self.looks.search(content(0)[0], k=20)
        found = {path: hit.distance for hit in hits for path in (hit.path, *hit.copies)}
        wanted = {
            p: ((content(n)[1] - content(0)[1]) ** 2).sum() ** 0.5 for p, n in self.indexed.items()
        }
        assert found == pytest.approx(wanted, abs=2e-3)


TestFolders = Folders.TestCase
TestFolders.settings = settings(max_examples=12, stateful_step_count=20)
