"""`outfit evaluate` and `outfit compare`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from retrieval.cli.console import TerminalProgress, print_json, print_table, say
from retrieval.cli.options import (
    AsJson,
    DatasetFolder,
    Model,
    Split,
    Tower,
)
from retrieval.errors import needs_extra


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
