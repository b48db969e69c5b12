"""What one forward pass holds about each garment, as named blocks of numbers."""

import math
from functools import lru_cache

import numpy as np

from retrieval.parsing.colors import srgb_to_lab
from retrieval.parsing.forward_pass import ForwardPass
from retrieval.parsing.look.grids import bounding_boxes, coverage, resampled
from retrieval.parsing.outfit import Outfit
from retrieval.photos.box import WHOLE

Blocks = dict[str, np.ndarray]  # each is (garments, values) float32

_NARROW_LEVEL = 256  # channels; in wider, coarser levels the deviation adds nothing
_FINE_BINS = (20, 21, 21)  # of lightness, a and b
_CHROMAS = np.arange(-128, 128, 1 / 8) + 1 / 16
_CHROMA_BINS = (10.5 + 4.2 * np.arcsinh(_CHROMAS / 12)).astype(np.intp).clip(0, 20)
_SMOOTHING = [
    np.exp(-0.5 * ((np.linspace(0, coarse - 1, fine) - np.arange(coarse)[:, None]) / 0.5) ** 2)
    .astype(np.float32)
    for coarse, fine in zip((8, 7, 7), _FINE_BINS, strict=True)
]  # fmt: skip
_PLAIN_GROUND = 6.0  # the largest spread, in CIELAB, of a border that is one colour


