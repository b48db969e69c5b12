"""Where a photo is when it is not a file: at a web address, or in a bucket."""

from pathlib import Path
from urllib.parse import unquote

WEB_SCHEMES = ("http://", "https://")
BUCKET_SCHEMES = ("s3://", "gs://", "az://")


class Address(str):
    """Stands where a local photo has a `Path`, which would merge the two slashes."""

    __slots__ = ()

    @property
    def name(self) -> str:
        if not is_web_address(self):
            return self.rpartition("/")[2]
        return unquote(self.partition("#")[0].partition("?")[0].rpartition("/")[2])


def is_web_address(text: str) -> bool:
    return text[:8].lower().startswith(WEB_SCHEMES)


def is_bucket_address(text: str) -> bool:
    return text.startswith(BUCKET_SCHEMES)


def is_address(text: str) -> bool:
    return is_web_address(text) or is_bucket_address(text)


def location(text: str) -> Path | Address:
    return Address(text) if is_address(text) else Path(text)
