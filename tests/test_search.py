"""Filters, edits, people, ids and paging, on the fake parser."""

import gc
import shutil
import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retrieval import IndexedPhoto, OutfitError, SearchWarning, UnknownPhotoError
from retrieval.search import look_ranking
from tests.fake_parser import Stage, garment, nothing, person, product_shot

PHOTOS = {
    "red_coat": person("red coat", "white top", "blue jeans pants", "black boots"),
    "red_coat_hat": person("red coat", "white top", "black pants", "black boots", "beige hat"),
    "blue_coat": person("blue coat", "white top", "black pants", "brown heels shoes"),
    "floral_dress": person("green floral dress", "black shoes"),
    "yellow_dress": person("yellow dress", "black shoes"),
    "top_pants": person("pink striped long-sleeved top", "navy pants", "black shoes"),
    "top_boots": person("pink top", "navy pants", "black boots"),
    "top_skirt": person(garment("pink striped top", sure=0.6), "blue denim skirt", "black shoes"),
    "layers": person("pink top", "black pants", "black skirt"),
    "couple": [person("red coat", "black skirt"), person("grey sweater", "brown boots")],
    "flat": product_shot("white top"),
    "watch": nothing("a watch", tags=["watch"]),
    "cat": nothing("a cat"),
}
TABLE = "photo,line,price\n" + "".join(
    f"{name},{name.split('_')[-1]},{10 * n}\n" for n, name in enumerate(PHOTOS)
)


@pytest.fixture(scope="module")
def stage(fake_parser, tmp_path_factory):
    return Stage(tmp_path_factory.mktemp("search"))


@pytest.fixture(scope="module")
def looks(stage):
    return stage.index(TABLE, **PHOTOS)


@pytest.fixture(scope="module")
def photo(stage, looks):
    return lambda name: stage.folder / "photos" / f"{name}.png"


def names(hits):
    return [hit.path.stem for hit in hits]


def test_a_photo_finds_its_outfit_first_and_says_why(looks, stage):
    hits = looks.search(stage.photo("me", person("green top", "white skirt", "red hat")), k=99)
    assert names(hits)[0] == "top_skirt"
    assert (hits[0].shared, hits[0].missing, hits[0].extra) == (
        ["top", "skirt"],
        ["hat"],
        ["shoes"],
    )
    assert [hit.distance for hit in hits] == sorted(hit.distance for hit in hits)
    assert set(names(hits)) == set(PHOTOS) - {"watch", "cat"}


def test_an_indexed_photo_searches_as_its_file_does(looks, photo):
    hits = looks.search(photo("red_coat"), k=99)
    assert names(looks.search(IndexedPhoto(hits[0].id), k=99)) == names(hits)


def test_filters_apply_inside_the_search(looks, photo):
    hits = looks.search(photo("red_coat"), k=2, wearing="dress")
    assert set(names(hits)) == {"floral_dress", "yellow_dress"}
    assert names(looks.search(wearing=["Red Coats", "boots"], without="hat")) == ["red_coat"]
    (hit,) = looks.search(where=["price<50", "line=COAT"], wearing="blue coat")
    assert hit.metadata == {"photo": "blue_coat", "line": "coat", "price": 20}


def test_an_exact_outfit_leaves_accessories_free(looks):
    hits = looks.search(outfit=["coat", "top", "pants", "boots"])
    assert set(names(hits)) == {"red_coat", "red_coat_hat"}


def test_photos_with_no_garment_are_found_by_all_but_garments(looks, photo):
    assert set(names(looks.search(k=99))[-2:]) == {"watch", "cat"}
    assert names(looks.search(where="line=cat")) == ["cat"]
    assert names(looks.search(photo("flat"), where="price>=100")) == ["flat", "cat", "watch"]
    assert names(looks.search(photo("cat"), match="look"))[0] == "cat"
    (watch,) = looks.search(wearing="watch")
    assert (watch.garments, watch.tags) == ([], {"article": ["watch"]})
    assert names(looks.search(watch))[0] == "watch"
    with pytest.raises(
        OutfitError, match=r'Nothing wearable was found in .*cat\.png.*match="look"'
    ):
        looks.search(photo("cat"))


@pytest.mark.parametrize("more", [{}, {"color_weight": 1}, {"match": "look"}, {"garment": "top"}])
def test_add_and_drop_bind_every_hit(looks, photo, more):
    assert (
        names(looks.search(photo("top_pants"), add="skirt", drop="pants", **more))[0] == "top_skirt"
    )
    for hit in looks.search(photo("top_pants"), k=99, add="skirt", drop="pants", **more):
        assert "skirt" in hit.garments and "pants" not in hit.garments


