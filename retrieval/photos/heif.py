"""What the decoders leave unread in the container of a HEIC or AVIF file (ISO/IEC 23008-12)."""

import struct
from collections.abc import Iterator

Span = tuple[int, int]


class HeifContainer:
    def __init__(self, content: bytes) -> None:
        self._content = content
        start, end = self._first(b"meta", (0, len(content)))
        self._meta = (start + 4, end)
        start, end = self._first(b"pitm", self._meta)
        self._primary = (start + 4, end)  # where the main image's item number is written
        self._properties = self._properties_of(self._number(*self._primary))

    @property
    def color_codes(self) -> tuple[int, int] | None:
        """The main image's colour primaries and transfer function, as numbered by ITU-T H.273."""
        for kind, payload in self._properties:
            if kind == b"colr" and payload.startswith(b"nclx"):
                return struct.unpack_from(">HH", payload, 4)
        return None

    def crop(self, size: tuple[int, int]) -> tuple[int, int, int, int] | None:
        """The "clean aperture" in stored pixels: a size, and its centre's offset."""
        if not (payload := dict(self._properties).get(b"clap")):
            return None
        terms = struct.unpack_from(">iIiIiIiI", payload)
        if not all(terms[1::2]):
            return None
        width, height, across, down = (terms[n] / terms[n + 1] for n in range(0, 8, 2))
        left, top = round((size[0] - width) / 2 + across), round((size[1] - height) / 2 + down)
        right, bottom = left + round(width), top + round(height)
        fits = 0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]
        return (left, top, right, bottom) if fits else None

    def thumbnails(self) -> Iterator[bytes]:
        """For each thumbnail, a copy of the file in which it is the main image.

        pi-heif decodes main images only.
        """
        start, end = self._first(b"iref", self._meta)
        width = 4 if self._number(start, start + 1) else 2
        first, last = self._primary
        for kind, (place, _) in self._boxes((start + 4, end)):
            shown = self._number(place + width + 2, place + 2 * width + 2)
            if kind == b"thmb" and shown == self._number(first, last):
                copy = bytearray(self._content)
                copy[first:last] = self._number(place, place + width).to_bytes(last - first)
                copy[place - 4 : place] = b"free"  # so that it is no longer marked as a thumbnail
                yield bytes(copy)

    def _properties_of(self, item: int) -> list[tuple[bytes, bytes]]:
        properties = self._first(b"iprp", self._meta)
        listed = list(self._boxes(self._first(b"ipco", properties)))
        place, end = self._first(b"ipma", properties)
        item_width = 4 if self._number(place, place + 1) else 2
        width = 2 if self._number(place + 3, place + 4) & 1 else 1
        place += 8
        while place < end:
            first = place + item_width + 1
            last = first + width * self._number(first - 1, first)
            if self._number(place, first - 1) == item:
                top_bit = 1 << 8 * width - 1  # marks a property as essential
                numbers = [self._number(n, n + width) % top_bit for n in range(first, last, width)]
                chosen = [listed[n - 1] for n in numbers if 0 < n <= len(listed)]
                return [(kind, self._content[slice(*span)]) for kind, span in chosen]
            place = last
        return []

    def _first(self, wanted: bytes, within: Span) -> Span:
        return next((span for kind, span in self._boxes(within) if kind == wanted), (0, 0))

    def _boxes(self, within: Span) -> Iterator[tuple[bytes, Span]]:
        """Each box's type and payload."""
        place, end = within
        while place + 8 <= end:
            length, kind = struct.unpack_from(">I4s", self._content, place)
            header = 8
            if length == 1:
                length, header = self._number(place + 8, place + 16), 16
            if length < header:  # 0 means that the box runs to the end
                length = end - place
            yield kind, (place + header, min(place + length, end))
            place += length

    def _number(self, start: int, end: int) -> int:
        return int.from_bytes(self._content[start:end])
