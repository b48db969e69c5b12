import re
import shutil
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from retrieval import Collection
from retrieval.datasets.lookbook import draw_figure
from retrieval.ui import widgets
from tests.conftest import WARDROBE
from tests.serving import served, visiting

ROOT = Path(__file__).parents[1]
MARKUP = "<img src=x onerror=alert(1)> **bold** :smile:"


@pytest.fixture(scope="module")
def site(browser, wardrobe, lookbook, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    photos = shutil.copytree(wardrobe, folder / "photos")
    draw_figure(90, {"dress": "purple"}).image.save(photos / f"{MARKUP}.jpg")
    draw_figure(91, {"dress": "orange"}).image.save(photos / "moved.jpg")
    (photos / "broken.jpg").write_text("not a photo")
    (folder / "t.csv").write_text(
        f"file,price,note\nred-coat,70,=1+1\nblue-coat,90,\n{MARKUP},5,{MARKUP}"
    )
    Collection.build([photos, lookbook / "images"], folder / "index", metadata=folder / "t.csv")
    (photos / "moved.jpg").unlink()
    with served("app", cwd=folder) as address:
        yield address


def names(page):
    return page.locator(".hit .name")


def settled(page):
    # Before its first run has begun, the script is also "not running".
    page.get_by_test_id("stElementContainer").first.wait_for(state="attached")
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    return page


def upload(page, *paths):
    button = settled(page).get_by_test_id("stFileUploaderDropzone").locator("button:visible").first
    with page.expect_file_chooser() as chooser:
        button.click()
    chooser.value.set_files(paths)


def type_in(page, label, text):
    field = settled(page).get_by_role("combobox", name=re.compile(rf"{label}$"))
    field.click()
    field.fill(text)
    page.get_by_role("option").filter(has_text=text).first.click()
    page.keyboard.press("Escape")


def point_at(element, x, y):
    box = element.bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def test_an_upload_is_parsed_and_a_hit_leads_on_to_a_link(browser, site, wardrobe):
    with visiting(browser, site) as page:
        upload(page, wardrobe / "red-coat.jpg")
        expect(page.locator(".legend")).to_contain_text("red coat")
        expect(names(page).first).to_have_text("red-coat.jpg")
        expect(page.locator(".hit .distance").first).to_have_text("0.00")
        second = names(page).nth(1).inner_text()
        page.locator(".hit .photo").nth(1).click()
        expect(names(page).first).to_have_text(second)
        type_in(page, "Without", "hat")
        expect(page).to_have_url(re.compile("without=hat"))
        expect(page.locator(".hit .chip", has_text=re.compile(r"^\+hat$"))).to_have_count(0)
        shown, link = names(page).all_inner_texts(), page.url
    with visiting(browser, link) as page:
        expect(names(page)).to_have_text(shown)


def test_paging_and_fields_and_csv(browser, site):
    with visiting(browser, site) as page:
        expect(names(page)).to_have_count(24)
        first_page = names(page).all_inner_texts()
        page.get_by_role("button", name="Next").click()
        expect(names(page).first).not_to_have_text(first_page[0])
        expect(names(page).first).to_be_in_viewport()
        assert not set(names(page).all_inner_texts()) & set(first_page)
        type_in(page, "Where", "price<80")
        type_in(page, "With", "red coat")
        expect(names(page)).to_have_text(["red-coat.jpg"])
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        assert '70,"\'=1+1"' in Path(download.value.path()).read_text()
        type_in(page, "Without", "jaket")
        expect(page.locator(".notice")).to_contain_text("jacket")


def test_a_box_chooses_the_person_and_a_click_the_garment(browser, site, tmp_path):
    pair = Image.new("RGB", (640, 480))
    pair.paste(draw_figure(60, WARDROBE["red-coat"]).image, (0, 0))
    pair.paste(draw_figure(61, WARDROBE["green-dress"]).image, (320, 0))
    pair.save(tmp_path / "pair.png")
    with visiting(browser, site) as page:
        upload(page, tmp_path / "pair.png")
        stage = page.locator(".stage")
        for left, legend in ((0.02, "red coat"), (0.52, "green dress")):
            expect(names(settled(page)).first).to_be_visible()
            page.mouse.move(*point_at(stage, left, 0.02))
            page.mouse.down()
            page.mouse.move(*point_at(stage, left + 0.46, 0.98), steps=4)
            page.mouse.up()
            expect(page.locator(".legend")).to_contain_text([legend])
            expect(page.get_by_role("button", name="Remove the box")).to_be_visible()
        page.mouse.click(*point_at(stage, 0.75, 0.45))
        expect(page.get_by_text("Matching the dress only")).to_be_visible()
        expect(names(page).first).to_contain_text("green-dress")


def test_the_outfit_can_be_edited_and_blended(browser, site, wardrobe):
    with visiting(browser, site) as page:
        upload(page, wardrobe / "top-pants.jpg")
        expect(names(page).first).to_have_text("top-pants.jpg")
        page.get_by_role("button", name="Refine").click()
        type_in(page, "but with", "skirt")
        expect(page.locator(".hit").first.locator(".shared")).to_contain_text(["skirt"])
        upload(page, wardrobe / "top-pants.jpg", wardrobe / "red-coat.jpg")
        expect(page.locator(".legend")).to_have_count(2)


def test_tracing_the_edges_changes_the_mask_and_not_the_hits(browser, site, wardrobe):
    with visiting(browser, site) as page:
        upload(page, wardrobe / "red-coat.jpg")
        expect(names(page).first).to_have_text("red-coat.jpg")
        mask, hits = settled(page).locator(".stage .mask"), names(page).all_inner_texts()
        coarse = mask.get_attribute("src")
        page.get_by_text("Trace the edges").click()
        expect(mask).not_to_have_attribute("src", coarse, timeout=90_000)  # numba may compile
        expect(names(page)).to_have_text(hits)


def test_names_and_fields_stay_text_and_a_moved_photo_has_a_placeholder(browser, site):
    with visiting(browser, f"{site}/?where=price%3C6") as page:
        expect(names(page)).to_have_text([f"{MARKUP}.jpg"])
        page.get_by_role("button", name="Details").click()
        dialog = page.get_by_role("dialog")
        expect(dialog.locator("dd").last).to_have_text(MARKUP)
        expect(dialog.locator(".legend")).to_contain_text("purple dress")
        assert not page.locator("img[src=x]").count()
    with visiting(browser, f"{site}/?wearing=orange+dress&page=x") as page:
        page.get_by_text("Photo has moved").click()
        expect(page.locator(".notice")).to_contain_text("stored outfit")
        expect(names(page).first).to_have_text("moved.jpg")


def test_a_bad_upload_gets_a_plain_message(browser, site, tmp_path):
    (tmp_path / "notes.jpg").write_text("words")
    Image.new("RGB", (300, 300), "skyblue").save(tmp_path / "sky.png")
    with visiting(browser, site) as page:
        for name, message in (
            ("notes.jpg", "notes.jpg: it is not a JPEG"),
            ("sky.png", "Nothing wearable"),
        ):
            upload(page, tmp_path / name)
            expect(page.locator(".notice")).to_contain_text(message)


def test_the_collection_page_and_a_phone(browser, site):
    with visiting(browser, f"{site}/collection", viewport={"width": 390, "height": 800}) as page:
        expect(page.get_by_test_id("stMetricValue").first).to_have_text("52")
        expect(page.locator(".bars")).to_contain_text(["shoes", "blue", "pants + top"])
        expect(page.get_by_text("broken.jpg")).to_be_visible()
        assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth <= 390")


def test_plain_streamlit_starts_safely_and_leads_from_no_index_to_a_comparison(
    browser, hub, wardrobe, tmp_path
):
    shutil.copytree(wardrobe, tmp_path / "photos", ignore=shutil.ignore_patterns("[b-r]*"))
    start = ["run", ROOT / "app.py", "--server.headless=true"]
    with (
        served(*start, module="streamlit", port_option="--server.port", cwd=tmp_path) as address,
        visiting(browser, address) as page,
    ):
        expect(page.get_by_text("outfit index path/to/photos")).to_be_visible()
        page.get_by_label("Index a folder").fill(str(tmp_path / "photos"))
        page.get_by_role("button", name="Index", exact=True).click()
        expect(names(page)).to_have_count(4)
        Collection.open(tmp_path / "index").add(also="vgg-fc7")  # while the app runs
        page.locator(".hit .photo").first.click()
        expect(page.locator(".legend")).to_be_visible()
        page.get_by_role("link", name="Compare").click()
        expect(page.get_by_role("heading")).to_have_text(["outfit", "vgg-fc7"])
        expect(names(page)).to_have_count(8)


def test_both_ways_of_starting_have_the_same_settings():
    beside_app, in_package = (ROOT / f / ".streamlit/config.toml" for f in (".", "retrieval/ui"))
    assert beside_app.read_text() == in_package.read_text()


def test_older_hits_that_arrive_late_do_not_replace_newer_ones(browser):
    script = """async (source) => {
      const { default: draw } = await import("data:text/javascript," + encodeURIComponent(source));
      for (const [stamp, name] of [[1, "first"], [3, "newest"], [2, "late"]]) {
        const cards = [{ id: name, name, garments: [], missing: [] }];
        draw({ data: { cards, stamp }, parentElement: document.body });
      }
    }"""
    with visiting(browser, "about:blank") as page:
        page.evaluate(script, widgets._source("hits", "js"))
        assert names(page).all_inner_texts() == ["newest"]
