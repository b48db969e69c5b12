"""The HTTP service under load, and the app in a browser, both on loopback.

    python -m benchmarks.interfaces INDEX PHOTOS [--seconds 60]

PHOTOS are the queries; some are also enlarged to 12 MP, for the app's second measurement.
"""

import argparse
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import httpx
import numpy as np
from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from retrieval import Collection
from tests.serving import served, visiting

CLIENTS = 16
_CLICK_TO_HITS = """async (button) => {
  const root = button.getRootNode(), name = button.parentNode.querySelector('.name').textContent;
  const started = performance.now();
  button.click();
  const ready = () => root.querySelector('.name').textContent === name
    && [...root.querySelectorAll('img')].filter((image) => image.complete).length === 24;
  while (!ready()) await new Promise(requestAnimationFrame);
  return performance.now() - started;
}"""


def load(index: Path, photos: list[bytes], seconds: float) -> None:
    with served("serve", "--index", index) as address:
        deadline = time.monotonic() + seconds

        def ask(number: int) -> list[tuple[int, float]]:
            answers, queries = [], cycle(photos[number::CLIENTS])
            with httpx.Client(base_url=address, timeout=30) as client:
                while (started := time.monotonic()) < deadline:
                    status = client.post("/search", files={"photo": next(queries)}).status_code
                    answers.append((status, time.monotonic() - started))
            return answers

        with ThreadPoolExecutor(CLIENTS) as clients:
            statuses, times = np.concatenate(list(clients.map(ask, range(CLIENTS)))).T
    print(
        f"{CLIENTS} clients: {len(times) / seconds:.1f} queries/s, "
        f"{(statuses != 200).sum()} errors, median {1000 * np.median(times):.0f} ms, "
        f"99th percentile {1000 * np.quantile(times, 0.99):.0f} ms"
    )


def clicks(browser: Browser, index: Path, title: str) -> None:
    with served("app", "--index", index) as address, visiting(browser, address) as page:
        times = []
        for _ in range(12):
            page.wait_for_timeout(700)
            times.append(page.locator(".hit .photo").nth(20).evaluate(_CLICK_TO_HITS))
    print(f"app, {title}: from a click to 24 hits in {np.median(times[2:]):.0f} ms")


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("index", type=Path)
    command.add_argument("photos", type=Path)
    command.add_argument("--seconds", type=float, default=60)
    arguments = command.parse_args()
    paths = sorted(arguments.photos.iterdir())
    load(arguments.index, [path.read_bytes() for path in paths[:320]], arguments.seconds)
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        clicks(browser, arguments.index, "the given index")
        for path in paths[:60]:
            Image.open(path).resize((2828, 4242)).save(Path(folder, path.name), quality=92)
        started = time.perf_counter()
        large = Collection.build(folder, Path(folder, "index"))
        print(f"indexing 12 MP JPEGs: {60 / (time.perf_counter() - started):.1f} photos/s")
        clicks(browser, large.folder, "12 MP originals")


if __name__ == "__main__":
    main()
