"""The annotator without a browser: its set on disk, and the rules of saving."""

import json
import shutil
import zipfile
from pathlib import Path

import msgspec
import numpy as np
import pytest
from PIL import Image
from starlette.testclient import TestClient

from retrieval import OutfitError, Parser
from retrieval.annotation.prelabelling import most_uncertain_first
from retrieval.annotation.protocol import Edit, painted
from retrieval.annotation.session import Session, open_set
from retrieval.cli.annotating import annotate
from retrieval.datasets import open_dataset
from retrieval.datasets.lookbook import draw_figure
from retrieval.photos.box import Box
from retrieval.progress import SILENT
from retrieval.taxonomy import CLASSES
from retrieval.ui.annotator import create_app

RELEASED = Path(__file__).with_name("fixtures") / "annotations-format-1"
PARSER = Parser()


def start(photos, out, labels=None):
    if labels:
        (file := out.with_suffix(".txt")).write_text("\n".join(labels))
    return Session(*open_set(photos, out, file if labels else None, PARSER), PARSER)


def edit_of(session, name, runs=(), *, number=1, tab="tab", confirmed=None):
    sheet = session.sheet(name)
    return Edit(name, sheet.sha256, sheet.labels, sheet.revision, tab, number, runs, confirmed)


def confirm_all(session):
    for name in names(session):
        session.save(edit_of(session, name, [(5, 100, 24)], confirmed=True))


def names(session):
    return sorted(name for name, _ in session.photos())


def shown(session, name):
    sheet = session.sheet(name)
    return painted(np.zeros(sheet.size[::-1], np.uint8), sheet.runs, len(sheet.labels))


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(["paris.jpg", "paris/coat.jpg", "rome/coat.jpg", "rome/coat.png"]):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        draw_figure(seed).image.reduce(2).save(tmp_path / "photos" / name)
    return tmp_path / "photos"


def test_an_edit_applies_once_however_late_it_comes_again(folder, tmp_path):
    session = start(folder, tmp_path / "set")
    first = edit_of(session, "paris", [(0, 10, 3)])
    assert session.save(first).outcome == "saved"
    # Another tab paints it out, so the mask is again the one that the first edit was made on.
    assert session.save(edit_of(session, "paris", [(0, 10, 0)], tab="other")).outcome == "saved"
    restarted = start(folder, tmp_path / "set")
    assert restarted.sheet("paris").revision == first.revision
    assert restarted.save(first).outcome == "repeated"
    assert not shown(restarted, "paris")[0, :10].any()


def test_an_edit_made_on_another_mask_label_list_or_photo_is_refused(folder, tmp_path):
    session = start(folder, tmp_path / "set")
    edit = edit_of(session, "paris", [(0, 10, 7)], confirmed=True)
    renamed = ["sneakers" if name == "dress" else name for name in CLASSES]
    assert start(folder, tmp_path / "set", renamed).save(edit).outcome == "stale"
    assert start(folder / "rome", tmp_path / "set").save(edit).outcome == "stale"
    assert session.save(msgspec.structs.replace(edit, revision="0")).outcome == "stale"
    with (folder / "paris.jpg").open("ab") as file:
        file.write(b"the same pixels in another file")
    assert session.save(edit).outcome == "stale"
    assert not (tmp_path / "set" / "masks").exists()


def test_labels_may_grow_but_not_change_even_under_a_running_annotator(folder, tmp_path):
    running = start(folder, tmp_path / "set", ["background", "left", "right"])
    confirm_all(start(folder / "paris.jpg", tmp_path / "set"))
    with pytest.raises(OutfitError, match="at the end"):
        running.save(edit_of(running, "paris/coat", [(0, 10, 1)]))
    with pytest.raises(OutfitError, match="at the end"):
        start(folder, tmp_path / "set", ["background", "left"])
    assert shown(start(folder, tmp_path / "set", [*CLASSES, "apron"]), "paris")[0, 5] == 24


def test_a_photo_that_replaces_another_gets_its_own_mask(folder, tmp_path):
    confirm_all(session := start(folder / "paris.jpg", tmp_path / "set"))
    draw_figure(99).image.reduce(2).save(folder / "paris.jpg")
    with pytest.raises(OutfitError, match="has changed since"):
        session.sheet("paris")
    ((name, confirmed),) = start(folder / "paris.jpg", tmp_path / "set").photos()
    assert name.startswith("paris-")
    assert not confirmed


@pytest.mark.parametrize("out", ["../set", "a-set", "rome/set", "."])
def test_the_set_is_the_same_when_reopened_wherever_it_lies(folder, out):
    confirm_all(first := start(folder, folder / out))
    assert len(names(first)) == 4
    for source in (folder, folder / out, folder / out / "images"):
        assert sorted(start(source, folder / out).photos()) == [(n, True) for n in names(first)]
    assert sorted(e.id for e in open_dataset(folder / out).split("train")) == names(first)


