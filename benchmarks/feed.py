"""Indexing a feed from a server with latency, against the same photos in a folder.

    python -m benchmarks.feed PHOTOS SCRATCH [--count 20000] [--latency 0.05]

PHOTOS is a folder of JPEGs, which are repeated with a different ending each. The server runs on
this machine, and its own work counts against the feed.
"""

import argparse
import shutil
from pathlib import Path

from benchmarks.commands import outfit, row
from retrieval import Collection
from retrieval.testing.cdn import Cdn


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("photos", type=Path)
    command.add_argument("scratch", type=Path)
    command.add_argument("--count", type=int, default=20_000)
    command.add_argument("--latency", type=float, default=0.05, help="Seconds before each reply.")
    arguments = command.parse_args()
    count, home = arguments.count, arguments.scratch / "feed-benchmark"
    shutil.rmtree(home, ignore_errors=True)
    (folder := home / "photos").mkdir(parents=True)
    originals = sorted(arguments.photos.glob("*.jpg"))
    for number in range(count):
        content = originals[number % len(originals)].read_bytes()
        (folder / f"{number}.jpg").write_bytes(content + number.to_bytes(4))

    with Cdn(lambda path: (folder / path[1:]).read_bytes(), arguments.latency).running() as cdn:
        rows = (f"{n},Item {n},{n % 200}.00 EUR,{cdn.address}/{n}.jpg" for n in range(count))
        (feed := home / "feed.csv").write_text("\n".join(["id,title,price,image_link", *rows]))
        local, peak = outfit("index", folder, "--metadata", feed, "--index", home / "local")
        row(f"A folder of {count:,} photos", f"{count / local:.1f} photos/s, {peak:.0f} MB")
        for title in (f"A feed of them at {arguments.latency * 1000:.0f} ms", "The feed again"):
            seconds, peak = outfit("index", feed, "--allow-private", "--index", home / "fetched")
            assert len(Collection.open(home / "fetched")) == count
            row(
                title,
                f"{count / seconds:.1f} photos/s, {peak:.0f} MB",
                f"{local / seconds:.0%} of the folder's speed; {len(cdn.downloads()):,} downloads",
            )
    shutil.rmtree(home)


if __name__ == "__main__":
    main()
