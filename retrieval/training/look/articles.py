"""Drawn product shots of articles that the training photos show only small, or never."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from retrieval.training.look.prints import Random, Rgb, dye
from retrieval.training.look.sketch import Fill, Sketch

_DOWN = np.array([0, 1])


def draw_article(kind: str, random: Random) -> Image.Image:
    """One of ARTICLES in RGBA, cropped to what is drawn."""
    sketch = Sketch(random)
    ARTICLES[kind][1](sketch)
    image = sketch.image.rotate(random.normal(0, 5), Image.Resampling.BILINEAR, expand=True)
    if sketch.chance(0.5):
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return image.crop(image.getbbox())


def _watch(s: Sketch) -> None:
    metal, linked = s.metal(), s.chance(0.5)
    half, radius, squareness = s.between(6, 14), s.between(16, 26), 0.7 * s.chance(0.3)
    s.oval(50, 50, half, 47, metal if linked else s.leather(), squareness=0.75)
    for y in np.arange(6, 96, s.between(4, 7)) if linked else ():
        s.oval(50, y, half / 2, 2, s.metal(), squareness=0.7)
    s.oval(51 + radius, 50, 3, 2.5, metal, squareness=0.6)
    s.oval(50, 50, radius, radius, metal if s.chance(0.75) else s.leather(), squareness=squareness)
    dark, radius = s.chance(0.5), radius * s.between(0.7, 0.88)
    face, ink = ((25, 27, 35), (225, 225, 225))[:: 1 if dark else -1]
    s.oval(50, 50, radius, radius, face if s.chance(0.8) else dye(s.random), squareness=squareness)
    for turn in np.arange(12) * np.pi / 6:
        way = radius * np.array([np.cos(turn), np.sin(turn)])
        s.shape([50 + 0.65 * way, 50 + 0.92 * way], ink, width=1, rounding=0)
    for x, y in [(43, 50), (57, 50), (50, 58)] if s.chance(0.35) else []:
        s.oval(x, y, 3.5, 3.5, ink, width=0.6)
    s.shape([50 - radius / 2, 44, 50, 50, 50 + 0.7 * radius, 42], ink, width=1.2, rounding=0)


def _wallet(s: Sketch) -> None:
    leather, half, tilt = s.leather(), s.between(19, 38), s.between(-5, 5)
    left, top, bottom = s.between(8, 20), 50 - half, 50 + half
    face = np.array([(left, top), (90, top + tilt), (90, bottom - tilt), (left, bottom)])
    if s.chance(0.6):
        s.shape(face - s.random.uniform(0, 5, 2), leather, rounding=0)
    s.shape(face, leather if s.chance(0.8) else s.cloth("graphic", "plaid"), rounding=0)
    if s.chance(0.6):
        s.shape(52 + 0.9 * (face[[0, 1, 2, 3, 0]] - 52), leather, width=0.6, rounding=0)
    if s.chance(0.4):
        s.shape([*face[:2], (89, s.between(45, 65)), (left, 55)], leather, rounding=0)
    s.oval(s.between(50, 80), s.between(50, bottom - 6), 4, 2, s.metal(), squareness=0.6)


def _sunglasses(s: Sketch) -> None:
    rim = s.metal() if s.chance(0.3) else s.leather()
    width, turn = s.between(0.7, 3.5), s.between(0, 1) ** 0.5
    lens = Image.linear_gradient("L").point(lambda v: max(25, 2.2 * v - 220)).convert("RGB")
    lens = Image.blend(lens, Image.new("RGB", lens.size, s.leather()), s.between(0.2, 0.7))
    down, squareness, across = s.between(8, 13), s.between(0.1, 0.5), 19 - 6 * turn
    centres = 96 - 3.4 * across, 96 - across
    for x in (centres[0] - across, 95):
        back = x - 38 * turn + (50 - x) * 0.2 * (1 - turn)
        s.shape([x, 53 - down, back + 5, 35, back, 45], rim, width=width + 0.5)
    s.shape([centres[0], 52 - down, centres[1], 52 - down], rim, width=width, rounding=0)
    for x in centres:
        s.oval(x, 52, across, down, lens, squareness=squareness)
        s.oval(x, 52, across, down, rim, squareness=squareness, width=width)


def _belt(s: Sketch) -> None:
    strap = s.leather() if s.chance(0.85) else s.cloth("striped")
    height, depth, x = s.between(9, 17), s.between(2, 11), s.between(35, 65)
    for start, fill in ((0.5, s.leather()), (0, strap)):
        turns = 2 * np.pi * np.linspace(start, start + 0.5, 20)
        edge = np.stack([50 + 46 * np.cos(turns), 42 + depth * np.sin(turns)], axis=1)
        s.shape(np.vstack([edge, edge[::-1] + height * _DOWN]), fill, rounding=0)
    y, metal = 42 + depth + height / 2, s.metal()
    s.oval(x + 16, y, 2, height / 2 + 1, strap, squareness=0.8)
    s.oval(
        x, y, s.between(7, 12), height / 2 + 1, metal, squareness=0.75, width=2.2 * s.chance(0.7)
    )
    s.shape([x - 9, y, x + 7, y], metal, width=1.2, rounding=0)


def _tie(s: Sketch) -> None:
    cloth = s.cloth("solid", "striped", "spotted", "plaid").rotate(45, fillcolor=dye(s.random))
    half, tail = s.between(5, 10), s.between(-30, 30)
    if s.chance(0.6):
        s.shape([50, 10, 50 + tail, 60 - abs(tail)], cloth, width=5, rounding=0)
    s.shape([47, 12, 53, 12, 50 + half, 88, 50, 97, 50 - half, 88], cloth, rounding=0)
    s.oval(50, 11, s.between(4, 8), s.between(5, 8), cloth, squareness=s.between(0, 0.5))


def _socks(s: Sketch) -> None:
    count, top, toe = int(s.random.integers(1, 4)), s.between(3, 45), s.between(18, 36)
    for x in 50 + (np.arange(count) - count / 2) * s.between(10, 20):
        leg = [x, top, x, top, x + 19, top, x + 19, top, x + 18, 55, x + 23, 72, x + 6, 80]
        foot = [x + 8 - toe, 99, x - 5 - toe, 88, x + 1, 60]
        s.shape([*leg, *foot], cloth := s.cloth("solid", "solid", "striped", "plaid", "graphic"))
        s.oval(x + 9.5, top + 3, 9.5, 3, cloth if s.chance(0.6) else dye(s.random), squareness=0.8)
        if s.chance(0.4):
            s.oval(x + 5 - toe, 90, 6, 5, dye(s.random))


def _sole(s: Sketch, thickness: float, heel: float = 0) -> None:
    """Seen from the front and side, with the toe on the right."""
    bed = np.array([(2, 50), (12, 42), (42, 50), (70, 51), (99, 64), (92, 73), (58, 71), (30, 60)])
    bed = bed - heel * np.outer([1, 1, 0.33, 0, 0, 0, 0, 0.5], _DOWN)
    s.shape(bed + thickness * _DOWN, s.leather())
    s.shape(bed, s.leather() if s.chance(0.6) else s.cloth("solid", "graphic", "striped"))


def _flip_flops(s: Sketch) -> None:
    _sole(s, s.between(2, 6))
    strap, width, arch = dye(s.random), s.between(2, 6), s.between(38, 47)
    s.shape([40, 50, 55, arch, 76, 55], strap, width=width)
    s.shape([32, 60, 50, arch + 4, 76, 55, 78, 63], strap, width=width)


def _sandals(s: Sketch) -> None:
    _sole(s, s.between(3, 8))
    strap, width = s.leather(), s.between(4, 10)
    if s.chance(0.8):
        s.shape([32, 35, 5, 30, 3, 40, 28, 45], strap, width=width * 0.7)
        s.shape([22, 58, 26, 34, 42, 32, 42, 50], strap, width=width)
    for x in (62, 76, 52)[: s.random.integers(1, 4)]:
        s.shape([x - 8, 70, x - 4, 47, x + 8, 46, x + 11, 56], strap, width=width)
    if s.chance(0.4):
        s.shape([36, 36, 72, 50], strap, width=width, rounding=0)


def _heels(s: Sketch) -> None:
    leather, rise, thick = s.leather(), s.between(15, 36), s.between(1, 6)
    top = 52 - rise
    if s.chance(0.25):  # a wedge
        s.shape([4, top, 60, 70, 58, 76, 8, 68], s.leather(), rounding=0)
    spike = [3, top, 22, top + 5, 12 + thick, top + 18, 11 + thick, 70, 10 - thick / 2, 70]
    s.shape(spike, leather, rounding=0)
    _sole(s, 2.5, rise)
    if s.chance(0.45):  # a pump
        upper = [8, top - 20, 8, top - 20, 30, top - 4, 55, 58, 76, 50, 100, 68, 94, 75, 52, 72]
        s.shape([*upper, 32, top + 14, 0, top + 2], leather)
        return
    for x in (64, 76)[: s.random.integers(1, 3)]:
        s.shape([x - 8, 70, x - 4, 49, x + 8, 48, x + 11, 57], leather, width=s.between(3, 10))
    if s.chance(0.6):
        s.shape([30, top + 14, 26, top - 12, 4, top - 16, 20, top - 4], leather, width=3)


def _laced_shoe(s: Sketch, upper: Fill, sole: Rgb, thickness: float) -> None:
    collar, toe = s.between(24, 36), s.between(52, 62)
    tread = np.array([(2, 56), (30, 63), (70, 72), (101, 68)]) + thickness * _DOWN
    s.shape([2, 56, *tread.ravel(), 98, 62], sole)
    top = [5, collar, 5, collar, 22, collar + 8, 38, collar - 4, 62, 48, 90, toe, 101, 70]
    s.shape([*top, 70, 73, 30, 64, 1, 60], upper)
    s.oval(21, collar + 4, 13, 3, s.leather())
    laces = dye(s.random) if thickness > 5 else sole
    for x in range(40, 62, 5):
        y = collar + (48 - collar) * (x - 38) / 24
        s.shape([x + 3, y, x - 4, y + 7], laces, width=thickness / 5, rounding=0)


def _sneakers(s: Sketch) -> None:
    upper, trim = (235, 235, 235) if s.chance(0.4) else dye(s.random), dye(s.random)
    _laced_shoe(s, upper, (240, 240, 238) if s.chance(0.75) else trim, s.between(7, 12))
    for x in s.random.uniform(10, 70, s.random.integers(2, 8)):
        bend = s.random.normal((x + 5, 53, x + 12, 50), 4)
        s.shape([x, 58 + x / 7, *bend], trim if s.chance(0.6) else upper, width=s.between(1, 5))


def _dress_shoes(s: Sketch) -> None:
    leather = s.leather()
    s.shape([4, 56, 26, 62, 26, 70, 4, 66], (30, 26, 24), rounding=0)
    _laced_shoe(s, leather, (30, 26, 24), 3)
    red, green, blue = (min(255, level + 70) for level in leather)
    s.shape([66, 54, 78, 57, 88, 61], (red, green, blue), width=2)  # a shine


def _backpack(s: Sketch) -> None:
    cloth, half = s.cloth("solid", "solid", "solid", "graphic"), s.between(28, 38)
    trim = dye(s.random) if s.chance(0.4) else (35, 35, 38)
    s.oval(50, 12, 7, 9, trim, width=2.5)
    if s.chance(0.6):
        s.oval(50 + half, s.between(55, 75), 7, s.between(14, 26), trim, squareness=0.4)
    left, right = 48 - half, 52 + half
    s.shape([left + 7, 7, right - 7, 7, right, 55, right, 98, 50, 98, left, 98, left, 55], cloth)
    for inset in (4, 10)[: s.random.integers(3)]:
        s.oval(48, 62, half - inset, 48 - inset, trim, squareness=0.4, width=1, arc=(0.45, 1.05))
    if s.chance(0.75):
        top = s.between(45, 65)
        pocket = cloth if s.chance(0.6) else trim
        s.oval(48, (top + 94) / 2, half - 8, (94 - top) / 2, pocket, squareness=0.65)
        s.shape([60 - half, top + 6, 36 + half, top + 6], dye(s.random), width=1, rounding=0)
    s.oval(48, s.between(28, 45), s.between(3, 9), 2.5, dye(s.random), squareness=0.6)


def _handbag(s: Sketch) -> None:
    leather, top, taper = s.leather(), s.between(32, 52), s.between(-7, 9)
    body = leather if s.chance(0.75) else s.cloth("floral", "animal", "plaid", "solid")
    span, width, trim = (
        s.between(12, 28),
        s.between(1.5, 4),
        leather if s.chance(0.7) else s.leather(),
    )
    s.oval(53, top + 4, span, top - 3, trim, width=width, arc=(0.5, 1))
    corners = np.array([(12 + taper, top), (88 - taper, top), (92, 96), (8, 96)])
    corners = corners.repeat(s.random.integers(1, 3, 4), axis=0)  # a doubled one stays sharp
    s.shape(np.insert(corners, 0, (9, 70), axis=0), body)
    if s.chance(0.5):
        s.oval(50, s.between(top + 12, 78), s.between(16, 34), 11, body, squareness=0.7)
    s.oval(49, top + 12, span, top + 7, trim, width=width, arc=(0.5, 1))
    for x in (49 - span, 49 + span, 50)[: s.random.integers(2, 4)]:
        s.oval(x, top + 13, 2.2, 2.8, s.metal(), width=1.2)


def _cap(s: Sketch) -> None:
    cloth, turn = s.cloth("solid", "solid", "graphic"), s.between(0, 20) * s.chance(0.6)
    brim = cloth.getpixel((0, 0)) if s.chance(0.7) else dye(s.random)
    s.oval(50 - turn / 2, 62, 33, s.between(34, 44), cloth, squareness=0.15, arc=(0.48, 1.02))
    s.shape([50 - turn / 2, 24, 50, 40, 50 + turn / 3, 60], cloth, width=0.6)
    edge = [92 + turn / 2, 82, 50 + turn, s.between(68, 84), 8 + 1.5 * turn, 82]
    peak = [18 + turn, 62, 50, 56, 83 - turn / 2, 60, *edge]
    s.shape(peak, Image.new("RGB", cloth.size, brim))


# By type: its class, and how to draw it.
ARTICLES: dict[str, tuple[str, Callable[[Sketch], None]]] = {
    "watch": ("bracelet", _watch),
    "wallet": ("bag", _wallet),
    "backpack": ("bag", _backpack),
    "handbag": ("bag", _handbag),
    "sunglasses": ("glasses", _sunglasses),
    "belt": ("belt", _belt),
    "tie": ("scarf", _tie),
    "socks": ("socks", _socks),
    "flip flops": ("shoes", _flip_flops),
    "sandals": ("shoes", _sandals),
    "heels": ("shoes", _heels),
    "sneakers": ("shoes", _sneakers),
    "dress shoes": ("shoes", _dress_shoes),
    "cap": ("hat", _cap),
}
