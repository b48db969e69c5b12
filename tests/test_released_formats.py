"""What a released version stored must open in every later one. Never rebuild these fixtures.

The answers beside a fixture were recorded by the release that wrote it.
"""

import errno
import json
import os
import shutil
import zlib
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from retrieval import Collection, IndexedPhoto, OutfitError, Parser
from retrieval.collection import update_index
from retrieval.datasets.lookbook import draw_figure
from retrieval.models.config import WEIGHTS_FOLDER
from retrieval.storage.arrays import as_arrow

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def first(tmp_path):
    return Path(shutil.copytree(FIXTURES / "index-format-1", tmp_path / "collection"))


def assert_recorded_answers(folder, fixture="index-format-1", *, parse=True):
    looks = Collection.open(folder / "index")
    for answer in json.loads((FIXTURES / f"{fixture}.answers.json").read_text()):
        options = dict(answer["search"])
        photo, photo_id = options.pop("photo", None), options.pop("id", None)
        if photo and not parse:
            continue
        query = folder / "photos" / photo if photo else photo_id and IndexedPhoto(photo_id)
        hits = looks.search(query, **options)
        assert [hit.path for hit in hits] == [folder / "photos" / h["name"] for h in answer["hits"]]
        for hit, then in zip(hits, answer["hits"], strict=True):
            assert (hit.id, hit.colors, hit.metadata) == (
                then["id"],
                then["colors"],
                then["metadata"],
            )
            assert list(hit.box) == pytest.approx(then["box"], abs=1e-4)
            assert hit.distance == pytest.approx(then["distance"], abs=0.02 if photo else 1e-3)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit_manifest(folder, edit, name="manifest.json"):
    manifest = json.loads((folder / "index" / "manifest.json").read_text())
    edit(manifest)
    (folder / "index" / name).write_text(json.dumps(manifest))


def edit_rows(folder, edit):
    """As the first release would have written them."""
    (path,) = (folder / "index").glob("rows-*")
    pq.write_table(edit(pq.read_table(path)), path)
    sealed = {"size": path.stat().st_size, "crc32": zlib.crc32(path.read_bytes())}
    edit_manifest(folder, lambda manifest: manifest["segments"][0]["file"].update(sealed))


def with_column(table, name, values):
    return table.set_column(table.column_names.index(name), name, [values])


def test_format_1_gives_the_first_releases_answers_without_being_written_to(first, tmp_path):
    before = contents(first)
    assert_recorded_answers(first)
    looks = Collection.open(first / "index")
    info = looks.info()
    assert (info["photos"], len(info["skipped"]), info["damaged"], info["format"]) == (4, 1, [], 1)
    looks.export(tmp_path / "all.parquet")
    assert len(pd.read_parquet(tmp_path / "all.parquet")) == 4
    assert contents(first) == before


def test_format_2_gives_its_releases_answers_and_can_grow(tmp_path):
    second = Path(shutil.copytree(FIXTURES / "index-format-2", tmp_path / "collection"))
    before = contents(second)
    assert_recorded_answers(second, "index-format-2")
    assert contents(second) == before
    looks = Collection.open(second / "index")
    assert [item.garment for item in looks.boards["Autumn"].items] == ["coat"]
    draw_figure(1, {"top": "white", "pants": "blue"}).image.save(second / "photos" / "new.jpg")
    report = looks.add()
    assert (report.photos, report.embedded, looks.info()["damaged"]) == (7, 1, [])


def test_a_sync_migrates_it_without_embedding_and_it_can_grow(first):
    (faiss_file,) = (first / "index").glob("*.faiss")
    looks = Collection.open(first / "index")
    looks.remove(first / "nothing.jpg")
    assert (looks.info()["format"], faiss_file.exists()) == (2, True)
    assert not list((first / "index").glob("rows-*"))
    assert_recorded_answers(first)
    assert looks.add().embedded == 0
    draw_figure(1, {"top": "white", "pants": "blue"}).image.save(first / "photos" / "new.jpg")
    report = looks.add()
    assert (report.photos, report.embedded, len(report.skipped)) == (5, 1, 1)
    newest = looks.search(first / "photos" / "new.jpg", garment="pants")[0]
    assert (newest.name, newest.metadata["pant_length"]) == ("new.jpg", "full")


