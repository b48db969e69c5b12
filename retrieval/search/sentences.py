"""Free text read with the vocabulary, as in "red floral dress without a hat"."""

from dataclasses import dataclass, field, replace

from retrieval.errors import OutfitError
from retrieval.search.vocabulary import Phrase, Term, Vocabulary, joined
from retrieval.tags import TYPE

_NEGATIONS = {"without", "no", "not", "non", "except", "minus", "isn't", "neither", "instead"}
_AFFIRMATIONS = {"with", "but", "wearing", "plus", "over", "under", "in"}
_SEPARATORS = {"and", "&", "or", "nor", ",", ";"}
_FILLERS = set(
    "a an the in of any some this that these it it's is are same one pair like please me show "
    "find i want for looking made look outfit photo person someone something anything clothes "
    "color colour colored coloured print pattern patterned".split()
)


@dataclass
class Sentence:
    wanted: list[Term] = field(default_factory=list)
    unwanted: list[Term] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)  # words outside the vocabulary
    unknown_negated: list[str] = field(default_factory=list)  # those that it rules out
    refusal: str = ""  # why known words could not be put together
    notes: list[str] = field(default_factory=list)  # on words that widened
    positive: str = ""  # the text without what it rules out


@dataclass
class _Clause:
    """The words between two joining words."""

    negated: bool = False
    joint: str = ""
    phrases: list[Phrase] = field(default_factory=list)

    @property
    def parts(self) -> list[Term]:
        return [part for phrase in self.phrases for part in phrase.parts]

    @property
    def unknown(self) -> list[str]:
        return [p.text for p in self.phrases if not p.parts and p.text not in _FILLERS]


def read_sentence(text: str, vocabulary: Vocabulary) -> Sentence:
    """Words before a garment describe it. So do words after it, up to the next garment."""
    sentence, clauses = Sentence(), _clauses(text, vocabulary)
    subject: Term | None = None  # the last garment asked for
    for number, clause in enumerate(clauses):
        sentence.unknown += clause.unknown
        sentence.unknown_negated += clause.unknown if clause.negated and not clause.parts else []
        sentence.notes += (phrase.note for phrase in clause.phrases if phrase.note)
        try:
            terms = [
                term if term.names_a_garment else _attached(term, subject, clauses[number + 1 :])
                for term in _garments(clause.parts)
            ]
            if clause.joint == "or" and terms and sentence.wanted and not clause.negated:
                terms[0] = _either(sentence.wanted.pop(), terms[0])
        except OutfitError as error:
            sentence.refusal = error.message
            continue
        (sentence.unwanted if clause.negated else sentence.wanted).extend(terms)
        if terms and terms[-1].names_a_garment and not clause.negated:
            subject = terms[-1]
    kept = [c for c in clauses if not c.negated]
    words = [word for c in kept for word in (c.joint, *(p.text for p in c.phrases)) if word]
    sentence.positive = text if len(kept) == len(clauses) else " ".join(words)
    return sentence


def _clauses(text: str, vocabulary: Vocabulary) -> list[_Clause]:
    clauses, phrases, negation = [_Clause()], list(vocabulary.phrases(text)), ""
    for place, phrase in enumerate(phrases):
        word, last = phrase.text, clauses[-1]
        if word in _NEGATIONS:
            clauses.append(_Clause(True, negation := word))
        elif word == ",":  # ends "no hat, red coat", but not "no hat, scarf or bag"
            listing = negation == "without" or _next_joint(phrases[place:]) in ("or", "nor")
            clauses.append(_Clause(last.negated and listing, word))
        elif word in _SEPARATORS:
            clauses.append(_Clause(last.negated and word != ";", word))
        elif word in _AFFIRMATIONS:
            # "Not wearing a hat" stays negative; "no hat but with boots" does not.
            pending = last.negated and not (last.parts or last.unknown) and last.joint != ","
            clauses.append(_Clause(pending and word != "but", word))
        else:
            last.phrases.append(phrase)
            if last.joint == "non":  # it negates one word
                clauses.append(_Clause(False, "and"))
    return [clause for clause in clauses if clause.parts or clause.unknown]


def _next_joint(phrases: list[Phrase]) -> str:
    joints = (_NEGATIONS | _AFFIRMATIONS | _SEPARATORS) - {","}
    return next((phrase.text for phrase in phrases if phrase.text in joints), "")


def _garments(parts: list[Term]) -> list[Term]:
    """A term for each garment of a clause, and one more for each further colour of it."""
    groups: list[list[Term]] = []
    for part in parts:
        named = [other for other in groups[-1] if other.names_a_garment] if groups else []
        if not groups or (named and not _same_garment(named[0], part)):
            groups.append([])
        groups[-1].append(part)
    if len(groups) > 1 and not any(part.names_a_garment for part in groups[-1]):
        groups[-2:] = [groups[-2] + groups[-1]]
    return [
        joined([color, *group])
        for group in groups
        for color in [part for part in group if part.colors] or [Term()]
    ]


def _attached(description: Term, subject: Term | None, later: list[_Clause]) -> Term:
    """`black and white dress` looks ahead for its garment, and `dress in black` looks back."""
    owner = subject
    for clause in later:
        if clause.joint not in _SEPARATORS:
            break
        if named := [part for part in clause.parts if part.names_a_garment]:
            ahead = not subject or (clause.parts[0].colors and description.colors)
            owner = named[0] if ahead else subject
            break
    if owner is None:
        return description
    types = tuple(tag for tag in owner.tags if tag.key == TYPE)
    return joined([description, Term(owner.garments, tags=types)])


def _either(first: Term, second: Term) -> Term:
    """One term for `red or blue coat`, or for `coat or jacket`."""
    if first.colors and second.colors and first.garments == second.garments:
        return replace(first & second, colors=first.colors + second.colors)
    if first.garments and second.garments and not (second.colors or second.tags):
        return replace(first, garments=first.garments + second.garments)
    raise OutfitError("'or' joins two colours or two garments. Search for each of the others.")


def _same_garment(named: Term, part: Term) -> bool:
    """As in `hoodie top`: a type, then a class that it belongs to."""
    return any(name in tag.classes for tag in named.tags for name in part.garments)
