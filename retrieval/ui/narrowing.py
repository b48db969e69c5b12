"""The counts to narrow a search by, each with the address that it leads to."""

import re
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from retrieval import Collection, OutfitError
from retrieval.catalogue.grammar import written
from retrieval.ui.address import Address
from retrieval.ui.query import Query

_WORD_FACETS = {"garments": "Garments", "colors": "Colours", "tags": "Details"}
_MOST_VALUES = 30
_SUGGESTED = 3  # of each facet of words
_SMALL_TABLE = 8  # fields, which are then all shown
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
    def of(cls, collection: Collection, query: Query) -> "Narrowing":
        address, opened = query.address, query.address.all("facet")
        try:
            filters = query.filters()
            total = collection.count(**filters)
            facets = collection.facets([*_WORD_FACETS, *_usual(collection), *opened], **filters)
        except OutfitError:  # the search itself gives the message
            return cls(None, {}, {})
        words, fields = {}, {}
        for name, values in facets.items():
            narrower = [pair for pair in values.items() if pair[1] < total or name in opened]
            if name in _WORD_FACETS:
                words[_WORD_FACETS[name]] = [
                    Count(word, count, address.plus("wearing", word))
                    for word, count in narrower[:_MOST_VALUES]
                ]
            elif narrower:
                fields[name] = [
                    Count(value, count, address.plus("where", written(name, value)))
                    for value, count in narrower[:_MOST_VALUES]
                ]
        return cls(total, words, fields)

    @property
    def suggested(self) -> list[Count]:
        return list(chain.from_iterable(counts[:_SUGGESTED] for counts in self.words.values()))


def _usual(collection: Collection) -> list[str]:
    choices = collection.choices()
    if len(choices.fields) > _SMALL_TABLE:
        return list(filter(_USUAL_FIELD.fullmatch, choices.fields))
    with_few_values = {condition.partition("=")[0] for condition in choices.conditions}
    return [name for name in choices.fields if name in with_few_values]
