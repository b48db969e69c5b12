"""One garment's pixels with a soft edge: the CRF finds the outline, a guided filter softens it."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from PIL.PngImagePlugin import PngInfo

from retrieval.errors import OutfitError
from retrieval.parsing.heat import Heat
from retrieval.parsing.outfit import Outfit
from retrieval.parsing.parser import Parser
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import Picture

CUTOUT_NOTE = ("Software", "outfit cutout")  # a PNG text chunk
_OUTLINE_SIDE = 600  # of the garment's surroundings, in pixels
_FINEST_EDGE = 4096  # past this, the edge is enlarged rather than computed pixel by pixel
_MARGIN = 0.06  # around the coarse mask, as a share of its longer side
_DOUBT = 0.01  # left in the surest part of the mask
_COLOR_ROUNDS = 4
_SPECK_RADIUS = 3  # pixels of the outline
_SMALLEST_PART = 0.1
_EDGE_RADIUS = 3
_EDGE_NOISE = 1e-3  # the guided filter's epsilon
_CLEAR, _OPAQUE = 0.4, 0.8  # off-centre, so that the edge takes no halo of the background


def cut_out(parser: Parser, picture: Picture, outfit: Outfit, garment: str) -> Image.Image:
    """RGBA at the photo's size. Clear pixels are black, so the rest of the photo is not in it."""
    if garment not in outfit.colors:
        found = ", ".join(outfit.colors)
        remedy = f"Choose one of: {found}." if found else "It shows nothing wearable."
        raise OutfitError(f"No {garment} was found in the photo. {remedy}")
    photo = picture.with_detail(min(picture.size))
    share = _share(outfit.heat, outfit.labels.index(garment), _scaled(photo.size, _OUTLINE_SIDE))
    edges = _surroundings(share).whole_pixels(photo.size)
    crop = photo.crop(edges)
    size = _scaled(crop.size, _OUTLINE_SIDE)
    region = Box(*(edge / side for edge, side in zip(edges, photo.size * 2, strict=True)))
    small = crop.resize(size, Image.Resampling.BICUBIC)
    outline = _outline(parser, small, np.asarray(region.cut(Image.fromarray(share), size)))
    alpha = _soft_edge(small, outline, crop)
    crop.putalpha(alpha)
    cutout = Image.new("RGBA", photo.size)
    cutout.paste(crop, edges[:2], alpha.point(lambda level: 255 * bool(level)))
    return cutout


def trimmed(cutout: Image.Image) -> Image.Image:
    """Without the clear margins."""
    return cutout.crop(cutout.getbbox())


def as_png(cutout: Image.Image) -> bytes:
    file, notes = io.BytesIO(), PngInfo()
    notes.add_text(*CUTOUT_NOTE)
    cutout.save(file, "PNG", compress_level=3, pnginfo=notes)
    return file.getvalue()


def _scaled(size: tuple[int, int], long_side: int) -> tuple[int, int]:
    scale = long_side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _share(heat: Heat, number: int, size: tuple[int, int]) -> np.ndarray:
    """(H, W) float32 over the photo: above 0.5 where this class is the likeliest."""
    place = heat.classes.tolist().index(number)
    lead = heat.scores[..., place] - np.delete(heat.scores, place, -1).max(axis=-1)
    cells = Image.fromarray((1 / (1 + np.exp(-lead.clip(-20, 20)))).astype(np.float32))
    left, top, right, bottom = heat.window.whole_pixels(size)
    share = Image.new("F", size)
    share.paste(cells.resize((right - left, bottom - top), Image.Resampling.BICUBIC), (left, top))
    return np.asarray(share)


def _surroundings(share: np.ndarray) -> Box:
    rows, columns = np.nonzero(share >= min(0.3, share.max()))
    margin = 2 + _MARGIN * max(np.ptp(rows), np.ptp(columns))
    edges = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    return Box(*(edges + margin * np.array([-1, -1, 1, 1])) / (share.shape[::-1] * 2)).clipped()


