"""`outfit compare` and `outfit evaluate`, called in this process."""

import json
import shutil

import pytest

from retrieval import OutfitError
from retrieval.cli.evaluating import compare, evaluate
from retrieval.datasets import open_dataset
from retrieval.taxonomy import CLASSES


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
