import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from retrieval import Collection, OutfitError
from retrieval.datasets.lookbook import draw_figure, write_lookbook
from retrieval.models.hub import SIGLIP, VGG16
from tests.fake_parser import Stage, install
from tests.syncing import hub_embedded, parsed  # noqa: F401

os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # keeps the test cluster on loopback
os.environ["OMP_NUM_THREADS"] = "1"  # threads that wait for a busy core slow torch tenfold
# The hub's client overflows on a timeout of months, which some package caches ask for.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > 3600:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "3600"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

WARDROBE = {
    "red-coat": {"coat": "red", "top": "white", "pants": "blue", "boots": "black"},
    "blue-coat": {"coat": "blue", "top": "white", "pants": "black", "boots": "brown"},
    "red-coat-hat": {
        "coat": "red",
        "top": "white",
        "pants": "blue",
        "boots": "black",
        "hat": "beige",
    },
    "green-dress": {"dress": "green", "shoes": "black"},
    "yellow-dress": {"dress": "yellow", "shoes": "black"},
    "green-dress-bag": {"dress": "green", "shoes": "brown", "bag": "red"},
    "top-pants": {"top": "pink", "pants": "navy", "shoes": "black"},
    "top-skirt": {"top": "pink", "skirt": "black", "shoes": "black"},
    "top-shorts": {"top": "orange", "shorts": "blue", "shoes": "black"},
    "jacket-shorts": {"jacket": "green", "top": "white", "shorts": "blue", "shoes": "black"},
}


def unavailable(reason):
    (pytest.fail if os.environ.get("OUTFIT_NO_SKIPS") else pytest.skip)(reason)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["OUTFIT_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    yield
    shutil.rmtree(os.environ.pop("OUTFIT_CACHE"))


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("OUTFIT_DATA"):
        unavailable("needs real photos: set OUTFIT_DATA")
    return Path(os.environ["OUTFIT_DATA"]).resolve()


@pytest.fixture(scope="session")
def hub():
    try:
        SIGLIP.file("tokenizer.json")
        return [network.file("model.safetensors") for network in (SIGLIP, VGG16)]
    except OutfitError as error:
        unavailable(f"needs the model hub: {error}")


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)

    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
        )


@pytest.fixture(scope="session")
def lookbook(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lookbook")
    write_lookbook(folder, 40)
    return folder


@pytest.fixture(scope="session")
def wardrobe(tmp_path_factory):
    """Drawn figures in known outfits, named for them."""
    folder = tmp_path_factory.mktemp("wardrobe")
    for seed, (name, wearing) in enumerate(WARDROBE.items()):
        draw_figure(seed, wearing).image.save(folder / f"{name}.jpg", quality=92)
    return folder


@pytest.fixture(scope="session")
def looks(wardrobe, tmp_path_factory):
    """The wardrobe, indexed with a table of fields. Tests only read it."""
    folder = tmp_path_factory.mktemp("looks")
    rows = [f"{name},{name.split('-')[1]},{20 * n + 9.5},00{n}" for n, name in enumerate(WARDROBE)]
    (folder / "fields.csv").write_text("\n".join(["photo,Line,price,code", *rows]))
    return Collection.build(wardrobe, folder / "index", metadata=folder / "fields.csv")


@pytest.fixture(scope="session")
def fake_parser():
    with pytest.MonkeyPatch.context() as patch:
        install(patch)
        yield


@pytest.fixture
def staged(fake_parser, tmp_path):
    """Photos of chosen people, and their index: see fake_parser.py."""
    return Stage(tmp_path)


@pytest.fixture
def photos(wardrobe, tmp_path):
    """A copy of the wardrobe that a test may change."""
    return Path(shutil.copytree(wardrobe, tmp_path / "photos"))


@pytest.fixture
def outfit(tmp_path):
    """Runs the real command in an empty folder."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "retrieval", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
