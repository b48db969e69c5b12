"""Copies are folded and listed; colour variants are not copies."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from retrieval import Collection
from retrieval.datasets.lookbook import draw_figure
from retrieval.search import copies


def test_resized_copies_fold_and_colour_variants_stay_apart(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    wearing = {"coat": "red", "pants": "blue", "boots": "black"}
    original = draw_figure(0, wearing).image.resize((1333, 2001))
    original.save(photos / "original.jpg", quality=92)
    for side, name in ((640, "smaller.jpg"), (333, "smallest.webp")):
        (copy := original.copy()).thumbnail((side, side), Image.Resampling.LANCZOS)
        copy.save(photos / name)
    draw_figure(0, wearing | {"boots": "brown"}).image.save(photos / "variant.jpg")
    looks = Collection.build(photos, tmp_path / "index")
    assert sorted(len(hit.copies) for hit in looks.search()) == [0, 2]
    (group,) = looks.duplicates()
    assert [hit.path.stem for hit in group] == ["original", "smaller", "smallest"]


def test_shorts_that_differ_only_in_their_trim_are_not_copies(data, tmp_path):
    photos = list((data / "shop" / "images").rglob("wsh10-*_main.jpg"))
    assert len(photos) == 3
    assert Collection.build(photos, tmp_path / "index").duplicates() == []


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1), st.integers(0, 600), st.sampled_from([12, 240]))
def test_the_tree_finds_what_comparing_all_pairs_finds(seed, count, spread):
    random = np.random.default_rng(seed)
    originals = random.integers(spread, size=(count, 108))
    sources = np.concatenate([np.arange(count), random.integers(count or 1, size=count // 2)])
    noise = random.integers(4, size=(len(sources), 36)).repeat(3, axis=1)
    noise[random.random(len(sources)) < 0.3] = 0
    hashes = (originals[sources] + noise).astype(np.uint8)
    expected = [np.flatnonzero(sources == n).tolist() for n in range(count)]
    found = [group.tolist() for group in copies.groups_of_copies(hashes)]
    assert sorted(found) == [group for group in expected if len(group) > 1]


def test_the_pairs_compared_grow_in_line_with_the_photos(monkeypatch):
    compared, compare = [], copies.copies_among

    def counting(hashes, others):
        compared.append(len(hashes) * len(others))
        return compare(hashes, others)

    monkeypatch.setattr(copies, "copies_among", counting)
    copies.groups_of_copies(np.random.default_rng(0).integers(256, size=(20_000, 108), dtype="u1"))
    assert 0 < sum(compared) < 100 * 20_000
