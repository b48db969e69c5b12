"""The HTTP service under load, and the app in a browser, both on loopback.

`python -m benchmarks.interfaces INDEX` times the app alone, on any index of real photos.
"""

import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import httpx
import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.commands import row
from retrieval.testing.servers import served

SECONDS = 20
CLIENTS = 16
_CLICK_TO_HITS = """async (link) => {
  const root = link.getRootNode(), site = root.querySelector('.site');
  const started = performance.now();
  link.click();
  const pictures = () => [...root.querySelectorAll('.hit img')];
  const ready = () => !site.ariaBusy && pictures().filter((image) => image.complete).length === 24;
  while (!ready()) await new Promise(requestAnimationFrame);
  return performance.now() - started;
}"""


def service(index: Path, queries: list[Path]) -> None:
    photos = [path.read_bytes() for path in queries]
    with served("serve", "--index", index) as address:

        def ask(route: str, own: list[bytes], deadline: float) -> list[tuple[int, float]]:
            answers, uploads = [], cycle(own)
            with httpx.Client(base_url=address, timeout=30) as client:
                while (started := time.monotonic()) < deadline:
                    status = client.post(route, files={"photo": next(uploads)}).status_code
                    answers.append((status, time.monotonic() - started))
            return answers

        for route in ("/search", "/shop", "/parse"):
            alone = np.median(ask(route, photos, time.monotonic() + 2), axis=0)[1]
            row(f"HTTP `{route}` by upload, one client", f"{1000 * alone:.0f} ms")
        deadline = time.monotonic() + SECONDS
        with ThreadPoolExecutor(CLIENTS) as pool:
            answers = pool.map(
                lambda n: ask("/search", photos[n::CLIENTS], deadline), range(CLIENTS)
            )
            statuses, times = np.concatenate(list(answers)).T
    median, worst = 1000 * np.quantile(times, [0.5, 0.99])
    row(
        f"HTTP `/search`, {CLIENTS} clients on the same cores for {SECONDS} s",
        f"{len(times) / SECONDS:.0f} queries/s, {(statuses != 200).sum()} errors; median "
        f"{median:.0f} ms, 99th percentile {worst:.0f} ms",
    )


def app(indexes: dict[str, Path]) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for title, index in indexes.items():
            page = browser.new_page(viewport={"width": 1440, "height": 1000})
            with served("app", "--index", index) as address, page:
                page.goto(address)
                times = []
                for place in range(9, 24):  # the same place would soon lead round in a circle
                    page.wait_for_timeout(600)
                    times.append(page.locator(".hit .photo").nth(place).evaluate(_CLICK_TO_HITS))
            row(f"The app, from a click to 24 hits, {title}", f"{np.median(times[2:]):.0f} ms")


if __name__ == "__main__":
    app({index: Path(index) for index in sys.argv[1:]})
