"""The app's pages and routes, without a browser."""

import html
import io
import os
import re
import threading
import time

import pytest
from PIL import Image
from starlette.applications import Starlette
from starlette.testclient import TestClient

from retrieval import Collection
from retrieval.ingest.embedder import Embedder
from retrieval.ui import uploads
from retrieval.ui.address import Address
from retrieval.ui.guard import GUARD
from retrieval.ui.site import Site
from tests.browsing import ids, stock
from tests.fake_parser import FakeParser, Stage, person
from tests.serving import until


class Visitor:
    def __init__(self, index):
        self.site = Site(index)
        app = Starlette(routes=self.site.routes, middleware=GUARD)
        self.client = TestClient(app, "http://127.0.0.1")

    def read(self, address):
        self.page = self.site.html(Address.parse(address))
        return self

    def find(self, pattern):
        return list(map(html.unescape, re.findall(pattern, self.page, re.S)))

    @property
    def hits(self):
        return self.find(r'aria-label="Search from ([^"]*)"')

    @property
    def notices(self):
        return self.find(r'<p class="notice" role="alert">([^<]*)')

    def way_on(self):
        return self.read(self.find(r'<p class="notice" role="alert">[^<]*<a href="([^"]*)"')[0])

    def index(self, action="update", **form):
        """The lines that the job ends with."""
        assert self.client.post(f"/api/index/{action}", data=form).is_success
        until(lambda: not self.site.workspace.job.running)
        return " ".join(self.site.workspace.job.outcome)


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setattr("retrieval.ui.workspace.is_loopback", lambda _: True)
    monkeypatch.setattr("retrieval.ui.background._PATIENCE_SECONDS", 60)


@pytest.fixture(scope="module")
def shop(fake_parser, tmp_path_factory):
    return stock(Stage(tmp_path_factory.mktemp("shop")))


@pytest.fixture
def visitor(shop):
    return Visitor(shop.folder)


@pytest.mark.parametrize(
    ("address", "notice"),
    [
        ("?photo=0123456789abcdef&garment=coat", "not in the collection"),
        ("?photo=upload-0123456789abcdef", "7 days"),
        ("?photo=../../etc/passwd", "not in the collection"),
        ("?board=gone", "no board"),
        ("?page=99", "no page 99"),
        ("?page=999999", "no page 999999"),
        ("?page=x", "page=x"),
        ("?where=size%3DM", "no field 'size'"),
        ("?colour=red", "not a search option"),
        ("?self=1", "not a search option"),
        ("?add=skirt", "Give a photo"),
        ("?match=exact", "match=exact"),
        ("?photo={anna}&color_weight=2", "from 0 to 1"),
        ("?photo={anna}&person=3", "no person 3"),
        ("?photo={anna}&box=1,2", "four numbers"),
        ("?photo={anna}&garment=coat&garment=pants", "twice"),
        ("?photo={anna}&match=shop&text=boho", "no part in shop"),
        ("compare?photo={anna}&garment=coat", "no part in it"),
        ("collection?tab=photos&page=9", "no page 9"),
    ],
)
def test_an_address_that_cannot_be_obeyed_says_why_and_leads_on(visitor, shop, address, notice):
    assert notice in visitor.read("/" + address.format(**ids(shop))).notices[0]
    assert visitor.way_on().hits and not visitor.notices


def test_every_photo_can_be_browsed_and_searched_from(visitor, shop):
    shown = visitor.read("/").hits + visitor.read("/?page=2").hits
    assert len(set(shown)) == len(shop) and "cat.png" in shown
    assert visitor.read(f"/?photo={ids(shop)['cat']}").hits[0] == "cat.png"


def test_a_chosen_garment_is_not_offered_outfit_edits_and_drops_them(visitor, shop):
    assert "This look, but with" in visitor.read(f"/?photo={ids(shop)['anna']}&add=boots").page
    visitor.read(visitor.find(r'data-garment="coat" href="([^"]*)"')[0])
    assert visitor.hits[:2] == ["anna.png", "Wool coat"]
    assert "This look, but with" not in visitor.page and "but with boots" not in visitor.page


def test_a_fields_count_leads_to_as_many_hits(visitor):
    (address,) = visitor.read("/").find(r'href="([^"]*)" data-stay><span>Aalto</span> <small>2<')
    assert sorted(visitor.read(address).hits) == ["=Jeans", "Wool coat"]


def test_a_moved_photo_is_searched_by_its_stored_rows(staged):
    looks = staged.index(anna=person("red coat"), bea=person("blue coat"))
    anna = looks.get(ids(looks)["anna"])
    anna.path.unlink()
    visitor = Visitor(looks.folder).read(f"/?photo={anna.id}")
    assert "has moved" in visitor.notices[0] and visitor.hits == ["anna.png", "bea.png"]
    assert "has moved" in visitor.client.get(f"/api/photo/{anna.id}").text


