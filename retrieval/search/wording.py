"""Messages are written with the command line's flags. Python and HTTP have their own names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from retrieval.errors import OutfitError
from retrieval.search.options import OPTIONS

_FLAG = r"--[a-z][a-z-]*"
_VALUE = r"(?:[A-Z]{3,}|fast|best|siglip|vgg-fc7|lengths|look|outfit)\b"
# Quoted text is the user's own, and stays as it is.
_PARTS = re.compile(
    rf"(?<!\w)'[^']*'(?!\w)"
    rf"|`?outfit index\b(?P<photos> PHOTOS)?(?P<flags>(?: {_FLAG}(?: {_VALUE})?)*)`?"
    rf"|(?<![\w/.-])(?P<flag>{_FLAG})(?: (?P<value>{_VALUE}))?"
)
_BY_FLAG = {option.flag: option for option in OPTIONS.values()}


@contextmanager
def python_wording() -> Iterator[None]:
    """Refusals that pass through name Python's arguments. `message` keeps the flags."""
    try:
        yield
    except OutfitError as error:
        error.reword(in_python_terms(error.message))
        raise


def in_python_terms(message: str) -> str:
    """`outfit index --also siglip` becomes `Collection.add(also="siglip")`, `--key` `key=`."""

    def reworded(found: re.Match[str]) -> str:
        if found["flag"]:
            return _argument(found["flag"], found["value"])
        if found["flags"] is None:
            return found[0]
        flags = re.findall(rf"({_FLAG})(?: ({_VALUE}))?", found["flags"])
        arguments = [_argument(flag, value, switch="True") for flag, value in flags]
        if found["photos"]:
            return f"Collection.build({', '.join(['PHOTOS', *arguments])})"
        return f"Collection.add({', '.join(arguments)})"

    return _PARTS.sub(reworded, message)


def in_http_terms(message: str) -> str:
    """Search options go by their names in an address. Commands are for the server's owner."""

    def reworded(found: re.Match[str]) -> str:
        option = _BY_FLAG.get(found["flag"])
        return f"{option.public}={found['value'] or ''}" if option else found[0]

    return _PARTS.sub(reworded, message)


def _argument(flag: str, value: str | None, switch: str = "") -> str:
    name = _BY_FLAG[flag].name if flag in _BY_FLAG else flag[2:].replace("-", "_")
    if not value:
        return f"{name}={switch}"
    return f"{name}={value}" if value.isupper() else f'{name}="{value}"'
