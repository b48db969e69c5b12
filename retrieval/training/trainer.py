"""`outfit train`: from data sets to a model folder."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from retrieval.datasets import Dataset, Example, open_dataset
from retrieval.datasets.checks import checked
from retrieval.datasets.everyday import read_nothing_worn
from retrieval.datasets.examples import UNCONFIRMED_SPLIT
from retrieval.errors import OutfitError
from retrieval.models.config import CONFIG_FILE, STAGES_FOLDER, ModelConfig, model_folder
from retrieval.parsing.parser import Parser
from retrieval.progress import SILENT, Progress
from retrieval.taxonomy import CLASSES, OUTFIT_CLASSES
from retrieval.training.batches import Batch, Batcher
from retrieval.training.calibration import calibrate
from retrieval.training.crf_fitting import fit_crf
from retrieval.training.data import TrainingData
from retrieval.training.export import save_parser
from retrieval.training.inheritance import inherit
from retrieval.training.look.trainer import add_look_vectors
from retrieval.training.loop import choose_device, fit
from retrieval.training.networks.backbones import backbone_type
from retrieval.training.networks.parser import ParserNet
from retrieval.training.paper.fcn import FcnEncoder
from retrieval.training.paper.stages import PaperMethod
from retrieval.training.person_boxes import PersonLabeller
from retrieval.training.recipe import PAPER, STANDARD, Recipe
from retrieval.training.samples import Teachers
from retrieval.training.siglip_distillation import SiglipDistillation
from retrieval.training.stages import Method, Stage
from retrieval.training.validation import validate
from retrieval.training.workspace import PLOT_FILE, clear_workspace, open_workspace, public_record

_METHODS = {STANDARD: Method(), PAPER: PaperMethod()}
_MOST_VALIDATED = 300


def train(
    recipe: Recipe,
    out: Path,
    *,
    device: str = "auto",
    pretrained: bool = True,
    keep_work: bool = False,
    progress: Progress = SILENT,
) -> ModelConfig:
    """Train, or resume, and write the model into `out`. Only `train` splits are learned from."""
    target, method = choose_device(device), _METHODS[recipe.method]
    method.check(recipe)
    dataset = open_dataset(recipe.dataset)
    dataset = dataset.relabelled(CLASSES) if recipe.standard_classes else dataset
    config = _configure(recipe, method, dataset, out.resolve().name)
    teacher = _open_teacher(recipe, config)
    examples = checked(_training_examples(recipe, dataset, progress), progress)
    held_out = checked(dataset.split("val")[:_MOST_VALIDATED], progress)
    outfits = np.array([dataset.outfit(e) for e in held_out]).reshape(-1, len(OUTFIT_CLASSES))
    earlier = model_folder(recipe.start_from) if recipe.start_from else None

    def build(config: ModelConfig, start: Path | None) -> ParserNet:
        network = ParserNet(config, pretrained=pretrained and not start)
        if start:
            inherit(network, start)
        if pretrained:
            fine_tuning = bool(recipe.start_from) and not recipe.distil_siglip
            network.backbone.freeze_early_layers(fine_tuning=fine_tuning)
        return network.to(target).to(memory_format=torch.channels_last)

    build(config, earlier)  # a bad backbone is refused before anything is written
    work = open_workspace(out, asdict(recipe) | {"photos": len(examples)})
    teachers = Teachers(work, teacher, PersonLabeller(recipe.detector) if recipe.detector else None)
    batcher = Batcher(config.backbone, recipe.batch, target, work, progress)
    data = TrainingData(recipe, method, config, examples, held_out, teachers, batcher)

    def run(stage: Stage, start: Path | None, folder: Path, first_step: int) -> None:
        torch.manual_seed(recipe.seed)
        network = build(stage.config, start)
        if not (start and ModelConfig.load(start).gated):
            network.encoder.start_at(data.class_frequencies())
        if stage.encoder_alone:
            assert isinstance(network.encoder, FcnEncoder)
            network.eval().requires_grad_(False).encoder.requires_grad_(True)
            network.encoder.centre_on(network.backbone(*batch.inputs) for batch in data.plain())
        if recipe.distil_siglip:  # a submodule, so that it is trained and checkpointed
            channels = network.backbone.channels
            distillation = SiglipDistillation(batcher.siglip, channels, config.labels)
            network.distillation = distillation.to(target)

        def losses(batch: Batch) -> dict[str, torch.Tensor]:
            if stage.encoder_alone:
                network.eval().encoder.train()
            prediction = network(*batch.inputs)
            found = stage.losses(prediction, batch.targets)
            if recipe.distil_siglip:
                found |= distillation(batch.inputs[0], prediction.levels, batch.targets.masks)
            return found

        folder.mkdir(parents=True, exist_ok=True)
        checkpoint = work / f"{stage.name}.safetensors"
        history = fit(
            network, lambda step: data.from_step(first_step + step, stage.small_steps), losses,
            stage.schedule, checkpoint, folder / PLOT_FILE, progress,
            lambda: validate(network, data.unseen(), outfits),
        )  # fmt: skip
        if recipe.distil_siglip:
            del network.distillation
        calibrate(network, data.plain, distilled="features" in history[-1])
        record = public_record(recipe) | {"stage": stage.name, "photos": len(examples)}
        record |= asdict(stage.schedule) | {"last": history[-1]}
        network.config = replace(stage.config, training=record)
        save_parser(network, folder)
        if folder != out:
            checkpoint.unlink()

    *preparing, last = method.stages(recipe, config, data.epoch)
    steps = 0
    for stage in preparing:
        folder = out / STAGES_FOLDER / stage.name
        if not (folder / CONFIG_FILE).exists():  # it is written last
            run(stage, earlier, folder, steps)
        earlier, steps = folder, steps + stage.schedule.steps
    run(last, earlier, out, steps)
    config = ModelConfig.load(out)
    if masked := [example for example in held_out if example.read_mask]:
        config = replace(config, crf=fit_crf(Parser(out), masked, progress)._asdict())
        config.save(out)
    add_look_vectors(out, examples, work, progress)
    if not keep_work:
        clear_workspace(work)
    return config


def _configure(recipe: Recipe, method: Method, dataset: Dataset, name: str) -> ModelConfig:
    backbone = recipe.backbone or method.backbone
    config = ModelConfig(
        name, dataset.labels, backbone, method.size, backbone_type(backbone).defaults.frame_aspect,
        decoder=method.decoder, augments_masks=method.augments_masks,
    )  # fmt: skip
    if recipe.start_from:
        earlier = ModelConfig.load(model_folder(recipe.start_from))
        if recipe.backbone not in (None, earlier.backbone):
            raise OutfitError(
                f"--from {recipe.start_from} fixes the backbone. Leave out --backbone."
            )
        own = {"name": name, "labels": config.labels, "format": config.format}
        config = replace(earlier, **own, training={}, gated=True)  # type: ignore[arg-type]
    if recipe.detector and config.decoder != Method.decoder:
        raise OutfitError("The paper's networks have no person detector. Leave out --detector.")
    if recipe.distil_siglip and not backbone_type(config.backbone).defaults.distilled:
        raise OutfitError("This backbone is SigLIP itself. Leave out --distil-siglip.")
    size = backbone_type(config.backbone).input_size(recipe.size, config.input_size)
    return replace(config, input_size=size, detects=config.detects or bool(recipe.detector))


def _open_teacher(recipe: Recipe, config: ModelConfig) -> Parser | None:
    teacher = Parser(recipe.teacher, alone=True) if recipe.teacher else None
    if teacher and teacher.labels != config.labels:
        raise OutfitError(
            f"The teacher {recipe.teacher} has other classes than {recipe.dataset}. "
            "Add --standard-classes, or train a teacher on this data set first."
        )
    return teacher


def _training_examples(recipe: Recipe, dataset: Dataset, progress: Progress) -> list[Example]:
    """A photo that several data sets list belongs to the first, and to its split there."""
    dataset.report_unmapped(progress)
    examples = dataset.split(UNCONFIRMED_SPLIT) if recipe.unconfirmed else []
    examples = dataset.split("train") + examples if examples else dataset.required_split("train")
    listed = {example.photo for example in dataset.examples}
    extras = [open_dataset(folder, labelled=recipe.teacher is None) for folder in recipe.extra]
    for extra in (*extras, *map(read_nothing_worn, recipe.nothing)):
        extra = extra.relabelled(dataset.labels)
        extra.report_unmapped(progress)
        examples += [e for e in extra.required_split("train") if e.photo not in listed]
        listed |= {example.photo for example in extra.examples}
    return examples
