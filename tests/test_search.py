import csv
import io
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from retrieval import Collection, IndexedPhoto, OutfitError
from retrieval.datasets.lookbook import draw_figure
from retrieval.search.export import hits_as_csv
from retrieval.search.vocabulary import Term, Vocabulary
from retrieval.taxonomy import CLASSES
from tests.conftest import WARDROBE

COATS = {"red-coat", "blue-coat", "red-coat-hat"}
DRESSES = {"green-dress", "yellow-dress", "green-dress-bag"}


def names(hits):
    return [hit.path.stem for hit in hits]


def figure(folder, seed, **wearing):
    draw_figure(seed, wearing).image.save(path := folder / f"query-{seed}.png")
    return path


def test_an_indexed_photo_finds_itself_then_its_outfit(looks, wardrobe):
    hits = looks.search(wardrobe / "red-coat.jpg", k=99)
    assert len(hits) == len(WARDROBE)
    assert names(hits)[0] == "red-coat"
    assert hits[0].distance < 1e-3
    assert set(names(hits)[:3]) == COATS
    assert [hit.distance for hit in hits] == sorted(hit.distance for hit in hits)
    assert names(looks.search(IndexedPhoto(hits[0].id), k=99)) == names(hits)


def test_pages_follow_on_from_each_other(looks, wardrobe):
    for photo in (wardrobe / "red-coat.jpg", None):
        pages = [looks.search(photo, k=4, offset=offset) for offset in (0, 4, 8)]
        assert [name for page in pages for name in names(page)] == names(looks.search(photo))


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("Trousers", Term(("pants",))),
        ("JEANS", Term(("pants",))),
        ("blazers", Term(("jacket",))),
        ("gray tee", Term(("top",), ("grey",))),
        ("T shirt", Term(("top",))),
        ("navy blue dresses", Term(("dress",), ("navy",))),
        ("boot", Term(("boots",))),
        ("scarves", Term(("scarf",))),
        ("yellow", Term((), ("yellow",))),
    ],
)
def test_everyday_words_are_understood(text, term):
    assert Vocabulary(CLASSES, {}).term(text) == term


def test_an_unknown_word_gets_the_nearest_known_ones(looks):
    with pytest.raises(OutfitError, match=r"'jaket'.*jacket"):
        looks.search(wearing="red jaket")


def test_filters_work_without_a_photo(looks):
    assert set(names(looks.search(wearing=["Red Coats", "boots"]))) == {"red-coat", "red-coat-hat"}
    assert names(looks.search(wearing="red coat", without="hat")) == ["red-coat"]


def test_filters_apply_inside_the_search(looks, wardrobe):
    assert set(names(looks.search(wardrobe / "red-coat.jpg", k=3, wearing="dress"))) == DRESSES


def test_fields_filter_and_come_back(looks):
    (hit,) = looks.search(where=["price<50", "line=COAT"], wearing="blue coat")
    assert hit.metadata == {"photo": "blue-coat", "Line": "coat", "price": 29.5, "code": "001"}


def test_group_by_gives_one_hit_for_each_value(looks, wardrobe):
    lines = [
        hit.metadata["Line"] for hit in looks.search(wardrobe / "red-coat.jpg", group_by="line")
    ]
    assert lines[0] == "coat"
    assert sorted(lines) == ["coat", "dress", "pants", "shorts", "skirt"]


def test_adding_a_skirt_replaces_the_pants_and_says_why(looks, wardrobe):
    hits = looks.search(wardrobe / "top-pants.jpg", add="skirt")
    assert names(hits)[0] == "top-skirt"
    assert set(hits[0].shared) == {"top", "shoes", "skirt"}


def test_dropping_the_jacket_finds_the_rest(looks, wardrobe):
    assert names(looks.search(wardrobe / "jacket-shorts.jpg", drop="jacket"))[0] == "top-shorts"


@pytest.mark.parametrize(("color", "first"), [("yellow", "yellow-dress"), ("green", "green-dress")])
def test_the_colour_weight_prefers_these_colours(looks, tmp_path, color, first):
    query = figure(tmp_path, 50, dress=color, shoes="black")
    assert names(looks.search(query, color_weight=1))[0].startswith(first)


