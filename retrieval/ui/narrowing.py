"""The counts to narrow a search by, each with the address that it leads to."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from retrieval import Collection, OutfitError
from retrieval.catalogue.grammar import written
from retrieval.ui.address import Address
from retrieval.ui.query import Query

_WORD_FACETS = {"garments": "Garments", "colors": "Colours", "tags": "Details"}
_MOST_VALUES = 30
_SUGGESTED = 3  # of each facet of words
_FEW_FIELDS = 8  # so many are all shown
# A shop's export has dozens of fields. These are shown unasked, and the rest are in a menu.
_USUAL_FIELD = re.compile(
    r"(product.|article|sub|master|base)?(type|category|brand|vendor|gender|colou?r|size|material"
    r"|season|availability|in.stock)",
    re.IGNORECASE,
)


class Count(NamedTuple):
    label: str
    hits: int
    address: Address


@dataclass(frozen=True)
class Narrowing:
    total: int | None  # that pass the filters; None if these are refused
    words: dict[str, list[Count]]
    fields: dict[str, list[Count]]

    @classmethod
    def of(cls, collection: Collection, query: Query) -> Narrowing:
        address, opened = query.address, query.address.all("facet")
        try:
            filters = query.filters()
            total, facets = collection.count(**filters), collection.facets(**filters)
            asked = collection.facets(opened, **filters)
        except OutfitError:  # the search itself gives the message
            return cls(None, {}, {})

        def narrower(values: dict[str, int]) -> list[tuple[str, int]]:
            return [pair for pair in values.items() if pair[1] < total][:_MOST_VALUES]

        words = {
            title: [Count(*pair, address.plus("wearing", pair[0])) for pair in narrower(counts)]
            for name, title in _WORD_FACETS.items()
            if (counts := facets.pop(name))
        }
        shown = {
            name.removeprefix("metadata_"): narrower(values)
            for name, values in facets.items()
            if narrower(values) and (len(facets) <= _FEW_FIELDS or _USUAL_FIELD.fullmatch(name))
        } | {name: list(values.items())[:_MOST_VALUES] for name, values in asked.items()}
        fields = {
            name: [Count(*pair, address.plus("where", written(name, pair[0]))) for pair in pairs]
            for name, pairs in shown.items()
        }
        return cls(total, words, fields)

    def suggested(self, *, garments: bool) -> list[Count]:
        """A few of each facet. One that most hits have would hardly narrow the search."""
        facets = [c for title, c in self.words.items() if garments or title != "Garments"]
        telling = ([c for c in counts if 2 * c.hits <= (self.total or 0)] for counts in facets)
        return [count for counts in telling for count in counts[:_SUGGESTED]]