def test_an_added_garment_replaces_its_alternative(looks, photo):
    hits = looks.search(photo("top_boots"), add="shoes")
    assert (names(hits)[0], hits[0].missing) == ("top_pants", [])
    assert hits[0].distance < 0.3
    assert names(looks.search(photo("top_pants"), add="skirt"))[:2] == ["top_skirt", "layers"]


def test_the_colour_weight_prefers_these_colours(looks, stage):
    for color, first in (("yellow", "yellow_dress"), ("green", "floral_dress")):
        query = stage.photo("dress", person(f"{color} dress", "black shoes"))
        assert names(looks.search(query, color_weight=1))[0] == first


def test_a_mood_board_draws_on_every_photo(looks, photo):
    hits = looks.search([photo("top_skirt"), photo("blue_coat")], k=4)
    assert {"top_skirt", "blue_coat"} <= set(names(hits))


def test_group_by_gives_one_hit_for_each_value(looks, photo):
    lines = [hit.metadata["line"] for hit in looks.search(photo("red_coat"), 99, group_by="line")]
    assert (lines.count("coat"), lines.count("dress")) == (1, 1)


def test_filters_hold_for_one_person_and_the_hit_says_who(looks):
    assert "couple" not in names(looks.search(wearing=["red coat", "boots"]))
    (hit,) = looks.search(wearing="sweater", without="coat")
    assert (hit.person, hit.garments, hit.box.left) == (2, ["sweater", "boots"], 0.5)
    assert [one.person for one in looks.people(hit.id)] == [1, 2]
    assert names(looks.search(where="line=couple")) == ["couple"]


def test_a_person_is_chosen_by_number_or_box_in_every_kind_of_query(looks, photo):
    path = photo("couple")
    (second,) = looks.search(wearing="sweater")
    for query in (path, looks.analyse(path), IndexedPhoto(second.id)):
        assert looks.search(query)[0].person == 1
        for choice in ({"person": 2}, {"box": [0.5, 0, 1, 1]}, {"box": "24,0,48,48"}):
            assert looks.search(query, **choice)[0].garments == second.garments
        with pytest.raises(OutfitError, match=r"no person 3 .* 2 people"):
            looks.search(query, person=3)
    boxed = looks.analyse(path, box=[0.5, 0, 1, 1])
    assert [looks.search(query)[0].person for query in (second, boxed)] == [2, 2]
    assert [looks.search(query, person=1)[0].person for query in (second, boxed)] == [1, 1]


def test_tags_work_wherever_garments_do(looks, photo):
    assert names(looks.search(wearing="striped")) == ["top_pants", "top_skirt"]  # surest first
    (hit,) = looks.search(wearing="striped long-sleeved top")
    assert hit.tags == {"top": ["striped", "long-sleeved"], "pants": [], "shoes": []}
    assert names(looks.search(wearing="jeans")) == ["red_coat"]
    assert names(looks.search(wearing="striped", without="denim")) == ["top_pants"]
    assert names(looks.search(wearing="denim top")) == []
    assert names(looks.search(photo("yellow_dress"), add="floral")) == ["floral_dress"]


def test_a_word_that_widens_is_noted_and_warned_of(looks):
    with pytest.warns(SearchWarning, match="'cape' is searched as any coat"):
        hits = looks.search(wearing="capes")
    assert len(hits) == 4
    assert "any coat" in hits.notes[0]


def test_one_photo_under_two_skus_keeps_both(staged):
    shutil.copy(first := staged.photo("A1", person("red top"), "photos"), first.with_stem("B2"))
    looks = staged.index("sku,price\nA1,10\nB2,20\n")
    for options in ({}, {"group_by": "sku"}):
        hits = looks.search(first, **options)
        assert [hit.metadata["sku"] for hit in hits] == ["A1", "B2"]
    assert [looks.get(hit.id).metadata["price"] for hit in hits] == [10, 20]
    assert hits[0].id == looks.analyse(first).picture.sha256[:16]
    looks.remove(first)
    assert looks.get(hits[1].id).metadata["sku"] == "B2"
    for unknown in (f"{hits[0].id}-00000000", "0" * 16, "é" * 16, ""):
        with pytest.raises(UnknownPhotoError):
            looks.get(unknown)


@pytest.mark.parametrize(
    ("with_photo", "options", "message"),
    [
        (False, {"add": "hat"}, "add= changes a search by photo"),
        (False, {"person": 1}, "person= changes"),
        (False, {"match": "look"}, "match= changes"),
        (False, {"space": "outfit"}, "space= says how"),
        (True, {"min_likeness": 0.5}, 'min_likeness= is of looks.*match="look"'),
        (True, {"match": "outfit", "garment": "top"}, "garment= compares looks"),
        (True, {"match": "look", "space": "outfit"}, "disagree"),
        (True, {"match": "looks"}, "match= takes outfit or look"),
        (True, {"person": 1, "box": [0, 0, 1, 1]}, "both choose"),
        (True, {"person": 0}, "from 1"),
        (True, {"box": [0, 0, 1]}, "four numbers"),
        (True, {"box": [70, 0, 90, 48]}, "marks no part"),
        (True, {"color_weight": float("nan")}, "from 0 to 1"),
        (True, {"wearing": 7}, "wearing= takes text"),
        (True, {"k": 0}, "between 1 and"),
        (True, {"space": "siglip"}, r'add\(also="siglip"\)'),
        (True, {"garment": "dress"}, "No dress was found"),
    ],
)
def test_an_option_is_obeyed_or_refused(looks, photo, with_photo, options, message):
    with pytest.raises(OutfitError, match=message) as refusal:
        looks.search(photo("red_coat") if with_photo else None, **options)
    assert "--" not in str(refusal.value)


