"""Everyday words for garments, colours and tags, as in "red coat" or "striped long-sleeved top"."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from retrieval.errors import OutfitError
from retrieval.parsing.colors import COLOR_NAMES
from retrieval.tags import TAGS, TYPE, Tag
from retrieval.taxonomy import MERGED_INTO, NOT_WORN

# Other names for a whole class, and then names for a part of one that no tag stands for.
_SYNONYMS = {
    "dress": "frock", "pants": "trousers", "scarf": "scarves", "shoes": "footwear",
    "hat": "headwear", "vest": "waistcoat",
}  # fmt: skip
_NARROWER = {
    "bag": "tote satchel", "boots": "wellies", "coat": "raincoat", "gloves": "mittens",
    "scarf": "shawl", "skirt": "miniskirt", "sweater": "knit", "vest": "gilet",
}  # fmt: skip
_COLOR_SYNONYMS = {
    "grey": "gray", "burgundy": "maroon wine dark-red", "olive": "olive-green",
    "navy": "navy-blue dark-blue", "purple": "violet",
}  # fmt: skip
_SHADES = {
    "grey": "silver charcoal light-grey dark-grey light-gray dark-gray", "white": "ivory off-white",
    "beige": "cream tan camel nude sand", "brown": "chocolate dark-brown light-brown",
    "pink": "rose magenta fuchsia light-pink hot-pink", "yellow": "gold mustard", "olive": "khaki",
    "teal": "turquoise aqua", "blue": "light-blue sky-blue", "purple": "lilac lavender",
    "red": "scarlet crimson", "green": "dark-green light-green", "orange": "rust",
}  # fmt: skip
# Whoever asks for blue expects navy too, though not the other way round.
_ALSO_MEANS = {"blue": ("navy",), "red": ("burgundy",), "green": ("olive", "teal")}
_REPHRASED = {
    "miniskirt": "mini skirt", "short skirt": "mini skirt", "short dress": "mini dress",
    "long skirt": "maxi skirt", "long dress": "maxi dress", "cropped top": "crop-top",
    "jean jacket": "denim jacket", "leopard": "animal", "leopard print": "animal",
    "zebra print": "animal", "floral print": "floral", "flowers": "floral",
    "without sleeves": "sleeveless", "no sleeves": "sleeveless",
}  # fmt: skip
_LONGEST_PHRASE = 4  # words
_LONGEST_TEXT = 2000  # characters


@dataclass(frozen=True)
class Term:
    """One garment that is all of this. An empty part allows anything."""

    garments: tuple[str, ...] = ()  # any of these classes
    colors: tuple[str, ...] = ()  # any of these
    tags: tuple[Tag, ...] = ()  # all of these

    @property
    def garment(self) -> str | None:
        """The class that it names, outright or through a type such as jeans."""
        types = (tag.classes[0] for tag in self.tags if tag.key == TYPE)
        return self.garments[0] if len(self.garments) == 1 else next(types, None)

    @property
    def names_a_garment(self) -> bool:
        return bool(self.garments or self.garment)

    @property
    def words(self) -> str:
        tags = sorted(self.tags, key=lambda tag: tag.key == TYPE)
        return " ".join([*self.colors[:1], *(tag.word for tag in tags), *self.garments[:1]])

    def __and__(self, other: Term) -> Term:
        return Term(
            self.garments or other.garments,
            self.colors or other.colors,
            tuple(dict.fromkeys(self.tags + other.tags)),
        )


@dataclass(frozen=True)
class Phrase:
    """One or more words of a text, and what they mean."""

    text: str
    parts: tuple[Term, ...] = ()  # each a class, a colour or a tag; none for an unknown word
    note: str = ""  # says so if the meaning is wider than the words


class Vocabulary:
    """The words for one model's classes and tags. A class's own name wins over any other word."""

    def __init__(
        self, labels: Sequence[str], tags: Mapping[str, Sequence[str]], model: str = "fast"
    ) -> None:
        shipped = "best" if model == "best" else "fast"
        self.upgrade = f"Upgrade the index with: outfit index --model {shipped} --reembed"
        self.garments = [name for name in labels[1:] if name not in NOT_WORN]
        self.tags = [tag for tag in TAGS.values() if tag.value in tags.get(tag.key, ())]
        self._phrases: dict[str, Phrase] = {}
        for phrase in (*self._widened(), *_colors(), *self._exact()):  # later ones win
            self._phrases[_squeezed(phrase.text)] = phrase
        for text, meant in _REPHRASED.items():
            phrases = [self._known(word) or Phrase(word) for word in map(_squeezed, meant.split())]
            if all(phrase.parts for phrase in phrases):
                parts = tuple(part for phrase in phrases for part in phrase.parts)
                note = " ".join(phrase.note for phrase in phrases).strip()
                self._phrases[_squeezed(text)] = Phrase(text, parts, note)

    def term(self, text: str, notes: list[str] | None = None) -> Term:
        """At most one garment, with its colour and tags. `notes` gains any word that widened."""
        phrases = list(self.phrases(text))
        if unknown := [phrase.text for phrase in phrases if not phrase.parts]:
            raise OutfitError(self.complaint(unknown[0]))
        parts = [part for phrase in phrases for part in phrase.parts]
        classes, colors = ({getattr(p, n) for p in parts} - {()} for n in ("garments", "colors"))
        if not parts or len(classes) > 1 or len(colors) > 1:
            raise OutfitError(
                f"'{text:.80}' should be one garment with at most one colour, such as red coat."
            )
        if notes is not None:
            notes += (phrase.note for phrase in phrases if phrase.note)
        return joined(parts)

    def garment(self, text: str, notes: list[str] | None = None) -> str:
        """The class that a word names."""
        term = self.term(text, notes)
        if term.garment is None or term.colors or any(tag.key != TYPE for tag in term.tags):
            raise OutfitError(f"'{text}' should be one garment without a colour, such as jacket.")
        return term.garment

    def class_named(self, word: str) -> str | None:
        """The class that one word of a product's title names, if any."""
        phrase = self._known(word) or self._singular(word)
        return phrase.parts[-1].garment if phrase and phrase.parts else None

    def phrases(self, text: str) -> Iterator[Phrase]:
        """The text cut into the longest known phrases, and single other words."""
        if len(text) > _LONGEST_TEXT:
            raise OutfitError(f"A text has at most {_LONGEST_TEXT:,} characters. Shorten it.")
        plain = re.sub(r"[.!?]\s+(?=\S)", ";", text.casefold()).replace("\u2019", "'")
        words = re.findall(r"[^\W_]+(?:'\w+)?|[,;&]", plain)
        if whole := self._phrases.get(_squeezed(text)) or self._singular(_squeezed(text)):
            yield whole
            return
        while words:
            for count in range(min(len(words), _LONGEST_PHRASE), 0, -1):
                if phrase := self._known(_squeezed("".join(words[:count]))):
                    break
            yield phrase or Phrase(words[0])
            words = words[count:]

    def complaint(self, word: str) -> str:
        """Why a word is refused, and what to do."""
        if any(_squeezed(word) in map(_squeezed, tag.words) for tag in TAGS.values()):
            remedy = "Leave it out." if self.tags else self.upgrade
            return f"The weights of this index do not give the tag '{word}'. {remedy}"
        known = [phrase.text for phrase in self._phrases.values() if phrase.parts]
        near = difflib.get_close_matches(word[:80], known, 3, cutoff=0.3)
        return (
            f"'{word:.80}' is not a known garment, colour or tag. "
            f"The nearest are: {', '.join(near or self.garments)}."
        )

    def _known(self, word: str) -> Phrase | None:
        forms = [word, word.removesuffix("s"), re.sub(r"(s|ch|sh|x)es$", r"\1", word)]
        found = next((self._phrases[form] for form in forms if form in self._phrases), None)
        # Before a garment, these two are adjectives.
        return found or (None if word in ("short", "tight") else self._singular(word))

    def _singular(self, word: str) -> Phrase | None:
        return self._phrases.get(f"{word}s") or self._phrases.get(re.sub("ss$", "sses", word))

    def _exact(self) -> Iterator[Phrase]:
        for name, word in _SYNONYMS.items():
            if name in self.garments:
                yield Phrase(word, (Term((name,)),))
        for tag in self.tags:
            yield from (Phrase(word, (Term(tags=(tag,)),)) for word in tag.words)
        yield from (Phrase(name, (Term((name,)),)) for name in self.garments)

    def _widened(self) -> Iterator[Phrase]:
        """What words mean where the weights give no tag for them: a whole class, or nothing."""
        yield from (Phrase(word) for tag in TAGS.values() for word in tag.words)
        wider = {w: tag.classes[0] for tag in TAGS.values() if tag.key == TYPE for w in tag.words}
        wider |= {word: name for name, words in _NARROWER.items() for word in words.split()}
        known = {*wider, *self.garments}
        for word, name in (wider | MERGED_INTO).items():
            if name in self.garments and not known & {f"{word}s", f"{word}es"}:
                note = f"'{word}' is searched as any {name}: this index does not tell them apart."
                yield Phrase(
                    word, (Term((name,)),), note if self.tags else f"{note} {self.upgrade}"
                )


