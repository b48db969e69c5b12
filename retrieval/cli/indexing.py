"""`outfit index` and `outfit info`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from retrieval.cli.console import TerminalProgress, plain, print_json, say
from retrieval.cli.options import DEFAULT_INDEX, AsJson, IndexFolder, Tower
from retrieval.errors import DamagedFileError
from retrieval.progress import counted


def index(
    photos: Annotated[
        list[str] | None,
        Argument(help="Folders, photos, a feed or s3://bucket/folder. Left out: all known ones."),
    ] = None,
    index: IndexFolder = DEFAULT_INDEX,
    metadata: Annotated[
        Path | None, Option(help="Your table of fields: CSV, TSV, Excel, Parquet or JSON Lines.")
    ] = None,
    key: Annotated[str | None, Option(help="The table's column that names the photos.")] = None,
    product: Annotated[
        str | None, Option(help="The table's column whose rows are one product's variants.")
    ] = None,
    model: Annotated[
        str | None, Option(help="fast, best or a model folder. Left out: the index's own, or fast.")
    ] = None,
    reembed: Annotated[
        bool, Option("--reembed", help="Move to --model, and check every file by its content.")
    ] = False,
    also: Annotated[
        list[str] | None, Option(metavar="SPACE", help="Also store vgg-fc7, or siglip for text.")
    ] = None,
    attributes: Annotated[
        str | None,
        Option(metavar="MODEL", help="Also store attributes: lengths, or a trained folder."),
    ] = None,
    prune: Annotated[
        bool, Option("--prune", help="Drop the photos of folders that are missing or empty.")
    ] = False,
    allow_private: Annotated[
        bool, Option("--allow-private", help="Let a feed lead to private and loopback hosts.")
    ] = False,
    device: Annotated[str, Option(help="cpu or cuda.")] = "cpu",
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Embed on a Ray cluster; 'local' starts one.")
    ] = None,
    tower: Tower = None,
    as_json: AsJson = False,
) -> None:
    """Build the index, or bring it up to date.

    Example: outfit index ~/Pictures/looks --metadata products.csv
    """
    from dataclasses import asdict

    from retrieval.collection import update_index

    report = update_index(
        index,
        photos or [],
        TerminalProgress(),
        model=model,
        reembed=reembed,
        also=also or (),
        attributes=attributes,
        metadata=metadata,
        key=key,
        product=product,
        prune=prune,
        allow_private=allow_private,
        device=device,
        ray=ray,
    )
    for line in report.warnings():
        say(line)
    if as_json:
        print_json(asdict(report))
    else:
        print(plain(f"{counted(report.photos, 'photo')} in {index}: {report.changes}."))


def info(index: IndexFolder = DEFAULT_INDEX, as_json: AsJson = False) -> None:
    """Describe the index, check its files, and list the photos skipped or without a garment.

    Example: outfit info --json
    """
    from retrieval import Collection

    summary = Collection.open(index).info()
    if as_json:
        print_json(summary)
    else:
        _print_summary(summary)
    if remedies := summary["remedies"]:
        name, remedy = next(iter(remedies.items()))
        raise DamagedFileError(index / name, remedy)


def _print_summary(summary: dict[str, Any]) -> None:
    lines = [
        ("Photos", f"{summary['photos']:,}"),
        ("People", summary["people"] and f"{summary['people']:,}"),
        ("Garments", summary["garments"] and f"{summary['garments']:,}"),
        ("Model", "{name} ({fingerprint})".format(**summary["model"])),
        ("Attributes", summary["attributes"]),
        ("Size", f"{summary['bytes'] / 1e6:,.1f} MB"),
        ("Fields", ", ".join(summary["fields"])),
    ]
    for name, space in summary["spaces"].items():
        recall = f", recall@10 {space['recall_at_10']}" if space["search"] != "exact" else ""
        lines.append(
            ("Space", f"{name}: {space['dimensions']}-d, {space['search']} search{recall}")
        )
    lines += [("Source", source) for source in summary["sources"]]
    lines += [("No garment", path) for path in summary["without_garments"]]
    lines += [("Skipped", "{path}: {reason}".format(**entry)) for entry in summary["skipped"]]
    lines += [("Damaged", f"{name}. {remedy}.") for name, remedy in summary["remedies"].items()]
    for title, value in lines:
        if value:
            print(plain(f"{title:<14}{value}"))
