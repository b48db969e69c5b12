"""What a released version stored must open in every later one. Never rebuild these fixtures."""

import shutil
from pathlib import Path

import pandas as pd

from retrieval import Collection
from retrieval.datasets.lookbook import draw_figure

FIXTURE = Path(__file__).parent / "fixtures" / "index-format-1"


def test_an_index_of_format_1_opens_whole_and_can_grow(tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "collection")
    looks = Collection.open(folder / "index")
    info = looks.info()
    assert (info["photos"], len(info["skipped"]), info["damaged"]) == (4, 1, [])
    nearest = looks.search(folder / "photos" / "red-coat.jpg")[0]
    assert (nearest.path, nearest.colors["coat"]) == (folder / "photos" / "red-coat.jpg", "red")
    assert nearest.distance < 0.1
    assert [hit.metadata["sku"] for hit in looks.search(wearing="dress", where="price<80")] == [
        "007"
    ]
    assert looks.search(where="pant_length=full")
    looks.export(tmp_path / "all.parquet")
    assert len(pd.read_parquet(tmp_path / "all.parquet")) == 4
    draw_figure(1).image.save(folder / "photos" / "new.jpg")
    report = looks.add()
    assert (report.photos, report.embedded) == (5, 1)