def test_a_migration_that_fails_at_any_write_leaves_one_format_or_the_other(
    first, tmp_path, monkeypatch
):
    real_replace, formats = os.replace, []
    for allowed in count():
        copy = Path(shutil.copytree(first, tmp_path / f"copy-{allowed}", copy_function=os.link))
        calls = iter(range(allowed))

        def replace(old, new, calls=calls):
            if next(calls, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            real_replace(old, new)

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", replace)
            try:
                Collection.open(copy / "index").remove(copy / "nothing.jpg")
                break
            except OutfitError as error:
                assert "No space left" in str(error)
        assert_recorded_answers(copy, parse=False)
        formats.append(json.loads((copy / "index" / "manifest.json").read_text())["format"])
    assert (formats[:5], formats[-1]) == ([1] * 5, 2)


@pytest.mark.parametrize("migrated", [False, True])
def test_its_extra_spaces_and_photos_without_garments_come_along(first, migrated):
    vectors = np.eye(4, 768, dtype=np.float32)
    vectors[3] = 0.8 * vectors[0] + 0.6 * vectors[3]

    def edit(table):
        garments = pa.array([*table["garments"].to_pylist()[:3], []], table["garments"].type)
        table = with_column(
            with_column(table, "garments", garments), "wearable", [True] * 3 + [False]
        )
        return table.append_column("vector_siglip", as_arrow(vectors))

    edit_rows(first, edit)
    (first / "photos" / "unreadable.jpg").unlink()  # trying it again would load SigLIP
    edit_manifest(first, lambda manifest: manifest["spaces"].update(siglip=768))
    edit_manifest(first, lambda manifest: manifest["segments"][0]["spaces"].append("siglip"))
    looks = Collection.open(first / "index")
    assert not migrated or looks.add().embedded == 0
    hits = looks.search(IndexedPhoto(next(iter(looks)).id), space="siglip")
    assert [hit.name for hit in hits if hit.distance < 1][-1] == "yellow-dress.jpg"
    assert looks.info()["without_garments"] == [str(first / "photos" / "yellow-dress.jpg")]


def test_its_unfinished_move_to_another_model_goes_on(first):
    other = "model-2525fc49-000000000000"
    shutil.copytree(WEIGHTS_FOLDER / "fast-0.1", first / "index" / other)
    (live,) = (first / "index").glob("rows-*")
    pq.write_table(pq.read_table(live)[:3], staged := live.with_stem("rows-2525fc49-000000000000"))

    def stage(manifest):
        fingerprint = Parser(first / "index" / other).fingerprint
        manifest["model"] |= {"folder": other, "fingerprint": fingerprint}
        manifest["segments"][0]["rows"] = manifest["next_row"] = 3
        manifest["segments"][0]["file"] = {
            "name": staged.name,
            "size": staged.stat().st_size,
            "crc32": zlib.crc32(staged.read_bytes()),
        }
        manifest["vectors"] = {}

    edit_manifest(first, stage, "manifest.next.json")
    looks = Collection.open(first / "index")
    assert looks.add().embedded == 0
    assert looks.add(model=WEIGHTS_FOLDER / "fast-0.1", reembed=True).embedded == 1
    assert [path.name for path in looks.folder.glob("model-*")] == [other]
    assert [hit.metadata["sku"] for hit in looks.search(wearing="dress", where="price<80")] == [
        "007"
    ]


def test_todays_weights_replace_its_own_and_keep_the_table(first):
    looks = Collection.open(first / "index")
    fields = {hit.name: hit.metadata["sku"] for hit in looks if "sku" in hit.metadata}
    assert looks.add(model="fast", reembed=True).embedded == 4
    assert looks.info()["spaces"].keys() == Parser("fast").spaces.keys()
    assert fields
    assert {hit.name: hit.metadata["sku"] for hit in looks if "sku" in hit.metadata} == fields


def link_model(folder, outside):
    (model,) = (folder / "index").glob("model-*")
    shutil.copytree(model, outside, dirs_exist_ok=True)
    shutil.rmtree(model)
    model.symlink_to(outside)


def link_table(folder, outside):
    (table,) = (folder / "index").glob("metadata-*")
    table.symlink_to(table.rename(outside / "table.parquet"))


def with_paths(column, values):
    return lambda folder, _: edit_rows(folder, lambda table: with_column(table, column, values))


def with_fields(edit):
    return lambda folder, _: edit_manifest(folder, edit)


FOREIGN = {
    "a token that is a pattern": with_fields(lambda m: m.update(token="x|.*|x")),
    "a model outside": with_fields(lambda m: m["model"].update(folder="../../outside")),
    "the parent as its model": with_fields(lambda m: m["model"].update(folder="..")),
    "the user's file as its own": with_fields(lambda m: m["skipped"].update(name="mine.txt")),
    "attributes from outside": with_fields(lambda m: m["attributes"].update(name="../outside")),
    "a linked model": link_model,
    "a linked table": link_table,
    "a row that climbs out": with_paths("path", ["../../outside/secret.jpg"] * 4),
    "a row that climbs out in bytes": with_paths(
        "path_bytes", [b"a/../../../outside/secret.jpg"] * 4
    ),
    "a row with an absolute path": with_paths("path", ["/secret.jpg"] * 4),
}


@pytest.mark.parametrize("harm", FOREIGN)
def test_an_index_that_points_outside_itself_is_refused_and_touches_nothing(first, tmp_path, harm):
    (outside := tmp_path / "outside").mkdir()
    shutil.copy(first / "photos" / "red-coat.jpg", outside / "secret.jpg")
    (first / "index" / "mine.txt").write_text("mine")
    (first / "index" / "writer.lock").touch()
    FOREIGN[harm](first, outside)
    before = contents(tmp_path)
    attempts = [lambda: update_index(first / "index", [])]
    if "attributes" not in harm:  # a search runs no attribute model
        attempts.append(lambda: Collection.open(first / "index").search())
    for attempt in attempts:
        with pytest.raises(OutfitError, match="another folder"):
            attempt()
    assert contents(tmp_path) == before
