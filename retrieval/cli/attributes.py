"""`outfit attributes train`, `predict` and `score`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, BadParameter, Option

from retrieval.cli.console import TerminalProgress, plain, print_json, print_table, say
from retrieval.cli.options import (
    AsJson,
    Backbone,
    ModelOut,
    Pretrained,
    Size,
    Tower,
    TrainingDevice,
    Views,
    sides,
)
from retrieval.errors import needs_extra
from retrieval.progress import counted

app = typer.Typer(
    help="FashionAI attributes: necklines, collars and lengths.",
    epilog="Example: outfit attributes predict me.jpg",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def train(
    parts: Annotated[list[Path], Argument(help="Folders with Images/ and Annotations/label.csv.")],
    out: ModelOut,
    val: Annotated[
        Path | None, Option(metavar="PART", help="A part to report progress on.")
    ] = None,
    backbone: Backbone = None,
    size: Size = None,
    epochs: Annotated[float, Option(min=0.001)] = 10,
    batch: Annotated[int, Option(min=2)] = 16,
    rate: Annotated[float, Option(min=1e-7, help="The peak learning rate.")] = 1.5e-3,
    views: Views = 2,
    seed: Annotated[int, Option(min=0)] = 0,
    pretrained: Pretrained = True,
    device: TrainingDevice = "auto",
    tower: Tower = None,
) -> None:
    """Train an attribute model. The same command resumes after an interruption.

    Example: outfit attributes train data/fashionai/base --backbone siglip --out runs/attributes
    """
    with needs_extra("train"):
        from retrieval.training.attributes import AttributeRecipe, train_attributes
        from retrieval.training.recipe import DEFAULT_BACKBONE

    recipe = AttributeRecipe(
        parts=tuple(part.resolve() for part in parts),
        val=val and val.resolve(),
        backbone=backbone or DEFAULT_BACKBONE,
        size=sides(size),
        epochs=epochs,
        batch=batch,
        rate=rate,
        views=views,
        seed=seed,
    )
    train_attributes(recipe, out, device=device, pretrained=pretrained, progress=TerminalProgress())
    print(plain(f"Wrote the model to {out}. Use it with: outfit index --attributes {out}"))


@app.command()
def predict(
    inputs: Annotated[list[Path], Argument(help="One question.csv, or any photos and folders.")],
    model: Annotated[str, Option(help="A trained folder, or the built-in lengths.")] = "lengths",
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="The submission to write.")] = None,
    images: Annotated[
        Path | None, Option(metavar="DIR", help="The folder that holds the questions' Images/.")
    ] = None,
    tower: Tower = None,
    as_json: AsJson = False,
) -> None:
    """Fill in a question.csv, or describe photos in words.

    Example: outfit attributes predict Tests/question.csv --model runs/attributes --out answer.csv
    """
    if (inputs[0].suffix.lower() == ".csv") != bool(out) or (out and len(inputs) > 1):
        raise BadParameter("Give one question.csv with --out, or photos without it.")
    from retrieval.attributes.model import answer_questions, describe_photos, open_attribute_model

    opened, progress = open_attribute_model(model), TerminalProgress()
    if out:
        rows = answer_questions(opened, inputs[0], out, images, progress)
        summary = plain(f"Wrote {counted(rows, 'row')} to {out}.")
        return print_json({"rows": rows, "out": out}) if as_json else print(summary)
    described = list(describe_photos(opened, inputs, progress))
    if as_json:
        return print_json(
            [{"path": path, "attributes": list(map(vars, found))} for path, found in described]
        )
    for path, found in described:
        words = ", ".join(
            f"{a.key.replace('_', ' ')}: {a.value} ({a.confidence:.0%})" for a in found
        )
        print(plain(f"{path}: {words or 'nothing to describe'}"))


@app.command()
def score(submission: Path, answers: Path, as_json: AsJson = False) -> None:
    """Score a submission: mAP, basic precision and each key's AP.

    Example: outfit attributes score answer.csv Annotations/label.csv
    """
    from dataclasses import asdict

    from retrieval.attributes.scoring import score_files

    result = score_files(submission, answers)
    if result.without_answer:
        say(f"Left out {counted(result.without_answer, 'submitted row')} without an answer.")
    if as_json:
        return print_json(asdict(result))
    rows = [(name, key.ap, key.basic_precision, key.rows) for name, key in result.keys.items()]
    rows.append(("mean", result.map, result.basic_precision, sum(row[3] for row in rows)))
    header = ["key", "AP", "basic precision", "rows"]
    print_table(
        header, ((name, f"{ap:.4f}", f"{basic:.4f}", count) for name, ap, basic, count in rows)
    )
