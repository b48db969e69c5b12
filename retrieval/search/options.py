"""The search options, declared once. The command line, HTTP and the app derive theirs from here.

This module imports no numerical library, so that `outfit --help` stays quick.
"""

from annotationlib import Format, get_annotations
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Annotated, Any, Literal, TypedDict

from retrieval.errors import OutfitError

MOST_HITS = 100_000
MOST_PHOTOS = 100

Verb = Literal["search", "shop", "count"]
Words = str | Sequence[str]


@dataclass(frozen=True)
class Option:
    help: str
    metavar: str
    type: Any = list[str]  # as an interface offers it: list[str], str, float or int
    default: Any = None
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    needs_photo: bool = False
    verbs: tuple[Verb, ...] = ("search",)  # the calls that use it; `facets` goes by `count`
    name: str = ""  # in Python
    public: str = ""  # in addresses, and on the command line

    @property
    def flag(self) -> str:
        return f"--{self.public.replace('_', '-')}"

    def read(self, text: str) -> Any:
        """One value from its text, as in an address."""
        try:
            value = float(text) if self.type is float else int(text) if self.type is int else text
        except ValueError:
            raise self._refusal(text) from None
        return box_edges(text) if self.name == "box" else self._checked(value)

    def checked(self, value: Any) -> Any:
        """The value in one form: words become a tuple, and a box its four edges."""
        if self.name == "box":
            return box_edges(value)
        if self.type == list[str]:
            words = tuple(value) if hasattr(value, "__iter__") else (value,)
            return tuple(map(self._checked, (value,) if isinstance(value, str) else words))
        return self._checked(value)

    def _checked(self, value: Any) -> Any:
        kind = {float: Real, int: Integral}.get(self.type, str)
        fitting = isinstance(value, kind)
        if (
            not fitting
            or (self.choices and value not in self.choices)
            or (self.low is not None and not value >= self.low)
            or (self.high is not None and not value <= self.high)
        ):
            raise self._refusal(value)
        return self.type(value) if kind is not str else value

    def _refusal(self, value: object) -> OutfitError:
        wanted = " or ".join(self.choices) or "text"
        if self.type in (int, float):
            wanted = f"a {'whole ' * (self.type is int)}number from {self.low:,}"
            wanted += f" to {self.high:,}" if self.high is not None else ""
        return OutfitError(f"{self.flag} takes {wanted}, not {value!r:.60}.")


def _filter(help: str, metavar: str, public: str = "") -> Option:
    return Option(help, metavar, verbs=("search", "shop", "count"), public=public)


def _of_photo(help: str, metavar: str, type: Any, **more: Any) -> Option:
    return Option(help, metavar, type, needs_photo=True, **more)


_RANKED: tuple[Verb, ...] = ("search", "shop")


class SearchOptions(TypedDict, total=False):
    wearing: Annotated[
        Words, _filter('Must show, as in "red coat" or "striped top".', "WORDS", public="with")
    ]
    without: Annotated[Words, _filter("Must not show.", "WORDS")]
    outfit: Annotated[
        Words, _filter("Must wear just these garments, accessories aside.", "GARMENT")
    ]
    where: Annotated[Words, _filter('On your fields, as in "price<80".', "CONDITION")]
    add: Annotated[
        Words, _of_photo("This look, but with this garment.", "WORDS", list[str], verbs=_RANKED)
    ]
    drop: Annotated[
        Words, _of_photo("This look, but without this one.", "WORDS", list[str], verbs=_RANKED)
    ]
    match: Annotated[
        str | None,
        _of_photo(
            "outfit (the default): these kinds of garment. look: in these colours and prints too.",
            "outfit|look",
            str,
            choices=("outfit", "look"),
        ),
    ]
    color_weight: Annotated[
        float,
        _of_photo("0: any colours. 1: these colours.", "W", float, default=0.0, low=0, high=1),
    ]
    garment: Annotated[
        str | None,
        _of_photo("Rank by the look of this one garment.", "GARMENT", str, verbs=_RANKED),
    ]
    min_likeness: Annotated[
        float,
        _of_photo(
            "Leave out looks and garments that are less alike than this, from 0 to 1.",
            "L",
            float,
            default=0.0,
            low=0,
            high=1,
            verbs=_RANKED,
        ),
    ]
    text: Annotated[
        str | None, Option('Free text, as in "red floral dress without a hat".', "TEXT", str)
    ]
    space: Annotated[str | None, Option("outfit (the default), vgg-fc7 or siglip.", "SPACE", str)]
    person: Annotated[
        int | None,
        _of_photo("Which person: 1 is the most prominent.", "N", int, low=1, verbs=_RANKED),
    ]
    box: Annotated[
        Sequence[float] | str | None,
        _of_photo(
            "Which person: left,top,right,bottom in pixels, or in shares up to 1.",
            "L,T,R,B",
            str,
            verbs=_RANKED,
        ),
    ]
    group_by: Annotated[
        str | None, Option("One hit for each value of this field.", "FIELD", str, verbs=_RANKED)
    ]
    offset: Annotated[
        int,
        Option("How many hits to pass over.", "N", int, 0, low=0, high=MOST_HITS, verbs=_RANKED),
    ]


OPTIONS: dict[str, Option] = {
    name: replace(option, name=name, public=option.public or name)
    for name, hint in SearchOptions.__annotations__.items()
    for option in hint.__metadata__
}


def options_of(verb: Verb) -> list[Option]:
    return [option for option in OPTIONS.values() if verb in option.verbs]


def given_options(options: Mapping[str, Any], verb: Verb, photos: int = 0) -> dict[str, Any]:
    """Those that differ from their defaults, checked. One that `verb` would not use is refused."""
    check_names(options, SearchOptions)
    given = {}
    for name, value in options.items():
        option = OPTIONS[name]
        if value is None or (hasattr(value, "__len__") and not len(value)):
            continue
        if (value := option.checked(value)) == option.default or value == ():
            continue
        if verb not in option.verbs:
            call = "a count" if verb == "count" else verb
            raise OutfitError(f"{option.flag} has no part in {call}. Leave it out.")
        if option.needs_photo and not photos:
            raise OutfitError(f"{option.flag} changes a search by photo. Give a photo too.")
        given[name] = value
    return given


def check_names(options: Mapping[str, Any], known: type) -> None:
    names = get_annotations(known, format=Format.FORWARDREF)  # some types are imported late
    if unknown := options.keys() - names.keys():
        raise TypeError(f"Unknown option '{min(unknown)}'. The options are: {', '.join(names)}.")


def box_edges(box: Sequence[float] | str) -> tuple[float, ...]:
    try:
        edges = tuple(map(float, box.split(",") if isinstance(box, str) else box))
    except TypeError, ValueError:
        edges = ()
    if len(edges) != 4 or not all(abs(edge) < 1e9 for edge in edges):
        raise OutfitError("--box takes four numbers: left,top,right,bottom, as in 120,40,480,900.")
    return edges


def listed(words: Words) -> tuple[str, ...]:
    return (words,) if isinstance(words, str) else tuple(words)
