"""A page's address, which is all of its state: Back, reload and a sent link restore it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, urlencode, urlsplit

from retrieval.errors import OutfitError

# Any change leads to the first page of its result, with no photo's details open.
_FLEETING = ("page", "detail")


@dataclass(frozen=True)
class Address:
    path: str = ""  # "" is Search
    pairs: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, url: str) -> Address:
        parts = urlsplit(url)
        return cls(parts.path.rpartition("/")[2], tuple(parse_qsl(parts.query)))

    def __str__(self) -> str:
        """Relative, so that the app also works under a proxy's folder."""
        return f"./{self.path}?{self.query}".removesuffix("?")

    @property
    def query(self) -> str:
        return urlencode(self.pairs, safe=",")

    def all(self, name: str) -> list[str]:
        return list(dict.fromkeys(value for key, value in self.pairs if key == name))

    def get(self, name: str, default: str = "") -> str:
        return dict(self.pairs).get(name, default)

    def number(self, name: str) -> int:
        return ordinal(name, self.get(name, "1"))

    def changed(self, /, **values: object) -> Address:
        """With these parameters replaced. A list gives several values, and an empty one none."""
        kept = [pair for pair in self.pairs if pair[0] not in (*values, *_FLEETING)]
        for name, value in values.items():
            several = value if isinstance(value, list | tuple) else [value]
            kept += [(name, str(one)) for one in several if one]
        return replace(self, pairs=tuple(kept))

    def plus(self, name: str, *values: str) -> Address:
        return self.changed(**{name: list(dict.fromkeys([*self.all(name), *values]))})

    def minus(self, name: str, value: str) -> Address:
        return self.changed(**{name: [other for other in self.all(name) if other != value]})

    def without(self, names: Iterable[str]) -> Address:
        return self.changed(**dict.fromkeys(names))

    def only(self, names: Iterable[str], path: str) -> Address:
        """Another page, with these of this one's parameters."""
        wanted = set(names)
        return Address(path, tuple(pair for pair in self.pairs if pair[0] in wanted))

    def with_detail(self, key: str | None) -> Address:
        return self.changed(page=self.get("page"), detail=key)


def ordinal(name: str, text: str) -> int:
    """A page's or a person's number."""
    if not (text.isdecimal() and len(text) < 7 and int(text) > 0):
        raise OutfitError(f"The address has {name}={text}, where a number from 1 belongs.")
    return int(text)
