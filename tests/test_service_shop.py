"""The service for a shop: products, facets, and the fields that must stay hidden."""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from retrieval import Collection, OutfitError
from retrieval.service.server import create_service
from retrieval.testing.servers import served
from tests.serving import visiting

# Every hidden name and value holds "zq".
TABLE = """\
photo,style_zq,title,size,price,stock,cost_zq,supplier_zq
red-coat.jpg,zq/1,<b>Coat</b>,S,100,0,41,zqmill
red-coat-hat.jpg,zq/1,<b>Coat</b>,M,110,3,41,zqmill
blue-coat.jpg,zq2,Parka,M,{parka},1,52,zqloom
green-dress.jpg,zq3,Dress,M,60,2,17,zqloom
top-pants.jpg,zq4,Top,S,20,9,5,zqmill
"""
SHOWN = ["title", "size", "price"]


@pytest.fixture(scope="module")
def index(wardrobe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "table.csv").write_text(TABLE.format(parka=150))
    Collection.build(wardrobe, folder / "index", metadata=folder / "table.csv", product="style_zq")
    return folder / "index"


def client_of(index, fields):
    return TestClient(create_service(index, fields=fields), base_url="http://localhost")


@pytest.fixture
def upload(wardrobe):
    return {"photo": ("me.jpg", (wardrobe / "red-coat.jpg").read_bytes())}


@pytest.mark.parametrize("fields", [[], SHOWN])
def test_no_answer_reveals_a_field_that_was_not_named(fields, index, upload):
    client = client_of(index, fields)
    hit = client.post("/search", files=upload).json()[0]
    assert list(hit["metadata"]) == fields
    product = f"/products/{hit['product']}"
    pages = [f"/photos/{hit['id']}", f"/photos/{hit['id']}/similar", product, f"{product}/similar"]
    answers = [client.get(page) for page in [*pages, "/search", "/facets", "/openapi.json"]]
    answers += [client.post(route, files=upload) for route in ("/search", "/shop")]
    assert {answer.status_code for answer in answers} == {200}
    near_misses = (
        "where=cost<9 where=supplier=x where=title=mill group_by=style text=loom with=mill"
    )
    answers += [client.get(f"/search?{query}") for query in near_misses.split()]
    answers += [client.get("/facets?facet=supplier"), client.get("/metrics")]
    assert not [answer.url for answer in answers if "zq" in f"{answer.text}{answer.headers}"]
    assert "zq" not in client.get("/products/zq2").json()["id"]  # a site knows its own ids


@pytest.mark.parametrize(
    "query", ["/search?where={}<50", "/search?group_by={}", "/facets?facet={}"]
)
def test_a_hidden_field_is_refused_like_one_that_does_not_exist(query, index):
    client = client_of(index, SHOWN)
    hidden, absent = (client.get(query.format(name)) for name in ("cost_zq", "cost_xy"))
    assert hidden.status_code == absent.status_code == 400
    assert hidden.text.replace("zq", "xy") == absent.text


def test_a_misspelt_field_stops_the_start(index):
    with pytest.raises(OutfitError, match="prise"):
        create_service(index, fields=["prise"])


def test_a_product_has_its_variants_and_is_not_like_itself(index):
    client = client_of(index, [*SHOWN, "style_zq"])
    product = client.get("/products/zq/1").json()
    assert product["fields"]["title"] == "<b>Coat</b>"
    assert [(v["size"], v["price"]) for v in product["variants"]] == [("S", 100), ("M", 110)]
    assert {photo["name"] for photo in product["photos"]} == {"red-coat.jpg", "red-coat-hat.jpg"}
    similar = client.get("/products/zq%2F1/similar?where=size=M").json()
    assert [hit["product"] for hit in similar] == ["zq2"]


def test_shop_equals_the_librarys(index, upload, wardrobe):
    options = {"k": 2, "where": "price>30"}
    wanted = Collection.open(index).shop(wardrobe / "red-coat.jpg", **options)
    found = client_of(index, SHOWN).post("/shop", data=options, files=upload).json()
    assert [(entry["garment"], [hit["id"] for hit in entry["hits"]]) for entry in found] == [
        (result.garment, [hit.id for hit in result.hits]) for result in wanted
    ]
    assert (found[0]["photo"], found[0]["hits"][0]["metadata"]["title"]) == (
        "me.jpg",
        "<b>Coat</b>",
    )
    assert 0.5 < found[0]["hits"][0]["likeness"] <= 1


def test_facets_count_products_and_follow_the_table_without_a_restart(index, tmp_path):
    index = shutil.copytree(index, tmp_path / "index")
    client, query = client_of(index, SHOWN), "/facets?facet=title&where=price>=100"
    assert client.get(query).json() == {
        "count": 2,
        "facets": {"title": {"<b>Coat</b>": 1, "Parka": 1}},
    }
    (tmp_path / "table.csv").write_text(TABLE.format(parka=75))
    assert (
        not Collection.open(index).add(metadata=tmp_path / "table.csv", product="style_zq").embedded
    )
    assert client.get(query).json() == {"count": 1, "facets": {"title": {"<b>Coat</b>": 1}}}


def test_the_example_site_and_the_docs_page_in_a_browser(index, wardrobe, browser, monkeypatch):
    monkeypatch.setenv("OUTFIT_TOKEN", "sesame")
    example = ["--app-dir", Path(__file__).parents[1] / "examples" / "site", "server:site"]
    photos = [wardrobe / "red-coat.jpg", wardrobe / "green-dress.jpg"]
    with ExitStack() as lasting:
        with served("serve", "--index", index, "--fields", "title,price") as service:
            monkeypatch.setenv("OUTFIT_SERVICE", service)
            site = lasting.enter_context(served(*example, module="uvicorn"))
            shop = lasting.enter_context(visiting(browser, site))
            shop.locator("input").set_input_files(photos[0])
            card = shop.get_by_role("button", name="<b>Coat</b>").first
            expect(card.locator("img")).to_have_js_property("naturalHeight", 420)
            card.click()
            expect(shop.get_by_role("heading", name="More like this")).to_be_visible()

            docs = lasting.enter_context(visiting(browser, f"{service}/docs"))
            docs.locator("#token").fill("sesame")
            route = docs.locator("details", has_text="POST /search")
            route.locator("summary").click()
            route.locator("[type=file]").set_input_files(photos)
            route.get_by_role("button", name="Send").click()
            expect(route.locator("pre")).to_have_text(re.compile(r"^200.*green-dress", re.S))
        route.get_by_role("button", name="Send").click()
        expect(route.locator("pre")).to_contain_text("Is the server still running?")
