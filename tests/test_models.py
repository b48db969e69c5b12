"""The shipped models and the hub's networks, on real photos where quality is the question."""

import json

import numpy as np
import pytest
import torch

from retrieval import Collection, OutfitError, Parser
from retrieval.datasets import open_dataset
from retrieval.datasets.lookbook import draw_figure
from retrieval.evaluation.metrics import rank
from retrieval.evaluation.timm_space import TimmSpace
from retrieval.models.config import model_folder
from retrieval.models.hub import SIGLIP
from retrieval.models.spaces import HubSpace, squares, unit
from retrieval.models.text import embed_texts
from retrieval.parsing.colors import color_name, main_colors, srgb_to_lab
from retrieval.photos.box import Box
from retrieval.photos.reader import Picture

PICTURES = [Picture.from_image(draw_figure(seed).image) for seed in range(2)]


def test_the_fast_model_fits_its_size_limit():
    assert sum(path.stat().st_size for path in model_folder("fast").iterdir()) < 25e6


@pytest.mark.parametrize(("model", "floor"), [("fast", 0.44), ("best", 0.53)])
def test_shipped_models_keep_their_quality_on_validation(data, model, floor, request):
    if model == "best":
        request.getfixturevalue("hub")
    parser, ccp = Parser(model), open_dataset(data / "ccp")
    vectors = np.stack([parser.parse(example.photo).vector for example in ccp.split("val")])
    outfits = np.array([ccp.outfit(example) for example in ccp.split("val")])
    assert np.nanmean(rank(vectors, outfits).ndcg) > floor


def test_only_a_small_or_off_centre_person_costs_a_second_look(monkeypatch):
    parser, windows = Parser(), []
    look = parser.forward
    monkeypatch.setattr(
        parser, "forward", lambda p, window, room: windows.append(window) or look(p, window, room)
    )
    figure = draw_figure(
        7, {"coat": "red", "top": "white", "pants": "blue", "boots": "black"}
    ).image
    centred = parser.parse(Picture.from_image(figure))
    assert len(windows) == 1
    wide = figure.crop((0, 0, 8, 480)).resize((960, 720))
    wide.paste(figure, (600, 200))
    outfit = parser.parse(Picture.from_image(wide))
    assert len(windows) > 2
    assert outfit.colors == centred.colors
    assert outfit.box == pytest.approx(
        centred.box.within(Box(600 / 960, 200 / 720, 920 / 960, 680 / 720)), abs=0.03
    )


def test_lab_matches_published_values():
    found = srgb_to_lab(np.uint8([[255, 255, 255], [255, 0, 0], [0, 0, 255]]))
    np.testing.assert_allclose(
        found, [[100, 0, 0], [53.24, 80.09, 67.2], [32.3, 79.19, -107.86]], atol=0.05
    )


@pytest.mark.parametrize(
    ("code", "name"),
    {
        "161618": "black", "808080": "grey", "e6ebf2": "white", "d8c3a0": "beige",
        "74492a": "brown",
        "cf2233": "red", "5c1524": "burgundy", "f191b5": "pink", "ef7f22": "orange",
        "f2cf33": "yellow",
        "66652f": "olive", "2f8d4e": "green", "1c8f92": "teal", "5b7699": "blue", "1d2957": "navy",
        "7a3fa5": "purple", "0000ff": "blue", "ff0000": "red",
    }.items(),
)  # fmt: skip
def test_plain_colours_get_their_plain_names(code, name):
    assert color_name(*srgb_to_lab(np.frombuffer(bytes.fromhex(code), np.uint8))) == name


def test_stripes_give_two_colours_not_their_mixture():
    pixels = np.uint8([[200, 20, 30]] * 6 + [[250, 250, 250]] * 4 + [[20, 30, 90]] * 5)
    stripes, plain = main_colors(pixels, np.array([0] * 10 + [1] * 5), np.ones(15), 2)
    assert [(color.name, round(color.share, 1)) for color in stripes] == [
        ("red", 0.6),
        ("white", 0.4),
    ]
    assert [color.name for color in plain] == ["navy"]


def test_our_vgg_graph_equals_timm(hub):
    wanted = TimmSpace("vgg16.tv_in1k").embed(PICTURES)
    np.testing.assert_allclose(HubSpace("vgg-fc7").embed(PICTURES), wanted, atol=1e-4)


