import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from retrieval import Collection, OutfitError, Parser
from retrieval.attributes.files import read_submission, write_rows
from retrieval.attributes.keys import VALUES
from retrieval.attributes.model import Lengths, answer_questions, describe
from retrieval.attributes.scoring import score, score_files
from retrieval.parsing.colors import Color
from retrieval.parsing.outfit import Attribute, Garment
from retrieval.photos.reader import Picture
from retrieval.progress import SILENT
from retrieval.tags import TAGS
from retrieval.training.attributes import AttributeRecipe, attribute_loss, train_attributes

ANSWERS = "a.jpg,collar_design_labels,nynnn\nb.jpg,collar_design_labels,nnymn\n"
A, B = "a.jpg,collar_design_labels,0;9e-1;0.1;0;0\n", "b.jpg,collar_design_labels,0.6;0;0.4;0;0\n"


def scored(tmp_path, submission):
    (tmp_path / "answers.csv").write_text(ANSWERS)
    (tmp_path / "submission.csv").write_text(submission)
    return score_files(tmp_path / "submission.csv", tmp_path / "answers.csv")


def test_there_are_54_values():
    assert sum(map(len, VALUES.values())) == 54


def test_tags_use_only_fashionai_values_under_its_keys():
    shared = [(key, value) for key, value in TAGS if key in VALUES]
    assert len(shared) > 10
    assert all(value in VALUES[key] for key, value in shared)


def test_answers_replace_only_earlier_answers_to_the_same_questions(wardrobe, tmp_path):
    one, two, own = (tmp_path / name for name in ("one.csv", "two.csv", "own.csv"))
    for questions in (one, two):
        write_rows(questions, [("red-coat.jpg", "sleeve_length", "?")])
    own.write_text("my labels")
    out = tmp_path / "answer.csv"
    assert [answer_questions(Lengths(), one, out, wardrobe, SILENT) for _ in range(2)] == [1, 1]
    for questions, taken in ((one, own), (one, one), (two, out)):
        before = taken.read_bytes()
        with pytest.raises(OutfitError, match="not overwritten"):
            answer_questions(Lengths(), questions, taken, wardrobe, SILENT)
        assert taken.read_bytes() == before


def test_lengths_that_cannot_be_measured_come_from_the_tags():
    picture = Picture.from_image(Image.new("RGB", (200, 200), "white"))
    white, sleeves = Color("white", (100, 0, 0), 1), Attribute("sleeve_length", "short", 0.8)
    top = Garment("top", 1, 0.5, (white,), np.zeros(32), tags=(sleeves,))
    outfit = replace(Parser().parse(picture), garments=(top,))
    assert describe(Lengths(), picture, outfit) == top.tags


def test_ties_pass_together_and_maybes_are_not_counted():
    rows = [([0.9, 0.1], "yn"), ([0.8, 0.2], "my"), ([0.7, 0.3], "yn"), ([0.7, 0.3], "ny")]
    result = score(("key", *row) for row in rows)
    assert result.map == pytest.approx((1 + 1 + 2 / 3 + 2 / 3) / 4)
    assert result.basic_precision == pytest.approx(2 / 3)


@pytest.mark.parametrize(("name", "wanted"), [("a", (0.9095, 0.7619)), ("b", (0.9479, 0.8321))])
def test_real_submissions_get_their_known_scores(data, outfit, name, wanted):
    files = (data / "fashionai" / f"submission_{name}.csv", data / "fashionai" / "answer.csv")
    result = json.loads(outfit("attributes", "score", *files, "--json").stdout)
    assert (result["map"], result["basic_precision"]) == pytest.approx(wanted, abs=1e-3)
    assert (len(result["keys"]), result["without_answer"]) == (8, 95)


@pytest.mark.parametrize(
    "submission",
    [
        B + A,
        "\ufeffImageName,AttrKey,AttrValueProbs\r\n" + A + "\r\n" + B,
        (A + B).replace(",", ";"),
    ],
)
def test_a_header_a_bom_or_another_separator_changes_nothing(tmp_path, submission):
    assert (scored(tmp_path, submission).map, scored(tmp_path, submission).basic_precision) == (
        0.75,
        0.5,
    )


