import os
import shutil
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

from retrieval import Collection, IndexedPhoto, OutfitError, Parser
from retrieval.collection import update_index
from retrieval.datasets.lookbook import draw_figure
from retrieval.files import cache_folder
from retrieval.storage.snapshot import Snapshot
from tests.conftest import WARDROBE
from tests.syncing import (
    Interrupting,
    changed_model,
    changes,
    hub_vector,
    other_model,
    paths,
)

COUNT = len(WARDROBE)

pytestmark = pytest.mark.usefixtures("parsed")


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
    assert looks.search(photos / "red-coat.jpg")[0].distance < 1e-3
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


def test_a_refitted_crf_or_a_new_name_embeds_nothing(photos, tmp_path):
    looks = Collection.build(photos, tmp_path / "index")
    refitted = changed_model(tmp_path / "refitted", name="mine", crf={"w1": 3.0})
    assert changes(looks.add(model=refitted)) == (0, 0, 0)
    assert (looks.info()["model"]["name"], looks.parser().config.crf) == ("mine", {"w1": 3.0})
    assert changes(looks.add(model="fast", reembed=True)) == (0, 0, 0)


def assert_hub_vectors_fit(looks):
    snapshot = Snapshot.open(looks.folder)
    wanted = list(map(hub_vector, snapshot.hashes(range(len(snapshot))).values()))
    np.testing.assert_array_equal(snapshot.vectors_at("siglip", np.arange(len(wanted))), wanted)
    assert all(
        looks.search(IndexedPhoto(hit.id), 1, space="siglip")[0].id == hit.id for hit in looks
    )


def test_a_new_space_parses_nothing_and_outlives_a_new_parser(
    photos, tmp_path, parsed, hub_embedded
):
    looks = Collection.build(photos, tmp_path / "index")
    files = {*looks.folder.glob("*.parquet"), *looks.folder.glob("*.faiss")}
    parsed.clear()
    with pytest.raises(KeyboardInterrupt):
        looks.add((), Interrupting(4), also="siglip")
    assert looks.add().embedded == COUNT - 4
    assert not parsed
    assert all(map(Path.exists, files))
    hub_embedded.clear()
    (photos / "red-coat.jpg").rename(photos / "renamed.jpg")
    looks.add()
    looks.add(model=other_model(tmp_path / "other"), reembed=True)
    assert (len(parsed), hub_embedded) == (COUNT, [])
    assert_hub_vectors_fit(looks)


def test_an_unplugged_folder_gets_a_new_space_when_it_is_back(photos, tmp_path, hub_embedded):
    (second := tmp_path / "second").mkdir()
    (photos / "red-coat.jpg").rename(second / "red-coat.jpg")
    looks = Collection.build([second, photos], tmp_path / "index")
    away = second.rename(tmp_path / "away")
    assert looks.add(also="siglip").embedded == COUNT - 1
    away.rename(second)
    assert looks.add().embedded == 1
    assert_hub_vectors_fit(looks)


@pytest.mark.parametrize("removed", ["second", "photos/sub"])
def test_what_is_removed_during_a_move_stays_out(photos, tmp_path, removed):
    (folder := tmp_path / removed).mkdir()
    (photos / "red-coat.jpg").rename(folder / "red-coat.jpg")
    looks = Collection.build([photos, *tmp_path.glob("second")], tmp_path / "index")
    with pytest.raises(KeyboardInterrupt):
        looks.add((), Interrupting(COUNT), model=other_model(tmp_path / "other"), reembed=True)
    assert looks.remove(folder) == 1
    assert changes(looks.add(reembed=True)) == (0, 0, 0)
    assert (len(looks), looks.info()["model"]["name"]) == (COUNT - 1, "other")
    assert [source.path for source in looks.sources()] == [str(photos)]


def test_a_table_alone_syncs_no_folder(photos, tmp_path):
    looks = Collection.build(photos, tmp_path / "index")
    (photos / "top-pants.jpg").unlink()
    draw_figure(72).image.save(photos / "later.jpg")
    report = looks.add(metadata=pd.DataFrame({"file": ["red-coat.jpg"], "price": [3]}))
    assert (changes(report), report.metadata.matched) == ((0, 0, 0), 1)
    assert [hit.name for hit in looks.search(where="price=3")] == ["red-coat.jpg"]


@pytest.mark.parametrize(
    ("named", "options", "cause"),
    [
        ("photos/summmer", {}, "does not exist"),
        ("~Pictures", {}, "does not exist"),
        ("empty", {}, "no photos"),
        (None, {"key": "file"}, "names a column"),
        (None, {"product": "sku"}, "names a column"),
        (None, {"metadata": "t.csv", "ray": "local"}, "embeds nothing"),
        (None, {"metadata": "t.csv", "device": "cuda"}, "embeds nothing"),
        (None, {"device": "tpu"}, "no device"),
        (None, {"also": "clip"}, "no space"),
        ("new", {"metadata": "t.csv"}, "no photo is named"),
    ],
)
def test_a_request_that_would_be_ignored_is_refused_and_changes_nothing(
    photos, tmp_path, monkeypatch, named, options, cause
):
    looks = Collection.build(photos / "red-coat.jpg", tmp_path / "index")
    monkeypatch.chdir(tmp_path)
    Path("empty").mkdir()
    shutil.copytree(photos, "new")
    Path("t.csv").write_text("file,price\nunknown.jpg,1\n")
    before = (looks.folder / "manifest.json").read_bytes()
    with pytest.raises(OutfitError, match=cause):
        looks.add([named] if named else [], **options)
    assert (looks.folder / "manifest.json").read_bytes() == before


def test_the_run_and_info_name_the_photos_without_a_garment(photos, tmp_path):
    Image.new("RGB", (200, 300), "grey").save(photos / "wall.jpg")
    report = update_index(tmp_path / "index", photos)
    info = Collection.open(tmp_path / "index").info()
    assert report.without_garments == info["without_garments"] == [str(photos / "wall.jpg")]
    assert (info["photos"], info["nothing_worn"]) == (COUNT + 1, 1)


def test_the_capture_date_is_stored(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2021:05:06 07:08:09"
    draw_figure(3).image.save(tmp_path / "dated.jpg", exif=exif)
    update_index(tmp_path / "index", tmp_path / "dated.jpg")
    captured = Snapshot.open(tmp_path / "index").photos.value(0, "captured")
    assert captured == datetime(2021, 5, 6, 7, 8, 9)


def test_a_photo_that_leaves_takes_its_thumbnail_along(photos, tmp_path):
    looks = Collection.build(photos, tmp_path / "index")
    cached = {hit.name: cache_folder("thumbnails") / f"{hit.id}.jpg" for hit in looks}
    assert all(looks.thumbnail(hit.id) for hit in looks)
    (photos / "red-coat.jpg").unlink()
    draw_figure(71).image.save(photos / "blue-coat.jpg")
    (photos / "top-pants.jpg").rename(photos / "renamed.jpg")
    looks.add()
    looks.remove(photos / "top-skirt.jpg")
    gone = {name for name, path in cached.items() if not path.exists()}
    assert gone == {"red-coat.jpg", "blue-coat.jpg", "top-skirt.jpg"}
