"""Words and sentences become terms, and messages take each interface's names."""

import pytest

from retrieval import OutfitError
from retrieval.search.sentences import read_sentence
from retrieval.search.vocabulary import Vocabulary
from retrieval.search.wording import in_http_terms, in_python_terms
from retrieval.tags import TAGS
from retrieval.taxonomy import CLASSES, MERGED_INTO, NOT_WORN

EVERY_TAG = {key: [value for other, value in TAGS if other == key] for key, _ in TAGS}
TAGGED, UNTAGGED = Vocabulary(CLASSES, EVERY_TAG), Vocabulary(CLASSES, {})


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("Trousers", "pants"),
        ("JEANS", "jeans"),
        ("blazers", "blazer"),
        ("gray T shirt", "grey t-shirt"),
        ("navy blue dresses", "navy dress"),
        ("boot", "boots"),
        ("short", "shorts"),
        ("scarves", "scarf"),
        ("red sunglass", "red sunglasses"),
        ("flip-flops", "flip flops"),
        ("striped long-sleeved top", "striped long-sleeved top"),
        ("long sleeve polka dot blouse", "long-sleeved spotted blouse"),
        ("miniskirt", "mini skirt"),
        ("long dress", "maxi dress"),
        ("shirt dress", "shirt dress"),
        ("hoodie top", "hoodie"),
    ],
)
def test_everyday_words_are_understood_without_widening(text, meant):
    notes = []
    assert (TAGGED.term(text, notes).words, notes) == (meant, [])


def test_no_plural_is_taken_for_another_garment():
    for word, name in MERGED_INTO.items():
        if name not in NOT_WORN and not word.endswith("s"):
            plural = word + ("es" if word.endswith("ch") else "s")
            assert UNTAGGED.garment(plural) == UNTAGGED.garment(word) == name, word
    assert (UNTAGGED.garment("capes"), UNTAGGED.garment("caps")) == ("coat", "hat")


@pytest.mark.parametrize(
    ("vocabulary", "word", "wider"),
    [(UNTAGGED, "jeans", "pants"), (TAGGED, "clogs", "shoes"), (TAGGED, "mustard", "yellow")],
)
def test_a_word_that_widens_says_so(vocabulary, word, wider):
    notes = []
    assert vocabulary.term(word, notes).words == wider
    assert f"'{word}' is searched as any {wider}" in notes[0]
    assert ("--reembed" in notes[0]) == (vocabulary is UNTAGGED)


@pytest.mark.parametrize(
    ("vocabulary", "text", "message"),
    [
        (TAGGED, "red jaket", "'jaket'.*jacket"),
        (TAGGED, "red blue coat", "at most one colour"),
        (TAGGED, "coat hat", "one garment"),
        (TAGGED, "", "one garment"),
        (TAGGED, "striped floral top", "both striped and floral"),
        (TAGGED, "sleeveless boots", "'sleeveless' does not go with boots"),
        (UNTAGGED, "floral dress", "'floral'.*--model fast --reembed"),
        (Vocabulary(CLASSES, {"pattern": ["striped"]}), "floral", "do not give the tag 'floral'"),
    ],
)
def test_words_that_cannot_be_obeyed_are_refused(vocabulary, text, message):
    with pytest.raises(OutfitError, match=message):
        vocabulary.term(text)


def test_a_models_own_class_wins_over_a_tag_or_synonym():
    vocabulary = Vocabulary(["background", "jeans", "sari"], EVERY_TAG)
    assert vocabulary.term("jeans").garments == ("jeans",)
    assert vocabulary.term("red saris").words == "red sari"


@pytest.mark.parametrize(
    ("text", "wanted", "unwanted"),
    [
        ("red floral dress without a hat", ["red floral dress"], ["hat"]),
        ("A white shirt and blue jeans.", ["white shirt", "blue jeans"], []),
        ("white shirt blue jeans", ["white shirt", "blue jeans"], []),
        ("black and white dress", ["black dress", "white dress"], []),
        ("boots and a black and white dress", ["boots", "black dress", "white dress"], []),
        ("dress in red", ["dress", "red dress"], []),
        ("dress in red and boots", ["dress", "red dress", "boots"], []),
        ("a top with long sleeves", ["top", "long-sleeved top"], []),
        ("dress without sleeves", ["sleeveless dress"], []),
        ("skirt that is not black", ["skirt"], ["black skirt"]),
        ("coat, no hat or bag, with boots", ["coat", "boots"], ["hat", "bag"]),
        ("coat without a hat, scarf or bag", ["coat"], ["hat", "scarf", "bag"]),
        ("No hat. Black & white coat!", ["black coat", "white coat"], ["hat"]),
        ("no hat, red coat", ["red coat"], ["hat"]),
        ("someone not wearing glasses but a cap", ["cap"], ["glasses"]),
        ("non-floral dress", ["dress"], ["floral dress"]),
        ("this, but in denim", ["denim"], []),
        ("a skirt instead of the pants", ["skirt"], ["pants"]),
    ],
)
def test_sentences_are_read(text, wanted, unwanted):
    sentence = read_sentence(text, TAGGED)
    assert [term.words for term in sentence.wanted] == wanted
    assert [term.words for term in sentence.unwanted] == unwanted
    assert (sentence.unknown, sentence.refusal) == ([], "")


def test_or_joins_colours_or_garments_and_nothing_else():
    (coat,) = read_sentence("pink or white coat", TAGGED).wanted
    assert (coat.garments, coat.colors) == (("coat",), ("pink", "white"))
    assert read_sentence("coat or jacket", TAGGED).wanted[0].garments == ("coat", "jacket")
    assert "'or'" in read_sentence("pink coat or white boots", TAGGED).refusal


def test_siglip_is_not_shown_what_a_text_rules_out():
    sentence = read_sentence("bohemian dress without a hat and no dog", TAGGED)
    assert sentence.positive == "bohemian dress"
    assert (sentence.unknown, sentence.unknown_negated) == (["bohemian", "dog"], ["dog"])


def test_messages_take_each_interfaces_names():
    message = (
        "'--with' needs --with or --match look, not a--b. Run: outfit index --model fast --reembed"
    )
    assert in_python_terms(message) == (
        "'--with' needs wearing= or match=\"look\", not a--b. "
        'Run: Collection.add(model="fast", reembed=True)'
    )
    assert in_http_terms(message) == (
        "'--with' needs with= or match=look, not a--b. Run: outfit index --model fast --reembed"
    )
