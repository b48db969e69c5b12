import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from retrieval import OutfitError, Parser
from retrieval.datasets.lookbook import draw_figure
from retrieval.models.backbones import served_backbone
from retrieval.models.config import model_folder
from retrieval.models.runtime import open_session
from retrieval.photos.reader import Picture
from retrieval.taxonomy import CLASSES
from retrieval.training import crf_fitting, loop, stages, trainer
from retrieval.training.export import ServedParser, load_parser, read_weights
from retrieval.training.losses import joint_losses
from retrieval.training.networks.parser import Prediction
from retrieval.training.recipe import Recipe


def small(dataset):
    return Recipe(
        dataset, backbone="mobilenetv3_small_050", size=(64, 96), epochs=24, batch=8, drawn=0
    )


@pytest.fixture(scope="module", autouse=True)
def brief_crf_fitting():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(crf_fitting, "_MOST_PHOTOS", 1)
        yield


@pytest.fixture(scope="module")
def trained(lookbook, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "small"
    trainer.train(small(lookbook), out, device="cpu", pretrained=False)
    return out


def test_training_writes_a_folder_that_names_no_path(trained, wardrobe):
    files = ["look.safetensors", "loss.png", "model.json", "model.onnx", "weights.safetensors"]
    assert sorted(path.name for path in trained.iterdir()) == files
    record = json.loads((trained / "model.json").read_text())["training"]
    assert record["photos"] == 20  # the train split alone
    assert str(wardrobe.parent).encode() not in b"".join(p.read_bytes() for p in trained.iterdir())


@pytest.mark.parametrize("name", ["trained", "fast", "best"])
def test_the_onnx_export_equals_torch(name, request):
    folder = request.getfixturevalue(name) if name == "trained" else model_folder(name)
    network = load_parser(folder)
    pixels = [np.asarray(draw_figure(n).image.resize(network.config.input_size)) for n in range(3)]
    inputs = {"pixels": np.stack(pixels)}
    for key, shape in served_backbone(network.config.backbone).shapes.items():
        inputs[key] = np.random.default_rng(0).standard_normal((3, *shape), np.float32)
    served, session = ServedParser(network), open_session(folder / "model.onnx")
    with torch.no_grad():
        wanted = dict(
            zip(served.outputs, served(*map(torch.from_numpy, inputs.values())), strict=True)
        )
    assert wanted["vector"].shape == (3, 256)
    for output, ours in zip(session.get_outputs(), session.run(None, inputs), strict=True):
        np.testing.assert_allclose(ours, wanted[output.name].numpy(), atol=2e-3, rtol=1e-3)


def test_a_killed_run_resumes_to_the_same_weights(trained, lookbook, tmp_path, monkeypatch):
    recipe, steps = small(lookbook), []

    def dying(*arguments, **options):
        steps.append(1)
        if len(steps) == 11:
            raise KeyboardInterrupt
        return joint_losses(*arguments, **options)

    monkeypatch.setattr(stages, "joint_losses", dying)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop, "WORK_PER_SAVE", 0)
        trainer.train(recipe, tmp_path, device="cpu", pretrained=False)
    with pytest.raises(OutfitError, match=r"other settings \(seed\)"):
        trainer.train(replace(recipe, seed=1), tmp_path, pretrained=False)
    config = trainer.train(recipe, tmp_path, device="cpu", pretrained=False)
    assert len(steps) == config.training["steps"] + 1
    torch.testing.assert_close(read_weights(tmp_path), read_weights(trained))
    with pytest.raises(OutfitError, match="already holds a model"):
        trainer.train(recipe, tmp_path, pretrained=False)


def test_a_file_of_the_users_is_not_replaced(lookbook, tmp_path):
    (tmp_path / "loss.png").write_text("my own plot")
    with pytest.raises(OutfitError, match="Choose another --out"):
        trainer.train(small(lookbook), tmp_path, pretrained=False)
    assert (tmp_path / "loss.png").read_text() == "my own plot"


