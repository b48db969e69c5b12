import csv
import io
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from retrieval import Collection, OutfitError
from retrieval.search.export import hits_as_csv
from tests.fake_parser import nothing, person


def exported(looks, path, **options):
    count = looks.export(path, **options)
    table = pd.read_parquet(path)
    assert len(table) == count
    return table


def test_a_photo_has_its_own_vector_garments_and_fields(looks, tmp_path):
    table = exported(looks, tmp_path / "looks.parquet")
    fields = ["photo", "Line", "price", "code"]
    assert list(table) == ["path", "vector", "garments", *fields, "tags", "product"]
    for row in table[::4].itertuples():
        outfit = looks.analyse(row.path).outfit
        assert row.path.endswith(f"{row.photo}.jpg")
        assert np.allclose(row.vector, outfit.vector, atol=1e-3)
        assert list(row.garments) == list(outfit.colors)


def test_people_and_garments_are_those_of_the_hits(looks, tmp_path):
    people = exported(looks, tmp_path / "people.parquet", level="people")
    garments = exported(looks, tmp_path / "garments.parquet", level="garments")
    for hit in looks:
        first = f"path == {str(hit.path)!r} and person == 1"
        (person,) = people.query(first).itertuples()
        assert dict(zip(person.garments, person.colors, strict=True)) == hit.colors
        assert np.allclose(person.box, hit.box, atol=1e-3)
        assert set(person.tags) == {word for words in hit.tags.values() for word in words}
        own = garments.query(first)
        assert {row.garment: list(row.tags) for row in own.itertuples() if len(row.tags)} == {
            name: words for name, words in hit.tags.items() if words
        }
        assert set(own.code) == {hit.metadata["code"]}
    worn = looks.analyse(str(hit.path)).outfit.garments
    assert np.allclose(np.stack(own.vector), [garment.look for garment in worn], atol=1e-2)


def test_each_level_has_its_rows(staged, tmp_path):
    couple = [person("red striped coat", "blue jeans pants"), person("black dress")]
    looks = staged.index("file,price\ncouple,5\n", cat=nothing(), couple=couple)

    def rows(level, *names):
        table = exported(looks, tmp_path / "out.parquet", level=level)
        return [[np.asarray(cell).tolist() for cell in row] for row in table[list(names)].values]

    first = [["coat", "pants"], ["striped", "jeans"]]
    assert rows("photos", "garments", "tags") == [[[], []], first]
    assert rows("people", "person", "garments") == [[1, []], [1, first[0]], [2, ["dress"]]]
    assert rows("garments", "person", "color", "garment", "tags", "price") == [
        [1, "red", "coat", ["striped"], 5],
        [1, "blue", "pants", ["jeans"], 5],
        [2, "black", "dress", [], 5],
    ]


def test_a_shop_gets_its_own_columns_back_as_text(looks, wardrobe, tmp_path):
    shop = Collection.open(shutil.copytree(looks.folder, tmp_path / "index"))
    cells = {"Handle": "coat", "Title": "=1+1", "Tags": "wool, sale", "Variant SKU": "007"}
    shop.add(metadata=pd.DataFrame([cells | {"Image Src": "https://h/red-coat_grande.jpg?v=1"}]))
    assert shop.count(where="Tags=sale") == 1
    shop.export(tmp_path / "tags.csv")
    with (tmp_path / "tags.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = (row for row in csv.DictReader(file) if row["Handle"])
    assert [row[name] for name in cells] == ["coat", "'=1+1", "wool, sale", "'007"]
    assert (row["path"], row["product"]) == (str(wardrobe / "red-coat.jpg"), "coat")
    assert "outfit_tags" in row and "vector" not in row


def test_hits_stay_text_in_a_spreadsheet(looks):
    hit = replace(looks.search(k=1)[0], metadata={"=name": "@SUM(A1)", "code": "1E5", "price": -5})
    header, row = csv.reader(io.StringIO(hits_as_csv([hit]).decode("utf-8-sig")))
    assert [header[-3], *row[-3:]] == ["'=name", "'@SUM(A1)", "'1E5", "-5"]


@pytest.mark.parametrize("name", ["stock.parquet", "stock.csv"])
def test_an_export_replaces_only_itself(name, looks, tmp_path):
    looks.export(tmp_path / name)
    looks.export(tmp_path / name, level="people")
    with (tmp_path / name).open("ab") as file:
        file.write(b"the user's own")
    with pytest.raises(OutfitError, match="not overwritten"):
        looks.export(tmp_path / name)
    assert (tmp_path / name).read_bytes().endswith(b"own")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.jpg", {}, "parquet"),
        ("a.csv", {"space": "outfit"}, "no vectors"),
        ("a.parquet", {"space": "look"}, "garments"),
        ("a.parquet", {"level": "shoes"}, "people"),
    ],
)
def test_what_cannot_be_exported_is_refused(name, options, cause, looks, tmp_path):
    with pytest.raises(OutfitError, match=cause):
        looks.export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
