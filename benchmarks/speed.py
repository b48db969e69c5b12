"""Each feature from the command line and from Python, beside its peer. `make bench` runs it.

    python -m benchmarks.speed DATA SCRATCH [--only indexing,large,...]

DATA holds ccp/ and fashionista/. It prints the rows of the table in docs/performance.md.
"""

import argparse
import shutil
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import interfaces, peers
from benchmarks.commands import outfit, row
from benchmarks.inputs import Inputs
from retrieval import Collection


class Speed:
    def __init__(self, data: Path, scratch: Path) -> None:
        self.inputs, self.scratch = Inputs(data, scratch / "photos"), scratch
        self.queries = listed(self.inputs.unseen)
        self.peer = cache(lambda name: peers.peer(name, self.queries[:16], scratch))

    def index(
        self, title: str, name: str, photos: list[Path], *options: str, peer: str = "CLIP B/32"
    ) -> float:
        """Prints the row, and leaves the index in the scratch folder under `name`."""
        shutil.rmtree(self.scratch / name, ignore_errors=True)
        embed = self.peer(peer)
        sample = photos[: 96 if peer == "CLIP B/32" else 32]
        before = peers.rate(embed, sample)
        whole = listed(photos[0].parent) == photos
        sources = [photos[0].parent] if whole else photos
        seconds, peak = outfit("index", *sources, "--index", self.scratch / name, *options)
        ours, theirs = len(photos) / seconds, (before + peers.rate(embed, sample)) / 2
        row(
            f"`outfit index`, {len(photos):,} {title}",
            f"{ours:.1f} photos/s, {peak:.0f} MB",
            f"{ours / theirs:.2f} x {peer} ({theirs:.1f})",
        )
        return ours

    def indexing(self) -> None:
        self.index("CCP photos", "ccp", listed(self.inputs.ccp))

    def shapes(self) -> None:
        self.index("photos", "ten", listed(self.inputs.ten()))
        self.index("thumbnails of 60 pixels", "small", listed(self.inputs.thumbnails()))
        self.index("wide photos of small people", "wide", listed(self.inputs.wide()))

    def large(self) -> None:
        for kind, name, count in (("JPEG", "JPEGs", 600), ("HEIF", "HEICs", 48)):
            photos = listed(self.inputs.large(kind, count))
            ours = self.index(f"{name} of 12 MP", kind.lower(), photos)
            decoding = peers.rate(len, photos[:96])
            row(
                "The same, against reduced-size decoding",
                "",
                f"{ours / decoding:.0%} of {decoding:.1f}",
            )

    def many(self) -> None:
        self.index("augmented CCP photos", "many", listed(self.inputs.augmented(20_000)))

    def hub(self) -> None:
        photos = listed(self.inputs.ccp)
        spaces = ["--also", "siglip", "--also", "vgg-fc7"]
        shutil.rmtree(warm := self.scratch / "warm", ignore_errors=True)
        outfit("index", photos[0], "--index", warm, "--model", "best", *spaces)  # fetches them
        self.index("CCP photos, `best`", "best", photos[:300], "--model", "best", peer="SigLIP")
        self.index("with `--also siglip`", "siglip", photos[:64], *spaces[:2], peer="SigLIP")
        self.index("with `--also vgg-fc7`", "vgg", photos[:64], *spaces[2:], peer="VGG16")

    def commands(self) -> None:
        photo, out = self.queries[0], ["--out", self.scratch / "masks"]
        rows = self.scratch / "rows.parquet"
        row("`outfit --help`", f"{np.median([outfit('--help')[0] for _ in range(7)]):.2f} s")
        for title, words in {
            "search PHOTO": ["search", photo],
            'search --with "red coat"': ["search", "--with", "red coat"],
            "search PHOTO --match look": ["search", photo, "--match", "look"],
            "shop PHOTO": ["shop", photo],
            "duplicates": ["duplicates"],
            "index": ["index"],
            "info": ["info"],
            "export": ["export", "--out", rows],
        }.items():
            cells = []
            for name in ("ten", "ccp", "many"):
                rows.unlink(missing_ok=True)  # another index's export is not replaced
                runs = [outfit(*words, "--index", self.scratch / name) for _ in range(3)]
                cells.append("{:.2f} s, {:.0f} MB".format(*np.median(runs, axis=0)))
            row(f"`outfit {title}`, 10 / 1,798 / 20,000 rows", " / ".join(cells))
        outfit("parse", photo, *out, "--crf")  # compiles
        for words, count in (("parse", 300), ("parse --crf", 40), ("cutout", 40)):
            shutil.rmtree(out[1])
            seconds, peak = outfit(*words.split(), *self.queries[:count], *out)
            result = f"{count / seconds:.1f} photos/s, {peak:.0f} MB"
            row(f"`outfit {words}`, {count} photos", result)

    def library(self) -> None:
        looks = [Collection.open(self.scratch / name) for name in ("ten", "ccp", "many")]
        for title, options in {
            "photo": {},
            'photo, wearing="pants"': {"wearing": "pants"},
            "photo, color_weight=1": {"color_weight": 1},
            'photo, match="look"': {"match": "look"},
        }.items():
            times = [self.median(lambda q, c=c, o=options: c.search(q, **o)) for c in looks]
            row(f"`Collection.search({title})`, 10 / 1,798 / 20,000 rows", " / ".join(times))
        times = [self.median(collection.shop) for collection in looks]
        row("`Collection.shop(photo)`, 10 / 1,798 / 20,000 rows", " / ".join(times))
        parser = looks[0].parser()
        row(
            "`Parser.parse` / `segment`",
            f"{self.median(parser.parse)} / {self.median(parser.segment)}",
        )

    def crf(self) -> None:
        from benchmarks import crf  # only this part needs pydensecrf2

        crf.compare(self.queries[:10])

    def servers(self) -> None:
        interfaces.service(self.scratch / "ccp", self.queries[:320])
        names = {"ccp": "1,798 photos", "many": "20,000 photos", "jpeg": "12 MP originals"}
        interfaces.app({title: self.scratch / name for name, title in names.items()})

    def median(self, work: Callable[[Path], object]) -> str:
        times = []
        for query in self.queries[:60]:
            started = time.perf_counter()
            work(query)
            times.append(time.perf_counter() - started)
        return f"{1000 * np.median(times):.0f} ms"


def listed(folder: Path) -> list[Path]:
    return sorted(folder.iterdir())


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("data", type=Path)
    command.add_argument("scratch", type=Path)
    parts = "indexing,shapes,large,many,hub,commands,library,crf,servers"
    command.add_argument("--only", default=parts, help="the later parts use the earlier indexes")
    arguments = command.parse_args()
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    speed = Speed(arguments.data.resolve(), arguments.scratch.resolve())
    for name in arguments.only.split(","):
        getattr(speed, name)()


if __name__ == "__main__":
    main()
