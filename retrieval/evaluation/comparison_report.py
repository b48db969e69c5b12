"""The table and the HTML report of a comparison."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from retrieval.evaluation.comparison import Comparison
from retrieval.evaluation.reports import chart_address, photo_address, write_report
from retrieval.photos.reader import read_picture
from retrieval.taxonomy import OUTFIT_CLASSES

_QUERIES = 8


def summary_table(comparison: Comparison) -> tuple[list[str], list[list[str]]]:
    header = ["embedding", "nDCG@10 (95%)", "exact@5 (95%)", "photos/s", "bytes a photo"]
    rows = [
        [
            result.name,
            str(result.ndcg_at_10 or "-"),
            str(result.exact_at_5 or "-"),
            f"{result.photos_per_second:.1f}" if result.photos_per_second else "-",
            f"{result.bytes_per_photo:,}",
        ]
        for result in comparison.results
    ]
    return header, rows


def write(comparison: Comparison, folder: Path) -> list[Path]:
    counts = dict(zip(OUTFIT_CLASSES, comparison.outfits.sum(axis=0), strict=True))
    by_garment = [
        [
            garment,
            counts[garment],
            *(f"{r.ndcg_by_garment[garment]:.3f}" for r in comparison.results),
        ]
        for garment in comparison.results[0].ndcg_by_garment
    ]
    figures = comparison.as_json()
    return write_report(
        folder,
        "compare",
        figures,
        about=figures,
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
    """Queries are drawn at random, not picked for their results."""
    outfits, photos = comparison.outfits, {}

    def tile(number: int, query: int) -> dict[str, Any]:
        if number not in photos:
            photos[number] = photo_address(
                read_picture(comparison.examples[number].photo, 160).image
            )
        overlap = (outfits[number] & outfits[query]).sum() / (
            outfits[number] | outfits[query]
        ).sum()
        outfit = " + ".join(np.array(OUTFIT_CLASSES)[outfits[number]])
        return {
            "number": number,
            "outfit": outfit,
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
        for query in np.random.default_rng(0).permutation(len(outfits))[:_QUERIES]
    ]
    return {"queries": queries, "photos": photos}
