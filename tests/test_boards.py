import csv
import io
import re
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from retrieval import Collection, IndexedPhoto, OutfitError
from tests.browsing import MARKUP, RELEASED, ids
from tests.fake_parser import person


@pytest.fixture
def looks(staged):
    return staged.index(
        table="file,title,price,cost\nanna,Wool coat,120,61.25\n",
        anna=person("red coat"),
        bea=person("blue dress"),
        couple=[person("green top"), person("black boots")],
    )


def saved(looks, *stems):
    looks.boards.create("Autumn")
    return [looks.boards.save("Autumn", IndexedPhoto(ids(looks)[stem])) for stem in stems]


def first_hit(looks, item):
    hit = looks.search(looks.boards.query(item), 1)[0]
    return hit.path.stem, hit.person


def test_boards_outlive_renames_a_reembed_and_a_move_of_the_index(looks, staged):
    anna, _ = saved(looks, "anna", "bea")
    looks.boards.save("autumn", IndexedPhoto(ids(looks)["couple"], person=2))
    looks.boards.annotate("Autumn", "Too warm?", anna.key)
    looks.boards.move("Autumn", anna.key, 2)
    looks.boards.rename("Autumn", "Winter")
    (staged.folder / "photos/bea.png").rename(staged.folder / "photos/beatrice.png")
    looks.add(model=staged.model("fake-best"), reembed=True)
    moved = Collection.open(shutil.move(looks.folder, staged.folder / "elsewhere"))
    items = moved.boards.current("Winter").items
    assert [(item.caption, item.note) for item in items] == [
        ("beatrice.png", ""),
        ("couple.png", ""),
        ("Wool coat", "Too warm?"),
    ]
    assert [first_hit(moved, item) for item in items] == [
        ("beatrice", 1),
        ("couple", 2),
        ("anna", 1),
    ]


def test_changes_from_several_tabs_all_count(looks, staged):
    (anna,) = saved(looks, "anna")
    photos = [staged.photo(f"new-{number}", person("red hat")) for number in range(8)]
    with ThreadPoolExecutor(4) as tabs:
        list(
            tabs.map(
                lambda one: Collection.open(looks.folder).boards.save("Autumn", one), photos * 2
            )
        )
    assert len(looks.boards["Autumn"].items) == 9
    for note in ("From one tab", "From another"):
        looks.boards.annotate("Autumn", note, anna.key, was="")
    assert looks.boards["Autumn"].items[0].note == "From one tab\nFrom another"


def test_a_garment_is_kept_as_a_cutout_and_searched_with_after_its_photo_has_gone(photos, tmp_path):
    looks = Collection.build(photos, photos / "index", model=RELEASED)
    looks.boards.create("Pieces")
    item = looks.boards.save("Pieces", looks.get(ids(looks)["green-dress"]), "dress")
    assert (item.kind, item.garment) == ("garment", "dress")
    assert Image.open(looks.boards.picture(item)).mode == "RGBA"
    (photos / "green-dress.jpg").unlink()
    assert looks.add().photos == 9  # and not the board's pictures, which lie in the same folder
    assert "dress" in first_hit(looks, item)[0]
    looks.boards.delete("Pieces")
    assert not looks.boards.picture(item).exists() and not list(looks.boards)


def test_exports_hold_their_pictures_and_no_path_or_other_field(looks, staged):
    anna, bea = saved(looks, "anna", "bea")
    looks.boards.annotate("Autumn", MARKUP, anna.key)
    looks.boards.annotate("Autumn", "=1+1", bea.key)
    page = looks.boards.as_page("Autumn").decode()
    assert re.findall(r'<img src="([^;]*)', page) == ["data:image/webp"] * 2
    assert "Wool coat" in page and "&lt;img src=x" in page and "<img src=x" not in page
    with zipfile.ZipFile(io.BytesIO(looks.boards.as_zip("Autumn"))) as archive:
        table = archive.read("board.csv").decode("utf-8-sig")
        rows = list(csv.DictReader(io.StringIO(table)))
        assert all(Image.open(archive.open(row["picture"])).size == (48, 48) for row in rows)
    assert [(row["title"], row["note"]) for row in rows] == [("Wool coat", MARKUP), ("", "'=1+1")]
    assert not any(secret in page + table for secret in ("61.25", str(staged.folder)))


def test_names_are_checked_and_a_damaged_board_spoils_no_other(looks):
    saved(looks, "anna")
    for name, cause in ((" ", "1 to 100"), ("AUTUMN", "already")):
        with pytest.raises(OutfitError, match=cause):
            looks.boards.create(name)
    path = looks.boards.folder / f"{looks.boards.create('Other').id}.json"
    path.write_text(path.read_text()[:20])
    assert [board.name for board in looks.boards] == ["Autumn"]
    assert path.name in looks.boards.damaged()[0]


def test_a_board_from_elsewhere_reaches_nothing_outside_the_index(looks, tmp_path):
    (anna,) = saved(looks, "anna")
    (private := tmp_path / "private.jpg").write_text("private")
    (picture := looks.boards.picture(anna)).unlink()
    picture.symlink_to(private)
    with pytest.raises(OutfitError, match="leads out of the index"):
        looks.boards.as_zip("Autumn")
    (path,) = looks.boards.folder.glob("*.json")
    path.write_text(path.read_text().replace(anna.key, "../../../private"))
    assert not list(looks.boards) and looks.boards.damaged()
