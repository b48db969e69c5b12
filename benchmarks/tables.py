"""Time and peak memory of reading and joining a shop's table, under a memory cap.

    python -m benchmarks.tables [--variants 100000] [--cap-gb 4]

Each case runs in a process of its own, against made-up photo paths: nothing is embedded.
"""

import argparse
import csv
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

SIZES = ("XS", "S", "M", "L", "XL")
COLORS = ("Black", "Navy")
VIEWS = ("front", "back")
DESCRIPTION = "<p>Cut from washed linen, with a relaxed fit and horn buttons. </p>" * 6
STYLE_VARIANTS = len(SIZES) * len(COLORS)


def photo_names(style: int) -> list[str]:
    return [f"style-{style}-{color.lower()}-{view}.jpg" for color in COLORS for view in VIEWS]


def shopify_rows(variants: int) -> Iterator[list[object]]:
    yield (
        "Handle,Title,Body (HTML),Vendor,Option1 Name,Option1 Value,Option2 Name,Option2 Value,"
        "Variant SKU,Variant Inventory Qty,Variant Price,Image Src,Variant Image"
    ).split(",")
    for row in range(variants):
        style, place = divmod(row, STYLE_VARIANTS)
        color, size = divmod(place, len(SIZES))
        photos = [f"https://cdn.example/files/{name}?v={style}" for name in photo_names(style)]
        about = [f"Shirt {style}", f"{DESCRIPTION}{style}", "Acme", "Color", "Size"]
        title, body, vendor, first, second = [""] * 5 if place else about
        yield [
            *(f"style-{style}", title, body, vendor, first, COLORS[color], second, SIZES[size]),
            *(f"S{row}", row % 7, f"{20 + row % 90}.99"),
            *(photos[place] if place < len(photos) else "", photos[color * len(VIEWS)]),
        ]


def plain_rows(variants: int) -> Iterator[list[object]]:
    yield ["file", "sku", "title", "description", "size", "stock", "price"]
    for row in range(variants):
        style, place = divmod(row, STYLE_VARIANTS)
        photo = photo_names(style)[place // len(SIZES) * len(VIEWS)]
        description = f"{DESCRIPTION[:180]}{row}"
        yield [photo, f"S{row}", f"Shirt {style}", description, SIZES[row % 5], row % 7, row % 90]


def write_csv(path: Path, rows: Iterator[list[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def write_workbook(path: Path, rows: Iterator[list[object]]) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(path)


def measure(path: Path, variants: int, cap_gb: float) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (int(cap_gb * 1e9),) * 2)
    import pandas  # noqa: F401 (Arrow imports it on first use, which is no part of the job)

    from retrieval.catalogue.colorways import stored_form
    from retrieval.catalogue.join import read_catalogue, with_key
    from retrieval.catalogue.matching import match_variants

    paths = [
        f"/shop/{n}" for style in range(variants // STYLE_VARIANTS) for n in photo_names(style)
    ]
    before, start = peak_megabytes(), time.process_time()
    given = read_catalogue(path)
    read = time.process_time() - start
    listing = with_key(given, paths).listing
    assert listing
    links = match_variants(paths, stored_form(listing)[0]).links
    print(
        f"| {path.name} | {path.stat().st_size / 1e6:.0f} MB | {read:.1f} s | "
        f"{time.process_time() - start:.1f} s | {peak_megabytes() - before:.0f} MB | "
        f"{(links.variants >= 0).sum():,} |"
    )


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def main() -> None:
    cases: dict[str, tuple[Callable[..., None], Callable[[int], Iterator[list[object]]]]] = {
        "shopify.csv": (write_csv, shopify_rows),
        "plain.csv": (write_csv, plain_rows),
        "plain.xlsx": (write_workbook, plain_rows),
    }
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("--variants", type=int, default=100_000)
    command.add_argument("--cap-gb", type=float, default=4)
    command.add_argument("--only", nargs="+", choices=cases, default=list(cases))
    options = command.parse_args()
    print("| Table | File | Read (CPU) | Read and join (CPU) | Memory added | Links |")
    print("|---|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            write, rows = cases[name]
            write(path := Path(folder, name), rows(options.variants))
            arguments = (path, options.variants, options.cap_gb)
            process = multiprocessing.get_context("spawn").Process(target=measure, args=arguments)
            process.start()
            process.join()


if __name__ == "__main__":
    main()
