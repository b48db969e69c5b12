"""The table and the HTML report of a parser's evaluation."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from retrieval.evaluation.parser_scores import Evaluation
from retrieval.evaluation.reports import Report, chart_address, photo_address
from retrieval.parsing.mask_png import mask_image
from retrieval.photos.reader import read_picture
from retrieval.taxonomy import palette

_SHOWN = 6


def summary_table(evaluation: Evaluation) -> tuple[list[str], list[list[str]]]:
    header = ["stage", "split", "gate", "CRF", "photos", "accuracy", "outfit IoU", "mIoU"]
    rows = [list(map(_cell, row.values())) for row in evaluation.figures["masks"]]
    return [*header, "dress with skirt"], rows


def encoder_table(evaluation: Evaluation) -> tuple[list[str], list[list[str]]]:
    """The paper's Table 2, for each stage that has an outfit encoder."""
    rows = [list(map(_cell, row.values())) for row in evaluation.figures["encoder_by_stage"]]
    return ["the encoder's tags", "accuracy", "precision", "recall", "F1"], rows


def write(evaluation: Evaluation, report: Report) -> None:
    figures, labels = evaluation.figures, evaluation.parser.labels
    scored = np.flatnonzero(~np.isnan(evaluation.scores.photo_iou))
    order = scored[np.argsort(evaluation.scores.photo_iou[scored])].tolist()
    confusions = [list(map(_cell, entry.values())) for entry in figures["confusions"]]
    report.write(
        "evaluate",
        figures,
        summary=summary_table(evaluation),
        encoder=encoder_table(evaluation),
        chart=_class_chart(figures["class_iou"]),
        confusions=(["truth", "taken for", "share of the true class"], confusions),
        legend=list(zip(labels, palette(labels), strict=True)),
        galleries={
            title: [_beside_truth(evaluation, number) for number in numbers[:_SHOWN]]
            for title, numbers in (("Best photos", order[::-1]), ("Worst photos", order))
        },
    )


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)


def _class_chart(class_iou: dict[str, float]) -> str:
    figure = Figure(figsize=(7.5, 1 + 0.2 * len(class_iou)), layout="constrained")
    axes, names = figure.subplots(), sorted(class_iou, key=class_iou.__getitem__)
    axes.barh(range(len(names)), [class_iou[name] for name in names], color="#cf6247")
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlim=(0, 1), xlabel="IoU", ymargin=0.01)
    return chart_address(figure)


def _beside_truth(evaluation: Evaluation, number: int) -> dict[str, Any]:
    example, parser = evaluation.masked[number], evaluation.parser
    assert example.read_mask
    photo = read_picture(example.photo, 200).image
    masks = (example.read_mask(), parser.segment(example.photo).mask(photo.size))
    drawn = (
        mask_image(m, parser.labels).resize(photo.size, Image.Resampling.NEAREST) for m in masks
    )
    return {
        "id": example.id,
        "iou": _cell(float(evaluation.scores.photo_iou[number])),
        "pictures": [photo_address(image.convert("RGB"), 260) for image in (photo, *drawn)],
    }
