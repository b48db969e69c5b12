"""What a condition means on a catalogue's fields, where its text alone leaves a doubt."""

import difflib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce

import numpy as np

from retrieval.catalogue.field import Field
from retrieval.catalogue.grammar import (
    Combination,
    Comparison,
    Expression,
    Value,
    as_one_comparison,
    has_syntax,
    parse,
)
from retrieval.errors import OutfitError

MOST_CHARACTERS = 4_000
MOST_COMPARISONS = 100

_JOINERS = re.compile(r"(?:^|\s)(?:and|or|not)(?:\s|$)|&&|[,;|]", re.IGNORECASE)
_SIGNS = re.compile(r"!?[<>=~]")


def field_named(name: str, fields: Mapping[str, Field]) -> Field:
    """In any letter case. Only `fields` are ever suggested."""
    known = {field.casefold(): field for field in fields}
    if (wanted := name.strip().casefold()) not in known:
        near = difflib.get_close_matches(wanted[:80], known, 12, cutoff=0)
        raise OutfitError(
            f"There is no field '{name[:80]}'. Try: {', '.join(known[n] for n in near)}."
        )
    return fields[known[wanted]]


def read_conditions(texts: Sequence[str], fields: Mapping[str, Field]) -> Expression:
    """One condition that holds where all of these do."""
    if sum(map(len, texts)) > MOST_CHARACTERS:
        raise OutfitError(
            f"A search's conditions may have up to {MOST_CHARACTERS:,} characters. Shorten them."
        )
    _check_count(len(texts))
    whole = Combination("all", tuple(_read(text, fields) for text in texts))
    _check_count(len(list(_comparisons(whole))))
    return _settled(whole, fields)


def _check_count(comparisons: int) -> None:
    if comparisons > MOST_COMPARISONS:
        raise OutfitError(
            f"A search takes up to {MOST_COMPARISONS} comparisons. Use lists, such as size=S|M."
        )


def evaluate(condition: Expression, test: Callable[[Comparison], np.ndarray]) -> np.ndarray:
    if isinstance(condition, Comparison):
        return test(condition)
    parts = (evaluate(part, test) for part in condition.parts)
    if condition.word == "not_":
        return ~next(parts)
    return reduce(np.logical_and if condition.word == "all" else np.logical_or, parts)


def _read(text: str, fields: Mapping[str, Field]) -> Expression:
    """`name=Shirt | Blue` may be a list or one value. The field's own values settle which."""
    whole = as_one_comparison(text)
    if whole and whole.field.casefold() in map(str.casefold, fields):
        field, written = field_named(whole.field, fields), "".join(v.text for v in whole.values)
        if not has_syntax(written) or whole.values[0].quoted:
            return whole
        if len(written) > 1 and written[0] == written[-1] in "\"'":  # as in 'Levi's'
            written = written[1:-1]
        if field.holds(whole.sign, written):
            whole = Comparison(field.name, whole.sign, (Value(written, quoted=True),))
            _refuse_second_reading(text, whole, fields)
            return whole
    return parse(text)


def _refuse_second_reading(text: str, whole: Comparison, fields: Mapping[str, Field]) -> None:
    try:
        parsed = parse(text)
        named = [field_named(comparison.field, fields) for comparison in _comparisons(parsed)]
    except OutfitError:
        return
    if isinstance(parsed, Combination):
        raise _two_readings(whole, "several conditions", "put brackets around each")
    if len(parsed.values) > 1:
        _refuse_if_list_fits(parsed, whole, named[0])


def _settled(condition: Expression, fields: Mapping[str, Field]) -> Expression:
    """With the fields' own names, and no unquoted value that was surely meant as syntax."""
    if isinstance(condition, Combination):
        return Combination(condition.word, tuple(_settled(p, fields) for p in condition.parts))
    field, sign, values = field_named(condition.field, fields), condition.sign, condition.values
    if len(values) > 1 and not any(value.quoted for value in values):
        for bar in ("|", " | "):
            if field.holds(sign, joined := bar.join(value.text for value in values)):
                whole = Comparison(field.name, sign, (Value(joined),))
                _refuse_if_list_fits(condition, whole, field)
                return whole
    for value in values[:3]:  # a long list is surely meant as one
        if _is_misspelt(value, sign, field, fields):
            raise OutfitError(
                f"No {field.name} is '{value.text[:80]}'. For any of several values write "
                f"{field.name}=A|B, and between whole conditions write and or or. If this very "
                "text is meant, put it in quotes."
            )
    return Comparison(field.name, sign, values)


def _is_misspelt(value: Value, sign: str, field: Field, fields: Mapping[str, Field]) -> bool:
    """`color=Red or Blue` would find nothing, and `color!=Red, Blue` everything, in silence."""
    text = value.text
    parts = [part.strip(" \"'") for part in _JOINERS.split(text.strip("()[]{}"))]
    if value.quoted or not field.is_text or (parts == [text] and not _SIGNS.search(text)):
        return False
    if field.holds(sign, text):
        return False
    names = {name.casefold() for name in fields}
    words = re.split(r"[\s,;&]+", _SIGNS.split(text)[0].strip().casefold())
    if _SIGNS.search(text) and (len(parts) > 1 or (len(words) > 1 and words[-1] in names)):
        return not _SIGNS.search(parts[0]) or len(parts) == 1
    return any(part.casefold() in names or field.holds(sign, part) for part in parts[:8] if part)


def _refuse_if_list_fits(listed: Comparison, whole: Comparison, field: Field) -> None:
    texts = [value.text for value in listed.values]
    if field.test("~" if listed.sign == "~" else "=", texts).any():
        raise _two_readings(whole, "a list", "put each of its values in quotes")


def _two_readings(whole: Comparison, other: str, remedy: str) -> OutfitError:
    value = whole.values[0].text[:80]
    return OutfitError(
        f"'{value}' has two readings, and both fit: one value of {whole.field}, or {other}. For "
        f'the value write {whole.field}{whole.sign}"{value}"; for {other}, {remedy}.'
    )


def _comparisons(condition: Expression) -> Iterator[Comparison]:
    if isinstance(condition, Comparison):
        yield condition
    else:
        for part in condition.parts:
            yield from _comparisons(part)
