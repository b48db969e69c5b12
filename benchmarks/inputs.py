"""Folders of photos to time with, made from the data sets. Those already there are kept."""

import io
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageEnhance, ImageOps

from retrieval.parallel import map_in_order
from retrieval.photos.box import Box
from retrieval.photos.reader import read_picture


def encoded(image: Image.Image, kind: str = "JPEG", **options: object) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **{"quality": 85} | options)
    return file.getvalue()


def off_centre(image: Image.Image, aspect: float, *, on_left: bool) -> Image.Image:
    """The photo at one end of a wider frame, which is filled with its own mirrored margin."""
    pixels = np.asarray(image if on_left else ImageOps.mirror(image))
    edge, spare = image.width // 7, int(image.height * aspect) - image.width
    street = np.pad(pixels[:, -edge:], ((0, 0), (0, spare), (0, 0)), "symmetric")[:, edge:]
    wide = Image.fromarray(np.hstack([pixels, street]))
    return wide if on_left else ImageOps.mirror(wide)


class Inputs:
    def __init__(self, data: Path, scratch: Path) -> None:
        self.ccp, self.unseen = data / "ccp" / "photos", data / "fashionista" / "images"
        self._scratch = scratch

    def ten(self) -> Path:
        return self._folder("ten", 10, lambda n: self._photos[n].read_bytes())

    def thumbnails(self) -> Path:
        return self._folder("thumbnails", 600, lambda n: encoded(self._image(n).resize((40, 60))))

    def wide(self) -> Path:
        """1600x900, with a person half as high as the frame."""

        def make(number: int) -> bytes:
            row = off_centre(self._image(number), 8 / 3, on_left=number % 2 == 0)
            sky = np.pad(np.asarray(row), ((300, 0), (0, 0), (0, 0)), "edge")
            return encoded(Image.fromarray(sky))

        return self._folder("wide", 400, make)

    def large(self, kind: str, count: int) -> Path:
        """A few photos enlarged to 12 MP, with a sensor's grain, and then repeated."""

        @cache
        def original(number: int) -> bytes:
            pixels = np.asarray(self._image(number).resize((2828, 4242), Image.Resampling.BICUBIC))
            grain = np.random.default_rng(number).integers(0, 5, (4242, 2828, 1), np.uint8)
            image = Image.fromarray(pixels.clip(max=251) + grain)
            if kind == "JPEG":
                return encoded(image, quality=92)
            pillow_heif.register_heif_opener()  # the product's own library cannot encode
            return encoded(image, kind, quality=50, enc_params={"preset": "ultrafast"})

        def make(number: int) -> bytes:  # an empty box at the end gives each file its own hash
            return original(number % min(40, count // 12)) + b"\0\0\0\x0cfree" + number.to_bytes(4)

        return self._folder(f"12-mp-{kind.lower()}", count, make, f".{kind.lower()}")

    def augmented(self, count: int) -> Path:
        """CCP's photos at half size, cropped, mirrored and recoloured at random."""
        paths = sorted(self.ccp.iterdir())

        def make(number: int) -> bytes:
            random, image = (
                np.random.default_rng(number),
                read_picture(paths[number % len(paths)], 260).image,
            )
            left, top, right, bottom = random.uniform(0, (0.15, 0.04, 0.15, 0.04))
            image = image.crop(Box(left, top, 1 - right, 1 - bottom).whole_pixels(image.size))
            for change in (ImageEnhance.Color, ImageEnhance.Brightness):
                image = change(image).enhance(random.uniform(0.7, 1.3))
            return encoded(ImageOps.mirror(image) if random.random() < 0.5 else image)

        return self._folder(f"augmented-{count}", count, make)

    @cached_property
    def _photos(self) -> list[Path]:
        return sorted(self.unseen.iterdir())

    def _image(self, number: int) -> Image.Image:
        return read_picture(self._photos[number]).image

    def _folder(
        self, name: str, count: int, make: Callable[[int], bytes], suffix: str = ".jpg"
    ) -> Path:
        folder = self._scratch / name
        folder.mkdir(parents=True, exist_ok=True)
        paths = {number: folder / f"{number:05d}{suffix}" for number in range(count)}
        missing = [number for number, path in paths.items() if not path.exists()]
        for number, content in zip(missing, map_in_order(make, missing), strict=True):
            paths[number].write_bytes(content)
        return folder
