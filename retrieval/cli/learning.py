"""`outfit train`, `evaluate` and `compare`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from retrieval.cli.console import TerminalProgress, plain, print_json, print_table, say
from retrieval.cli.options import (
    AsJson,
    Backbone,
    Model,
    ModelOut,
    Pretrained,
    Size,
    Tower,
    TrainingDevice,
    Views,
    sides,
)
from retrieval.errors import needs_extra

Split = Annotated[str, Option(help="train, val, test or all.")]
DatasetFolder = Annotated[
    Path,
    Argument(
        help="images/, masks/ and labels.txt; or CCP, Fashionista, CFPD or COCO as published."
    ),
]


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


def compare(
    dataset: DatasetFolder,
    embedding: Annotated[
        list[str] | None,
        Option(
            "--embedding",
            "-e",
            help="fast (or outfit), best, a model folder, vgg-fc7, siglip, siglip-zero-shot, "
            "siglip-probe, a timm model or FILE.parquet. By default the first six.",
        ),
    ] = None,
    split: Split = "test",
    probe_data: Annotated[
        Path | None, Option(metavar="DATASET", help="Whose train split teaches the probe.")
    ] = None,
    out: Annotated[
        Path, Option(metavar="DIR", help="Where compare.json and compare.html go.")
    ] = Path("runs/compare"),
    tower: Tower = None,
    as_json: AsJson = False,
) -> None:
    """Compare embeddings at finding the same outfit.

    Example: outfit compare data/ccp -e fast -e siglip
    """
    with needs_extra("train"):
        from retrieval.evaluation import comparison, comparison_report

        result = comparison.compare(dataset, embedding or [], split, probe_data, TerminalProgress())
    _report(
        comparison_report.write(result, out),
        result.as_json() if as_json else None,
        comparison_report.summary_table(result),
    )


def evaluate(
    dataset: DatasetFolder,
    model: Model = "fast",
    split: Split = "test",
    out: Annotated[
        Path, Option(metavar="DIR", help="Where evaluate.json and evaluate.html go.")
    ] = Path("runs/evaluate"),
    crf: Annotated[bool, Option(help="Also score each mask after the CRF, which is slow.")] = True,
    tower: Tower = None,
    as_json: AsJson = False,
) -> None:
    """Score a parser's masks and tags: each stage, with and without gate and CRF.

    Example: outfit evaluate data/ccp --model runs/mine --split val
    """
    with needs_extra("train"):
        from retrieval import Parser
        from retrieval.evaluation import parser_report, parser_scores

    result = parser_scores.evaluate(dataset, Parser(model), split, TerminalProgress(), crf=crf)
    _report(
        parser_report.write(result, out),
        result.figures if as_json else None,
        parser_report.summary_table(result),
    )


def _report(files: list[Path], figures: object, table: tuple[list[str], list[list[str]]]) -> None:
    print_json(figures) if figures else print_table(*table)
    say(f"Wrote {' and '.join(map(str, files))}.")