def test_an_export_comes_back_with_its_names_and_masks(folder, tmp_path):
    confirm_all(session := start(folder, tmp_path / "set"))
    session.save(edit_of(session, "rome/coat", number=2, confirmed=False))
    for _ in range(2):
        annotate(folder, tmp_path / "set", export=tmp_path / "out.zip")
    zipfile.ZipFile(tmp_path / "out.zip").extractall(tmp_path / "tool")
    project = tmp_path / "tool" / "data" / "example.json"
    address = json.loads(project.read_text())["annotationURLs"][0]
    assert Image.open(tmp_path / "tool" / address).getpixel((5, 0)) == (24, 0, 0, 255)
    for out in ("again", "set"):
        reopened = start(project, tmp_path / out)
        assert names(reopened) == [name for name in names(session) if name != "rome/coat"]
        assert all((shown(reopened, n) == shown(session, n)).all() for n in names(reopened))
    photo = (folder / "paris.jpg").read_bytes()
    with pytest.raises(OutfitError, match="not overwritten"):
        annotate(folder, tmp_path / "set", export=folder / "paris.jpg")
    assert (folder / "paris.jpg").read_bytes() == photo


def test_a_project_cannot_name_a_place_outside_the_set(folder, tmp_path):
    (folder / "images").mkdir()
    project = {"labels": ["background", "coat"], "imageURLs": ["images/../../photos/paris.jpg"]}
    (folder / "project.json").write_text(json.dumps(project))
    assert names(start(folder / "project.json", tmp_path / "set")) == ["paris"]


def test_a_set_of_the_first_release_opens_unchanged(tmp_path):
    copy = shutil.copytree(RELEASED, tmp_path / "copy")
    session = start(copy / "photos", copy / "set")
    states = {"paris": True, "paris/coat": True, "phone": False, "phone-254d5575": True}
    assert dict(session.photos()) == states
    assert session.sheet("phone").labels == (*CLASSES, "apron")
    for name in states:
        assert (shown(session, name) == Image.open(RELEASED / "set/masks" / f"{name}.png")).all()
    for path in RELEASED.rglob("*.*"):
        assert (copy / path.relative_to(RELEASED)).read_bytes() == path.read_bytes()
    # That release left out the copy of a photo that had a folder's name.
    assert len(open_dataset(copy / "set").examples) == 4
    own = start(copy / "set", copy / "set")
    assert own.save(edit_of(own, "phone", [(0, 1, 3)])).outcome == "saved"
    assert dict(start(copy / "photos", copy / "set").photos()) == states


def test_it_starts_from_the_parse_of_everyone(tmp_path, monkeypatch):
    figures = [draw_figure(1, {"dress": "green"}), draw_figure(2, {"top": "red", "pants": "navy"})]
    Image.fromarray(np.hstack([figure.image for figure in figures])).save(tmp_path / "two.png")
    halves = [Box(0, 0, 0.5, 1), Box(0.5, 0, 1, 1)]
    people = [PARSER.segment(tmp_path / "two.png", box) for box in halves]
    monkeypatch.setattr(PARSER, "segment_people", lambda _: people)
    mask = shown(start(tmp_path / "two.png", tmp_path / "set"), "two")
    for half, figure in zip(np.hsplit(mask, 2), figures, strict=True):
        assert (half > 0)[figure.mask > 0].mean() > 0.8


def test_uncertain_photos_come_first_and_confirmed_ones_last(tmp_path):
    for seed in (1, 2):
        draw_figure(seed).image.save(tmp_path / f"{seed}-clear.png")
    draw_figure(1).image.reduce(12).resize((320, 480)).save(tmp_path / "3-blurred.png")
    (tmp_path / "4-broken.png").write_text("no photo")
    confirm_all(start(tmp_path / "1-clear.png", tmp_path / "set"))
    annotations, items = open_set(tmp_path, tmp_path / "set", None, PARSER)
    ordered = most_uncertain_first(items, annotations, PARSER, SILENT)
    assert [item.id for item in ordered] == ["3-blurred", "2-clear", "1-clear"]


def test_the_server_refuses_other_sites_and_faulty_edits(folder, tmp_path):
    session = start(folder, tmp_path / "set")
    client = TestClient(create_app(session), "http://127.0.0.1:8501")
    edit = msgspec.to_builtins(edit_of(session, "paris", [(0, 10, 3)]))
    assert client.post("/edits", json=edit, headers={"Origin": "http://a.test"}).status_code == 403
    assert client.get("/photos", headers={"Host": "a.test"}).status_code == 400
    for runs in ([[0, 10, 25]], [[0, 10**6, 1]], [[-5, 10, 1]], "all"):
        assert client.post("/edits", json=edit | {"runs": runs}).status_code == 422
    assert client.get("/sheet?photo=../paris").status_code == 404
    assert client.get("/%2e%2e/annotator.py").status_code == 404
    assert "no confirmed masks" in client.get("/annotations.zip").text
    assert not (tmp_path / "set" / "masks").exists()
    assert client.post("/edits", json=edit).json()["outcome"] == "saved"
