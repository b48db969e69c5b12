"""Look vectors, tags and tuning. Drawn figures test the plumbing, and real photos the quality."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from typer.testing import CliRunner

from retrieval import Collection, OutfitError, Parser
from retrieval.cli import app
from retrieval.datasets.lookbook import draw_figure
from retrieval.datasets.shops import read_pairs
from retrieval.models.config import model_folder
from retrieval.models.spaces import unit
from retrieval.parsing.colors import Color
from retrieval.parsing.look.grids import bounding_boxes, resampled
from retrieval.parsing.look.heads import LOOK_FILE, LookConfig
from retrieval.parsing.look.tagging import Tagger
from retrieval.parsing.outfit import Garment
from retrieval.photos.box import WHOLE
from retrieval.photos.reader import Picture
from retrieval.tags import TAGS, UPPER_GARMENTS
from retrieval.training.look.articles import ARTICLES, draw_article
from retrieval.training.look.prompts import PROMPTS
from retrieval.training.look.trainer import LookRecipe, train_look
from retrieval.tuning.contrastive import contrastive_correction
from retrieval.tuning.metric import calibrate, nearest_distances, whitened_projection
from retrieval.tuning.pairs import PooledGarment, product_pairs
from retrieval.tuning.reduction import Reduction

FAST = Parser()
FIGURE = Picture.from_image(draw_figure(0, {"coat": "red", "pants": "blue"}).image)


def first_share(queries, gallery):
    return np.less(*nearest_distances(unit(queries), unit(gallery))).mean()


def noisy_pairs(count=300):
    """Two views of each item, in which eight loud values are noise and eight quiet ones are not."""
    random = np.random.default_rng(0)
    items = np.broadcast_to(random.normal(0, 0.5, (count, 8)), (2, count, 8))
    return np.concatenate([items, random.normal(0, 1, (2, count, 8))], axis=2, dtype=np.float32)


def test_no_word_means_two_tags_and_every_tag_has_prompts():
    words = [word.casefold() for tag in TAGS.values() for word in tag.words]
    assert len(words) == len(set(words))
    assert all(PROMPTS[key][value] for key, value in TAGS)


@given(st.integers(1, 30), st.integers(1, 30))
def test_a_resampled_mask_keeps_its_area(rows, columns):
    mask = np.zeros((1, 16, 12), np.float32)
    mask[:, 4:8, 3:9] = 1
    assert resampled(mask, (rows, columns), WHOLE).mean() == pytest.approx(mask.mean(), abs=1e-5)
    assert bounding_boxes(mask).tolist() == [[0.25, 0.25, 0.75, 0.5]]


def test_a_folded_layer_equals_the_reduction_and_then_the_layer():
    random = np.random.default_rng(0)
    blocks = {name: random.normal(2, 3, (50, 6)).astype(np.float32) for name in "abc"}
    reduction, weights, layer = Reduction.fit(blocks), {"a": 2, "c": 0.5}, random.random((12, 3))
    matrix, offset = reduction.folded(layer, weights)
    folded = np.hstack(list(blocks.values())) @ matrix + offset
    np.testing.assert_allclose(folded, reduction.apply(blocks, weights) @ layer, atol=1e-4)


def test_whitening_and_tuning_both_learn_to_ignore_what_differs_between_views():
    views = noisy_pairs(600)
    seen, unseen = views[:, :300], views[:, 300:]
    assert first_share(*unseen) < 0.1
    projection = whitened_projection(np.vstack(seen), seen[0] - seen[1], 8)
    assert first_share(*unseen @ projection) > 0.9
    correction = contrastive_correction(seen, seen, seen[..., :0], np.arange(300), 300)
    assert first_share(*unseen + unseen @ correction) > 0.5


def test_the_likeness_is_the_share_of_first_hits_that_are_right():
    random = np.random.default_rng(0)
    gallery = unit(random.normal(size=(800, 24)))
    queries = unit(gallery + random.normal(size=(800, 24)) * random.uniform(0.05, 0.4, (800, 1)))
    own, other = nearest_distances(queries, gallery)
    likeness = calibrate(queries, gallery).likeness(np.append(np.minimum(own, other), other))
    right = np.append(own < other, np.zeros(800))
    for band in (likeness < 0.2, likeness > 0.8):
        assert likeness[band].mean() == pytest.approx(right[band].mean(), abs=0.05)


def test_a_garment_gets_one_tag_of_a_key_and_only_those_of_its_class():
    outputs = [("type", v) for v in ("jeans", "watch", "belt")]
    outputs += [("pattern", "striped"), ("pattern", "plaid"), ("sleeve_length", "long")]
    tagger = Tagger(LookConfig((), 1, outputs=tuple(outputs), thresholds=(0.3,) * 6))
    chances = np.array([0.1, 0.8, 0.1, 0.4, 0.6, 1])
    worn = tagger.tags(tagger.within_class(chances, "pants"), "pants")
    assert [tag.value for tag in worn] == ["jeans", "plaid"]
    assert [tag.value for tag in tagger.tags(chances, "")] == ["watch"]
    assert tagger.class_of_article(chances, "bag") == "bracelet"
    assert tagger.class_of_article(np.array([0.5, 0.3, 0.2, 0, 0, 0]), "pants") == "pants"


def test_every_garment_and_a_photo_of_nothing_has_a_look_vector():
    blank = FAST.parse(Picture.from_image(Image.new("RGB", (90, 60), "white")))
    looks = np.stack([blank.look, *(garment.look for garment in FAST.parse(FIGURE).garments)])
    assert (blank.garments, blank.tags) == ((), ())
    assert looks.shape[0] > 2
    assert (looks.shape[1], looks.dtype) == (FAST.spaces["look"].dims, np.float32)
    np.testing.assert_allclose(np.linalg.norm(looks, axis=1), 1, atol=1e-4)
    same, far = FAST.likeness(np.array([0, 1.3]))
    assert same > 0.95 > 0.05 > far


def test_each_kind_of_article_is_drawn_the_same_from_one_seed():
    for kind in ARTICLES:
        first, again = (draw_article(kind, np.random.default_rng(1)) for _ in range(2))
        assert first.tobytes() == again.tobytes()
        assert kind in PROMPTS["type"]


def test_a_damaged_look_file_is_named(tmp_path):
    shutil.copytree(model_folder("fast"), tmp_path / "model")
    path = tmp_path / "model" / LOOK_FILE
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(OutfitError, match=r"look\.safetensors is damaged"):
        Parser(tmp_path / "model")


def test_a_pair_is_the_garment_sold_and_never_two_colourways():
    def pooled(name, share, lab, worn):
        garment = Garment(name, 1, share, (Color("", lab, 1),), np.zeros(32))
        return PooledGarment(garment, share, worn, {})

    red, blue = (45, 60, 40), (35, 10, -50)
    flat, other_flat = pooled("top", 1, red, False), pooled("top", 1, blue, False)
    model = [pooled("pants", 0.6, red, True), pooled("shirt", 0.4, red, True)]
    assert product_pairs([[flat], [other_flat], model]) == [(model[1], flat)]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """25 products, each a drawn figure and a closer view of it."""
    folder, rows = tmp_path_factory.mktemp("shop"), ["photo,product"]
    (folder / "photos").mkdir()
    for seed in range(25):
        image = draw_figure(seed).image
        for view, part in (("far", image), ("near", image.crop((30, 20, 290, 470)))):
            part.save(folder / "photos" / f"{seed}-{view}.jpg")
            rows.append(f"{seed}-{view}.jpg,P{seed}")
    (folder / "table.csv").write_text("\n".join(rows))
    options = {"metadata": folder / "table.csv", "product": "product"}
    return Collection.build(folder / "photos", folder / "index", **options)


def test_tuning_writes_a_model_with_other_look_vectors_and_the_same_outfit_vectors(shop, tmp_path):
    arguments = ["tune", "--index", str(shop.folder), "--out", str(tmp_path / "mine"), "--json"]
    report = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    assert report["held_out"] == 5
    assert report["products"] >= 16
    tuned = Parser(tmp_path / "mine")
    assert (tuned.spaces["outfit"], tuned.tags) == (FAST.spaces["outfit"], FAST.tags)
    assert tuned.spaces["look"].fingerprint != FAST.spaces["look"].fingerprint
    before, after = (parser.parse(FIGURE).garments[0].look for parser in (FAST, tuned))
    assert 0.5 < before @ after < 0.9999
    with pytest.raises(OutfitError, match="already in use"):
        shop.tune(tmp_path / "mine")


def test_tuning_without_products_says_what_it_needs(looks, tmp_path):
    with pytest.raises(OutfitError, match="needs 20 products that have two or more photos"):
        looks.tune(tmp_path / "mine")
    assert not (tmp_path / "mine").exists()


def test_look_vectors_are_fitted_without_a_teacher(lookbook, tmp_path):
    train_look(LookRecipe("fast", (lookbook,), tags=False), tmp_path / "model")
    parser = Parser(tmp_path / "model")
    assert not parser.tags
    figures = [draw_figure(seed).image for seed in range(100, 110)]
    far, near = (
        np.stack([parser.parse(Picture.from_image(image)).garments[0].look for image in images])
        for images in (figures, [image.crop((30, 20, 290, 470)) for image in figures])
    )
    assert first_share(near, far) >= 0.7


def test_tags_are_learned_from_siglip(hub, lookbook, tmp_path, monkeypatch):
    # The text encoder would take a minute over all the prompts.
    words = np.random.default_rng(0).normal(size=(97, 768)).astype(np.float32)
    monkeypatch.setattr(
        "retrieval.training.look.zero_shot.embed_texts",
        lambda texts: unit(words[[sum(text.encode()) % 97 for text in texts]]),
    )
    train_look(LookRecipe("fast", (lookbook,), share=0.25), tmp_path / "model")
    parser = Parser(tmp_path / "model")
    assert parser.tags.keys() == FAST.tags.keys()
    assert parser.parse(FIGURE).garments[0].look.shape == (256,)


def test_fast_finds_the_product_that_a_model_wears(data):
    def look(photo):
        outfit = FAST.parse(photo)
        upper = [garment.look for garment in outfit.garments if garment.name in UPPER_GARMENTS]
        return upper[0] if upper else np.zeros(256)

    worn, products = (
        np.stack([look(p) for p in side[:100]]) for side in read_pairs(data / "pairs", "val")
    )
    assert first_share(worn, products) > 0.65