@pytest.mark.parametrize(
    ("submission", "message"),
    [
        (A, "lacks 1 .* line 2: b.jpg"),
        (A + B + A, "line 3, repeats line 1"),
        (A + B.replace(";0\n", "\n"), "line 2: .* 5 probabilities"),
        (A + B.replace("0.6", "nan"), "line 2: .* 5 probabilities"),
        (A + B.replace("collar", "color"), "line 2, should hold"),
    ],
)
def test_a_faulty_row_is_named_with_its_line(tmp_path, submission, message):
    with pytest.raises(OutfitError, match=message):
        scored(tmp_path, submission)


def test_a_maybe_is_not_punished_and_an_unlabelled_key_teaches_nothing():
    logits = torch.zeros(1, 5, requires_grad=True)
    chances = torch.cat([logits[:, :3].softmax(1), logits[:, 3:].softmax(1)], 1)
    tags = torch.tensor([[1, 0.5, 0, np.nan, np.nan]])
    attribute_loss(chances, tags, {"a": slice(0, 3), "b": slice(3, 5)}).backward()
    assert logits.grad[0].tolist() == pytest.approx([-0.5, 0, 0.5, 0, 0], abs=1e-5)


def test_a_model_trains_on_several_parts_predicts_and_filters_a_search(wardrobe, outfit, tmp_path):
    """Plumbing only: the model learns two drawn figures and a blank by heart."""
    labelled = {
        "one": ("pant_length", {"top-pants": "nnnnny", "top-shorts": "nymnnn", "blank": "ynnnnn"}),
        "two": ("skirt_length", {"top-skirt": "nnynnn", "blank": "ynnnnn"}),
    }
    for part, (key, labels) in labelled.items():
        shutil.copytree(wardrobe, tmp_path / part / "Images")
        Image.new("RGB", (320, 480), "white").save(tmp_path / part / "Images" / "blank.jpg")
        rows = [(f"Images/{name}.jpg", key, letters) for name, letters in labels.items()]
        write_rows(tmp_path / part / "Annotations" / "label.csv", rows)
        write_rows(tmp_path / part / "Test" / "question.csv", [(*row[:2], "?") for row in rows])
    parts = (tmp_path / "one", tmp_path / "two")
    recipe = AttributeRecipe(
        parts, parts[0], "test_resnet", (64, 96), epochs=240, batch=10, rate=5e-3
    )
    train_attributes(recipe, tmp_path / "model", device="cpu", pretrained=False)

    outfit("attributes", "predict", "one/Test/question.csv", "--model", "model", "--out", "out.csv")
    first = (tmp_path / "out.csv").read_text().splitlines()[0]
    assert re.fullmatch(r"Images/top-pants\.jpg,pant_length_labels,(\d\.\d+;){5}\d\.\d+", first)
    assert sum(read_submission(tmp_path / "out.csv")[0].third) == pytest.approx(1, abs=1e-4)
    assert (
        score_files(tmp_path / "out.csv", parts[0] / "Annotations" / "label.csv").basic_precision
        == 1
    )
    assert (
        "pant length: full"
        in outfit("attributes", "predict", wardrobe / "top-pants.jpg", "--model", "model").stdout
    )
    with pytest.raises(OutfitError, match="--attributes"):
        Parser(tmp_path / "model")

    looks = Collection.build(wardrobe, tmp_path / "index")
    looks.add(attributes=tmp_path / "model")
    shutil.rmtree(tmp_path / "model")
    hits = {
        hit.path.stem: hit
        for hit in looks.search(where=["pant_length=FULL", "pant_length_confidence>0.5"])
    }
    assert set(hits["top-pants"].metadata) == {"pant_length", "pant_length_confidence"}
    assert not {"top-shorts", "top-skirt", "green-dress"} & set(hits)


def test_the_built_in_lengths_need_no_training(wardrobe, tmp_path):
    looks = Collection.build(wardrobe, tmp_path / "index", attributes="lengths")
    lengths = {hit.path.stem: hit.metadata for hit in looks.search()}
    assert lengths["top-shorts"]["pant_length"] in ("short", "mid")
    assert lengths["red-coat"]["sleeve_length"] == "long"
    assert "pant_length" not in lengths["green-dress"]
