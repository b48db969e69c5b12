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
        name = without_query(self).rpartition("/")[2]
        return unquote(name) if is_web_address(self) else name


def is_web_address(text: str) -> bool:
    return text[:8].lower().startswith(WEB_SCHEMES)


def is_bucket_address(text: str) -> bool:
    return text.startswith(BUCKET_SCHEMES)


def is_address(text: str) -> bool:
    return is_web_address(text) or is_bucket_address(text)


def location(text: str) -> Path | Address:
    return Address(text) if is_address(text) else Path(text)


def host_of(address: str) -> str:
    """With its scheme, as in `https://cdn.example` or `s3://bucket`."""
    return "/".join(without_query(address).split("/", 3)[:3])


def without_query(address: str) -> str:
    return address.partition("#")[0].partition("?")[0] if is_web_address(address) else address
