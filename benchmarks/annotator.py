"""How many clicks a simulated annotator needs to reach 0.85 outfit IoU.

    python -m benchmarks.annotator CCP [--split test] [--model fast] [--photos 30]

It knows the true mask and always makes the click that corrects the most pixels. Only clicks on
the picture count, not changes of label or scale. The superpixels are the page's own, computed
in Chromium, on photos reduced to 600 pixels high.
"""

import argparse
import base64
import shutil
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright
from scipy import ndimage

import retrieval
from retrieval import Parser
from retrieval.datasets import open_dataset
from retrieval.evaluation.metrics import confusion, parsing_scores
from retrieval.parsing.outfit import mask_of_all
from retrieval.photos.reader import read_picture
from retrieval.taxonomy import CLASSES, IGNORE

GOAL, MOST_CLICKS = 0.85, 600
_SLIC = Path(retrieval.__file__).parent / "ui/static/annotator/slic.js"
_IN_WORKER = """async ([script, text, width, height, scale]) => {
  const worker = new Worker(URL.createObjectURL(new Blob([script])));
  worker.postMessage({ rgba: Uint8Array.fromBase64(text), width, height, scale });
  const { data } = await new Promise((resolve) => (worker.onmessage = resolve));
  worker.terminate();
  return [new Uint8Array(data.pieces.buffer).toBase64(), data.milliseconds];
}"""


def superpixels(page: Page, image: Image.Image, scale: int) -> tuple[np.ndarray, float]:
    pixels = base64.b64encode(image.convert("RGBA").tobytes()).decode()
    text, milliseconds = page.evaluate(_IN_WORKER, [_SLIC.read_text(), pixels, *image.size, scale])
    return np.frombuffer(base64.b64decode(text), np.int32), milliseconds


def regions(mask: np.ndarray) -> np.ndarray:
    """What the region tool fills: the connected pieces of each class."""
    pieces = np.zeros(mask.shape, np.int32)
    for label in np.unique(mask):
        numbered = ndimage.label(mask == label)[0]
        pieces += np.where(numbered > 0, numbered + pieces.max(), 0)
    return pieces.ravel()


def clicks_needed(start: np.ndarray, truth: np.ndarray, scales: list[np.ndarray]) -> float:
    """NaN if the goal cannot be reached with these superpixels."""
    scored = truth != IGNORE
    mask, truth, scales = start[scored], truth[scored], [pieces[scored] for pieces in scales]
    # One numbering over all scales: (scales, pixels).
    offsets = np.cumsum([0, *(pieces.max() + 1 for pieces in scales)])
    owners, total = np.array(scales) + offsets[:-1, None], offsets[-1]
    votes = np.bincount((owners * len(CLASSES) + truth).ravel(), minlength=total * len(CLASSES))
    votes = votes.reshape(total, -1)
    best, label = votes.max(axis=1), votes.argmax(axis=1)
    right = np.bincount(owners[:, mask == truth].ravel(), minlength=total)
    counts = confusion(truth, mask, len(CLASSES))
    for clicks in range(MOST_CLICKS):
        if parsing_scores(counts[None]).outfit_iou >= GOAL:
            return clicks
        if best[chosen := (best - right).argmax()] == right[chosen]:
            break
        pixels = np.flatnonzero(owners[offsets.searchsorted(chosen, "right") - 1] == chosen)
        for sign in (-1, 1):
            right += sign * np.bincount(
                owners[:, pixels[mask[pixels] == truth[pixels]]].ravel(), minlength=total
            )
            counts += sign * confusion(truth[pixels], mask[pixels], len(CLASSES))
            mask[pixels] = label[chosen]
    return np.nan


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("ccp", type=Path)
    command.add_argument("--split", default="test")
    command.add_argument("--model", default="fast")
    command.add_argument("--photos", type=int, default=30)
    arguments = command.parse_args()
    examples = [e for e in open_dataset(arguments.ccp).split(arguments.split) if e.read_mask]
    parser, results, times = Parser(arguments.model), {}, []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        ).new_page()
        for example in examples[: arguments.photos]:
            image = read_picture(example.photo).image
            image = image.resize(size := (round(600 * image.width / image.height), 600))
            truth = np.asarray(Image.fromarray(example.read_mask()).resize(size, 0)).ravel()
            scales, took = zip(
                *(superpixels(page, image, scale) for scale in range(7)), strict=True
            )
            times += took
            parse, blank = (
                mask_of_all(parser.segment_people(example.photo), size),
                np.zeros_like(truth),
            )
            ways = {f"from blank, scale {n} only": (blank, [scales[n]]) for n in range(2, 6)}
            ways["from blank, coarse to fine"] = (blank, scales)
            ways["from the parse, superpixels only"] = (parse.ravel(), scales)
            ways["from the parse, with the region tool"] = (
                parse.ravel(),
                [*scales, regions(parse)],
            )
            for way, (start, tools) in ways.items():
                results.setdefault(way, []).append(clicks_needed(start, truth, list(tools)))
    print(f"SLIC in a fresh worker: median {np.median(times):.0f} ms, slowest {max(times):.0f} ms")
    for way, clicks in results.items():
        reached = f"{np.isfinite(clicks).sum()} of {len(clicks)} reached it"
        print(f"{way}: mean {np.nanmean(clicks):.1f}, median {np.nanmedian(clicks):.0f}; {reached}")


if __name__ == "__main__":
    main()
