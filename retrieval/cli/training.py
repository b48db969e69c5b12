"""`outfit train`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from retrieval.cli.console import TerminalProgress, plain
from retrieval.cli.options import (
    Backbone,
    DatasetFolder,
    ModelOut,
    Pretrained,
    Size,
    Tower,
    TrainingDevice,
    Views,
    sides,
)
from retrieval.errors import needs_extra


def train(
    dataset: DatasetFolder,
    out: ModelOut,
    method: Annotated[
        Literal["standard", "paper"],
        Option("--recipe", help="paper: FCN-32s, 16s, 8s, the encoder, then all; on VGG16."),
    ] = "standard",
    extra: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="More data; without labels, it needs --teacher."),
    ] = None,
    backbone: Backbone = None,
    teacher: Annotated[str | None, Option(metavar="MODEL", help="Distil this model.")] = None,
    distil_siglip: Annotated[
        bool, Option("--distil-siglip", help="Also learn SigLIP's vectors of each view; for a GPU.")
    ] = False,
    detector: Annotated[
        str | None,
        Option(metavar="MODEL", help="Learn to find people from facebook/detr-resnet-50."),
    ] = None,
    nothing: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Photos in which nothing is worn.")
    ] = None,
    start_from: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Fine-tune this model.")
    ] = None,
    size: Size = None,
    epochs: Annotated[
        float | None,
        Option(min=0.001, help="In all. 24 by default; 3 on siglip; 60 for the paper."),
    ] = None,
    batch: Annotated[int, Option(min=2)] = 16,
    rate: Annotated[float | None, Option(min=1e-7, help="The peak learning rate.")] = None,
    views: Views = 3,
    drawn: Annotated[
        float, Option(min=0, max=1, help="The share of drawn figures mixed in.")
    ] = 0.03,
    standard_classes: Annotated[
        bool, Option("--standard-classes", help="Merge the data set's labels into the 25 classes.")
    ] = False,
    unconfirmed: Annotated[
        bool, Option("--unconfirmed", help="Also learn from masks that no person has confirmed.")
    ] = False,
    seed: Annotated[int, Option(min=0)] = 0,
    pretrained: Pretrained = True,
    keep_work: Annotated[bool, Option("--keep-work", help="Keep checkpoints and caches.")] = False,
    device: TrainingDevice = "auto",
    tower: Tower = None,
) -> None:
    """Train a parser with its outfit encoder. The same command resumes after an interruption.

    Example: outfit train data/ccp --out runs/mine
    """
    with needs_extra("train"):
        from retrieval.training import trainer
        from retrieval.training.recipe import Recipe

    recipe = Recipe(
        dataset=dataset.resolve(),
        method=method,
        extra=tuple(folder.resolve() for folder in extra or ()),
        backbone=backbone,
        size=sides(size),
        teacher=teacher,
        distil_siglip=distil_siglip,
        detector=detector,
        nothing=tuple(folder.resolve() for folder in nothing or ()),
        start_from=start_from,
        standard_classes=standard_classes,
        unconfirmed=unconfirmed,
        epochs=epochs,
        batch=batch,
        rate=rate,
        views=views,
        drawn=drawn,
        seed=seed,
    )
    progress = TerminalProgress()
    trainer.train(
        recipe,
        out,
        device=device,
        pretrained=pretrained,
        keep_work=keep_work,
        progress=progress,
    )
    print(plain(f"Wrote the model to {out}. Use it with: outfit index PHOTOS --model {out}"))
