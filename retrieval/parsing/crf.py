"""The paper's fully connected CRF: Potts, by mean field (Krähenbühl and Koltun, 2011).

Both kernels are normalised symmetrically, as in those authors' code, for which the paper's
starting weights are meant.
"""

import numpy as np
from PIL import Image

from retrieval.models.config import CrfParameters
from retrieval.parsing.heat import Heat
from retrieval.parsing.lattice import Lattice, compiled
from retrieval.photos.box import WHOLE

SIDE = 600  # the paper's photos are 400x600; distances are in pixels of a photo this long
ITERATIONS = 5
_LEAST_SHARE = 1e-4
_CONTENDER = 0.25  # a class that is nowhere this likely is left out


def refined(heat: Heat, image: Image.Image, parameters: CrfParameters, side: int = SIDE) -> Heat:
    """The heat over the whole photo, drawn to its edges. A smaller `side` is quicker."""
    scale = side / max(image.size)
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    contending = heat.scores.max(axis=(0, 1)) > np.log(_CONTENDER)
    places = np.flatnonzero(contending | (heat.classes == 0))
    scaled = parameters._replace(
        sigma_position=parameters.sigma_position * side / SIDE,
        sigma_smooth=parameters.sigma_smooth * side / SIDE,
    )
    pixels = np.asarray(image.resize(size, Image.Resampling.BILINEAR))
    shares = mean_field(whole_photo_shares(heat, size, places), pixels, scaled)
    return Heat(np.log(shares + 1e-12), heat.classes[places], heat.gate[places], WHOLE)


def whole_photo_shares(heat: Heat, size: tuple[int, int], places: np.ndarray) -> np.ndarray:
    """(H, W, places) probabilities. The first place is the background's."""
    shares = np.zeros((size[1], size[0], len(places)), np.float32)
    shares[..., 0] = 1
    left, top, right, bottom = heat.window.whole_pixels(size)
    for number, plane in enumerate(heat.planes((right - left, bottom - top), places)):
        shares[top:bottom, left:right, number] = plane
    return np.maximum(shares, _LEAST_SHARE, out=shares)


def mean_field(shares: np.ndarray, pixels: np.ndarray, parameters: CrfParameters) -> np.ndarray:
    """From (H, W, K) float32 probabilities and (H, W, 3) uint8 RGB to the marginals."""
    height, width, classes = shares.shape
    # The paper's kernels have no factor 2 under σ².
    points = np.empty((height, width, 5), np.float32)
    points[..., 0], points[..., 1] = np.arange(width), np.arange(height)[:, None]
    points[..., 2:] = pixels
    points *= 2**0.5 / np.repeat([parameters.sigma_position, parameters.sigma_color], [2, 3])
    appearance = Lattice(points.reshape(-1, 5))
    appearance.normalise()
    reach = int(2.2 * parameters.sigma_smooth) + 1
    taps = np.exp(-((np.arange(-reach, reach + 1) / parameters.sigma_smooth) ** 2), dtype="f4")
    norms = _blurred(np.ones((height, width), np.float32), taps, 1).ravel() ** -0.5
    unary = np.log(shares).reshape(-1, classes)
    beliefs = shares.reshape(-1, classes).copy()
    scaled = _normalise(beliefs, norms)
    for _ in range(ITERATIONS):
        nearby = _blurred(scaled.reshape(height, -1), taps, classes).reshape(-1, classes)
        beliefs = appearance.filter(beliefs)
        _add_up(beliefs, np.float32(parameters.w1), nearby, norms * parameters.w2, unary)
        scaled = _normalise(np.exp(beliefs, out=beliefs), norms)
    return beliefs.reshape(shares.shape)


@compiled
def _blurred(rows: np.ndarray, taps: np.ndarray, channels: int) -> np.ndarray:
    """Down and then across (H, W * channels), with zeros beyond the edges."""
    height, length = rows.shape
    reach = len(taps) // 2
    blurred, line = np.zeros_like(rows), np.empty(length + 2 * reach * channels, np.float32)
    for y in range(height):
        line[:] = 0
        for source in range(max(0, y - reach), min(height, y + reach + 1)):
            _add_scaled(line[reach * channels :], rows[source], taps[source - y + reach], length)
        for tap in range(len(taps)):
            _add_scaled(blurred[y], line[tap * channels :], taps[tap], length)
    return blurred


@compiled
def _add_scaled(total: np.ndarray, values: np.ndarray, factor: float, length: int) -> None:
    for place in range(length):
        total[place] += factor * values[place]


@compiled
def _add_up(
    alike: np.ndarray, w1: np.float32, nearby: np.ndarray, w2: np.ndarray, unary: np.ndarray
) -> None:
    """Turn `alike` into each pixel's scores, with its highest at 0."""
    for pixel in range(len(alike)):
        highest = np.float32(-1e30)
        for k in range(alike.shape[1]):
            score = unary[pixel, k] + w1 * alike[pixel, k] + w2[pixel] * nearby[pixel, k]
            alike[pixel, k], highest = score, max(highest, score)
        for k in range(alike.shape[1]):
            # The floor keeps clear of subnormal numbers, which are slow.
            alike[pixel, k] = max(alike[pixel, k] - highest, np.float32(-30))


@compiled
def _normalise(beliefs: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """Make each pixel's beliefs sum to 1. Returns them times its norm."""
    scaled = np.empty_like(beliefs)
    for pixel in range(len(beliefs)):
        total = np.float32(0)
        for k in range(beliefs.shape[1]):
            total += beliefs[pixel, k]
        factor = np.float32(1) / total
        for k in range(beliefs.shape[1]):
            beliefs[pixel, k] *= factor
            scaled[pixel, k] = beliefs[pixel, k] * norms[pixel]
    return scaled
