"""Helpers for the tests of the app. As a module, it is `outfit` with the fake parser."""

from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from retrieval.models.config import WEIGHTS_FOLDER
from tests.fake_parser import garment, install, nothing, person, product_shot

RELEASED = WEIGHTS_FOLDER / "fast-0.1"  # never trained again, so what it finds stays the same
MARKUP = "<img src=x onerror=alert(1)> **bold** {{7*7}}"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


def stock(stage):
    """A small shop, with some street photos that show its articles."""
    socks = {f"socks-{number}": product_shot("grey socks") for number in range(24)}
    return stage.index(
        table=(
            "file,sku,title,price,brand,cost\n"
            "coat,C1,Wool coat,120,Aalto,61\n"
            f"other-coat,C2,{MARKUP},70,Brun,35\n"
            "jeans,J1,=Jeans,50,Aalto,25\n"
        ),
        anna=person(garment("red striped coat", look="wool"), garment("blue pants", look="jeans")),
        couple=[person("green dress", "black shoes"), person("red coat", "black boots")],
        coat=product_shot(garment("red striped coat", look="wool", off=0.12)),
        jeans=product_shot(garment("blue pants", look="jeans", off=0.24)),
        cat=nothing(),
        **{"other-coat": product_shot("navy coat")},
        **socks,
    )


def ids(collection):
    return {hit.path.stem: hit.id for hit in collection}


def names(page):
    return page.locator(".hit .name")


def settled(page):
    expect(page.locator(".site:not([aria-busy]) .main:not(:has(.waiting))")).to_be_visible()
    return page


def asked(page):
    return parse_qs(urlsplit(page.url).query)


def link(page, name):
    return page.get_by_role("link", name=name, exact=isinstance(name, str))


def upload(page, *paths):
    settled(page)
    page.locator("input[type=file]").first.set_input_files(paths)


def type_words(page, words):
    page.get_by_label("Words").fill(words)
    page.keyboard.press("Enter")


def point_at(element, x, y):
    box = element.bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value


if __name__ == "__main__":
    from retrieval.cli import main

    install(pytest.MonkeyPatch())
    main()
