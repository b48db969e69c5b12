"""`outfit compare` and `outfit evaluate`, called in this process."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from retrieval import OutfitError, Parser
from retrieval.cli.evaluating import compare, evaluate
from retrieval.datasets import open_dataset
from retrieval.datasets.lookbook import draw_figure
from retrieval.evaluation.spaces import HiddenLayerSpace
from retrieval.photos.reader import Picture
from retrieval.taxonomy import CLASSES
from retrieval.training.export import read_weights
from retrieval.training.networks.parser import ParserNet


@pytest.fixture
def dataset(lookbook, tmp_path):
    return shutil.copytree(lookbook, tmp_path / "set")


def test_a_report_replaces_only_its_own_on_the_same_data(dataset, lookbook, tmp_path):
    out = tmp_path / "out"
    for _ in range(2):
        compare(dataset, ["fast"], out=out)
    written = (out / "compare.html").read_bytes()
    with pytest.raises(OutfitError, match="not overwritten"):
        compare(lookbook, ["fast"], out=out)
    assert (out / "compare.html").read_bytes() == written
    (out / "evaluate.html").write_text("mine")
    with pytest.raises(OutfitError, match=r"evaluate\.html exists"):
        evaluate(dataset, out=out)
    assert (out / "evaluate.html").read_text() == "mine"
    assert not (out / "evaluate.json").exists()


def test_the_default_folder_holds_the_latest_report(dataset, lookbook, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in (lookbook, dataset):
        compare(folder, ["fast"])
    assert json.loads((tmp_path / "runs/compare/compare.json").read_text())["dataset"] == "set"


def test_exact_at_5_comes_with_its_rule_and_count(dataset, tmp_path, capsys):
    figures = open_dataset(dataset)
    outfits = [figures.outfit(example).tobytes() for example in figures.split("test")]
    matched = sum(outfits.count(outfit) > 1 for outfit in outfits)
    assert matched < len(outfits)
    compare(dataset, ["fast"], out=tmp_path)
    printed = capsys.readouterr()
    assert printed.out.splitlines()[1].split()[-3] == str(matched)
    for text in (printed.err, (tmp_path / "compare.html").read_text()):
        assert "exact@5 counts only the queries" in text


def test_labels_that_map_to_nothing_are_named(dataset, tmp_path, capsys):
    (dataset / "labels.txt").write_text("\n".join(CLASSES).replace("coat", "kimono"))
    compare(dataset, ["fast"], out=tmp_path)
    assert "ignored: kimono." in capsys.readouterr().err
    (dataset / "splits.csv").write_text("id,split\nlook-0000,test")
    evaluate(dataset, out=tmp_path, crf=False)
    assert "ignored: kimono." in capsys.readouterr().err


def test_the_hidden_layer_is_what_the_encoders_last_layer_reads():
    parser, picture = Parser(), Picture.from_image(draw_figure(3).image)
    network, seen = ParserNet(parser.config).eval(), []
    network.load_state_dict(read_weights(parser.folder))
    network.encoder.hidden.register_forward_hook(lambda *arguments: seen.append(arguments[-1]))
    with torch.no_grad():
        network(torch.tensor(parser.find_people(picture)[0].pixels[None]))
    hidden = HiddenLayerSpace(parser).embed([picture])
    assert hidden.shape == (1, 256)
    assert np.linalg.norm(hidden - seen[0].numpy()) < 0.03 * np.linalg.norm(hidden)


def test_a_shops_photos_are_scored_and_shown_with_their_right_answers(tmp_path, capsys):
    rows = []
    for number in range(4):
        for kind in ("worn", "product"):
            (tmp_path / kind).mkdir(exist_ok=True)
            draw_figure(number).image.save(tmp_path / kind / f"{number}.jpg")
            confused = 2 if (kind, number) == ("worn", 3) else number
            rows.append({"path": f"{kind}/{number}.jpg", "vector": np.eye(4)[confused]})
    pd.DataFrame(rows).to_parquet(own := tmp_path / "mine.parquet")
    (tmp_path / "splits.csv").write_text("id,split\n0,test\n1,test\n2,test\n3,test")
    compare(tmp_path, [str(own)], out=tmp_path / "out", as_json=True)
    (result,) = json.loads(capsys.readouterr().out)["results"]
    score = result["tasks"]["Exact product"]
    assert (result["name"], score["mean"], score["queries"]) == ("mine.parquet", 0.75, 4)
    page = (tmp_path / "out" / "compare.html").read_text()
    assert (page.count("data:image/jpeg"), page.count(' exact"'), page.count(' off"')) == (8, 4, 12)
    with pytest.raises(OutfitError, match="not products"):
        compare(tmp_path, ["siglip-probe"], out=tmp_path / "out")