def test_a_student_learns_from_its_teacher_what_no_label_shows(tmp_path):
    """Only dresses are labelled, so whatever it knows of trousers came from the teacher."""

    def figure(seed):
        random = np.random.default_rng(seed)
        worn = ["top", "pants"] if seed % 2 else ["dress"]
        colors = random.choice(["red", "blue", "green", "black", "pink"], 2, replace=False)
        return draw_figure(seed, dict(zip(worn, colors, strict=False)))

    labelled, unlabelled = tmp_path / "set", tmp_path / "unlabelled"
    for folder in (labelled / "images", labelled / "masks", unlabelled):
        folder.mkdir(parents=True)
    (labelled / "labels.txt").write_text("\n".join(CLASSES))
    for seed in range(0, 12, 2):
        figure(seed).image.save(labelled / "images" / f"{seed}.jpg")
        Image.fromarray(figure(seed).mask).save(labelled / "masks" / f"{seed}.png")
    for seed in range(12, 40):
        figure(seed).image.save(unlabelled / f"{seed}.jpg")
    recipe = replace(small(labelled), extra=(unlabelled,), epochs=40, rate=0.008)
    with pytest.raises(OutfitError, match="not a known data set"):
        trainer.train(recipe, tmp_path / "student", pretrained=False)
    trainer.train(replace(recipe, teacher="fast"), tmp_path / "student", pretrained=False)

    student, unseen = Parser(tmp_path / "student"), [figure(seed) for seed in range(100, 112)]
    outfits = [student.parse(Picture.from_image(drawn.image)) for drawn in unseen]
    pants = CLASSES.index("pants")
    truth = np.array([drawn.mask == pants for drawn in unseen])
    found = np.array([outfit.mask(unseen[0].image.size) == pants for outfit in outfits])
    assert (truth & found).sum() / (truth | found).sum() > 0.2
    vectors = np.array([outfit.vector for outfit in outfits])
    likeness = (vectors @ vectors.T)[1::2]  # from each figure in trousers
    to_trousers, to_dresses = (likeness[:, 1::2].sum(axis=1) - 1) / 5, likeness[:, ::2].mean(axis=1)
    assert (to_trousers > to_dresses).sum() >= 5


def test_fine_tuning_keeps_known_classes_by_name_and_adds_new_ones(lookbook, tmp_path):
    folder = shutil.copytree(lookbook, tmp_path / "set")
    labels = ["background", "apron", *reversed(CLASSES[1:])]
    (folder / "labels.txt").write_text("\n".join(labels))
    lookup = np.uint8([labels.index(name) for name in CLASSES])
    for path in (folder / "masks").iterdir():
        Image.fromarray(lookup[np.asarray(Image.open(path))]).save(path)
    trainer.train(
        Recipe(folder, start_from="fast", epochs=0.2, batch=4, rate=1e-6), tmp_path / "tuned"
    )
    tuned, photo = Parser(tmp_path / "tuned"), folder / "images" / "look-0001.jpg"
    assert tuned.labels == tuple(labels)
    before, after = (parser.parse(photo).mask((64, 96)) for parser in (Parser("fast"), tuned))
    assert (lookup[before] == after).mean() > 0.95


def test_heads_train_on_the_frozen_siglip(hub, lookbook, tmp_path, outfit):
    folder = shutil.copytree(lookbook, tmp_path / "set")
    (folder / "splits.csv").write_text(
        "id,split\n" + "".join(f"look-000{n},train\n" for n in range(6))
    )
    outfit(
        "train",
        folder,
        "--out",
        "heads",
        "--backbone",
        "siglip",
        "--views",
        1,
        "--epochs",
        2,
        "--batch",
        4,
    )
    assert (tmp_path / "heads" / "model.onnx").stat().st_size < 5e6
    vector = Parser(tmp_path / "heads").parse(folder / "images" / "look-0001.jpg").vector
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-4)


def test_the_gate_suppresses_a_class_even_when_all_scores_are_negative():
    scores = torch.tensor([-5.0, -1.0]).view(1, 2, 1, 1)
    logits = torch.tensor([[9.0, -9.0]])
    assert Prediction(scores, logits[:, None], logits, scores, scores).heat.argmax(1).item() == 0
