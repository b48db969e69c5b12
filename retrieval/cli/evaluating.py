"""`outfit evaluate` and `outfit compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from retrieval.cli.console import TerminalProgress, print_json, print_table, say
from retrieval.cli.options import (
    AsJson,
    DatasetFolder,
    Model,
    Split,
    Tower,
)
from retrieval.errors import OutfitError, needs_extra

if TYPE_CHECKING:
    from retrieval.evaluation.reports import Report

# These hold the latest run's report, whatever it was on.
_LATEST = {"compare": Path("runs/compare"), "evaluate": Path("runs/evaluate")}


def compare(
    dataset: Annotated[
        Path,
        Argument(help="A data set with masks or tags, or a shop's photos; see data/README.md."),
    ],
    embedding: Annotated[
        list[str] | None,
        Option(
            "--embedding",
            "-e",
            help="fast (or outfit), best, a model folder, MODEL:encoder for its hidden layer, "
            "vgg-fc7, siglip, siglip2, siglip-zero-shot, siglip-probe, a timm model or "
            "FILE.parquet. By default our models and their usual peers.",
        ),
    ] = None,
    split: Split = "test",
    probe_data: Annotated[
        Path | None, Option(metavar="DATASET", help="Whose train split the probe is fitted on.")
    ] = None,
    out: Annotated[
        Path, Option(metavar="DIR", help="Where compare.json and compare.html go.")
    ] = _LATEST["compare"],
    tower: Tower = None,
    as_json: AsJson = False,
) -> None:
    """Compare embeddings at finding the same outfit or, in a shop's photos, the very garment.

    Example: outfit compare data/ccp -e fast -e siglip
    """
    names, progress = embedding or [], TerminalProgress()
    with needs_extra("train"):
        from retrieval.evaluation import comparison, comparison_report, shop_comparison

        report = _report(out, "compare", f"{dataset.resolve()} ({split})")
        if shop_comparison.holds_shop_tasks(dataset):
            if probe_data:
                raise OutfitError(f"{dataset} has no outfits to probe for. Leave out --probe-data.")
            shop = shop_comparison.compare(dataset, names, split, progress)
            shop_comparison.write(shop, report)
            figures, table = shop.as_json(), shop_comparison.summary_table(shop)
            rule = shop_comparison.RULE
        else:
            outfits = comparison.compare(dataset, names, split, probe_data, progress)
            comparison_report.write(outfits, report)
            figures, table = outfits.as_json(), comparison_report.summary_table(outfits)
            rule = comparison_report.RULE
    if as_json:
        print_json(figures)
    else:
        print_table(*table)
        say(rule)
    _say_written(report)


def evaluate(
    dataset: DatasetFolder,
    model: Model = "fast",
    split: Split = "test",
    out: Annotated[
        Path, Option(metavar="DIR", help="Where evaluate.json and evaluate.html go.")
    ] = _LATEST["evaluate"],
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
        from retrieval.models.config import SHIPPED_MODELS

    parser = Parser(model)
    name = model if model in SHIPPED_MODELS else parser.folder.resolve()
    report = _report(out, "evaluate", f"{dataset.resolve()} ({split}) with {name}")
    result = parser_scores.evaluate(dataset, parser, split, TerminalProgress(), crf=crf)
    parser_report.write(result, report)
    if as_json:
        print_json(result.figures)
    else:
        print_table(*parser_report.summary_table(result))
        print()
        print_table(*parser_report.encoder_table(result))
    _say_written(report)


def _report(out: Path, command: str, topic: str) -> Report:
    from retrieval.evaluation.reports import Report

    return Report(out, command, "" if out == _LATEST[command] else topic)


def _say_written(report: Report) -> None:
    say(f"Wrote {' and '.join(map(str, report.files))}.")
