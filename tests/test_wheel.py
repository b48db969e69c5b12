"""The built wheel outside the checkout, with the oldest version of each package that it allows."""

import json
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.serving import served, visiting

CHECKOUT = Path(__file__).parents[1]


def lower_bounds():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = [*project["dependencies"], *extras["serve"], *extras["buckets"]]
    assert all(">=" in requirement for requirement in wanted)
    return [requirement.replace(">=", "==") for requirement in wanted]


@pytest.fixture(scope="module")
def installed(tmp_path_factory, wardrobe):
    """The environment's folder, with an index in it."""
    home = tmp_path_factory.mktemp("stranger")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", home, CHECKOUT], check=True)
    venv.create(home, symlinks=True)
    install = ["--python", home / "bin" / "python", "install", "--no-compile", *home.glob("*.whl")]
    subprocess.run([*pip, *install, *lower_bounds()], check=True)
    (home / "fields.csv").write_text("photo,price\nred-coat,19.50\nblue-coat,80\n")
    run(home, "index", wardrobe, "--metadata", "fields.csv")
    return home


def run(home, *arguments):
    return subprocess.check_output([home / "bin" / "outfit", *arguments], cwd=home)


def test_it_searches_without_torch(installed, wardrobe):
    assert not list(installed.glob("lib/*/site-packages/torch*"))
    hits = json.loads(run(installed, "search", wardrobe / "red-coat.jpg", "--json"))
    assert Path(hits[0]["path"]).name == "red-coat.jpg"
    shipped = installed.glob("lib/*/site-packages/retrieval/weights/*/model.onnx")
    assert {path.parent.name for path in shipped} == {"fast", "best", "fast-0.1"}


def test_it_serves(installed, wardrobe):
    upload = {"photo": (wardrobe / "red-coat.jpg").read_bytes()}
    python = installed / "bin" / "python"
    with served("serve", python=python, cwd=installed) as site:
        hits = httpx.post(f"{site}/search?k=1", files=upload, timeout=60).json()
    assert [hit["name"] for hit in hits] == ["red-coat.jpg"]


def test_the_app_and_the_annotator_have_their_scripts(installed, wardrobe, browser):
    for arguments, drawn in (
        (["app"], ".hit .name"),
        (["annotate", wardrobe, "--out", "set"], "canvas"),
    ):
        python = installed / "bin" / "python"
        with (
            served(*arguments, python=python, cwd=installed) as site,
            visiting(browser, site) as page,
        ):
            expect(page.locator(drawn).first).to_be_visible(timeout=90_000)
