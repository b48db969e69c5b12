"""The library takes what Python programs have, and gives what notebooks show."""

import io
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from retrieval import OutfitError
from tests.fake_parser import Stage, nothing, person

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def stage(fake_parser, tmp_path_factory):
    return Stage(tmp_path_factory.mktemp("python"))


@pytest.fixture(scope="module")
def looks(stage):
    return stage.index(
        "photo,title,path\ncoat,<b>Ava</b>,here\n",
        coat=person("red coat", "black boots"),
        dress=person("green dress"),
        cat=nothing(),
    )


@pytest.fixture(scope="module")
def me(stage):
    return stage.photo("me", person("green dress", "white hat"))


def test_every_form_of_a_photo_is_one_query(looks, me):
    expected, image = looks.search(me), Image.open(me)
    with me.open("rb") as file:
        for query in (image, np.asarray(image), io.BytesIO(me.read_bytes()), file, iter([me])):
            assert looks.search(query) == expected
    assert looks.search_each(np.stack([np.asarray(image)] * 2)) == [expected] * 2
    assert looks.search(expected[1])[0].id == expected[1].id
    with pytest.raises(OutfitError, match="type int"):
        looks.search(7)


def test_vectors_are_queries(looks, me):
    outfit, distances = looks.analyse(me).outfit, [hit.distance for hit in looks.search(me)]
    for vector in (outfit.vector, outfit.vector.tolist(), 3 * outfit.vector):
        assert [hit.distance for hit in looks.search(vector)] == pytest.approx(distances, abs=1e-5)
    assert len(looks.search_each(np.stack([outfit.vector] * 3))) == 3
    first = looks.search(outfit.garments[0].look, match="look")[0]
    assert (first.garment, first.likeness) == ("dress", pytest.approx(1, abs=0.01))
    for wrong in (np.ones(5), np.zeros(256), np.full(256, np.nan)):
        with pytest.raises(OutfitError, match="256 finite numbers"):
            looks.search(wrong)


def test_a_collection_can_be_iterated(looks):
    assert sorted(hit.path.stem for hit in looks) == ["cat", "coat", "dress"]


def test_results_become_data_frames(looks, me):
    frame = looks.search(me).to_pandas()
    assert [Path(path).stem for path in frame.path] == ["dress", "coat"]
    assert (frame.metadata_path[1], frame.title[1]) == ("here", "<b>Ava</b>")
    assert pd.DataFrame(looks.search(me)).shape[0] == 2
    assert "distance" in looks.search(wearing="hat").to_pandas()
    assert list(looks.shop(me).to_pandas().query_garment) == ["dress"]


def test_a_notebook_shows_pictures_and_text_stays_text(looks, me):
    hits = looks.search(me)
    page = hits._repr_html_()
    assert page.count('<img src="data:image/jpeg') == 2
    assert "&lt;b&gt;Ava" in page and "<b>" not in page
    for one in (hits[:1], hits[0], looks.shop(me), looks.shop(me)[0]):
        assert one._repr_html_().count("<img") == 1


def run_example(name, *arguments):
    runpy.run_path(str(EXAMPLES / name))["main"](*arguments)


def test_the_shops_example(wardrobe, tmp_path, capsys):
    rows = [
        f"{path.name},{path.stem},{10 * n}" for n, path in enumerate(sorted(wardrobe.iterdir()))
    ]
    (table := tmp_path / "products.csv").write_text("\n".join(["image,title,price", *rows]))
    run_example("shop.py", wardrobe, table, wardrobe / "green-dress.jpg", tmp_path / "index")
    lines = capsys.readouterr().out.splitlines()
    assert "green-dress, 20" in lines[1]
    assert not any("yellow-dress" in line for line in lines)  # it costs more than 80


def test_the_stylists_example(wardrobe, tmp_path, capsys):
    run_example("stylist.py", wardrobe, wardrobe / "top-pants.jpg", tmp_path / "index")
    sections = capsys.readouterr().out.split("\n\n")
    assert "top-pants.jpg" in sections[0].splitlines()[1]
    assert "top-skirt.jpg" in sections[1] and "top-pants.jpg" not in sections[1]