def test_uploads_have_limits_and_are_kept_for_their_time(visitor, staged):
    def send(content):
        return visitor.client.post("/api/upload?name=me.png", content=content)

    vast = io.BytesIO()
    Image.new("1", (9000, 9000)).save(vast, "PNG")
    assert "me.png: it has more than 64 megapixels" in send(vast.getvalue()).text
    assert "me.png: it is over 50 MB" in send(bytes(uploads.MOST_BYTES + 1)).text
    key = send(staged.photo("me", person("green dress")).read_bytes()).text
    assert Visitor(visitor.site.workspace.index).read(f"/?photo={key}").hits[0] == "couple.png"
    kept, _ = uploads.find(key)
    os.utime(kept, (0, time.time() - 8 * 86_400))
    assert "Upload it again" in visitor.read(f"/?photo={key}").notices[0]
    uploads.forget_old()
    assert not kept.exists()


def test_other_sites_and_other_computers_change_nothing(visitor, shop, monkeypatch):
    foreign = {"origin": "https://elsewhere.example"}
    assert visitor.client.post("/api/board", data={"name": "x"}, headers=foreign).status_code == 403
    assert not list(shop.boards)
    monkeypatch.setattr("retrieval.ui.workspace.is_loopback", lambda _: False)
    assert "other computers" in visitor.client.post("/api/index/update").text
    assert ">Update" not in visitor.read("/collection?tab=sources").page


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{}/photos/summmer", "does not exist"),
        ("~Pictures", "~Pictures"),
        ("{}/empty", "no photos"),
    ],
)
def test_indexing_a_wrong_folder_gives_the_cause(staged, source, cause):
    visitor = Visitor(staged.index(anna=person("red coat")).folder)
    (staged.folder / "empty").mkdir()
    outcome = visitor.index(source=source.format(staged.folder))
    assert cause in outcome and "Done" not in outcome and "It failed" not in outcome


def test_a_folder_whose_name_is_not_utf8_can_be_opened_and_removed(staged):
    looks = staged.index(anna=person("red coat"))
    looks.add(staged.photo("bea", person("blue coat"), os.fsdecode(b"caf\xe9")).parent)
    visitor = Visitor(looks.folder).read("/collection?tab=sources")
    source = visitor.find(r'name="source" value="([^"]*)"')[-1]
    assert visitor.read(visitor.find(r'href="([^"]*by=source[^"]*)"')[-1]).hits == ["bea.png"]
    assert "1 removed" in visitor.index("remove", source=source)


def test_damage_is_named_and_update_repairs_it(staged):
    looks = staged.index(anna=person("red coat"))
    (damaged,) = looks.folder.glob("garments-*.parquet")
    damaged.write_bytes(damaged.read_bytes()[:-9])
    visitor = Visitor(looks.folder)
    for address in ("/", "/collection", "/collection?tab=sources"):
        assert damaged.name in visitor.read(address).notices[0]
    assert "Done" in visitor.index()
    assert visitor.read("/").hits == ["anna.png"]


def test_a_model_that_is_slow_to_load_does_not_hang_the_page(visitor, staged, monkeypatch):
    photo = staged.photo("me", person("green dress")).read_bytes()
    address = f"/?photo={visitor.client.post('/api/upload', content=photo).text}"
    loaded = threading.Event()
    monkeypatch.setattr(FakeParser, "load", lambda self: loaded.wait(60) and self)
    monkeypatch.setattr("retrieval.ui.background._PATIENCE_SECONDS", 0.05)
    assert "may download" in visitor.read(address).page and "data-refresh" in visitor.page
    loaded.set()
    assert until(lambda: visitor.read(address).hits)[0] == "couple.png"


def test_stopping_keeps_what_was_indexed_and_update_goes_on(staged, monkeypatch):
    looks = staged.index(anna=person("red coat"))
    for number in range(8):
        staged.photo(f"new-{number}", person("blue coat"), "photos")
    visitor, halfway, stopped = Visitor(looks.folder), threading.Event(), threading.Event()
    stream = Embedder.stream

    def pausing(*arguments):
        for number, record in enumerate(stream(*arguments)):
            if number == 3:
                halfway.set()
                stopped.wait(60)
            yield record

    monkeypatch.setattr(Embedder, "stream", pausing)
    visitor.client.post("/api/index/update")
    assert halfway.wait(60)
    assert "Embedding: 3/8" in visitor.read("/collection").page
    assert "Still at work" in visitor.client.post("/api/index/update").text
    visitor.client.post("/api/index/stop")
    stopped.set()
    until(lambda: "Stopped." in visitor.read("/collection?tab=sources").page)
    assert len(Collection.open(looks.folder)) == 5
    assert "4 embedded" in visitor.index()
