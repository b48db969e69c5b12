"""`outfit index` and `outfit info`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from retrieval.cli.console import TerminalProgress, counted, plain, print_json, say
from retrieval.cli.options import DEFAULT_INDEX, AsJson, IndexFolder, Tower

if TYPE_CHECKING:
    from retrieval.catalogue.report import JoinReport
    from retrieval.ingest.options import SyncReport


def index(
    photos: Annotated[
        list[Path] | None,
        Argument(help="Folders or photos. Left out: every folder that is already indexed."),
    ] = None,
    index: IndexFolder = DEFAULT_INDEX,
    metadata: Annotated[
        Path | None, Option(help="Your table of fields: CSV, TSV, Excel, Parquet or JSON Lines.")
    ] = None,
    key: Annotated[str | None, Option(help="The table's column that names the photos.")] = None,
    model: Annotated[
        str | None, Option(help="fast, best or a model folder. Left out: the index's own, or fast.")
    ] = None,
    reembed: Annotated[bool, Option("--reembed", help="Move the index to --model.")] = False,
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
        prune=prune,
        device=device,
        ray=ray,
    )
    _warn(report)
    if as_json:
        print_json(asdict(report))
    else:
        print(plain(f"{counted(report.photos, 'photo')} in {index}: {report.changes}."))


def info(index: IndexFolder = DEFAULT_INDEX, as_json: AsJson = False) -> None:
    """Describe the index, check its files, and list the skipped photos.

    Example: outfit info --json
    """
    from retrieval import Collection

    summary = Collection.open(index).info()
    if as_json:
        return print_json(summary)
    lines = [
        ("Photos", f"{summary['photos']:,}"),
        ("Nothing worn", summary["nothing_worn"]),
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
    lines += [("Skipped", "{path}: {reason}".format(**entry)) for entry in summary["skipped"]]
    lines += [
        ("Damaged", f"{name}: run `outfit index` to repair it") for name in summary["damaged"]
    ]
    for title, value in lines:
        if value:
            print(plain(f"{title:<14}{value}"))


def _warn(report: "SyncReport") -> None:
    for folder, kept in report.unavailable.items():
        say(f"{folder} is missing or empty; kept its {counted(kept, 'photo')}. --prune drops them.")
    if report.metadata:
        _describe_join(report.metadata)


def _describe_join(join: "JoinReport") -> None:
    say(f"Metadata: {counted(join.matched, 'photo')} joined by the column '{join.key}'.")
    for noun, trouble, names in (
        ("photo", "without a row", [Path(path).name for path in join.photos_without_row]),
        ("row", "without a photo", join.rows_without_photo),
        (
            "ambiguous key",
            "left out (on several rows, or fitting several photos)",
            join.ambiguous_keys,
        ),
    ):
        if names:
            more = ", ... (--json lists all)" if len(names) > 5 else ""
            say(f"  {counted(len(names), noun)} {trouble}: {', '.join(names[:5])}{more}")