def test_a_call_refuses_the_options_of_another(looks, photo):
    with pytest.raises(OutfitError, match="text= has no part in shop"):
        looks.shop(photo("red_coat"), text="red")
    with pytest.raises(OutfitError, match="group_by= has no part in a count"):
        looks.count(group_by="line")
    with pytest.raises(TypeError, match="wearing"):
        looks.search(waering="coat")


def test_weights_without_looks_answer_with_the_upgrade(staged):
    old = staged.index(model="fake-without-looks", **PHOTOS)
    query = staged.photo("me", person("blue coat", "red pants"))
    for ask in (
        lambda: old.shop(query),
        lambda: old.search(query, match="look"),
        lambda: old.search(query, garment="coat", min_likeness=0.5),
        lambda: old.search(query, person=2),
        lambda: old.search(wearing="floral"),
        lambda: old.search(text="floral dress"),
    ):
        with pytest.raises(OutfitError) as refusal:
            ask()
        assert "outfit index --model fast --reembed" in refusal.value.message
    first = old.search(query, garment="coat")[0]
    assert (first.path.stem, first.garment, first.likeness) == ("blue_coat", "coat", None)


def test_each_facet_counts_the_hits_of_its_filter(looks):
    facets = looks.facets(where="price>0")
    assert facets["garments"]["coat"] == 3
    for name in ("garments", "colors", "tags"):
        for word, count in facets[name].items():
            assert len(looks.search(k=99, wearing=word, where="price>0")) == count, word
    assert looks.facets("line", wearing="dress") == {"line": {"dress": 2}}
    assert (looks.count(), looks.count(wearing="black skirt")) == (len(PHOTOS), 2)


def test_an_old_state_is_freed_without_the_garbage_collector(staged):
    looks = staged.index(**PHOTOS)
    query = staged.photo("me", PHOTOS["red_coat"])
    looks.shop(query, wearing="red"), looks.search(query, match="look"), looks.facets()
    gc.disable()
    try:
        snapshot = weakref.ref(looks.view().snapshot)
        looks.add(query)
        assert looks.search(query, match="look") and looks.search(query)
        assert snapshot() is None
    finally:
        gc.enable()


@pytest.fixture(scope="module")
def crowd(fake_parser, tmp_path_factory):
    """Many ties, copies, couples and shared products, and pools that a few pages exhaust."""
    stage, kinds = Stage(tmp_path_factory.mktemp("crowd")), list(PHOTOS.values())
    for n in range(60):
        path = stage.photo(f"p{n}", kinds[n * n % len(kinds)] if n % 3 else kinds[n % 13], "photos")
        if n % 7 == 0:
            shutil.copy(path, path.with_stem(f"copy{n}"))
    rows = "".join(f"p{n},{n % 17},{n}\n" for n in range(50))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(look_ranking, "_POOL", 8)
        yield stage.index(f"photo,brand,price\n{rows}"), stage.photo("me", PHOTOS["top_pants"])


@settings(max_examples=40)
@given(
    ranking=st.sampled_from(
        [None, {}, {"color_weight": 0.5}, {"match": "look"}, {"garment": "top"}, {"add": "skirt"}]
    ),
    filters=st.fixed_dictionaries(
        {},
        optional={
            "wearing": st.sampled_from(["black", "top"]),
            "without": st.sampled_from(["hat", "striped"]),
            "where": st.just("price<35"),
            "group_by": st.just("brand"),
        },
    ),
    size=st.integers(3, 25),
)
def test_pages_follow_on_without_gaps_or_repeats(crowd, ranking, filters, size):
    looks, query = crowd[0], None if ranking is None else crowd[0].analyse(crowd[1])
    options = filters | (ranking or {})
    whole = looks.search(query, 999, **options)
    offsets = range(0, len(whole) + 1, size)
    paged = [
        hit for offset in offsets for hit in looks.search(query, size, offset=offset, **options)
    ]
    assert [hit.id for hit in paged] == [hit.id for hit in whole]
    assert len({hit.path for hit in whole}) == len(whole)
    assert [hit.distance for hit in whole] == sorted(hit.distance for hit in whole)
