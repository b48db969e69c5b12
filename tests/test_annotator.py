import io
import json
import re
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from retrieval import OutfitError, Parser
from retrieval.annotation.exchange import export_project
from retrieval.annotation.session import open_workbench
from retrieval.annotation.workbench import Workbench
from retrieval.datasets import open_dataset
from retrieval.datasets.lookbook import draw_figure
from retrieval.progress import SILENT
from retrieval.taxonomy import CLASSES
from tests.conftest import WARDROBE
from tests.serving import served, until, visiting

LABELS = ("background", "left", "right", "strap")


class Annotator:
    """Drives the page with real pointer events, at shares of the photo's width and height."""

    def __init__(self, page, mask_file):
        self.page, self.mask_file = page, mask_file
        expect(page.locator(".detail")).to_contain_text("superpixels in")

    def at(self, x, y):
        box = self.page.locator(".tint").bounding_box()
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def use(self, key, label):
        self.page.keyboard.press(key)
        self.page.locator(".palette").get_by_text(label, exact=True).click()

    def drag(self, start, end):
        self.page.mouse.move(*self.at(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(*end), steps=2)
        self.page.mouse.up()

    def click(self, x, y, **options):
        self.page.mouse.click(*self.at(x, y), **options)

    def saved(self):
        expect(self.page.locator(".status")).to_contain_text("Saved")
        return np.asarray(Image.open(self.mask_file))


@pytest.fixture
def halves(browser, tmp_path):
    """A phone photo stored on its side: upright it is 1600x2400, red left and blue right."""
    upright = Image.new("RGB", (1600, 2400), "blue")
    upright.paste("red", (0, 0, 700, 2400))
    exif = Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "photos").mkdir()
    upright.rotate(90, expand=True).save(tmp_path / "photos" / "phone.jpg", exif=exif, quality=95)
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    arguments = ["annotate", "photos", "--out", "set", "--labels", "labels.txt"]
    with served(*arguments, cwd=tmp_path) as address, visiting(browser, address) as page:
        yield Annotator(page, tmp_path / "set" / "masks" / "phone.png")


def test_superpixels_follow_edges_and_keep_the_paint_across_scales(halves):
    page = halves.page
    halves.use("s", "left")
    halves.drag((0.43, 0.1), (0.43, 0.9))
    mask = halves.saved()
    assert mask.shape == (2400, 1600)
    assert (mask[300:2100, 680:696] == 1).all()
    assert not mask[:, 704:].any()
    before = page.locator(".detail").inner_text().split()[0]
    page.keyboard.press("]")
    expect(page.locator(".detail")).to_have_text(re.compile(rf"^(?!{before} )\d+ superpixels"))
    assert int(page.locator(".detail").inner_text().split()[0]) > 1.8 * int(before)
    halves.use("s", "right")
    halves.click(0.8, 0.5)
    finer = halves.saved()
    assert finer[1200, 1280] == 2
    assert ((finer == 1) == (mask == 1)).all()
    page.keyboard.press("Control+z")
    assert (halves.saved() == mask).all()
    page.keyboard.press("Control+Shift+z")
    assert (halves.saved() == finer).all()


def test_brush_and_polygon_land_on_the_right_pixels_under_zoom_and_pan(halves):
    page = halves.page
    page.mouse.move(*halves.at(0.25, 0.25))
    page.mouse.wheel(0, -500)
    until(lambda: page.locator(".tint").bounding_box()["height"] > 2000)
    before = halves.at(0.25, 0.25)
    page.keyboard.press("h")
    halves.drag((0.25, 0.25), (0.3, 0.28))
    assert halves.at(0.25, 0.25)[0] > before[0] + 50
    halves.use("b", "strap")
    halves.drag((0.2, 0.25), (0.3, 0.25))
    rows, columns = np.nonzero(halves.saved() == 3)
    assert [rows.min(), rows.max(), columns.min(), columns.max()] == pytest.approx(
        [592, 607, 312, 487], abs=3
    )
    halves.use("p", "left")
    for corner in ((0.2, 0.3), (0.3, 0.3), (0.3, 0.35), (0.2, 0.35)):
        halves.click(*corner)
    page.keyboard.press("Enter")
    square = halves.saved() == 1
    assert square[724:836, 324:476].all()
    assert square.sum() == pytest.approx(160 * 120, rel=0.05)


