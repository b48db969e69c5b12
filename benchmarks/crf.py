"""The CRF against pydensecrf2, on `fast`'s predictions for 400x600 photos, one core each.

python -m benchmarks.crf PHOTOS
"""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydensecrf import densecrf

from benchmarks.commands import row
from retrieval import Parser
from retrieval.models.config import CrfParameters
from retrieval.parsing import crf
from retrieval.photos.reader import read_picture


def theirs(shares: np.ndarray, pixels: np.ndarray, p: CrfParameters) -> np.ndarray:
    height, width, classes = shares.shape
    field = densecrf.DenseCRF2D(width, height, classes)
    field.setUnaryEnergy(np.ascontiguousarray(-np.log(shares).reshape(-1, classes).T))
    # Its kernels have a factor 2 under σ².
    position, color, smooth = (sigma / 2**0.5 for sigma in p[2:])
    field.addPairwiseGaussian(sxy=smooth, compat=p.w2)
    field.addPairwiseBilateral(sxy=position, srgb=color, rgbim=pixels, compat=p.w1)
    return np.argmax(field.inference(crf.ITERATIONS), axis=0).reshape(height, width)


def compare(photos: Sequence[Path]) -> None:
    parser = Parser()
    parser.segment(photos[0], crf=True)  # compiles
    for title, parameters in (
        ("fitted", CrfParameters(**parser.config.crf)),
        ("the paper's starting", CrfParameters()),
    ):
        results = []
        for picture in map(read_picture, photos):
            heat = parser.segment(picture).heat
            shares = crf.whole_photo_shares(heat, picture.size, heat.classes)
            started = time.perf_counter()
            ours = crf.refined(heat, picture.image, parameters).likeliest()
            between = time.perf_counter()
            same = ours == theirs(shares, np.array(picture.image), parameters)
            results.append((between - started, time.perf_counter() - between, same.mean()))
        mine, peer, agreement = np.mean(results, axis=0)
        row(
            f"The CRF on 400x600, {title} parameters",
            f"{1000 * mine:.0f} ms",
            f"{peer / mine:.1f} x pydensecrf2; {agreement:.2%} of pixels agree",
        )


if __name__ == "__main__":
    compare(sorted(Path(sys.argv[1]).iterdir())[:12])