def garment_features(outfit: Outfit, seen: ForwardPass) -> Blocks:
    """One row for each garment, or one for all that the photo shows if it has none."""
    step = seen.pixels.shape[0] // seen.classes.shape[0]
    lab = srgb_to_lab(seen.pixels[step // 2 :: step, step // 2 :: step])
    numbers = [outfit.labels.index(garment.name) for garment in outfit.garments]
    masks = (seen.classes == np.array(numbers)[:, None, None]).astype(np.float32)
    if not numbers:
        masks = _foreground(lab)[None]
    is_skin = np.array([label == "skin" for label in outfit.labels])
    skin, body = is_skin[seen.classes].astype(np.float32), (seen.classes > 0).astype(np.float32)
    boxes = bounding_boxes(masks)
    shares = masks.sum(axis=(1, 2)) / max(masks.sum(), 1)

    small = seen.detector or seen  # under SigLIP, the detector's levels give colour and texture
    regions = _regions(masks + 0.5 * skin, boxes)
    blocks = {
        f"level{n}": _pooled(masks, seen, small, level) for n, level in enumerate(small.levels)
    }
    middle = small.levels[-2]
    blocks["parts"] = _means(regions, seen, small, middle).reshape(len(masks), -1)
    if seen.summary is not None:
        (tokens,), summary = seen.levels, seen.summary / np.linalg.norm(seen.summary)
        layers = np.hsplit(_means(masks, seen, seen, tokens), len(tokens) // len(summary))
        blocks |= {f"tokens{n}": layer for n, layer in enumerate(layers)}
        blocks["neck"] = _means(regions[::6], seen, seen, tokens[768:1536])
        blocks["summary"] = shares[:, None] * summary  # it is mostly about the larger garments
    return blocks | {
        "colors": _color_histograms(masks, seen.pixels),
        "light": _light(lab, masks, skin, body),
        "layout": _layout(masks, boxes, skin, body),
        "place": _place(masks, boxes, shares, body),
        "worn": np.full((len(masks), 1), outfit.worn, np.float32),
        "class": np.eye(len(outfit.labels), dtype=np.float32)[numbers or [0]],
    }


def _foreground(lab: np.ndarray) -> np.ndarray:
    """What differs from a plain ground; everything, where the ground is not plain."""
    border = np.concatenate([lab[0], lab[-1], lab[:, 0], lab[:, -1]])
    ground = np.median(border, axis=0)
    if np.median(np.linalg.norm(border - ground, axis=-1)) > _PLAIN_GROUND:
        return np.ones(lab.shape[:2], np.float32)
    distance = np.linalg.norm(lab - ground, axis=-1)
    return np.asarray((distance / _PLAIN_GROUND - 0.5).clip(1e-3, 1), np.float32)


def _weights(
    masks: np.ndarray, seen: ForwardPass, source: ForwardPass, level: np.ndarray
) -> np.ndarray:
    """(masks, cells) weights that sum to 1, on a level of `source`. Edge cells count for less."""
    part = WHOLE if source is seen else source.heat.window.relative_to(seen.heat.window)
    weights = np.square(resampled(masks, level.shape[1:], part).reshape(len(masks), -1))
    weights += 1e-9
    weights /= weights.sum(axis=1, keepdims=True)
    return np.asarray(weights)


def _means(
    masks: np.ndarray, seen: ForwardPass, source: ForwardPass, level: np.ndarray
) -> np.ndarray:
    return np.asarray(_weights(masks, seen, source, level) @ level.reshape(len(level), -1).T)


def _pooled(
    masks: np.ndarray, seen: ForwardPass, source: ForwardPass, level: np.ndarray
) -> np.ndarray:
    """A level's mean under each mask and, if it is narrow, its deviation."""
    weights, cells = _weights(masks, seen, source, level), level.reshape(len(level), -1)
    means = weights @ cells.T
    if len(level) > _NARROW_LEVEL:
        return np.asarray(means)
    variances = weights @ np.square(cells).T - np.square(means)
    return np.hstack([means, np.sqrt(np.maximum(variances, 0))])


def _regions(masks: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Six masks for each: its neck, body and hem, each in the centre and at the sides."""
    rows = coverage(boxes[:, 1], boxes[:, 3], 3, masks.shape[1])
    left, centre, right = coverage(boxes[:, 0], boxes[:, 2], 3, masks.shape[2]).swapaxes(0, 1)
    rows, columns = (
        p / p.max(axis=2, keepdims=True) for p in (rows, np.stack([centre, left + right], 1))
    )
    regions = rows[:, :, None, :, None] * (columns[:, :, None] * masks[:, None])[:, None]
    return np.asarray(regions.reshape(-1, *masks.shape[1:]))


def _color_histograms(masks: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Smoothed and square-rooted, in CIELAB with finer steps near grey."""
    places = np.flatnonzero(masks > 0)
    # On an edge, a pixel may be the neighbour's.
    weights = masks.take(places) * _neighbours(masks).take(places) ** 3
    owners, cells = np.divmod(places, masks[0].size)
    samples = _four_in_each_cell(*pixels.shape[:2], len(pixels) // masks.shape[1])
    lab = srgb_to_lab(pixels.reshape(-1, 3).take(samples.take(cells, axis=1).ravel(), axis=0)).T
    lightness = (lab[0] / 5.001).clip(0, 19).astype(np.intp)
    a, b = _CHROMA_BINS.take((8 * (lab[1:] + 128)).astype(np.intp))
    shape = (len(masks), *_FINE_BINS)
    bins = ((np.tile(owners, 4) * shape[1] + lightness) * shape[2] + a) * shape[3] + b
    fine = np.bincount(bins, np.tile(weights, 4), math.prod(shape)).astype(np.float32)
    by_chroma = _SMOOTHING[1] @ fine.reshape(shape) @ _SMOOTHING[2].T
    counts = (_SMOOTHING[0] @ by_chroma.reshape(*shape[:2], -1)).reshape(len(masks), -1)
    return np.asarray(np.sqrt(counts / (counts.sum(axis=1, keepdims=True) + 1e-9)))


@lru_cache
def _four_in_each_cell(height: int, width: int, step: int) -> np.ndarray:
    """(4, cells) numbers of pixels."""
    numbers = np.arange(height * width).reshape(height, width)
    offsets = (step // 4, step // 4 + step // 2)
    return np.stack([numbers[y::step, x::step].ravel() for y in offsets for x in offsets])


def _neighbours(masks: np.ndarray) -> np.ndarray:
    """The mean of each cell and the four beside it."""
    total = masks.copy()
    total[:, 1:] += masks[:, :-1]
    total[:, :-1] += masks[:, 1:]
    total[:, :, 1:] += masks[:, :, :-1]
    total[:, :, :-1] += masks[:, :, 1:]
    total /= 5
    return total


def _light(lab: np.ndarray, masks: np.ndarray, skin: np.ndarray, body: np.ndarray) -> np.ndarray:
    """The garment's mean colour, and those that tell the light: of skin, ground and highlights."""
    brightest = lab[..., 0] >= lab[..., 0].max() - 8
    regions = np.concatenate([masks, [skin, 1 - body, brightest]]).reshape(len(masks) + 3, -1)
    means = regions @ lab.reshape(-1, 3) / (regions.sum(axis=1, keepdims=True) + 1e-3)
    means[:, 1:] = 12 * np.arcsinh(means[:, 1:] / 12)
    return np.hstack([means[:-3], np.tile(means[-3:].ravel(), (len(masks), 1))])


def _layout(masks: np.ndarray, boxes: np.ndarray, skin: np.ndarray, body: np.ndarray) -> np.ndarray:
    """Where the garment, bare skin and other clothes lie in and around its box; mirrored alike."""
    margins = 0.25 * (boxes[:, 2:] - boxes[:, :2])
    (left, top), (right, bottom) = (boxes[:, :2] - margins).T, (boxes[:, 2:] + margins).T
    down = coverage(top, bottom, 12, masks.shape[1])[:, None]
    across = coverage(left, right, 8, masks.shape[2])
    across = (across[:, :4] + across[:, :3:-1])[:, None] / 2
    planes = np.stack([masks, np.broadcast_to(skin, masks.shape), (body - skin) * (1 - masks)], 1)
    return np.asarray(down @ planes @ across.swapaxes(2, 3)).reshape(len(masks), -1)


def _place(
    masks: np.ndarray, boxes: np.ndarray, shares: np.ndarray, body: np.ndarray
) -> np.ndarray:
    """How large the garment is, and where on the person."""
    _, top, _, bottom = bounding_boxes(np.maximum(body, masks.max(axis=0))[None])[0]
    heights = (boxes[:, 1::2] - top) / (bottom - top)
    sizes = np.log(boxes[:, 2:] - boxes[:, :2])
    area, cut_off = np.log(masks.mean(axis=(1, 2)) + 1e-4), boxes[:, 3] > 0.99
    columns = [heights, sizes, area, shares, cut_off]
    return np.column_stack(columns).astype(np.float32)
