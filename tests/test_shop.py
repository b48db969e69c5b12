"""Shopping a look, matching looks, likeness and products, on the fake parser."""

import json

import pytest
from typer.testing import CliRunner

from retrieval import IndexedPhoto, IndexedProduct, OutfitError, SearchWarning
from retrieval.cli import app
from tests.fake_parser import garment, nothing, person, product_shot


def tee(name="top", off=0.0, **more):
    return garment(f"red {name}", look="tee", off=off, **more)


def jeans(off=0.0, **more):
    return garment("blue jeans pants", look="jeans", off=off, **more)


def names(hits):
    return [hit.path.stem for hit in hits]


@pytest.fixture
def me(staged):
    return staged.photo("me", person(tee(), jeans(), "black boots"))


def test_each_garment_finds_its_neighbouring_classes_nearest_first(staged, me):
    looks = staged.index(
        as_sweater=person(tee("sweater", 0.1)),
        as_top=product_shot(tee("top", 0.3)),
        other=product_shot("green shirt"),
        dress=person(tee("dress", 0.2), "white hat"),
        trousers=product_shot(jeans(0.6)),
    )
    top, pants, boots = looks.shop(me)
    assert (top.photo, top.garment, top.color, pants.tags) == (str(me), "top", "red", ["jeans"])
    assert names(top.hits) == ["as_sweater", "as_top", "other"]
    assert [hit.garment for hit in top.hits] == ["sweater", "top", "shirt"]
    assert (names(pants.hits), pants.hits[0].likeness) == (["trousers"], pytest.approx(0.5, 0.01))
    assert boots.hits == []
    assert top.hits == looks.search(me, 5, garment="top") == looks.search(me, 5, garment="shirt")
    assert names(looks.shop(me, min_likeness=0.8)[0].hits) == ["as_sweater"]
    assert [result.garment for result in looks.shop(me, garment="jeans")] == ["pants"]
    assert [result.garment for result in looks.shop(me, drop="boots")] == ["top", "pants"]


@pytest.mark.parametrize("shot", [product_shot(tee("bag", 0.7)), nothing("tee", 0.7)])
def test_a_product_shot_is_found_whatever_class_it_was_given(staged, me, shot):
    looks = staged.index(
        own=shot, top=product_shot(tee(off=0.8)), hat=product_shot(tee("hat", 1.15)), cat=nothing()
    )
    assert names(looks.shop(me)[0].hits) == ["own", "top"]


def test_a_product_is_found_by_the_article_that_it_sells(staged, me):
    looks = staged.index(
        "photo,title\nshirt,Ava Tie-Dye Tee with Belt\nslacks,Boot Cut Chinos\nodd,Jo Hoodie\n",
        shirt=person(jeans(), tee(off=0.5)),
        slacks=person(tee(), jeans(0.5), "black boots"),
        odd=person(tee("dress", 0.6)),  # parsed wrongly
        street=person(tee(off=0.7), jeans(0.7)),
        half=person(tee(off=0.8), jeans(area=0.05, box=(0.2, 0.9, 0.8, 1))),
    )
    top, pants, boots = (names(result.hits) for result in looks.shop(me))
    assert (top, pants, boots) == (["shirt", "odd", "street", "half"], ["slacks", "street"], [])


def test_a_colour_or_tag_is_asked_of_the_product_and_not_of_its_model(staged, me):
    looks = staged.index(
        plain=person(tee(), "blue denim striped skirt"),
        striped=person(garment("white striped top", look="tee", off=0.4), "black pants"),
        denim=person(garment("blue denim shirt", look="tee", off=0.5)),
    )
    for option in ("wearing", "add"):
        assert names(looks.shop(me, **{option: "striped"})[0].hits) == ["striped"]
    assert names(looks.shop(me, without="denim")[0].hits) == ["plain", "striped"]
    with pytest.raises(OutfitError, match="no look to shop by"):
        looks.shop(me, add="skirt")


def test_the_same_look_needs_all_its_garments(staged, me):
    looks = staged.index(
        same=person(tee(off=0.2), jeans(0.2), "black boots"),
        only_top=person(tee(), "white skirt", "black boots"),
        same_kinds=person("green top", "white pants", "brown boots"),
        cat=nothing(),
    )
    hits = looks.search(me, match="look")
    assert names(hits)[:2] == ["same", "only_top"] and len(hits) == 4
    assert hits[0].likeness > 0.8 > hits[1].likeness
    assert names(looks.search(me, match="look", min_likeness=0.8)) == ["same"]
    assert looks.search(me)[0].likeness is None
    assert names(looks.search(IndexedPhoto(hits[0].id, garment="pants"))) == ["same", "same_kinds"]


