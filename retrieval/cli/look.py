"""`outfit tune` and `outfit train-look`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from retrieval.cli.console import TerminalProgress, plain, print_json
from retrieval.cli.options import DEFAULT_INDEX, AsJson, IndexFolder, ModelOut, Tower
from retrieval.errors import needs_extra
from retrieval.progress import counted


def tune(
    out: Annotated[Path, Option(metavar="DIR", help="The model folder to write.")],
    index: IndexFolder = DEFAULT_INDEX,
    tower: Tower = None,
    as_json: AsJson = False,
) -> None:
    """Fit the look vectors to your shop, from the indexed photos that share a product.

    Example: outfit tune --out my-model && outfit index --model my-model --reembed
    """
    from retrieval import Collection

    report = Collection.open(index).tune(out, TerminalProgress())
    if as_json:
        return print_json(vars(report))
    print(
        f"Learned from {counted(report.pairs, 'pair')} of photos of {report.products:,} products. "
        f"Of {report.held_out:,} products held out, one photo finds the other first for "
        f"{report.after:.0%}, against {report.before:.0%} before."
    )
    advice = f"Use it with: outfit index --index {index} --model {out} --reembed"
    if report.after <= report.before:
        advice = "It gained nothing there, so keep the model that you have."
    print(plain(f"Wrote the model to {out}. {advice}"))


def train_look(
    model: Annotated[str, Argument(help="fast, best or a model folder.")],
    data: Annotated[list[Path], Argument(help="Data sets, or folders of photos of people.")],
    out: ModelOut,
    nothing: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Photos in which nothing is worn.")
    ] = None,
    masks: Annotated[
        str | None, Option(metavar="MODEL", help="Another model, to mask photos that have none.")
    ] = None,
    calibrate: Annotated[
        Path | None,
        Option(metavar="DIR", help="worn/, product/ and splits.csv, whose val sets the likeness."),
    ] = None,
    tags: Annotated[bool, Option(help="Learn tags and colour names too, from SigLIP.")] = True,
    share: Annotated[float, Option(min=0.001, max=1, help="Of the photos, to learn from.")] = 1,
    tower: Tower = None,
) -> None:
    """Fit a parser's look vectors, tags and colour names. The parser itself stays as it is.

    Example: outfit train-look runs/mine data/ccp data/garments --out runs/mine-tagged
    """
    with needs_extra("train"):
        from retrieval.training.look import trainer

    recipe = trainer.LookRecipe(
        model=model,
        data=tuple(folder.resolve() for folder in data),
        nothing=tuple(folder.resolve() for folder in nothing or ()),
        masks=masks,
        calibrate=calibrate and calibrate.resolve(),
        tags=tags,
        share=share,
    )
    trainer.train_look(recipe, out, TerminalProgress())
    print(plain(f"Wrote the model to {out}. Use it with: outfit index PHOTOS --model {out}"))