def _outline(parser: Parser, image: Image.Image, share: np.ndarray) -> np.ndarray:
    """(H, W) float32, 1 on the garment and 0 off it."""
    share = _with_colors(image, (share / max(1e-6, share.max())).clip(_DOUBT, 1 - _DOUBT))
    coarse = Heat(np.log(np.stack([1 - share, share], -1)), np.arange(2), np.zeros(2), WHOLE)
    inside = parser.refine(coarse, Picture.from_image(image)).mask(image.size) == 1
    if inside.sum() < (share > 0.5).sum() / 2:  # the CRF swallows what is as thin as a necklace
        inside = share > 0.5
    smooth = Image.fromarray(inside).convert("L").filter(ImageFilter.GaussianBlur(_SPECK_RADIUS))
    return _without_islands(np.asarray(smooth) > 127).astype(np.float32)


def _without_islands(inside: np.ndarray) -> np.ndarray:
    """Parts far smaller than the largest are mistakes; a second shoe or sleeve is not."""
    grid = Image.fromarray((np.asarray(Image.fromarray(inside).convert("L").reduce(4)) > 0) * -1.0)
    grid, count = grid.convert("I"), 0
    while len(unnumbered := np.argwhere(np.asarray(grid) < 0)):
        count += 1
        ImageDraw.floodfill(grid, tuple(unnumbered[0, ::-1].tolist()), count)
    parts = np.asarray(grid).repeat(4, 0).repeat(4, 1)[: inside.shape[0], : inside.shape[1]]
    areas = np.bincount(parts[inside], minlength=count + 1)
    return np.asarray(inside & (areas >= _SMALLEST_PART * areas.max())[parts])


def _with_colors(image: Image.Image, prior: np.ndarray) -> np.ndarray:
    """As in GrabCut, colours that are common off the garment count against a pixel.

    This clears gaps that are finer than the mask, such as between an arm and the body.
    """
    bins = (np.asarray(image) // 16).astype(int) @ [256, 16, 1]
    share = prior
    for _ in range(_COLOR_ROUNDS):
        on, off = (np.bincount(bins.ravel(), w.ravel()) / w.sum() for w in (share, 1 - share))
        odds = prior / (1 - prior) * ((on + 1e-4) / (off + 1e-4)).clip(0.01, 1.5)[bins]
        share = (odds / (1 + odds)).astype(np.float32)
    return share


def _soft_edge(small: Image.Image, outline: np.ndarray, full: Image.Image) -> Image.Image:
    """The fast guided filter (He and Sun, 2015): fitted on `small`, applied to `full`."""
    colors = np.asarray(small, np.float32) / 255
    mean, mean_outline = _box_mean(colors), _box_mean(outline)
    covariance = _box_mean(colors[..., None] * colors[..., None, :])
    covariance += _EDGE_NOISE * np.eye(3) - mean[..., None] * mean[..., None, :]
    cross = _box_mean(colors * outline[..., None]) - mean * mean_outline[..., None]
    slopes = np.linalg.solve(covariance, cross[..., None])[..., 0]
    offsets = mean_outline - (slopes * mean).sum(axis=-1)
    guide = full.resize(_scaled(full.size, min(max(full.size), _FINEST_EDGE)))

    def enlarged(plane: np.ndarray) -> np.ndarray:
        image = Image.fromarray(_box_mean(plane).astype(np.float32))
        return np.array(image.resize(guide.size, Image.Resampling.BILINEAR))

    alpha = enlarged(offsets)
    for channel, levels in enumerate(guide.split()):
        alpha += enlarged(slopes[..., channel] / 255) * np.asarray(levels)
    alpha = ((alpha - _CLEAR) / (_OPAQUE - _CLEAR)).clip(0, 1)
    return Image.fromarray((255 * alpha + 0.5).astype(np.uint8)).resize(full.size)


def _box_mean(values: np.ndarray) -> np.ndarray:
    """Over a square around each pixel of (H, W, ...)."""
    side = 2 * _EDGE_RADIUS + 1
    for _ in range(2):
        padding = [(_EDGE_RADIUS + 1, _EDGE_RADIUS)] + [(0, 0)] * (values.ndim - 1)
        sums = np.pad(values, padding, "edge").cumsum(axis=0, dtype=np.float64)
        values = ((sums[side:] - sums[:-side]) / side).swapaxes(0, 1)
    return values
