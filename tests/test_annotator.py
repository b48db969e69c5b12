"""The annotator's page, in Chromium."""

import random
import re
import shutil
import zipfile
from contextlib import ExitStack, suppress
from itertools import cycle

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from retrieval import Parser
from retrieval.datasets import open_dataset
from retrieval.datasets.lookbook import draw_figure
from retrieval.parsing.outfit import mask_of_all
from retrieval.taxonomy import CLASSES
from tests.annotating import LABELS, Annotator, Server
from tests.serving import served, until, visiting


@pytest.fixture
def server(tmp_path):
    (tmp_path / "photos").mkdir()
    yield (server := Server(tmp_path))
    server.stop()


@pytest.fixture
def open_tab(browser, server):
    with ExitStack() as tabs:
        yield lambda **options: Annotator(
            tabs.enter_context(visiting(browser, server.address, **options)), server
        )


@pytest.fixture
def halves(server, open_tab, tmp_path):
    """A phone photo stored on its side: upright it is 1600x2400, red left and blue right."""
    upright = Image.new("RGB", (1600, 2400), "blue")
    upright.paste("red", (0, 0, 700, 2400))
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "photos" / "phone.jpg", exif=exif, quality=95)
    server.start()
    return open_tab()


@pytest.fixture
def four(server, open_tab, tmp_path):
    """Small photos called a to d, with blank masks."""
    for seed, name in enumerate("abcd"):
        draw_figure(seed).image.save(tmp_path / "photos" / f"{name}.jpg")
    server.start()
    return open_tab(viewport={"width": 960, "height": 700})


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


def test_on_twelve_megapixels_nothing_hides_and_undo_restores_the_file(server, open_tab, tmp_path):
    figure = draw_figure(7, {"coat": "red", "pants": "blue"})
    figure.image.resize((2828, 4242)).save(tmp_path / "photos" / "large.jpg")
    mask = np.array(Image.fromarray(figure.mask).resize((2828, 4242), Image.Resampling.NEAREST))
    mask[1::97, 1::89] = CLASSES.index("coat")  # specks that no reduced picture would show
    (tmp_path / "set" / "masks").mkdir(parents=True)
    Image.fromarray(mask).save(tmp_path / "set" / "masks" / "large.png")
    server.start(labels=CLASSES)
    tab = open_tab()
    tab.use("c", "jacket")
    tab.click(*np.argwhere(figure.mask == CLASSES.index("coat"))[3000][::-1] / (320, 480))
    relabelled = np.where(mask == CLASSES.index("coat"), CLASSES.index("jacket"), mask)
    assert (tab.saved() == relabelled).all()
    assert (tab.screen() == relabelled).all()
    tab.use("p", "background")
    tab.press("-")
    for corner in ((-0.05, -0.05), (1.05, -0.05), (1.05, 1.05), (-0.05, 1.05)):
        tab.click(*corner)
    tab.press("Enter")
    assert not tab.saved().any()
    tab.press("z")
    tab.press("z")
    assert (tab.saved() == mask).all()


def test_two_tabs_add_up_and_neither_confirms_what_it_has_not_shown(four, open_tab):
    other = open_tab()
    for tab, label, place in ((four, "left", 0.2), (other, "right", 0.8)):
        tab.use("b", label)
        tab.click(place, place)
        tab.saved()
    assert other.saved()[[96, 384], [64, 256]].tolist() == [1, 2]
    assert (other.screen() == other.saved()).all()
    four.press("Enter")
    four.says("a was not confirmed", ".notice")
    assert open_dataset(four.server.out).split("train") == []
    other.page.reload()
    other.wait_for_photo()
    other.press("Enter")
    other.says("1 of 4 confirmed", ".count")
    assert [example.id for example in open_dataset(four.server.out).split("train")] == ["a"]


def test_quick_input_all_counts_and_lands_on_the_photo_that_it_was_meant_for(four):
    four.server.delay = lambda path: 0.2
    four.use("b", "left")
    four.hold((0.1, 0.1), (0.3, 0.1))
    for _ in range(3):
        four.press("ArrowRight")
    four.page.mouse.move(*four.at(0.9, 0.9))
    four.page.mouse.up()
    four.use("s", "right")
    four.click(0.5, 0.5)
    assert np.unique(four.saved()).tolist() == [0, 2]
    assert four.name == "d"
    assert [four.server.file(name) for name in "bc"] == [None, None]
    assert np.flatnonzero(four.server.file("a").any(axis=1)).max() < 60
    four.press("ArrowRight")
    four.press("z")
    assert not four.saved().any()


def test_a_slow_save_is_sent_once_and_leaves_the_view_alone(four):
    four.server.delay = lambda path: 1.5
    four.use("b", "left")
    four.press("+")
    view = four.page.locator(".tint").bounding_box()
    four.click(0.5, 0.5)
    assert four.saved().any()
    assert four.server.saves == 1
    assert four.page.locator(".tint").bounding_box() == view


def test_a_photo_is_confirmed_only_when_meant_and_can_be_taken_back(four):
    page = four.page
    four.use("p", "left")
    four.click(0.2, 0.2)
    page.get_by_role("button", name="Confirm and next").click()
    four.says("polygon is still open", ".notice")
    four.press("Escape")
    four.server.delay = lambda path: 0.5 * (path == "/sheet")
    four.press("Enter")
    four.press("Enter")  # the next photo is not yet there to be seen
    four.wait_for_photo()
    four.says("1 of 4 confirmed", ".count")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").press("Enter")
    assert "data/annotations/a.png" in zipfile.ZipFile(download.value.path()).namelist()
    assert (four.saved(), four.name) == (None, "b")
    four.press("ArrowLeft")
    four.press("u")
    four.says("0 of 4 confirmed", ".count")
    assert open_dataset(four.server.out).split("train") == []


