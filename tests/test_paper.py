import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from retrieval import Collection, OutfitError
from retrieval.evaluation.embeddings import embed_photos
from retrieval.models.config import WEIGHTS_FILE, ModelConfig, model_folder
from retrieval.progress import SILENT
from retrieval.taxonomy import CLASSES
from retrieval.training import trainer
from retrieval.training.export import read_weights
from retrieval.training.inheritance import inherit
from retrieval.training.losses import Targets
from retrieval.training.networks.backbones import Pyramid, build_backbone
from retrieval.training.networks.parser import ParserNet, Prediction
from retrieval.training.paper import stages
from retrieval.training.paper.fcn import FcnEncoder
from retrieval.training.recipe import Recipe

STAGES = ["1-fcn-32s", "2-fcn-16s", "3-fcn-8s", "4-encoder"]
LABELS = ["null", *("blazer" if name == "jacket" else name for name in CLASSES[1:]), "apron"]


@pytest.fixture(scope="module")
def dataset(lookbook, tmp_path_factory):
    folder = shutil.copytree(lookbook, tmp_path_factory.mktemp("paper") / "set")
    (folder / "labels.txt").write_text("\n".join(LABELS))
    splits = ["train"] * 16 + ["val"] + ["test"] * 3
    rows = (f"look-{number:04d},{split}\n" for number, split in enumerate(splits))
    (folder / "splits.csv").write_text("id,split\n" + "".join(rows))
    return folder


@pytest.fixture(scope="module")
def model(dataset):
    """Interrupted in the fourth stage, and resumed."""
    out = dataset.with_name("model")
    recipe = Recipe(
        dataset, "paper", backbone="resnet10t", size=(64, 96), epochs=80, batch=8, rate=0.01
    )

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(stages, "encoder_losses", interrupt)
        trainer.train(recipe, out, device="cpu", pretrained=False)
    done = {path: path.stat().st_mtime_ns for path in out.glob("stages/*/model.onnx")}
    trainer.train(recipe, out, device="cpu", pretrained=False)
    assert [path.stat().st_mtime_ns == time for path, time in done.items()] == [True] * 3
    return out


