"""What reading a photo costs: memory by format, HEIC thumbnails, and the service's upload limits.

    python -m benchmarks.photos SCRATCH [--only memory,heic,uploads]

Linux only. It prints the figures of docs/sources.md and docs/service.md.
"""

import argparse
import re
import resource
import struct
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import httpx
import numpy as np
import pi_heif
import pillow_heif
from PIL import Image

from benchmarks.commands import outfit, row
from benchmarks.inputs import encoded
from retrieval import Parser
from retrieval.datasets.lookbook import draw_figure
from retrieval.photos.reader import read_picture
from retrieval.testing.servers import served

MEMORY_CAP = 2_000_000_000
_QUICK_HEIC = {"quality": 50, "enc_params": {"preset": "ultrafast"}}
_KINDS = {
    "Baseline JPEG": ("RGB", "JPEG", {}),
    "PNG": ("RGB", "PNG", {"compress_level": 1}),
    "TIFF": ("RGB", "TIFF", {"compression": "jpeg"}),
    "Progressive JPEG": ("RGB", "JPEG", {"progressive": True, "subsampling": 0}),
    "HEIC": ("RGB", "HEIF", _QUICK_HEIC),
    "AVIF": ("RGB", "AVIF", {"speed": 10}),
    "GIF": ("P", "GIF", {"transparency": 0}),
    "PNG with alpha": ("RGBA", "PNG", {"compress_level": 1}),
    "WebP": ("RGB", "WEBP", {"lossless": True, "method": 0}),
    "16-bit grey": ("I;16", "PNG", {"compress_level": 1}),
}


def peak_bytes(process: str = "self") -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) * 1024


def reading_cost(content: bytes) -> int:
    before = peak_bytes()
    read_picture(content, 230)
    return peak_bytes() - before


def memory(scratch: Path) -> None:
    for name, (mode, kind, options) in _KINDS.items():
        content = encoded(Image.new(mode, (4000, 4000)), kind, **options)
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            row(name, f"{fresh.submit(reading_cost, content).result() / 16e6:.1f} bytes a pixel")


def heic(scratch: Path) -> None:
    """With the 240 x 320 thumbnail of an iPhone's photo, and without."""
    pixels = np.asarray(draw_figure(1).image.resize((3024, 4032), Image.Resampling.BICUBIC))
    grain = np.random.default_rng(0).integers(0, 5, (4032, 3024, 1), np.uint8)
    image, parser, seconds = (
        Image.fromarray(pixels.clip(max=251) + grain),
        Parser("fast").load(),
        [],
    )
    for thumbnails in ([], [320]):
        content = encoded(image, "HEIF", thumbnails=thumbnails, **_QUICK_HEIC)
        parser.parse(content)
        started = time.process_time()
        for _ in range(8):
            parser.parse(content)
        seconds.append((time.process_time() - started) / 8)
    row(
        "Read and parse a 12 MP HEIC with a thumbnail",
        f"{seconds[1] * 1000:.0f} ms of CPU",
        f"{seconds[0] / seconds[1]:.1f} x the full decode ({seconds[0] * 1000:.0f} ms)",
    )


def webp_of_side(side: int) -> bytes:
    """The costliest upload for its size: one colour, lossless, in a few dozen bytes."""
    content = bytearray(encoded(Image.new("RGB", (1, 1)), "WEBP", lossless=True))
    content[21:25] = struct.pack("<I", (side - 1) | (side - 1) << 14)
    return bytes(content)


def uploads(scratch: Path) -> None:
    draw_figure(1).image.save(photo := scratch / "figure.jpg")
    outfit("index", photo, "--index", scratch / "one-photo")
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, resource.RLIM_INFINITY))  # inherited
    cases = [
        ("A small JPEG", photo.read_bytes(), 1),
        ("A WebP of 250 MP", webp_of_side(15_800), 1),
        ("A WebP of 52 MP", webp_of_side(7_200), 1),
        ("8 of those at once", webp_of_side(7_200), 8),
        ("8 WebPs of 12 MP at once", webp_of_side(3_500), 8),
        ("8 JPEGs of 60 MB at once", photo.read_bytes() + bytes(60_000_000), 8),
    ]
    for title, content, count in cases:
        with served("serve", "--index", scratch / "one-photo") as site:

            def post(content: bytes, site: str = site) -> int:
                return httpx.post(
                    f"{site}/parse", files={"photo": content}, timeout=600
                ).status_code

            post(photo.read_bytes())
            started = time.perf_counter()
            with ThreadPoolExecutor(count) as clients:
                statuses = Counter(clients.map(post, [content] * count))
            seconds = time.perf_counter() - started
            server = Path("/proc/thread-self/children").read_text().split()[-1]
            row(title, f"{seconds:.2f} s, {peak_bytes(server) / 1e6:.0f} MB", str(dict(statuses)))


def main() -> None:
    parts = {"memory": memory, "heic": heic, "uploads": uploads}
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("scratch", type=Path)
    command.add_argument("--only", default=",".join(parts))
    arguments = command.parse_args()
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    pillow_heif.register_heif_opener()  # to encode; decoding stays with the product's library
    pi_heif.register_heif_opener()
    for name in arguments.only.split(","):
        parts[name](arguments.scratch)


if __name__ == "__main__":
    main()