def test_of_two_colourways_the_same_shade_comes_first(staged, me):
    looks = staged.index(
        other=person(garment("navy top", look="tee", off=0.3), jeans(0.3), "black boots"),
        same=person(tee(off=0.32), jeans(0.3), "black boots"),
    )
    assert names(looks.search(me, match="look")) == ["same", "other"]


SHOPIFY = """\
Handle,Title,Option1 Name,Option1 Value,Variant SKU,Variant Price,Image Src,Variant Image
ava,Ava Tee,Color,Red,AVA-R,20,https://cdn.example/red.png,https://cdn.example/red.png
ava,,,Blue,AVA-B,25,https://cdn.example/blue.png,https://cdn.example/blue.png
bo,Bo Tee,Color,Green,BO,30,https://cdn.example/front.png,
bo,,,,,,https://cdn.example/back.png,
"""


def test_a_product_comes_once_and_is_not_like_itself(staged, me):
    looks = staged.index(
        SHOPIFY,
        front=product_shot(tee(off=0.1)),
        back=product_shot(garment("green striped top", look="tee", off=0.2)),
        red=product_shot(tee(off=0.3)),
        blue=product_shot(tee(off=0.4)),
    )
    hits = looks.shop(me)[0].hits
    assert names(hits) == names(looks.search(me, match="look")) == ["front", "red", "blue"]
    assert [(hit.title, hit.price) for hit in hits[:2]] == [
        ("Bo Tee", "30.00"),
        ("Ava Tee", "20.00"),
    ]
    assert len({hit.product for hit in hits}) == looks.count() == 3
    assert names(looks.search(wearing="striped")) == ["back"]
    assert looks.search(hits[0], wearing="striped") == []
    product = looks.product(hits[0].product)
    assert names(product.photos) == ["front", "back"]
    for query in (product, IndexedProduct(product.id)):
        assert names(looks.search(query)) == ["red", "blue"]


def test_one_bad_photo_does_not_stop_a_batch(staged, me):
    looks, cat = staged.index(top=product_shot(tee())), staged.photo("cat", nothing())
    with pytest.warns(SearchWarning):
        each = looks.search_each([cat, me, "missing.jpg"])
        shopped = looks.shop([cat, me])
    assert list(map(names, each)) == [[], ["top"], []]
    assert "cat.png" in each[0].notes[0] and "missing.jpg" in each[2].notes[0]
    assert {result.photo for result in shopped} == {str(me)} and "cat.png" in shopped.notes[0]
    with pytest.raises(OutfitError, match="Nothing wearable"):
        looks.shop(cat)


def test_the_commands_print_tables_and_json(staged, me):
    looks = staged.index(top=product_shot(garment("red striped top", look="tee", off=0.3)))

    def outfit(*arguments):
        done = CliRunner().invoke(app, [*map(str, arguments), "--index", str(looks.folder)])
        assert done.exit_code == 0, done.output
        return done

    top, *others = json.loads(outfit("shop", me, "--json").stdout)
    assert (top["photo"], top["garment"], top["box"]) == (str(me), "top", [0.1, 0.1, 0.9, 0.9])
    assert (top["hits"][0]["tags"], len(others)) == ({"top": ["striped"]}, 2)
    table = outfit("shop", me, "--garment", "top").stdout
    assert "0.75" in table and "red top (striped)" in table
    each = json.loads(outfit("search", me, me, "--each", "--match", "look", "--json").stdout)
    assert [(entry["photo"], len(entry["hits"])) for entry in each] == [(str(me), 1)] * 2
    widened = outfit("search", "--with", "scarlet", "--json")
    assert len(json.loads(widened.stdout)) == 1
    assert widened.stderr == "'scarlet' is searched as any red.\n"
    assert json.loads(outfit("duplicates", "--json").stdout) == []


def test_a_tag_comes_first_where_its_garment_is_the_largest(staged):
    looks = staged.index(
        strip=person(tee(area=0.4), jeans(area=0.05, sure=0.95)),
        whole=person(jeans(area=0.4, sure=0.7), tee(area=0.05)),
    )
    assert names(looks.search(wearing="jeans")) == ["whole", "strip"]
