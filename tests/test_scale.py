import numpy as np
import pytest

from retrieval import Collection, IndexedPhoto
from retrieval.storage import faiss_files, segments
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.vectors import VectorSearch
from retrieval.testing.synthetic import fill, true_nearest


@pytest.fixture(scope="module")
def large(looks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(faiss_files, "EXACT_UP_TO", 2000)
        patch.setattr(faiss_files, "SHARD_BYTES", 2 << 20)
        patch.setattr(segments, "SEGMENT_PHOTOS", 2000)
        patch.setattr(segments, "VECTOR_FILE_BYTES", 2 << 20)
        fill(looks, folder, 6000)
        yield Collection.open(folder)


def test_a_large_index_is_approximate_and_knows_its_recall(large):
    space = large.info()["spaces"]["outfit"]
    assert (space["search"], space["vectors"]) == ("approximate", 6000)
    assert len(Snapshot.open(large.folder).spaces["outfit"].faiss.files) == 2
    assert 0.97 < space["recall_at_10"] <= 1


@pytest.mark.parametrize("share", [1, 0.5, 0.05, 0.001])
def test_filtered_search_keeps_its_recall(large, share):
    snapshot, random = Snapshot.open(large.folder), np.random.default_rng(0)
    for name, space in snapshot.spaces.items():
        allowed = random.random(len(snapshot.tables[space.table])) < share
        search, queries = VectorSearch(snapshot, name), next(snapshot.vectors(name))[1][:40]
        found = [search.nearest(query, 10, allowed)[0] for query in queries]
        assert {len(positions) for positions in found} == {min(10, allowed.sum())}
        truth = true_nearest(snapshot, name, queries, [allowed] * len(queries))
        recalls = [np.isin(ours, true).mean() for ours, true in zip(found, truth, strict=True)]
        assert np.mean(recalls) > 0.97


def test_additions_and_removals_need_no_rebuild(large, photos):
    before = set(large.folder.glob("*.faiss"))
    large.add(photos)
    photo = photos / "top-skirt.jpg"
    assert large.search(photo)[0].path == photo
    query = IndexedPhoto(large.view().hit(5).id)
    gone = large.search(query, 2)[1]
    assert large.remove([gone.path, photo]) == 2
    assert gone.path not in [hit.path for hit in large.search(query, 100)]
    assert set(large.folder.glob("*.faiss")) == before
    snapshot, positions = Snapshot.open(large.folder), np.arange(3, 6008, 7)
    searched = VectorSearch(snapshot, "outfit").vectors(positions)
    np.testing.assert_allclose(searched, snapshot.vectors_at("outfit", positions), atol=1e-3)
