"""Rows go only when their photos are known to be gone: drives, moves, swaps and other systems."""

import builtins
import os
import shutil
from pathlib import Path

import pytest

from retrieval import Collection
from retrieval.collection import update_index
from tests.conftest import WARDROBE
from tests.syncing import changes, files_under, paths

COUNT = len(WARDROBE)

pytestmark = pytest.mark.usefixtures("parsed")


def with_dresses(folder, photos):
    folder.mkdir(parents=True)
    for path in photos.glob("*dress*"):
        path.rename(folder / path.name)
    return folder


@pytest.mark.parametrize("left_empty", [False, True])
@pytest.mark.parametrize("kind", ["mount", "link", "link into a drive"])
def test_an_unplugged_sub_folder_keeps_its_rows(photos, tmp_path, monkeypatch, kind, left_empty):
    usb = photos / "usb"
    drive = usb if kind == "mount" else tmp_path / "drive"
    with_dresses(drive / "2024" / "may", photos)
    if kind != "mount":
        usb.symlink_to(drive if kind == "link" else drive / "2024")
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda path: path == str(drive))
        looks = Collection.build(photos, tmp_path / "index")
    away = drive.rename(tmp_path / "away")
    if left_empty:
        drive.mkdir()
    for _ in range(2):
        report = looks.add()
        assert (report.photos, report.unavailable) == (COUNT, {str(usb): 3})
    away.replace(drive)
    assert changes(looks.add()) == (0, 0, 0)
    drive.rename(away)
    assert changes(looks.add(prune=True)) == (0, 0, 3)


def test_a_bind_mount_is_known_by_the_other_folder_that_it_leaves(photos, tmp_path):
    usb = with_dresses(photos / "usb", photos)
    looks = Collection.build(photos, tmp_path / "index")
    usb.rename(tmp_path / "away")
    usb.mkdir()
    assert looks.add().unavailable == {str(usb): 3}


@pytest.mark.parametrize("delete", [shutil.rmtree, lambda f: list(map(Path.unlink, f.iterdir()))])
def test_a_plain_sub_folder_that_is_emptied_or_deleted_loses_its_rows(photos, tmp_path, delete):
    folder = with_dresses(photos / "sub", photos)
    looks = Collection.build(photos, tmp_path / "index")
    delete(folder)
    assert changes(looks.add()) == (0, 0, 3)


@pytest.mark.parametrize(("by_copying", "deleted"), [(False, 5), (False, 9), (True, 5)])
def test_a_moved_folder_leaves_no_dead_rows(photos, tmp_path, by_copying, deleted):
    looks, new = Collection.build(photos, tmp_path / "index"), tmp_path / "new"
    if by_copying:
        shutil.copytree(photos, new)
        shutil.rmtree(photos)
    else:
        photos.rename(new)
    for path in files_under(new)[:deleted]:
        os.unlink(path)
    assert changes(looks.add(new)) == (0, COUNT - deleted, deleted)
    assert paths(looks) == files_under(new)
    assert [source.path for source in looks.sources()] == [str(new)]


def test_copies_of_a_few_of_its_photos_do_not_make_a_drive_moved(photos, tmp_path):
    looks = Collection.build(photos, tmp_path / "index")
    favourites = shutil.copytree(
        photos, tmp_path / "best", ignore=shutil.ignore_patterns("*-[cps]*")
    )
    photos.rename(tmp_path / "away")
    report = looks.add(favourites)
    assert (changes(report), report.unavailable) == ((0, 3, 0), {str(photos): COUNT})


@pytest.mark.parametrize("seen", [True, False])
def test_swapped_files_of_equal_size_and_time_are_mended(photos, tmp_path, monkeypatch, seen):
    coat, dress = photos / "red-coat.jpg", photos / "green-dress.jpg"
    for path in (coat, dress):
        path.write_bytes(path.read_bytes().ljust(50_000, b"\0"))
        os.utime(path, (1, 1))
    looks = Collection.build(photos, tmp_path / "index")
    coat.rename(spare := tmp_path / "spare")
    dress.rename(coat)
    spare.rename(dress)
    looks.add(photos / "top-pants.jpg")
    if not seen:  # as on a file system without change times
        monkeypatch.setattr("retrieval.ingest.places.Places.may_have_changed", lambda *_: False)
    assert changes(looks.add(reembed=not seen)) == (0, 2, 0)
    assert "coat" in {hit.path: hit.garments for hit in looks}[dress]
    coat.chmod(0o600)
    assert changes(looks.add()) == (0, 0, 0)


def test_a_recycle_bin_is_passed_over_and_counted_unless_it_is_named(photos, tmp_path, monkeypatch):
    recycled = with_dresses(photos / "#recycle", photos)
    with monkeypatch.context() as patch:  # as the first release did
        patch.setattr("retrieval.photos.walk.holds_copies", lambda _: None)
        looks = Collection.build(photos, tmp_path / "index")
    report = looks.add()
    assert (changes(report), list(report.passed_over)) == ((0, 0, 3), [str(recycled)])
    looks.add(recycled)
    assert (looks.add(photos).photos, looks.add().passed_over) == (COUNT, {})


@pytest.fixture
def any_letter_case(monkeypatch, tmp_path):
    """As on macOS and Windows: a name opens however it is written, and is listed as it was made."""
    real_listdir = os.listdir

    def stored(path):
        if not (isinstance(path, str | Path) and Path(path).is_relative_to(tmp_path)):
            return path
        found = tmp_path
        for name in Path(path).relative_to(tmp_path).parts:
            try:
                found /= next(n for n in real_listdir(found) if n.lower() == name.lower())
            except OSError, StopIteration:
                found /= name
        return str(found)

    def patched(real):
        return lambda path, *others, **options: real(stored(path), *others, **options)

    for module, name in ((os, "stat"), (os, "lstat"), (os, "listdir"), (builtins, "open")):
        monkeypatch.setattr(module, name, patched(getattr(module, name)))


@pytest.mark.parametrize("renamed", ["photo", "single photo", "sub-folder", "source"])
def test_a_name_that_changes_only_in_letter_case_has_one_row(
    photos, tmp_path, any_letter_case, renamed
):
    folder = with_dresses(tmp_path / "Looks" / "Sub", photos)
    photo = folder / "green-dress.jpg"
    named = photo if renamed == "single photo" else folder.parent
    count = update_index(tmp_path / "index", named).photos
    old = {"sub-folder": folder, "source": folder.parent}.get(renamed, photo)
    old.rename(old.with_name(old.name.upper()))
    for again in ([], named):
        report = update_index(tmp_path / "index", again)
        assert (report.photos, report.embedded) == (count, 0)
    looks = Collection.open(tmp_path / "index")
    assert any(old.name.upper() in path for path in paths(looks))
    assert len(looks.sources()) == 1