def test_pick_region_class_and_smoothing(halves):
    halves.use("b", "left")
    halves.page.get_by_label("Brush").fill("30")
    for y in (0.2, 0.5, 0.8):
        halves.click(0.5, y)
    halves.use("f", "right")
    halves.click(0.5, 0.2)
    assert halves.saved()[[480, 1200, 1920], 800].tolist() == [2, 1, 1]
    halves.use("c", "strap")
    halves.click(0.5, 0.2, button="right")
    halves.click(0.5, 0.5)
    assert halves.saved()[[480, 1200, 1920], 800].tolist() == [2, 2, 2]
    halves.use("b", "strap")
    halves.page.get_by_label("Brush").fill("1")
    halves.click(0.5, 0.5)
    assert (halves.saved() == 3).any()
    halves.page.keyboard.press("m")
    assert np.unique(halves.saved()).tolist() == [0, 2]


def test_a_reload_and_a_second_tab_lose_nothing_and_only_confirmed_masks_train(halves, browser):
    folder = halves.mask_file.parents[1]
    with visiting(browser, halves.page.url) as page:
        other = Annotator(page, halves.mask_file)
        halves.use("b", "left")
        halves.click(0.2, 0.2)
        halves.saved()
        other.use("b", "right")
        other.click(0.8, 0.8)
        other.saved()
    halves.page.reload()
    again = Annotator(halves.page, halves.mask_file)
    again.use("b", "strap")
    again.click(0.5, 0.5)
    assert again.saved()[[480, 1200, 1920], [320, 800, 1280]].tolist() == [1, 3, 2]
    assert open_dataset(folder).split("train") == []
    again.page.keyboard.press("Enter")
    expect(again.page.locator(".count")).to_have_text("1 of 1 confirmed")
    (example,) = open_dataset(folder).split("train")
    assert Image.open(example.photo).size == (1600, 2400)


def test_it_starts_from_the_parse_and_moves_on_when_confirmed(browser, wardrobe, tmp_path):
    with (
        served("annotate", wardrobe, "--out", tmp_path) as address,
        visiting(browser, address) as page,
    ):
        Annotator(page, None)
        first = page.get_by_label("Photo").input_value()
        page.get_by_role("button", name="Confirm and next").click()
        expect(page.locator(".count")).to_have_text(f"1 of {len(WARDROBE)} confirmed")
        expect(page.get_by_label("Photo")).not_to_have_value(re.compile(f"{first}$"))
        with page.expect_download() as download:
            page.get_by_role("button", name="Export").click()
        assert f"data/annotations/{first}.png" in zipfile.ZipFile(download.value.path()).namelist()
    truth = draw_figure(list(WARDROBE).index(first), WARDROBE[first]).mask
    assert (np.asarray(Image.open(tmp_path / "masks" / f"{first}.png")) == truth).mean() > 0.93


def test_doubtful_photos_come_first_and_confirmed_ones_last(wardrobe, tmp_path):
    bench = Workbench(tmp_path, None, Parser())
    queue = bench.queue(bench.items([wardrobe]), SILENT)
    assert queue[0].doubt > queue[1].doubt > queue[-1].doubt > 0
    bench.paint(queue[0], [], confirm=True)
    assert bench.queue(queue, SILENT)[-1].id == queue[0].id


def test_another_photo_of_the_same_name_gets_its_own_mask(wardrobe, tmp_path):
    bench = Workbench(tmp_path / "set", None, Parser())
    (first,) = bench.items([wardrobe / "red-coat.jpg"])
    bench.paint(first, [(0, 10, 3)], confirm=True)
    draw_figure(99).image.save(tmp_path / "red-coat.jpg")
    assert bench.items([tmp_path / "red-coat.jpg"])[0].id != first.id
    assert bench.items([wardrobe / "red-coat.jpg"])[0].id == first.id
    with pytest.raises(OutfitError, match="at the end"):
        Workbench(tmp_path / "set", LABELS, Parser())
    assert (
        Workbench(tmp_path / "set", (*CLASSES, "apron"), Parser()).mask(first)[0, :10].tolist()
        == [3] * 10
    )


def test_js_segment_annotators_files_go_out_and_come_back(wardrobe, tmp_path):
    bench = Workbench(tmp_path / "set", None, Parser())
    item, draft = bench.items([wardrobe])[:2]
    bench.paint(item, [(5, 100, 24)], confirm=True)
    bench.paint(draft, [(5, 100, 24)], confirm=False)
    zipfile.ZipFile(io.BytesIO(export_project(bench))).extractall(tmp_path / "tool")
    project = tmp_path / "tool" / "data" / "example.json"
    (address,) = json.loads(project.read_text())["annotationURLs"]
    assert Image.open(tmp_path / "tool" / address).getpixel((5, 0)) == (24, 0, 0, 255)
    reopened, (same,) = open_workbench(project, tmp_path / "again", None, "fast")
    assert (reopened.mask(same) == bench.mask(item)).all()
    assert len(open_dataset(tmp_path / "again").split("train")) == 1
