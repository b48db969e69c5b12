"""The text of a condition becomes a tree. It is parsed, never evaluated as code."""

import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from retrieval.errors import OutfitError

if TYPE_CHECKING:
    from lark import Lark

MOST_DEPTH = 20

_SIGN = r"(?:<=|>=|==|!=|<|>|=|~)(?![<>=])"
_WHOLE = re.compile(rf"([^<>=~]+?)({_SIGN})(.*)", re.DOTALL)
_QUOTED = r"""(?:"(?:[^"]|"")*+"|'(?:[^']|'')*+'|“[^”]*+”)"""
_IN = r"(?:not\s++)?in\s*+(?=[(\[])"
_BRACKETED = r"\((?:[^()]|\([^()]*+\))*+\)"
# A name may hold spaces and brackets, as in `Weight (lbs)`, but neither `and` nor `or`.
_NAME_WORD = r"(?!(?:and|or)\s)(?:[^\s<>=~!()|&]|!(?!=)|&(?!&)|\([^()<>=~]*+\))++"
_NAME = (
    rf"(?:{_QUOTED}|(?!\(){_NAME_WORD}(?:\s++(?!{_IN}{_BRACKETED}\s*+(?![<>=~!])|{_IN}\[)"
    rf"{_NAME_WORD}){{0,12}})(?=\s*+{_SIGN}|\s++{_IN})"
)
# `and` and `or` join conditions only where one follows, so `color=Black and White` is one value.
_NEXT = rf"(?=\s*+(?:not\b\s*+|!\s*+|\(\s*+)*+{_NAME})"
_AND = rf"(?:(?<![^\s)\]\"'”])(?:and\b|&(?=\s))|&&){_NEXT}"
_OR = rf"(?:(?<![^\s)\]\"'”])or\b|\|\|?){_NEXT}"
_GRAMMAR = r"""
    ?any: all (_OR all)*
    ?all: term (_AND term)*
    ?term: _NOT term -> not_
         | "(" any ")"
         | NAME SIGN [_value ("|" _value)*] -> comparison
         | NAME IN ("(" _items ")" | "[" _items "]") -> comparison
    _value: QUOTED | BARE
    _items: (QUOTED | ITEM) (("," | "|") (QUOTED | ITEM))*
    %ignore /\s+/
"""
_TERMINALS = {  # the first that fits is taken
    "_AND": _AND,
    "_OR": _OR,
    "_NOT": rf"(?:not\b(?!\s*+{_SIGN})|!(?!=))",
    "IN": _IN,
    "QUOTED": rf"{_QUOTED}(?=\s*+(?:$|[|,)\]]|{_AND}|{_OR}))",
    "NAME": _NAME,
    "SIGN": _SIGN,
    "BARE": rf"(?![\s\"'“])(?:(?!{_AND}|{_OR})(?:[^()|]|{_BRACKETED}))++",
    "ITEM": rf"(?![\s\"'“])(?:[^(),|\[\]]|{_BRACKETED})++",
}
_SYNTAX = re.compile(r"""[()|&"'“]|\b(?:and|or)\b""", re.IGNORECASE)


@dataclass(frozen=True)
class Value:
    text: str
    quoted: bool = False


@dataclass(frozen=True)
class Comparison:
    field: str
    sign: str  # = != < <= > >= ~
    values: tuple[Value, ...]  # any of them; none asks whether the cell is empty


@dataclass(frozen=True)
class Combination:
    word: str  # all, any or not_
    parts: tuple[Expression, ...]


Expression = Comparison | Combination


def as_one_comparison(text: str) -> Comparison | None:
    """The reading in which all that follows the first sign is one value."""
    if not (parts := _WHOLE.fullmatch(text)):
        return None
    value = _value(parts[3])
    return Comparison(_value(parts[1]).text, _sign(parts[2]), (value,) if value.text else ())


def has_syntax(text: str) -> bool:
    return bool(_SYNTAX.search(text))


def written(field: str, value: str) -> str:
    """The condition that asks for this very value."""

    def quoted(text: str) -> str:
        doubled = text.replace('"', '""')
        return f'"{doubled}"' if re.search(r"""[<>=~|]|^["'“]""", text) else text

    return f"{quoted(field)}={quoted(value)}"


def parse(text: str) -> Expression:
    from lark import UnexpectedInput

    try:
        return _condition(_parser().parse(text), 0)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        rest = text[error.pos_in_stream or 0 :].strip()
        place = "" if rest == text.strip() else f": it goes wrong at '{rest[:30]}'"
        raise OutfitError(
            f"'{text[:80]}' is not a condition{': it ends too early' if ended else place}. Write a "
            "field, one of = != < <= > >= ~ (contains), and a value, such as price<80. Join "
            "conditions with and, or, not and brackets, and put quotes around an unusual value."
        ) from None


@cache
def _parser() -> Lark:
    from lark import Lark
    from lark.lexer import PatternRE, TerminalDef

    def define(terminal: TerminalDef) -> None:
        if pattern := _TERMINALS.get(terminal.name):
            terminal.pattern = PatternRE(f"(?is:{pattern})")
            terminal.priority = len(_TERMINALS) - list(_TERMINALS).index(terminal.name)

    # Patterns are set afterwards, since the grammar's own notation would undo their escapes.
    declared = "".join(f"{name}: /{name}/\n" for name in _TERMINALS)
    return Lark(
        _GRAMMAR + declared,
        start="any",
        parser="lalr",
        edit_terminals=define,
        maybe_placeholders=False,
    )


def _condition(tree: Any, depth: int) -> Expression:
    if depth > MOST_DEPTH:
        raise OutfitError(f"A condition may be nested up to {MOST_DEPTH} deep. Simplify it.")
    if tree.data != "comparison":
        return Combination(str(tree.data), tuple(_condition(c, depth + 1) for c in tree.children))
    name, sign, *tokens = tree.children
    values = tuple(map(_value, tokens))
    return Comparison(
        _value(name).text, _sign(sign), () if values == (Value("", True),) else values
    )


def _sign(token: str) -> str:
    word = token.lower()
    return "!=" if word.startswith("not") else "=" if word.startswith(("in", "==")) else word


def _value(token: str) -> Value:
    text = token.strip()
    if not re.fullmatch(_QUOTED, text, re.DOTALL):
        return Value(text)
    return Value(text[1:-1].replace(2 * text[0], text[0]), quoted=True)