def test_one_garment_is_ranked_by_its_own_look(looks, tmp_path):
    query = figure(tmp_path, 51, coat="blue", top="pink", pants="white", shoes="red")
    hits = looks.search(query, garment="coat")
    assert names(hits)[0] == "blue-coat"
    assert set(names(hits)) == COATS
    with pytest.raises(OutfitError, match="No dress was found"):
        looks.search(query, garment="dress")


def test_a_mood_board_draws_on_every_photo(looks, wardrobe):
    hits = looks.search([wardrobe / "top-skirt.jpg", wardrobe / "blue-coat.jpg"], k=4)
    assert {"top-skirt", "blue-coat"} <= set(names(hits))


def test_a_box_chooses_between_two_people(looks, tmp_path):
    pair = Image.new("RGB", (640, 480))
    pair.paste(draw_figure(60, WARDROBE["red-coat"]).image, (0, 0))
    pair.paste(draw_figure(61, WARDROBE["green-dress"]).image, (320, 0))
    pair.save(tmp_path / "pair.png")
    assert names(looks.search(tmp_path / "pair.png", box=[0, 0, 320, 480]))[0] in COATS
    assert names(looks.search(tmp_path / "pair.png", box=[0.5, 0, 1, 1]))[0] in DRESSES
    assert looks.analyse(tmp_path / "pair.png").outfit.box.width < 0.45
    with pytest.raises(OutfitError, match="marks no part"):
        looks.search(tmp_path / "pair.png", box=[700, 0, 900, 480])


def test_copies_are_shown_once_but_colour_variants_are_not_copies(photos, tmp_path):
    shutil.copy(photos / "red-coat.jpg", photos / "same.jpg")
    Image.open(photos / "red-coat.jpg").resize((240, 360)).save(photos / "smaller.webp")
    draw_figure(0, WARDROBE["red-coat"] | {"coat": "brown"}).image.save(photos / "variant.jpg")
    hits = Collection.build(photos, tmp_path / "index").search(photos / "red-coat.jpg", k=99)
    assert {path.stem for path in hits[0].copies} == {"same", "smaller"}
    assert len(hits) == len(WARDROBE) + 1


def test_a_photo_of_nothing_keeps_its_row_and_never_matches(photos, tmp_path):
    Image.new("RGB", (400, 300), "skyblue").save(photos / "sky.png")
    looks = Collection.build(photos, tmp_path / "index")
    assert (len(looks), looks.info()["nothing_worn"]) == (len(WARDROBE) + 1, 1)
    assert "sky" not in names(looks.search(photos / "red-coat.jpg", k=99))
    with pytest.raises(OutfitError, match=r"Nothing wearable was found in .*sky\.png"):
        looks.search(photos / "sky.png")
    looks.export(tmp_path / "all.parquet")
    assert np.isfinite(np.stack(pd.read_parquet(tmp_path / "all.parquet").vector)).all()


def test_export_pairs_each_path_with_its_own_vector(looks, tmp_path):
    looks.export(tmp_path / "looks.parquet")
    table = pd.read_parquet(tmp_path / "looks.parquet")
    assert list(table)[:7] == ["path", "vector", "garments", "photo", "Line", "price", "code"]
    for row in table.itertuples():
        outfit = looks.analyse(row.path).outfit
        assert row.path.endswith(f"{row.photo}.jpg")
        assert np.allclose(row.vector, outfit.vector, atol=1e-5)
        assert list(row.garments) == list(outfit.colors)


def test_csv_cells_stay_text(looks):
    hit = replace(looks.search(k=1)[0], metadata={"=name": "@SUM(A1)", "code": "007", "price": -5})
    header, row = csv.reader(io.StringIO(hits_as_csv([hit]).decode("utf-8-sig")))
    assert [header[-3], *row[-3:]] == ["'=name", "'@SUM(A1)", "'007", "-5"]


def test_a_missing_space_is_answered_with_the_command(looks):
    with pytest.raises(OutfitError, match=r"add\(also=.siglip.\)"):
        looks.search(text="floral dress")
    with pytest.raises(TypeError, match="wearing"):
        looks.search(waering="coat")