def test_enter_passes_an_unreadable_photo(four, tmp_path):
    (tmp_path / "photos" / "b.jpg").write_text("no photo any more")
    four.press("ArrowRight")
    four.says("b.jpg: it is not a JPEG")
    four.press("Enter")
    four.wait_for_photo()
    assert (four.saved(), four.name, four.server.file("b")) == (None, "c", None)


def test_after_a_restart_with_other_labels_or_photos_the_tab_refuses_and_follows(four, tmp_path):
    four.use("b", "left")
    four.server.start(labels=("background", "right", "left"))
    four.click(0.5, 0.5)
    four.says("the labels have changed", ".notice")
    assert four.saved() is None
    four.click(0.5, 0.5)
    assert four.saved()[240, 160] == 2
    (tmp_path / "others").mkdir()
    shutil.copy(tmp_path / "photos" / "b.jpg", tmp_path / "others" / "a.jpg")
    four.server.start("others", "second")
    four.click(0.2, 0.2)
    four.says("another photo has its name", ".notice")
    four.server.start("photos/c.jpg", "second")
    four.click(0.2, 0.2)
    four.says("not among the photos", ".notice")
    four.says("0 of 1 confirmed", ".count")
    assert (four.saved(), four.name) == (None, "c")
    assert not (tmp_path / "second" / "masks").exists()


def play_stroke(tab, chance):
    def point():
        return chance.uniform(0.05, 0.95), chance.uniform(0.05, 0.95)

    tab.use(tool := chance.choice("bbsspfcm"), chance.choice(LABELS))
    if tool in "bs":
        tab.drag(point(), point())
    elif tool == "p":
        for corner in (point(), point(), point()):
            tab.click(*corner)
        tab.press("Enter")
    elif tool != "m":
        tab.click(*point())


@pytest.mark.parametrize("seed", [1, 2])
def test_the_files_end_as_the_screen_showed_them_whatever_befalls_the_saves(
    seed, server, open_tab, tmp_path
):
    chance, network, names, sent = random.Random(seed), random.Random(seed), "abc", []
    for number, name in enumerate(names):
        draw_figure(number).image.resize((420, 1260)).save(tmp_path / "photos" / f"{name}.jpg")
    server.start()
    tab = open_tab(viewport={"width": 960, "height": 600})
    tab.page.on("request", lambda request: request.post_data and sent.append(request.post_data))
    server.delay = lambda path: network.choice([0, 0, 0.1, 0.5 * (path == "/edits")])
    server.loses_answer = cycle([True, False, False, False, False]).__next__
    # What each photo's screen has shown after each stroke, and what has been undone.
    done, undone = {name: [tab.screen()] for name in names}, {name: [] for name in names}
    name, steps = "a", ["stroke"] * 16 + ["undo", "move"] * 6 + ["redo", "resend", "restart"] * 3
    for step in chance.sample(steps, len(steps)):
        if step == "stroke":
            play_stroke(tab, chance)
            if ((screen := tab.screen()) != done[name][-1]).any():
                done[name], undone[name] = [*done[name], screen], []
        elif step == "undo":
            tab.press("z")
            undone[name] += [done[name].pop()] if done[name][1:] else []
        elif step == "redo":
            tab.press("y")
            done[name] += [undone[name].pop()] if undone[name] else []
        elif step == "move":
            by = chance.choice([-1, 1])
            tab.press("ArrowRight" if by > 0 else "ArrowLeft")
            name = names[(names.index(name) + by) % len(names)]
            tab.wait_for_photo()
        elif step == "restart":
            server.start()
        else:  # earlier messages arrive again, in any order
            for message in network.sample(sent, min(3, len(sent))):
                with suppress(httpx.RemoteProtocolError):
                    httpx.post(f"{server.address}/edits", content=message, trust_env=False)
        assert (tab.screen() == done[name][-1]).all(), step
    tab.saved()
    assert len(set(sent)) < len(sent), "no answer was lost"
    assert sum(len(screens) > 1 for screens in done.values()) > 1
    for name, screens in done.items():
        file = server.file(name)
        assert (screens[-1] == (0 if file is None else file)).all()


def test_the_command_starts_from_the_parse_and_moves_on_when_confirmed(browser, tmp_path):
    figures = {name: draw_figure(seed) for seed, name in enumerate(["<b>&1", "#2"])}
    for name, figure in figures.items():
        figure.image.save(tmp_path / f"{name}.jpg")
    with (
        served("annotate", tmp_path, "--out", tmp_path / "set") as address,
        visiting(browser, address) as page,
    ):
        first = (tab := Annotator(page, None)).name
        page.get_by_role("button", name="Confirm and next").click()
        tab.says("1 of 2 confirmed", ".count")
        tab.wait_for_photo()
        assert {first, tab.name} == set(figures)
    saved = np.asarray(Image.open(tmp_path / "set" / "masks" / f"{first}.png"))
    assert saved.any()
    assert (
        saved == mask_of_all(Parser().segment_people(tmp_path / f"{first}.jpg"), (320, 480))
    ).all()
