"""Free text, with the vocabulary alone and with a stand-in for SigLIP."""

import pytest

from retrieval import OutfitError, SearchWarning
from retrieval.models import text as text_encoder
from tests.fake_parser import person, vector_of

PHOTOS = {
    "floral": person("red floral dress", text="bohemian dress"),
    "floral_hat": person("red floral dress", "beige hat", text="bohemian dress"),
    "plain": person("red dress", text="office dress"),
    "denim_dress": person("blue denim dress"),
    "denim_jacket": person("red dress", "blue denim jacket"),
    "couple": [person("grey top"), person("black coat", text="gothic")],
}


def names(hits):
    return [hit.path.stem for hit in hits]


@pytest.fixture
def best(staged, monkeypatch):
    def embed(texts):
        (text,) = texts
        return (-vector_of("gothic", 768) if text == "spaceship" else vector_of(text, 768))[None]

    monkeypatch.setattr(text_encoder, "embed_texts", embed)
    return staged.index(model="fake-best", **PHOTOS)


def test_without_siglip_the_vocabulary_answers(staged):
    looks = staged.index(**PHOTOS)
    assert names(looks.search(text="red floral dress without a hat")) == ["floral"]
    assert names(looks.search(staged.photo("me", PHOTOS["plain"]), text="this, but in denim")) == [
        "denim_dress"
    ]
    hits = looks.search(text="green plaid coat")
    assert (hits, hits.notes[0][:30]) == ([], "Nothing in the collection fits")
    with pytest.raises(OutfitError, match=r"'cosy', 'autumn'") as refusal:
        looks.search(text="a cosy autumn coat")
    assert refusal.value.message.endswith("outfit index --also siglip")


def test_best_matches_text_against_people_and_obeys_negation(best):
    first = best.search(text="gothic")[0]
    assert (first.path.stem, first.person) == ("couple", 2)
    assert set(names(best.search(text="bohemian dress", k=2))) == {"floral", "floral_hat"}
    hits = best.search(text="bohemian dress without a hat")
    assert (names(hits)[0], hits.notes) == ("floral", [])
    assert "floral_hat" not in names(hits)
    with pytest.warns(SearchWarning, match="'dog' cannot be ruled out"):
        assert names(best.search(text="gothic, no dog"))[0] == "couple"


def test_text_that_nothing_fits_says_so(best):
    hits = best.search(text="spaceship", wearing="coat")
    assert "Nothing in the collection fits 'spaceship'" in hits.notes[0]


def test_best_combines_text_with_a_photo(best, staged):
    me = staged.photo("me", PHOTOS["plain"])
    assert names(best.search(me, text="but in denim")) == ["denim_dress"]
    assert names(best.search(me, text="gothic", k=2)) == ["couple", "plain"]
    with pytest.raises(OutfitError, match=r"'gothic'.*leave out"):
        best.search(me, text="gothic", match="look")


def test_one_box_of_words_is_read_as_filters_a_condition_or_text(best):
    assert best.interpret("red coat, no hat") == {"wearing": ["red coat"], "without": ["hat"]}
    assert best.interpret("price<80 and size=M") == {"where": ["price<80 and size=M"]}
    for text in ("gothic", "coat or jacket", "mustard coat"):
        assert best.interpret(text) == {"text": text}
