"""A rectangle in a photo."""

from typing import NamedTuple

from PIL import Image


class Box(NamedTuple):
    """Edges as shares of the upright photo's width and height, from 0 to 1."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    def pixels(self, size: tuple[int, int]) -> tuple[float, float, float, float]:
        width, height = size
        return self.left * width, self.top * height, self.right * width, self.bottom * height

    def whole_pixels(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Rounded, and at least one pixel each way."""
        left, top, right, bottom = (round(edge) for edge in self.pixels(size))
        left, top = min(left, size[0] - 1), min(top, size[1] - 1)
        return left, top, max(right, left + 1), max(bottom, top + 1)

    def within(self, outer: Box) -> Box:
        """This box, measured inside `outer`, in the coordinates that `outer` is measured in."""
        return Box(
            outer.left + self.left * outer.width,
            outer.top + self.top * outer.height,
            outer.left + self.right * outer.width,
            outer.top + self.bottom * outer.height,
        )

    def relative_to(self, outer: Box) -> Box:
        """The inverse of `within`."""
        return Box(
            (self.left - outer.left) / outer.width,
            (self.top - outer.top) / outer.height,
            (self.right - outer.left) / outer.width,
            (self.bottom - outer.top) / outer.height,
        )

    def clipped(self) -> Box:
        return Box(*(min(1.0, max(0.0, float(edge))) for edge in self))

    def cut(
        self,
        image: Image.Image,
        size: tuple[int, int],
        resample: Image.Resampling = Image.Resampling.BILINEAR,
    ) -> Image.Image:
        """This part of the image, stretched to `size`."""
        return image.resize(size, resample, self.clipped().pixels(image.size))


WHOLE = Box()
