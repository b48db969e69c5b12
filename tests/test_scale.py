import numpy as np
import pandas as pd
import pytest

from retrieval import Collection, IndexedPhoto
from retrieval.storage import vector_files
from retrieval.storage import writer as store
from retrieval.testing import synthetic
from retrieval.testing.synthetic import fill, true_nearest


@pytest.fixture
def large(looks, tmp_path, monkeypatch):
    monkeypatch.setattr(vector_files, "EXACT_UP_TO", 2000)
    monkeypatch.setattr(vector_files, "SHARD_BYTES", 2 << 20)
    monkeypatch.setattr(synthetic, "SEGMENT_ROWS", 2000)
    monkeypatch.setattr(store, "SEGMENT_ROWS", 2000)
    fill(looks, tmp_path / "index", 6000)
    return Collection.open(tmp_path / "index")


def test_a_large_index_is_approximate_and_knows_its_recall(large):
    space = large.info()["spaces"]["outfit"]
    assert space["search"] == "approximate"
    assert sum(len(pd.read_parquet(path)) for path in large.folder.glob("rows-*")) == 6000
    assert len(list(large.folder.glob("*.faiss"))) == 2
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
    before = set(large.folder.glob("*.faiss"))
    large.add(lookbook / "images")
    photo = lookbook / "images" / "look-0003.jpg"
    assert large.search(photo)[0].path == photo
    gone = large.search(IndexedPhoto(large.view().hit(5).id))[0]
    assert large.remove([gone.path, photo]) == 2
    assert gone.path not in [
        hit.path for hit in large.search(IndexedPhoto(large.view().hit(5).id), 6100)
    ]
    assert set(large.folder.glob("*.faiss")) == before
