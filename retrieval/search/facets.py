"""How many products pass some filters, and how many of those each further filter would leave."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from retrieval.parsing.colors import COLOR_NAMES
from retrieval.search.filters import Allowed
from retrieval.search.options import Words, listed
from retrieval.search.request import read_request
from retrieval.search.view import View
from retrieval.tags import tag_word

Counts = dict[str, int]

_OF_GARMENTS = ("garments", "colors", "tags")  # their values are words for `wearing`


def count(view: View, options: Mapping[str, Any]) -> int:
    """A photo without a product counts by itself, and so does each copy."""
    allowed = view.allowed(read_request(view, "count", options).filters)
    return allowed.answers.get("count", lambda: len(np.unique(_owners(allowed)[allowed.photos])))


def facets(view: View, names: Words | None, options: Mapping[str, Any]) -> dict[str, Counts]:
    """Without names: garments, colours, tags, and the fields that have few values."""
    allowed = view.allowed(read_request(view, "count", options).filters)
    names = None if names is None else listed(names)
    counts = allowed.answers.get(names, lambda: _facets(view, allowed, names))
    return {name: dict(values) for name, values in counts.items()}


def _facets(view: View, allowed: Allowed, names: tuple[str, ...] | None) -> dict[str, Counts]:
    if names is None:
        own, fields = list(_OF_GARMENTS), None
    else:
        taken = {field.casefold() for field in view.catalogue.names}
        own = [name for name in names if name in _OF_GARMENTS and name not in taken]
        fields = [name for name in names if name not in own]
    counts = {name: _of_garments(view, allowed, name) for name in own}
    of_fields = allowed.selection.facets(fields, allowed.photos)
    return counts | {f"metadata_{n}" if n in own else n: values for n, values in of_fields.items()}


def _of_garments(view: View, allowed: Allowed, name: str) -> Counts:
    snapshot, words = view.snapshot, list[str]()
    if name == "garments":
        classes = snapshot.garments.categories("name")
        garments, codes, words = np.arange(len(classes.codes)), classes.codes, list(classes.names)
    elif name == "colors":
        words = list(COLOR_NAMES)
        found = [view.garments.matching(view.vocabulary.term(color))[0] for color in words]
        garments = np.concatenate(found)
        codes = np.repeat(np.arange(len(words)), list(map(len, found)))
    else:
        keys, values = (snapshot.tags.categories(column) for column in ("key", "value"))
        garments = snapshot.tags.parents
        codes = keys.codes.astype(np.int64) * len(values.names) + values.codes
        words = [tag_word(key, value) for key in keys.names for value in values.names]
    passing = allowed.garments[garments]
    photos = snapshot.people.parents[snapshot.garments.parents[garments[passing]]]
    return _distinct_counts(codes[passing], _owners(allowed)[photos], words)


def _owners(allowed: Allowed) -> np.ndarray:
    """A number for each photo, which only the photos of one product share."""
    products = allowed.selection.products.astype(np.int64)
    return np.where(products < 0, np.arange(len(products)), products + len(products))


def _distinct_counts(codes: np.ndarray, owners: np.ndarray, words: Sequence[str]) -> Counts:
    pairs = np.sort(owners * len(words) + codes)
    counts = np.bincount(pairs[np.diff(pairs, prepend=-1) != 0] % max(len(words), 1))
    order = np.argsort(-counts, kind="stable").tolist()
    return {words[code]: int(counts[code]) for code in order if counts[code] and words[code]}
