"""The app in Chromium. Two servers serve most tests: one on the fake parser, one on real masks."""

import io
import os
import re
import shutil
import threading
import zipfile
from contextlib import ExitStack
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from retrieval import Collection, IndexedPhoto
from retrieval.datasets.lookbook import draw_figure
from retrieval.models.spaces import HubSpace, unit
from retrieval.ui import widgets
from tests.browsing import (
    MARKUP,
    PHONE,
    RELEASED,
    asked,
    downloaded,
    ids,
    link,
    names,
    point_at,
    settled,
    stock,
    type_words,
    upload,
)
from tests.conftest import WARDROBE
from tests.fake_parser import Stage, nothing, person
from tests.serving import served, visiting

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def shop(fake_parser, tmp_path_factory):
    return stock(Stage(tmp_path_factory.mktemp("shop")))


@pytest.fixture(scope="module")
def site(browser, shop):
    with served("app", "--index", shop.folder, module="tests.browsing", cwd=ROOT) as address:
        yield address


@pytest.fixture(scope="module")
def hub():
    """A model hub on loopback that hangs until it is released, and then refuses."""
    released = threading.Event()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            released.wait(120)
            self.send_error(403)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", released
        released.set()
        server.shutdown()


@pytest.fixture(scope="module")
def drawn_site(browser, wardrobe, hub, tmp_path_factory):
    """The wardrobe, with a vgg-fc7 space whose network the server has yet to download."""
    folder, random = tmp_path_factory.mktemp("drawn"), np.random.default_rng(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(HubSpace, "load", lambda self: self)
        patch.setattr(HubSpace, "embed", lambda _, some: unit(random.random((len(some), 4096))))
        Collection.build(wardrobe, folder / "index", model=RELEASED, also="vgg-fc7")
        for name in [name for name in os.environ if name.startswith(("HF_", "OUTFIT_VGG"))]:
            patch.delenv(name)
        patch.setenv("HF_ENDPOINT", hub[0])
        patch.setenv("HF_HUB_ETAG_TIMEOUT", "120")
        patch.setenv("HF_HOME", str(folder / "hub"))
        patch.setenv("OUTFIT_CACHE", str(folder / "cache"))
        with served("app", cwd=folder) as address:
            patch.undo()
            yield address


def test_back_forward_reload_and_a_link_restore_searches_also_from_uploads(browser, site, tmp_path):
    stage = Stage(tmp_path)
    me = stage.photo("me", person("green dress", "black shoes"))
    with visiting(browser, site) as page:
        upload(page, me)
        expect(names(page).first).to_have_text("couple.png")
        link(page, "Search from anna.png").click()
        expect(names(page).first).to_have_text("anna.png")
        link(page, "Boards").click()
        expect(page.get_by_role("heading", name="Boards")).to_be_visible()
        for step, first in (
            (page.go_back, "anna"),
            (page.go_back, "couple"),
            (page.go_forward, "anna"),
        ):
            step()
            expect(names(page).first).to_have_text(f"{first}.png")

        (tmp_path / "notes.jpg").write_text("words")
        others = stage.photo("you", person("red dress")), stage.photo("sky", nothing())
        upload(page, me, tmp_path / "notes.jpg", *others)
        expect(page.locator(".messages")).to_contain_text("notes.jpg: it is not a JPEG")
        expect(page.locator(".notice")).to_contain_text("sky.png, so it is left out")
        shown = names(page).all_inner_texts()
        assert shown[0] == "couple.png"
        page.reload()
        expect(page.locator(".mood img")).to_have_count(3)
        expect(names(page)).to_have_text(shown)


def test_words_become_chips_with_counts_and_a_pasted_photo_is_shopped(browser, site, shop):
    paste = """(bytes) => {
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([Uint8Array.from(bytes)], "image.png"));
      document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    }"""
    with visiting(browser, site) as page:
        link(page, "Next").click()
        expect(names(page)).to_have_count(6)
        page.keyboard.press("/")
        page.keyboard.type("red\n")
        expect(names(page)).to_have_count(3)
        assert asked(page) == {"wearing": ["red"]}
        link(page, "pants 1").click()
        expect(names(page)).to_have_text(["anna.png"])
        link(page, "Clear all").click()
        type_words(settled(page), "a zorbish coat without boots")
        expect(page.locator(".messages")).to_contain_text("'zorbish' is not a known")
        expect(page.get_by_label("Words")).to_have_value("a zorbish coat without boots")
        type_words(settled(page), "price<100")
        expect(names(page)).to_have_count(2)
        expect(names(page).filter(has_text="onerror")).to_have_text(MARKUP)
        table = downloaded(page, link(page, "Download CSV")).path().read_text()
        assert "'=Jeans" in table and "Wool" not in table

        link(page, "Remove price<100").click()
        link(settled(page), "Shop the pieces").click()
        settled(page).evaluate(paste, list(shop.get(ids(shop)["anna"]).path.read_bytes()))
        expect(page.locator(".shelf h2")).to_have_text(["Red coatstriped", "Blue pants"])
        coat = page.locator(".shelf").first.locator(".hit", has_text="Wool coat")
        expect(coat).to_contain_text(re.compile(r"90% match.*120", re.S))
        assert not page.locator("img[src=x]").count()


def test_the_keyboard_chooses_people_and_keeps_its_place(browser, site, shop):
    with visiting(browser, f"{site}/?photo={ids(shop)['couple']}") as page:
        expect(page.locator(".query .person")).to_have_count(2)
        page.keyboard.press("2")
        expect(page.locator(".piece")).to_have_text(["red coat", "black boots"])
        matched = page.locator(".hit").first.locator(".matched")
        expect(matched).to_have_attribute("style", "inset: 0.0% 0.0% 0.0% 50.0%")
        link(page, "Person 1").press("Enter")
        dress = link(page, "green dress")
        dress.press("Enter")
        expect(link(page, "Remove only the dress")).to_be_visible()
        expect(dress).to_be_focused()
        details = link(page, "Details of couple.png")
        details.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("couple.png")
        page.keyboard.press("Escape")
        expect(page.locator("#details")).to_have_count(0)
        expect(details).to_be_focused()

        link(page, "Remove only the dress").press("Enter")
        settled(page).get_by_role("button", name="Filters").press("Enter")
        page.get_by_label("From any colours").press("End")
        expect(page).to_have_url(re.compile("color_weight=1"))
        settled(page).keyboard.press("Escape")
        link(page, "Search from anna.png").press("Enter")
        expect(page.locator(".query .name")).to_have_text("anna.png")
        expect(link(page, "Remove colour weight 1")).to_be_visible()


def test_a_board_is_filled_ordered_and_annotated_from_two_tabs(browser, site, shop):
    with visiting(browser, f"{site}/?wearing=coat") as page:
        page.get_by_role("button", name="Save Wool coat").click()
        page.get_by_label("New board").fill(MARKUP)
        page.keyboard.press("Enter")
        expect(page.locator(".messages")).to_contain_text(f"Saved to {MARKUP}")
        page.get_by_role("button", name="Save anna.png").click()
        page.get_by_role("button", name="1 item").click()
        expect(page.locator("#save")).to_be_hidden()
        link(page, "Boards").click()
        link(page, re.compile("2 items")).click()
        expect(names(page)).to_have_text(["Wool coat", "anna.png"])

        shop.boards.save(MARKUP, IndexedPhoto(ids(shop)["jeans"]))  # as another tab would
        page.get_by_label("Note on anna.png").fill("For the shoot")
        page.get_by_role("button", name="Move earlier").nth(1).click()
        expect(names(page)).to_have_text(["anna.png", "Wool coat", "=Jeans"])
        page.locator(".item .photo").last.drag_to(page.locator(".item .photo").first)
        expect(names(page)).to_have_text(["=Jeans", "anna.png", "Wool coat"])
        assert [item.note for item in shop.boards[MARKUP].items] == ["", "For the shoot", ""]
        with zipfile.ZipFile(downloaded(page, link(page, "Download as a zip")).path()) as archive:
            assert len(archive.namelist()) == 4
        link(page, "Search from this board").click()
        expect(page.locator(".mood img")).to_have_count(3)
        expect(names(page).first).to_have_text("anna.png")


def test_counts_lead_to_photos_and_the_map_zooms_on_a_phone(browser, site):
    with visiting(browser, f"{site}/collection", **PHONE) as page:
        link(page, "coat + pants 1").tap()
        expect(names(page)).to_have_text(["anna.png"])
        link(page, re.compile("With no garment")).tap()
        expect(names(page)).to_have_text(["cat.png"])
        link(page, "Map of looks").tap()
        tiles = page.locator(".map a")
        expect(tiles.first).to_be_visible()
        from_afar = set(tiles.evaluate_all("links => links.map((link) => link.href)"))
        for _ in range(2):
            page.get_by_role("button", name="Zoom in").tap()
        assert set(tiles.evaluate_all("links => links.map((link) => link.href)")) - from_afar
        page.touchscreen.tap(*point_at(page.locator(".map"), 0.45, 0.45))
        expect(page.locator(".hit .photo, .results .notice").first).to_be_in_viewport()
        assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth <= 390")


def test_a_finger_drags_a_tall_box_and_a_tap_chooses_a_garment(browser, drawn_site, tmp_path):
    pair = Image.new("RGB", (640, 480))
    pair.paste(draw_figure(60, WARDROBE["red-coat"]).image, (0, 0))
    pair.paste(draw_figure(61, WARDROBE["green-dress"]).image, (320, 0))
    pair.save(tmp_path / "pair.png")
    with visiting(browser, drawn_site, **PHONE) as page:
        upload(page, tmp_path / "pair.png")
        stage, finger = page.locator(".stage"), page.context.new_cdp_session(page)
        expect(stage.locator("img")).to_have_js_property("naturalWidth", 640)
        for kind, *place in (("Start", 0.53, 0.02), ("Move", 0.55, 0.5), ("Move", 0.98, 0.98)):
            points = [dict(zip("xy", point_at(stage, *place), strict=True))]
            finger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        expect(link(page, "Remove the box")).to_be_visible()
        expect(page.locator(".piece").first).to_have_text("green dress")
        expect(page.locator(".hit .photo").first).to_be_in_viewport()
        page.touchscreen.tap(*point_at(stage, 0.75, 0.45))
        expect(link(page, "Remove only the dress")).to_be_visible()
        expect(names(page).first).to_contain_text("green-dress")

        page.get_by_label("Mask").check()
        with page.expect_response(re.compile("api/mask.*crf=1"), timeout=90_000) as traced:
            link(page, "Trace the edges").tap()  # numba may compile
        assert traced.value.json()["width"] == 600
        download = downloaded(page, link(page, "Download the dress as a cut-out"))
        cutout = Image.open(io.BytesIO(download.path().read_bytes()))
        assert (download.suggested_filename, cutout.size) == ("pair-dress.png", pair.size)
        assert cutout.getbbox()[0] > 320


def test_a_hub_that_hangs_and_then_refuses_holds_up_only_its_column(
    browser, drawn_site, hub, wardrobe
):
    with visiting(browser, f"{drawn_site}/compare") as page:
        upload(page, wardrobe / "red-coat.jpg")
        outfit, vgg = (page.get_by_role("region", name=name) for name in ("outfit", "vgg-fc7"))
        expect(names(outfit).first).to_have_text("red-coat.jpg")
        expect(names(outfit).nth(5)).to_be_in_viewport()
        expect(vgg).to_contain_text("may be downloading")
        assert not page.locator("a.piece").count()
        hub[1].set()
        expect(vgg.get_by_role("alert")).to_contain_text("Could not download")
        expect(vgg.get_by_role("alert")).to_be_in_viewport()
        expect(names(outfit)).to_have_count(len(WARDROBE))


def test_plain_streamlit_indexes_in_the_background_through_a_reload(browser, wardrobe, tmp_path):
    photos = shutil.copytree(wardrobe, tmp_path / "photos")
    start = ["run", ROOT / "app.py", "--server.headless=true"]
    with (
        served(*start, module="streamlit", port_option="--server.port", cwd=tmp_path) as address,
        visiting(browser, f"{address}/collection?tab=sources") as page,
    ):
        page.on("dialog", lambda question: question.accept())
        folder = page.get_by_label("Folder, feed or bucket")
        folder.fill(f"{photos}s")
        folder.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("does not exist")
        folder.fill(str(photos))
        with page.expect_response(re.compile("index/update")):
            folder.press("Enter")
        page.reload()
        expect(page.get_by_role("status").first).to_contain_text("10 embedded", timeout=90_000)
        (photos / "red-coat.jpg").unlink()
        page.get_by_role("button", name="Update", exact=True).click()
        expect(page.locator(".source")).to_contain_text("9 photos")
        expect(page.get_by_role("status").first).to_contain_text("1 removed")
        page.get_by_role("button", name="Remove").click()
        expect(page.locator(".source")).to_have_count(0)
    assert len(list(photos.iterdir())) == 9


def test_an_open_tab_keeps_its_search_through_a_restart(browser, shop):
    start = partial(served, "app", "--index", shop.folder, module="tests.browsing", cwd=ROOT)
    with ExitStack() as first, visiting(browser, site := first.enter_context(start())) as page:
        link(settled(page), re.compile("Search from Wool coat")).click()
        expect(page.locator(".stage")).to_be_visible()
        hits, address = names(settled(page)).all_inner_texts(), page.url
        first.close()
        with start(port=urlsplit(site).port):
            link(page, re.compile("Search from anna")).click()
            expect(names(page)).not_to_have_text(hits)
            page.go_back()
            expect(names(page)).to_have_text(hits, timeout=30_000)
            assert page.url == address


def test_both_ways_of_starting_have_the_same_settings():
    beside_app, in_package = (ROOT / f / ".streamlit/config.toml" for f in (".", "retrieval/ui"))
    assert beside_app.read_text() == in_package.read_text()


def test_an_older_page_that_arrives_late_does_not_replace_a_newer(browser):
    script = """async (source) => {
      const { default: draw } = await import("data:text/javascript," + encodeURIComponent(source));
      for (const [stamp, name] of [[1, "first"], [3, "newest"], [2, "late"]]) {
        draw({ data: { html: `<main>${name}</main>`, stamp }, parentElement: document.body });
      }
    }"""
    with visiting(browser, "about:blank") as page:
        page.evaluate(script, widgets.source("page", "js"))
        expect(page.locator("main")).to_have_text("newest")
