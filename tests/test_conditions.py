from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retrieval import OutfitError
from retrieval.catalogue.conditions import evaluate, read_conditions
from retrieval.catalogue.field import Field
from retrieval.catalogue.grammar import written

TABLE = {
    "gender": ["Men", "Boys", "Women", None],
    "type": ["Shirts", "Tshirts", "Tops & Tees", "Shirts"],
    "color": ["Black", "White", "Black and White", "Red or Dead"],
    "price": [79.9, 1200.0, 15.0, None],
    "code": ["007", "120", "OR", "a=1&b=2"],
    "name": ["Levi's 501 (slim)", "Shirt | Blue", '"Ava" wrap', "smile :)"],
    "added": [date(2024, 3, 25), date(2024, 1, 2), None, None],
    "seen": ["2024-03-25 10:00", "2024-03-26T09:00:00Z", None, None],
    "Weight (lbs)": [1, 2, 3, 4],
    "Length (in)": [1, 2, 3, 4],
    "In stock?": [True, False, True, None],
    "Visibility in catalog": ["visible", "hidden", "visible", "visible"],
    "Care and washing": ["hand", "machine", None, None],
    "not for sale": ["yes", "no", "no", "no"],
}


def passing(*texts, table=TABLE):
    fields = {name: Field(name, pa.array(cells)) for name, cells in table.items()}
    passed = evaluate(
        read_conditions(texts, fields),
        lambda c: fields[c.field].test(c.sign, [value.text for value in c.values]),
    )
    return "".join(str(row) for row in passed[:-1].nonzero()[0])


CASES = {
    "price<80": "02",
    "PRICE >= 79,95": "1",
    "price<$80": "02",
    "code=007": "0",
    "code=7": "",
    "gender='MEN'": "0",
    "gender==men": "0",
    "gender=": "3",
    'gender=""': "3",
    "gender!=": "012",
    "added>2024-02-01": "0",
    "seen<=2024-03-25": "0",
    "name=__import__('os').getpid()": "",
    "gender!=Men and gender!=Boys": "2",
    "gender=Men OR gender=Boys": "01",
    "gender=Men || gender=Boys && price<80": "0",
    "gender=Men|gender=Boys": "01",
    "gender= and type=Shirts": "3",
    "(gender=)or(price>100)": "13",
    "type=Shirts|Tshirts": "013",
    "type != Shirts | Tshirts": "2",
    "type in (Shirts, 'Tops & Tees')": "023",
    "price<80 and type NOT IN [Shirts]": "2",
    "price=15|1200": "12",
    "color~red|white": "123",
    "not gender=Men": "123",
    "not (gender=Men or price>100)": "23",
    "not gender=Men and not price>100": "23",
    "gender=Women or gender=Boys and price<80": "2",
    "(gender=Women or gender=Boys) and price>80": "1",
    "color=Black and White": "2",
    "color=Black and White and price<80": "2",
    "price<80 and color=Black and White": "2",
    'color="Black and White" or color=Black': "02",
    "color=Green and Gold": "",
    "color=Red or Dead": "3",
    "type=Tops & Tees or code=OR": "2",
    "code=OR or code=120": "12",
    "code=a=1&b=2": "3",
    "name=Levi's 501 (slim)": "0",
    "name='Levi's 501 (slim)'": "0",
    "(name=Levi's 501 (slim)) or price>100": "01",
    "name~(slim": "0",
    "name=smile :)": "3",
    "name=Shirt | Blue": "1",
    "name=Shirt | Blue and price>1": "1",
    'name="Ava" wrap': "2",
    'name="""Ava"" wrap" and price<80': "2",
    "color=“Black”": "0",
    "Weight (lbs)<3 and Length (in)>1": "1",
    "In stock?=yes and Visibility in catalog=visible": "02",
    "Length (in) in (1, 4)": "03",
    "Care and washing=hand": "0",
    "price>1 and 'Care and washing'=hand": "0",
    "not for sale=yes": "0",
}


@pytest.mark.parametrize("text", CASES)
def test_a_condition_finds_what_it_says(text):
    assert passing(text) == CASES[text]


REFUSED = {
    "prise<80": "price",
    "color=Black and unit prise<80": "no field 'unit prise'",
    "price": "such as",
    "": "such as",
    "price<cheap": "number",
    "price<<3": "not a condition",
    "price<1|2": "one value",
    "color<3": "is text",
    "(price<80": "ends too early",
    "price<80)": r"wrong at '\)'",
    "color='Black": "not a condition",
    "color=Black or White": "quotes",
    "color!=Black, White": "quotes",
    "color!=(Black|White)": "quotes",
    "color=[Black, White]": "quotes",
    "gender=Men and": "quotes",
    "gender!=not Men": "quotes",
    "gender!=Men, price<80": "quotes",
    "gender!=Men price<80": "quotes",
    "gender!=Men&price<80": "quotes",
    "gender!=Men and price": "quotes",
    "not " * 30 + "price<80": "deep",
    "not " * 900 + "price<80": "deep",
    " or ".join(["price<80"] * 101): "100 comparisons",
    "name=" + "x" * 4000: "characters",
}


@pytest.mark.parametrize("text", REFUSED, ids=lambda text: text[:40])
def test_what_cannot_be_obeyed_is_refused_with_a_hint(text):
    with pytest.raises(OutfitError, match=REFUSED[text]):
        passing(text)


def test_where_both_readings_fit_the_message_says_so():
    table = {"color": ["Black", "Black|White", "Red and size=M"], "size": ["M", "M", "S"]}
    for text in ("color=Black|White", "size=M and color=Black|White", "color=Red and size=M"):
        with pytest.raises(OutfitError, match="both fit"):
            passing(text, table=table)
    assert passing('color="Black|White"', table=table) == "1"
    assert passing("color='Black'|'White'", table=table) == "0"
    assert passing("(color=Red) and (size=M)", table=table) == ""


def combined(parts):
    def joined(word, operation):
        return st.tuples(parts, parts).map(
            lambda p: (f"({p[0][0]}) {word} ({p[1][0]})", operation(p[0][1], p[1][1]))
        )

    negated = parts.map(lambda p: (f"not ({p[0]})", set("0123") - p[1]))
    return joined("and", set.intersection) | joined("or", set.union) | negated


LEAVES = ["price<80", "gender=", "type=Shirts|Tshirts", "color=Black and White", "code=007"]


@settings(max_examples=60)
@given(st.recursive(st.sampled_from([(t, set(CASES[t])) for t in LEAVES]), combined, max_leaves=8))
def test_and_or_and_not_follow_the_rules_of_sets(case):
    assert set(passing(case[0])) == case[1]


SYNTAX = st.lists(
    st.sampled_from([*"()|'\"=<~,![]&\\ é", " and ", " or ", "not ", " in ", "color"])
)


@settings(max_examples=150)
@given(SYNTAX.map("".join).map(str.strip).filter(bool))
def test_any_value_stays_reachable(value):
    table = {"color": [value, "other"]}
    quoted = value.replace('"', '""')
    assert passing(written("color", value), table=table) == "0"
    assert passing(f'color="{quoted}" or color=x', table=table) == "0"


@settings(max_examples=150)
@given(SYNTAX.map("".join), st.text(max_size=5))
def test_any_text_is_answered_or_refused(syntax, text):
    try:
        assert set(passing(f"color{syntax}{text}")) <= set("0123")
    except OutfitError as refusal:
        assert str(refusal).endswith(".")
