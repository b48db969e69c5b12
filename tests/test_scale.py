import numpy as np
import pandas as pd
import pytest

from benchmarks.synthetic import fill, true_nearest
from retrieval import Collection, IndexedPhoto
from retrieval.index import vectors


@pytest.fixture
def large(looks, tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 2000)
    fill(looks, tmp_path / "index", 6000)
    return Collection.open(tmp_path / "index")


def test_a_large_index_is_approximate_and_knows_its_recall(large):
    space = large.info()["spaces"]["outfit"]
    assert space["search"] == "approximate"
    assert len(pd.read_parquet(next(large.folder.glob("rows-*")))) == 6000
    assert 0.97 < space["recall_at_10"] <= 1


@pytest.mark.parametrize("share", [1, 0.5, 0.05, 0.001])
def test_filtered_search_keeps_its_recall(large, share):
    view, random = large.view(), np.random.default_rng(0)
    allowed = random.random(len(large)) < share
    queries = next(view.snapshot.vectors("outfit"))[1][:40]
    found = [view.vectors("outfit").nearest(query, 10, allowed)[0] for query in queries]
    assert {len(positions) for positions in found} == {min(10, allowed.sum())}
    truth = true_nearest(view.snapshot, queries, allowed)
    assert (
        np.mean([np.isin(ours, true).mean() for ours, true in zip(found, truth, strict=True)])
        > 0.97
    )


def test_additions_and_removals_need_no_rebuild(large, lookbook):
    (before,) = large.folder.glob("*.faiss")
    large.add(lookbook / "images")
    photo = lookbook / "images" / "look-0003.jpg"
    assert large.search(photo)[0].path == photo
    gone = large.search(IndexedPhoto(large.view().hit(5).id))[0]
    assert large.remove([gone.path, photo]) == 2
    assert gone.path not in [
        hit.path for hit in large.search(IndexedPhoto(large.view().hit(5).id), 6100)
    ]
    assert list(large.folder.glob("*.faiss")) == [before]
