import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from retrieval import Collection
from retrieval.datasets.lookbook import draw_figure
from retrieval.progress import Progress
from retrieval.taxonomy import CLASSES
from retrieval.ui import demo
from tests.conftest import WARDROBE


def test_index_search_info_and_export(outfit, photos, tmp_path):
    (photos / "bad\x1b[31m.jpg").write_text("not a photo")
    (photos / "top-pants.jpg").rename(odd := photos / os.fsdecode(b"\xff.jpg"))
    (tmp_path / "t.csv").write_text("file,price\nred-coat.jpg,70\nblue-coat.jpg,90\nlost.jpg,1\n")
    indexed = outfit("index", "photos", "--metadata", "t.csv")
    assert f"{len(WARDROBE)} embedded, 1 skipped" in indexed.stdout
    assert "photos/s" in indexed.stderr
    assert "1 row without a photo: lost.jpg" in indexed.stderr
    assert "\x1b" not in indexed.stderr

    hits = json.loads(outfit("search", odd, "-k", 3, "--json").stdout)
    assert (len(hits), hits[0]["path"], hits[0]["colors"]["top"]) == (3, str(odd), "pink")
    assert "\\xff.jpg" in outfit("search", odd).stdout
    cheap = json.loads(outfit("search", "--with", "Coats", "--where", "price<80", "--json").stdout)
    assert [hit["metadata"]["price"] for hit in cheap] == [70]

    info = json.loads(outfit("info", "--json").stdout)
    assert (info["photos"], list(info["spaces"])) == (len(WARDROBE), ["outfit", "look"])
    assert "not a JPEG" in info["skipped"][0]["reason"]
    assert "not a JPEG" in outfit("info").stdout
    outfit("export", "--out", "looks.parquet")
    assert len(pd.read_parquet(tmp_path / "looks.parquet")) == len(WARDROBE)


@pytest.mark.parametrize(
    ("arguments", "status", "hint"),
    [
        (["search", "me.jpg"], 1, "outfit index PHOTOS"),
        (["search"], 2, "Give a photo"),
        (["search", "me.jpg", "-k", "0"], 2, "-k"),
        (["index", "nowhere"], 1, "nowhere does not exist"),
        (["index", "."], 1, "no photos"),
        (["parse", "me.jpg", "--out", "masks", "--model", "quick"], 1, "fast, best or"),
        (["serve", "--host", "0.0.0.0"], 1, "needs a token"),
    ],
)
def test_refusals_say_what_to_do_and_leave_nothing(outfit, tmp_path, arguments, status, hint):
    done = outfit(*arguments, status=status)
    assert hint in done.stderr
    assert (done.stdout, list(tmp_path.iterdir())) == ("", [])


def test_parse_writes_upright_palette_masks_and_keeps_names_apart(outfit, tmp_path):
    figure = draw_figure(5, WARDROBE["top-skirt"])
    (tmp_path / "in" / "sub").mkdir(parents=True)
    exif = Image.Exif()
    exif[0x0112] = 6
    figure.image.rotate(90, expand=True).save(tmp_path / "in" / "sub" / "phone.jpg", exif=exif)
    for name in ("a.jpg", "a.png"):
        figure.image.save(tmp_path / "in" / name)
    for _ in range(2):  # its own masks may be replaced
        written = json.loads(outfit("parse", "in", "--out", "out", "--json").stdout)
    assert [entry["mask"] for entry in written] == [
        "out/a.jpg.png",
        "out/a.png.png",
        "out/sub/phone.png",
    ]
    mask = Image.open(tmp_path / "out" / "sub" / "phone.png")
    assert (mask.mode, mask.size) == ("P", figure.image.size)
    assert (np.asarray(mask) == figure.mask).mean() > 0.94
    assert (tmp_path / "out" / "labels.txt").read_text().split() == list(CLASSES)
    before = (tmp_path / "in" / "a.png").read_bytes()
    assert "not overwritten" in outfit("parse", "in/a.jpg", "--out", "in", status=1).stderr
    assert (tmp_path / "in" / "a.png").read_bytes() == before


def run_without(modules, *arguments):
    """As in an install that lacks these modules."""
    script = f"import sys; sys.modules.update(dict.fromkeys({modules})); import retrieval.__main__"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_base_install_searches_and_names_a_missing_extra(wardrobe, tmp_path):
    extras = ["torch", "timm", "scipy", "matplotlib", "pycocotools", "fastapi", "ray"]
    index = ["--index", tmp_path / "index"]
    assert run_without(extras, "index", wardrobe, *index).returncode == 0
    assert "red-coat" in run_without(extras, "search", wardrobe / "red-coat.jpg", *index).stdout
    assert 'pip install ".[train]"' in run_without(extras, "train", "x", "--out", "y").stderr
    assert 'pip install ".[serve]"' in run_without(extras, "serve").stderr
    assert run_without(["numpy", "PIL", "faiss"], "--help").returncode == 0


class Notes(Progress, list):
    note = list.append


def test_the_demo_downloads_its_photos_once(wardrobe, tmp_path, monkeypatch):
    with tarfile.open(tmp_path / "ccp.tar.gz", "w:gz") as archive:
        archive.add(wardrobe, "clothing-co-parsing-fe34/photos")
        archive.add(wardrobe / "red-coat.jpg", "../../outside.jpg")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("OUTFIT_CCP_URL", f"http://127.0.0.1:{server.server_port}/ccp.tar.gz")
        index = demo.prepare_demo(tmp_path / "data", None, None, Notes())
        assert len(Collection.open(index)) == len(WARDROBE)
        assert not (tmp_path / "outside.jpg").exists()
        shutil.move(tmp_path / "ccp.tar.gz", tmp_path / "whole.tar.gz")
        (tmp_path / "ccp.tar.gz").write_bytes((tmp_path / "whole.tar.gz").read_bytes()[:30_000])
        assert demo.prepare_demo(tmp_path / "data", None, None, Notes()) == index
        monkeypatch.setattr(demo, "_FIGURES", 2)
        demo.prepare_demo(tmp_path / "cut", None, None, Notes())
        assert not (tmp_path / "cut" / "ccp").exists()
        server.shutdown()


def test_offline_the_demo_says_so_and_draws_figures(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_FIGURES", 6)
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OUTFIT_CCP_URL", f"http://127.0.0.1:{refusing.getsockname()[1]}/")
        index = demo.prepare_demo(tmp_path, None, None, notes := Notes())
    assert "Could not download" in notes[0]
    assert len(Collection.open(index).search()) == 6
