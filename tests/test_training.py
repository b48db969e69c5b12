import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from retrieval import Collection, OutfitError, Parser
from retrieval.datasets.examples import tags_of
from retrieval.datasets.lookbook import draw_figure
from retrieval.models.config import model_folder
from retrieval.models.runtime import open_session
from retrieval.photos.box import Box
from retrieval.taxonomy import CLASSES
from retrieval.training import crf_fitting, loop, stages, trainer
from retrieval.training.augmentation.transforms import dyed
from retrieval.training.augmentation.views import Sample, Viewer, ViewMix, box_of
from retrieval.training.export import ServedParser, load_parser, read_weights
from retrieval.training.losses import Targets, joint_losses
from retrieval.training.networks.parser import Prediction
from retrieval.training.recipe import Recipe


def small(dataset):
    return Recipe(
        dataset, backbone="mobilenetv3_small_050", size=(64, 96), epochs=8, batch=8, drawn=0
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


def test_training_learns_and_writes_a_folder_that_indexes(trained, wardrobe, tmp_path):
    files = ["loss.png", "model.json", "model.onnx", "weights.safetensors"]
    assert sorted(path.name for path in trained.iterdir()) == files
    record = json.loads((trained / "model.json").read_text())["training"]
    assert record["photos"] == 20  # the train split alone
    assert record["last"]["mask"] < np.log(25)  # an even guess, before the IoU term is added
    assert str(wardrobe.parent).encode() not in b"".join(p.read_bytes() for p in trained.iterdir())
    looks = Collection.build(wardrobe, tmp_path / "index", model=trained)
    assert looks.search(wardrobe / "red-coat.jpg")[0].name == "red-coat.jpg"


@pytest.mark.parametrize("name", ["trained", "fast", "best"])
def test_the_onnx_export_equals_torch(name, request):
    folder = request.getfixturevalue(name) if name == "trained" else model_folder(name)
    network = load_parser(folder)
    pixels = [np.asarray(draw_figure(n).image.resize(network.config.input_size)) for n in range(3)]
    inputs = {"pixels": np.stack(pixels)}
    if network.config.on_tower:
        random = np.random.default_rng(0)
        inputs["tokens"] = random.standard_normal((3, 196, 2304), np.float32)
        inputs["summary"] = random.standard_normal((3, 768), np.float32)
    with torch.no_grad():
        wanted = ServedParser(network)(*map(torch.from_numpy, inputs.values()))
    found = open_session(folder / "model.onnx").run(None, inputs)
    assert found[0].shape == (3, 256)
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs.numpy(), atol=2e-3)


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


def test_a_teacher_labels_photos_that_have_none(lookbook, wardrobe, tmp_path):
    recipe = replace(small(lookbook), extra=(wardrobe,), epochs=1)
    with pytest.raises(OutfitError, match="not a known data set"):
        trainer.train(recipe, tmp_path, pretrained=False)
    config = trainer.train(replace(recipe, teacher="fast"), tmp_path, pretrained=False)
    assert config.training["photos"] == 30
    assert config.training["last"]["features"] > 0
    assert config.training["last"]["doubts"] > 0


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


def test_heads_train_on_the_frozen_tower(hub, lookbook, tmp_path, outfit):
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


@pytest.mark.parametrize(
    "mix",
    [
        ViewMix(0, 0, 0, 0, 0),
        ViewMix(1, 0, 0, 0, 0),
        ViewMix(0, 0, 1, 0, 0),
        ViewMix(0, 0, 0, 0, 0, disguise=True),
    ],
)
def test_views_keep_masks_tags_and_the_teachers_maps_in_register(mix):
    figure = draw_figure(4, {"top": "red", "pants": "blue", "boots": "black", "bag": "green"})
    mask, window, bag = Image.fromarray(figure.mask), Box(0.1, 0, 0.95, 1), CLASSES.index("bag")
    taught = np.asarray(window.cut(mask.point(lambda n: 255 * (n == bag)), (56, 56))) / 255
    features = np.tile(np.float32(taught), (128, 1, 1))
    scores = np.float32(4 * taught * (np.arange(25) == bag)[:, None, None])
    sample = Sample(
        figure.image, tags_of(figure.mask, 25), mask, box_of(mask), False, features, scores, window
    )
    errors = Counter()
    for seed in range(12):
        view = Viewer(CLASSES, (384, 576), 0.62, mix).view(
            sample, lambda: sample, np.random.default_rng(seed)
        )
        assert not ((view.tags == 1) & (tags_of(view.mask, 25) == 0)).any()
        if not mix.disguise and (pants := view.mask == CLASSES.index("pants")).sum() > 200:
            red, _, blue = np.median(view.pixels[::2, ::2][pants], axis=0)
            assert blue > red + 60
        shown = torch.tensor(view.mask == bag).float()[None, None]
        seen = torch.nn.functional.avg_pool2d(shown, 8).expand(1, 128, -1, -1)
        heat = 4 * torch.nn.functional.avg_pool2d(shown, 2) * torch.eye(25)[bag].view(25, 1, 1)
        prediction = Prediction(heat, torch.zeros(1, 3, 25), torch.zeros(1, 25), seen, seen)
        for name, placing in (("true", view.placing), ("unmoved", np.eye(2, 3, dtype=np.float32))):
            arrays = (view.mask.copy(), view.tags, view.features, view.scores, placing)
            targets = Targets(*(torch.tensor(array)[None] for array in arrays))
            for kind, loss in joint_losses(prediction, targets, distil=True).items():
                errors[name, kind] += loss.item()
    for kind in ("features", "doubts"):
        assert errors["true", kind] < errors["unmoved", kind] / 5


def test_dye_changes_garments_and_spares_the_skin():
    figure = draw_figure(4, {"top": "red", "shorts": "blue"})
    mask, before = Image.fromarray(figure.mask), np.asarray(figure.image)
    changed = np.any(
        [
            np.asarray(dyed(figure.image, mask, CLASSES, np.random.default_rng(seed))) != before
            for seed in range(6)
        ],
        axis=(0, 3),
    )
    assert changed[figure.mask == CLASSES.index("top")].all()
    assert not changed[figure.mask == CLASSES.index("skin")].any()
