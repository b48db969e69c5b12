import json

import numpy as np
import pytest
from PIL import Image

from retrieval import OutfitError, Parser
from retrieval.datasets.lookbook import draw_figure
from retrieval.models.config import WEIGHTS_FOLDER
from retrieval.parsing.cutout_files import write_cutouts
from retrieval.parsing.matte import cut_out
from retrieval.photos.reader import read_picture
from retrieval.progress import SILENT
from retrieval.taxonomy import CLASSES

RELEASED = WEIGHTS_FOLDER / "fast-0.1"  # never trained again, so these tests stay true
DRESS = draw_figure(3, {"dress": "green", "shoes": "black"})


@pytest.fixture(scope="module")
def parser():
    return Parser(RELEASED)


def test_a_cutout_has_the_photos_size_a_soft_edge_and_nothing_else_of_it(parser, tmp_path):
    size = (DRESS.image.width * 5, DRESS.image.height * 5)
    DRESS.image.resize(size, Image.Resampling.BICUBIC).save(tmp_path / "large.jpg", quality=95)
    picture = read_picture(tmp_path / "large.jpg", parser.short_side)
    outfit = parser.segment(picture)
    cutout = cut_out(parser, picture, outfit, "dress")
    assert (cutout.mode, cutout.size) == ("RGBA", size)
    pixels = np.asarray(cutout)
    alpha, truth = pixels[..., 3], (DRESS.mask == CLASSES.index("dress")).repeat(5, 0).repeat(5, 1)

    def overlap(mask):
        return (mask & truth).sum() / (mask | truth).sum()

    assert overlap(alpha > 127) > max(0.9, overlap(outfit.mask(size) == CLASSES.index("dress")))
    assert 0.002 < ((alpha > 0) & (alpha < 255)).sum() / truth.sum() < 0.15
    assert not pixels[alpha == 0].any()
    with pytest.raises(OutfitError, match=r"No hat was found.*dress"):
        cut_out(parser, picture, outfit, "hat")


def test_a_second_run_replaces_its_own_files_only_and_does_not_cut_them_up(parser, tmp_path):
    DRESS.image.save(tmp_path / "a.jpg")
    for _ in range(2):
        written = write_cutouts(parser, [tmp_path], tmp_path, SILENT, garments=["dress"])
        assert [entry.cutout for entry in written] == [str(tmp_path / "a-dress.png")]
    (tmp_path / "a-dress.png").write_text("the user's own")
    with pytest.raises(OutfitError, match="not overwritten"):
        write_cutouts(parser, [tmp_path / "a.jpg"], tmp_path, SILENT, garments=["dress"])
    assert (tmp_path / "a-dress.png").read_text() == "the user's own"


def test_the_command_mirrors_a_folder_and_names_what_gave_nothing(outfit, tmp_path):
    (tmp_path / "looks/june").mkdir(parents=True)
    DRESS.image.save(tmp_path / "looks/june/a.jpg")
    Image.new("RGB", (200, 200), "skyblue").save(tmp_path / "looks/sky.png")
    (tmp_path / "looks/broken.jpg").write_text("words")
    done = outfit("cutout", "looks", "--garment=Dresses", "--trim", "--model", RELEASED, "--json")
    (entry,) = json.loads(done.stdout)
    assert (entry["garment"], entry["cutout"]) == ("dress", "cutouts/june/a-dress.png")
    trimmed = Image.open(tmp_path / entry["cutout"])
    assert trimmed.getbbox() == (0, 0, *trimmed.size) and trimmed.width < DRESS.image.width
    assert "sky.png" in done.stderr and "broken.jpg" in done.stderr
