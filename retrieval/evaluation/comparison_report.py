"""The table and the HTML report of a comparison."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from retrieval.evaluation.comparison import Comparison
from retrieval.evaluation.metrics import Estimate
from retrieval.evaluation.reports import Report, Thumbnails, chart_address, sampled
from retrieval.taxonomy import OUTFIT_CLASSES

RULE = (
    "exact@5 counts only the queries whose very outfit another photo shows, and nDCG@10 those "
    "that share a garment with another photo."
)


def summary_table(comparison: Comparison) -> tuple[list[str], list[list[str]]]:
    header = [
        "embedding",
        "nDCG@10 (95%)",
        "queries",
        "exact@5 (95%)",
        "queries",
        "photos/s",
        "bytes a photo",
    ]
    rows = [
        [
            result.name,
            *_with_count(result.ndcg_at_10),
            *_with_count(result.exact_at_5),
            f"{result.photos_per_second:.1f}" if result.photos_per_second else "-",
            f"{result.bytes_per_photo:,}",
        ]
        for result in comparison.results
    ]
    return header, rows


def _with_count(score: Estimate | None) -> tuple[str, str]:
    return (str(score), f"{score.queries:,}") if score else ("-", "0")


def write(comparison: Comparison, report: Report) -> None:
    counts = dict(zip(OUTFIT_CLASSES, comparison.outfits.sum(axis=0), strict=True))
    by_garment = [
        [
            garment,
            counts[garment],
            *(f"{r.ndcg_by_garment[garment]:.3f}" for r in comparison.results),
        ]
        for garment in comparison.results[0].ndcg_by_garment
    ]
    report.write(
        "compare",
        comparison.as_json(),
        rule=RULE,
        summary=summary_table(comparison),
        plot=_quality_against_speed(comparison),
        by_garment=(["garment", "queries", *(r.name for r in comparison.results)], by_garment),
        **_side_by_side(comparison),
    )


def _quality_against_speed(comparison: Comparison) -> str:
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    for result in comparison.results:
        if (speed := result.photos_per_second) and (score := result.ndcg_at_10):
            reach = np.abs([[score.mean - score.low], [score.high - score.mean]])
            axes.errorbar(speed, score.mean, reach, fmt="o", capsize=3)
            axes.annotate(
                result.name,
                (speed, score.mean),
                (8, -3),
                textcoords="offset points",
                parse_math=False,
            )
    axes.set(xscale="log", xlabel="photos a second", ylabel="nDCG@10", xmargin=0.15)
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)),
        major_formatter=ScalarFormatter(),
        minor_formatter=NullFormatter(),
    )
    axes.grid(alpha=0.25)
    return chart_address(figure)


def _side_by_side(comparison: Comparison) -> dict[str, Any]:
    outfits, thumbnails = comparison.outfits, Thumbnails()

    def tile(number: int, query: int) -> dict[str, Any]:
        pair = outfits[[number, query]]
        overlap = pair.all(axis=0).sum() / pair.any(axis=0).sum()
        return {
            "photo": thumbnails.number(comparison.examples[number].photo),
            "caption": " + ".join(np.array(OUTFIT_CLASSES)[outfits[number]]),
            "match": "exact" if overlap == 1 else "close" if overlap >= 0.5 else "off",
        }

    queries = [
        {
            "query": tile(query, query),
            "rows": [
                (result.name, [tile(hit, query) for hit in ranking.nearest[query, :5]])
                for result, ranking in zip(comparison.results, comparison.rankings, strict=True)
            ],
        }
        for query in sampled(len(outfits))
    ]
    return {"sections": {"The same outfit": queries}, "photos": thumbnails.addresses}