def joined(parts: Sequence[Term]) -> Term:
    """The parts as one garment. Tags that it could never have are refused."""
    term = Term()
    for part in parts:
        term &= part
    keys = [tag.key for tag in term.tags]
    if len(set(keys)) < len(keys):
        words = " and ".join(tag.word for tag in term.tags if keys.count(tag.key) > 1)
        raise OutfitError(f"One garment cannot be both {words}. Keep one.")
    for tag in term.tags:
        if term.garments and not any(MERGED_INTO.get(n) in tag.classes for n in term.garments):
            raise OutfitError(
                f"'{tag.word}' does not go with {term.garments[0]}, "
                f"only with: {', '.join(tag.classes)}."
            )
    # A type is matched whatever class the garment was given, so "hoodie top" is any hoodie.
    return replace(term, garments=()) if TYPE in keys else term


def _colors() -> Iterator[Phrase]:
    for name in COLOR_NAMES:
        exact = Term(colors=(name, *_ALSO_MEANS.get(name, ())))
        for word in (name, *_COLOR_SYNONYMS.get(name, "").split()):
            yield Phrase(word.replace("-", " "), (exact,))
        for word in _SHADES.get(name, "").split():
            text, term = word.replace("-", " "), Term(colors=(name,)) if name == "blue" else exact
            yield Phrase(text, (term,), f"'{text}' is searched as any {name}.")


def _squeezed(words: str) -> str:
    return re.sub(r"[\s_-]+", "", words.casefold())