def test_our_siglip_graphs_equal_transformers(hub):
    from transformers import PreTrainedTokenizerFast, SiglipModel

    reference = SiglipModel.from_pretrained(SIGLIP.repository).eval()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_file=str(SIGLIP.file("tokenizer.json")), pad_token="</s>"
    )
    texts = ["Floral summer dress!", "a man in a grey suit"]
    ids = tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt").input_ids
    with torch.no_grad():
        wanted = reference(ids, torch.tensor(squares(PICTURES)).permute(0, 3, 1, 2) / 127.5 - 1)
    np.testing.assert_allclose(
        HubSpace("siglip").embed(PICTURES), unit(wanted.image_embeds.numpy()), atol=1e-4
    )
    np.testing.assert_allclose(embed_texts(texts), unit(wanted.text_embeds.numpy()), atol=1e-4)


def test_other_spaces_are_added_and_searched(hub, wardrobe, tmp_path):
    chosen = [wardrobe / f"{name}.jpg" for name in ("yellow-dress", "red-coat", "top-pants")]
    looks = Collection.build(chosen, tmp_path / "index")
    assert looks.add(also=["VGG-fc7", "siglip"]).embedded == 3
    assert looks.info()["spaces"]["vgg-fc7"]["dimensions"] == 4096
    nearest = looks.search(chosen[1], space="vgg-fc7")[0]
    assert (nearest.path, nearest.distance) == (chosen[1], pytest.approx(0, abs=1e-2))
    assert looks.search(text="a yellow dress")[0].path == chosen[0]
    assert len(looks.search(text="a yellow dress", without="dress")) == 2


def test_a_tower_folder_with_other_weights_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTFIT_CACHE", str(tmp_path))
    monkeypatch.setenv("OUTFIT_SIGLIP_FOLDER", str(tmp_path))
    with pytest.raises(OutfitError, match=r"has no model\.safetensors"):
        Parser("best").load()
    (tmp_path / "model.safetensors").write_text("other weights")
    with pytest.raises(OutfitError, match="not the expected"):
        Parser("best").load()


def test_compare_scores_a_model_and_a_users_vectors(lookbook, outfit, tmp_path):
    import pandas as pd

    from retrieval.parsing.signature import set_signatures

    dataset = open_dataset(lookbook)
    perfect = set_signatures(np.array([dataset.outfit(example) for example in dataset.examples]))
    rows = pd.DataFrame(
        {"id": [example.id for example in dataset.examples], "vector": list(perfect)}
    )
    rows[::-1].to_parquet(tmp_path / "<b>mine.parquet")
    rows[1:].to_parquet(tmp_path / "short.parquet")
    arguments = [
        "compare",
        lookbook,
        "--split",
        "all",
        "-e",
        "fast",
        "-e",
        "<b>mine.parquet",
        "--json",
    ]
    fast, mine = json.loads(outfit(*arguments).stdout)["results"]
    assert mine["ndcg_at_10"]["mean"] > 0.99
    assert fast["ndcg_at_10"]["low"] < fast["ndcg_at_10"]["mean"] < fast["ndcg_at_10"]["high"]
    assert (fast["bytes_per_photo"], mine["photos_per_second"]) == (1024, None)
    page = (tmp_path / "runs" / "compare" / "compare.html").read_text()
    assert "&lt;b&gt;mine" in page
    assert "://" not in page  # nothing is fetched
    assert "Embedding with" not in outfit(*arguments).stderr  # cached
    assert "look-0000" in outfit(*arguments[:4], "-e", "short.parquet", status=1).stderr


def test_evaluate_scores_masks_with_and_without_the_gate(lookbook, outfit, tmp_path):
    figures = json.loads(outfit("evaluate", lookbook, "--no-crf", "--json").stdout)
    gated, ungated, taught = figures["masks"]
    assert (gated["photos"], taught["photos"]) == (10, 20)
    assert 0.6 < gated["outfit_iou"] < gated["accuracy"] < 1
    assert gated["outfit_iou"] != ungated["outfit_iou"]
    assert figures["encoder"]["f1"] > 0.6
    assert "look-0001" in (tmp_path / "runs" / "evaluate" / "evaluate.html").read_text()