def test_each_stage_adds_its_part_and_the_encoder_learns_alone(model):
    assert sorted(path.name for path in (model / "stages").iterdir()) == STAGES
    weights = [read_weights(model / "stages" / name) for name in STAGES] + [read_weights(model)]
    scored = [sum(name.startswith("decoder.scores") for name in stage) // 2 for stage in weights]
    assert scored == [1, 2, 3, 3, 3]
    assert ["encoder.from_hidden.weight" in stage for stage in weights] == [False] * 3 + [True] * 2
    trunk = [name for name in weights[2] if name.startswith(("backbone", "decoder"))]
    assert all(torch.equal(weights[2][name], weights[3][name]) for name in trunk)
    for name in (trunk[0], "encoder.from_hidden.weight"):
        assert not torch.equal(weights[3][name], weights[4][name])
    assert weights[3]["encoder.centre"].any()
    assert torch.equal(weights[3]["encoder.centre"], weights[4]["encoder.centre"])
    assert len(ModelConfig.load(model).crf) == 5


def test_the_result_indexes_with_its_own_labels(model, wardrobe, tmp_path):
    looks = Collection.build(wardrobe, tmp_path / "index", model=model)
    assert looks.parser().labels == tuple(LABELS)
    assert looks.search(wardrobe / "red-coat.jpg")[0].name == "red-coat.jpg"


def test_evaluate_scores_every_stage_with_and_without_gate_and_crf(model, dataset, outfit):
    figures = json.loads(outfit("evaluate", dataset, "--model", model, "--json").stdout)
    rows, (alone, joint) = figures["masks"], figures["encoder_by_stage"]
    assert (alone["stage"], joint["stage"]) == ("4-encoder", "model")
    assert figures["encoder"].items() < joint.items()
    tested = [(row["stage"], row["gate"]) for row in rows if row["crf"]]
    gates = [False, False, False, True, True, False]
    assert tested == list(zip([*STAGES, "model", "model"], gates, strict=True))
    assert [row["split"] for row in rows] == ["test"] * 12 + ["train"]
    assert len({row["accuracy"] for row in rows}) > 8


def test_the_last_stage_holds_up_the_encoders_outputs_where_the_pixel_loss_cannot():
    """Halving every gate changes no pixel's probabilities."""
    generator, tags = torch.Generator().manual_seed(0), torch.tensor([[1.0, 1, 0]])
    scores = torch.randn(1, 3, 4, 4, generator=generator)
    masks = torch.randint(2, (1, 8, 8), generator=generator)
    last = stages.PaperMethod().stages(
        Recipe(Path(), "paper"), ModelConfig.load(model_folder("fast")), 400
    )[-1]

    def losses(gates):
        nothing = dict.fromkeys(Prediction._fields)
        prediction = Prediction(
            **nothing | {"scores": scores, "logits": gates.logit(), "gated": True}
        )
        return last.losses(prediction, Targets(masks, tags, None, None, None))

    right, sunk = (losses(torch.tensor([[0.9, 0.8, 0.1]]) / by) for by in (1, 2))
    assert sunk["mask"] == pytest.approx(right["mask"])
    assert sum(sunk.values()) > sum(right.values()) + 1


def test_what_all_photos_share_switches_no_hidden_unit_off():
    torch.manual_seed(0)
    maps = torch.rand(1, 64, 6, 4) + 0.01 * torch.rand(40, 64, 6, 4)
    pyramids = [Pyramid({32: part}, None) for part in maps.split(8)]
    encoder, hidden = FcnEncoder(64, 5).eval(), []
    torch.nn.init.zeros_(encoder.hidden[0].bias)
    encoder.hidden.register_forward_hook(lambda *arguments: hidden.append(arguments[-1]))

    def share_in_use():
        encoder(Pyramid({32: maps}, None), None, None)
        return hidden[-1].any(0).float().mean()

    assert share_in_use() < 0.7
    encoder.centre_on(pyramids)
    assert share_in_use() == 1


def test_the_encoder_teaches_the_backbone_nothing():
    maps, encoder = torch.rand(2, 64, 6, 4, requires_grad=True), FcnEncoder(64, 5)
    encoder(Pyramid({32: maps}, None), None, None)[1].sum().backward()
    assert encoder.hidden[0].weight.grad.any()
    assert maps.grad is None


def test_an_encoder_saved_without_a_centre_is_taken_over_as_it_was(model, tmp_path):
    weights = read_weights(model)
    del weights["encoder.centre"]
    save_file(weights, tmp_path / WEIGHTS_FILE)
    (config := ModelConfig.load(model)).save(tmp_path)
    inherit(network := ParserNet(config), tmp_path)
    assert not network.encoder.centre.any()
    assert torch.equal(network.encoder.hidden[0].bias, weights["encoder.hidden.0.bias"])


def test_the_hidden_layer_is_there_from_the_fourth_stage_on(model, wardrobe):
    def hidden(folder):
        return embed_photos(f"{folder}:encoder", sorted(wardrobe.iterdir()), SILENT).vectors

    vectors = hidden(model)
    assert (vectors.shape, vectors.min()) == ((10, 256), 0)
    assert len(np.unique(vectors, axis=0)) == 10
    with pytest.raises(OutfitError, match="has no outfit encoder"):
        hidden(model / "stages" / STAGES[2])


def test_vgg_gives_fc7_on_the_papers_grid_in_training_as_in_use(monkeypatch):
    monkeypatch.setattr(torch.nn.functional, "dropout", lambda values, *_: values)
    backbone = build_backbone("vgg11", pretrained=False)
    pixels = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (1, 96, 80, 3), np.uint8))
    with torch.no_grad():
        learning, serving = (backbone.train(mode)(pixels).levels for mode in (True, False))
    shapes = {stride: tuple(serving[stride].shape[1:]) for stride in (8, 16, 32)}
    assert shapes == {8: (256, 12, 10), 16: (512, 6, 5), 32: (4096, 3, 3)}
    assert (learning[32] - serving[32]).norm() < 0.03 * serving[32].norm()  # bfloat16 may round it


def test_vgg_is_exported_in_float32_from_a_cpu_with_bfloat16(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    with torch.device("meta"):
        backbone = build_backbone("vgg11", pretrained=False)
    pixels = torch.zeros(1, 64, 64, 3, dtype=torch.uint8)
    program = torch.export.export(backbone.to_empty(device="cpu").eval(), (pixels,))
    assert "conv2d" in str(program)
    assert "bfloat16" not in str(program)


def test_the_recipe_refuses_what_the_paper_has_no_place_for(dataset, tmp_path):
    with pytest.raises(OutfitError, match="Leave out --from"):
        trainer.train(Recipe(dataset, "paper", start_from="fast"), tmp_path / "out")
