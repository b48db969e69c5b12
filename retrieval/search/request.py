"""A search's options, checked against one another and read with an index's vocabulary."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from retrieval.errors import OutfitError
from retrieval.search.filters import Filters
from retrieval.search.options import MOST_HITS, SearchOptions, Verb, given_options
from retrieval.search.query_embedding import in_outfit
from retrieval.search.sentences import Sentence, read_sentence
from retrieval.search.view import LOOK_SPACE, TEXT_SPACES, View
from retrieval.search.vocabulary import Term

_ADD_SIGLIP = "For free text, add SigLIP with: outfit index --also siglip"


@dataclass(frozen=True)
class Request:
    k: int
    filters: Filters  # with `add` and `drop`, which bind every hit
    add: tuple[Term, ...] = ()
    drop: tuple[Term, ...] = ()
    restyled: tuple[Term, ...] = ()  # colours and tags that one of the query's garments takes on
    space: str | None = None  # `look` for `match="look"`; None leaves it to the query
    garment: str | None = None
    text: str | None = None  # for SigLIP
    text_terms: tuple[Term, ...] = ()  # its known words
    color_weight: float = 0.0
    min_likeness: float = 0.0
    person: int | None = None
    box: tuple[float, ...] | None = None
    group_by: str | None = None
    offset: int = 0
    notes: tuple[str, ...] = ()


def read_request(
    view: View, verb: Verb, options: Mapping[str, Any], photos: int = 0, k: int = 1
) -> Request:
    given, notes = given_options(options, verb, photos), list[str]()
    if not isinstance(k, Integral) or not 1 <= k <= MOST_HITS - given.get("offset", 0):
        raise OutfitError(f"Ask for between 1 and {MOST_HITS:,} hits, the offset included.")
    wearing, without, outfit, add, drop = (
        tuple(view.vocabulary.term(words, notes) for words in given.pop(name, ()))
        for name in ("wearing", "without", "outfit", "add", "drop")
    )
    if outfit:
        wearing, without = wearing + outfit, without + _all_but(outfit, view)
    if "garment" in given:
        given["garment"] = view.vocabulary.garment(given["garment"], notes)
    filters = Filters(wearing + add, without + drop, given.pop("where", ()))
    space, text = _space(view, verb, given, photos), given.pop("text", "").strip()
    request = Request(int(k), filters, add, drop, space=space, notes=tuple(notes), **given)
    return _with_text(view, request, text, photos) if text else request


def interpret(view: View, text: str) -> SearchOptions:
    """The options that one box of words stands for: a condition, filters or free text."""
    if not (text := text.strip()):
        return {}
    if any(sign in text for sign in "<>=~"):
        return {"where": [text]}
    sentence = read_sentence(text, view.vocabulary)
    terms = [*sentence.wanted, *sentence.unwanted]
    plain = not (sentence.unknown or sentence.refusal or sentence.notes)
    if terms and plain and all(view.vocabulary.term(term.words) == term for term in terms):
        return {
            "wearing": [term.words for term in sentence.wanted],
            "without": [term.words for term in sentence.unwanted],
        }
    if not _text_space(view):
        _check_understood(view, sentence)
    return {"text": text}


def _all_but(outfit: tuple[Term, ...], view: View) -> tuple[Term, ...]:
    named = {term.garment for term in outfit}
    if None in named:
        raise OutfitError("--outfit takes garments. Give a colour or tag alone by using --with.")
    return tuple(Term((n,)) for n in view.vocabulary.garments if in_outfit(n) and n not in named)


def _space(view: View, verb: Verb, given: dict[str, Any], photos: int) -> str | None:
    """Takes `match` and `space` out of `given`. Both say what is compared."""
    match, space = given.pop("match", None), given.pop("space", "").lower() or None
    if match and space and match != space:
        raise OutfitError(f"--match {match} and --space disagree. Give one of them.")
    space = LOOK_SPACE if verb == "shop" else match or space
    if space and not (photos or "text" in given):
        raise OutfitError("--space says how a photo or a text is compared. Give one of them too.")
    if "garment" in given and space not in (None, LOOK_SPACE):
        raise OutfitError("--garment compares looks. Leave out --match and --space.")
    if "min_likeness" in given:
        view.stored_space(LOOK_SPACE)
    return space and view.stored_space(space)


def _with_text(view: View, request: Request, text: str, photos: int) -> Request:
    """SigLIP reads a text where the index has SigLIP, and the vocabulary reads it otherwise."""
    sentence = read_sentence(text, view.vocabulary)
    siglip = request.space or (None if request.garment else _text_space(view))
    if request.space and request.space not in TEXT_SPACES:
        if not photos:
            raise OutfitError("Text is searched in the siglip space. Leave out --space.")
        siglip = None
    # With a photo, known words are an edit, which is exact where SigLIP's blend is not.
    edits = bool(photos and view.vocabulary.tags and not request.space)
    if not siglip or (edits and not (sentence.unknown or sentence.refusal)):
        _check_understood(view, sentence)
        return _filtered(request, sentence, sentence.wanted, photos)
    request = _filtered(request, sentence, sentence.wanted if edits else [], photos)
    unused = (f"'{w}' cannot be ruled out: it is no known word." for w in sentence.unknown_negated)
    request = replace(request, notes=(*request.notes, *unused))
    if not sentence.positive:
        return request
    known = tuple(sentence.wanted) if view.vocabulary.tags else ()
    return replace(request, space=siglip, text=sentence.positive, text_terms=known)


def _filtered(request: Request, sentence: Sentence, wanted: list[Term], photos: int) -> Request:
    """Hits must have what is wanted, and lack what the sentence rules out: SigLIP cannot negate."""
    add = tuple(term for term in wanted if term.names_a_garment or not photos)
    drop, filters = tuple(sentence.unwanted), request.filters
    return replace(
        request,
        filters=replace(filters, wearing=filters.wearing + add, without=filters.without + drop),
        add=request.add + add,
        drop=request.drop + drop,
        restyled=tuple(term for term in wanted if term not in add),
        notes=(*request.notes, *(sentence.notes if wanted or drop else ())),
    )


def _text_space(view: View) -> str | None:
    return next((space for space in TEXT_SPACES if space in view.snapshot.spaces), None)


def _check_understood(view: View, sentence: Sentence) -> None:
    remedy = _ADD_SIGLIP
    if _text_space(view):
        remedy = "For free text, leave out --garment, --match and --space."
    if unknown := list(dict.fromkeys(sentence.unknown)):
        words = ", ".join(f"'{word:.40}'" for word in unknown[:20])
        hint = view.vocabulary.complaint(unknown[0]).rstrip(".")
        several = f"These words are outside the vocabulary: {words}. " * (len(unknown) > 1)
        raise OutfitError(f"{several}{hint}. {remedy}")
    if sentence.refusal or not (sentence.wanted or sentence.unwanted):
        reason = sentence.refusal or "The text names no garment, colour or tag."
        raise OutfitError(f"{reason} {remedy}")
