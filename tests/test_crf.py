from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from retrieval import Parser
from retrieval.datasets import open_dataset
from retrieval.datasets.lookbook import draw_figure
from retrieval.evaluation.metrics import confusion, parsing_scores
from retrieval.models.config import CrfParameters
from retrieval.parsing import crf
from retrieval.parsing.heat import Heat, fused
from retrieval.parsing.lattice import Lattice
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import Picture
from retrieval.progress import SILENT
from retrieval.training.crf_fitting import fit_crf


def squares(points):
    return ((points[:, None] - points) ** 2).sum(axis=-1)


def normalised(kernel):
    totals = np.sqrt(kernel.sum(axis=1))
    return kernel / totals / totals[:, None]


def all_pairs_mean_field(shares, pixels, p):
    apart = squares(np.indices(pixels.shape[:2]).reshape(2, -1).T)
    unlike = squares(pixels.reshape(-1, 3).astype(float))
    kernel = p.w1 * normalised(np.exp(-apart / p.sigma_position**2 - unlike / p.sigma_color**2))
    kernel += p.w2 * normalised(np.exp(-apart / p.sigma_smooth**2))
    beliefs = prior = shares.reshape(len(kernel), -1)
    for _ in range(crf.ITERATIONS):
        beliefs = prior * np.exp(kernel @ beliefs)
        beliefs /= beliefs.sum(axis=1, keepdims=True)
    return beliefs.reshape(shares.shape)


@pytest.mark.parametrize(
    "parameters", [CrfParameters(), CrfParameters(4, 0, 12, 25, 3), CrfParameters(0, 3, 30, 10, 2)]
)
def test_the_crf_agrees_with_an_exact_mean_field(parameters):
    figure, random = draw_figure(3), np.random.default_rng(0)
    pixels = np.asarray(figure.image.resize((32, 48)))
    truth = np.asarray(Image.fromarray(figure.mask).resize((32, 48), Image.Resampling.NEAREST))
    scores = np.exp(
        2 * (truth[..., None] == np.unique(truth))
        + random.normal(0, 1, (48, 32, len(np.unique(truth))))
    )
    shares = np.float32(scores / scores.sum(axis=-1, keepdims=True))
    exact, ours = (
        run(shares, pixels, parameters) for run in (all_pairs_mean_field, crf.mean_field)
    )
    assert (exact.argmax(-1) != shares.argmax(-1)).mean() > 0.15
    assert (exact.argmax(-1) == ours.argmax(-1)).mean() > 0.98
    assert np.abs(exact - ours).sum(axis=-1).mean() < 0.04


def test_the_lattice_has_the_width_of_a_unit_gaussian():
    points = np.random.default_rng(0).uniform(0, 3, (3000, 5)).astype(np.float32)
    values = np.float32(points[:, :2] > 1.5)
    lattice = Lattice(points)
    lattice.normalise()
    errors = {
        width: np.abs(
            lattice.filter(values) - normalised(np.exp(-squares(points) / 2 / width**2)) @ values
        ).mean()
        for width in (0.5**0.5, 1, 2**0.5)
    }
    assert min(errors, key=errors.get) == 1
    assert errors[1] < 0.02


def test_a_colour_is_heard_across_the_whole_photo():
    pixels = np.zeros((8, 300, 3), np.uint8)
    pixels[:, :40] = pixels[:, -8:] = (200, 30, 30)
    shares = np.full((8, 300, 2), (0.9, 0.1), np.float32)
    shares[:, :40], shares[:, -8:] = (0.05, 0.95), (0.55, 0.45)
    far, near = (
        crf.mean_field(shares, pixels, CrfParameters(5, 0, reach, 10, 3))[4, -1].argmax()
        for reach in (400, 20)
    )
    assert (far, near) == (1, 0)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (2400, 1800)])
def test_any_shape_of_photo_gets_a_mask(size):
    picture = Picture.from_image(draw_figure(1).image.resize(size))
    assert Parser().segment(picture, crf=True).mask(size).shape == size[::-1]


def test_fused_heats_count_only_where_they_reach():
    def heat(second, window):
        scores = np.log(np.full((6, 4, 2), (1 - second, second), np.float32))
        return Heat(scores, np.arange(2), np.zeros(2), window)

    both = fused([heat(0.3, WHOLE), heat(0.99, Box(0, 0.5, 1, 1))], [1, 1], (4, 10))
    assert both.mask((1, 10)).ravel().tolist() == [0] * 5 + [1] * 5


def test_fitting_leaves_the_start_for_better_masks(lookbook):
    examples, parser = open_dataset(lookbook).split("val")[:3], Parser()

    def iou(parameters):
        counts = []
        for example in examples:
            image = Image.open(example.photo)
            heat = crf.refined(parser.segment(example.photo).heat, image, parameters)
            counts.append(confusion(example.read_mask(), heat.mask(image.size), 25))
        return parsing_scores(np.array(counts)).outfit_iou

    assert iou(fit_crf(parser, examples, SILENT)) > iou(CrfParameters())


def test_fitting_stops_at_the_number_of_trials_that_it_announces(lookbook, monkeypatch):
    monkeypatch.setattr("retrieval.training.crf_fitting._TRIALS", 4)
    monkeypatch.setattr(crf, "refined", refined := Mock(wraps=crf.refined))
    fit_crf(Parser(), open_dataset(lookbook).split("val")[:1], SILENT)
    assert refined.call_count == 4


def test_parse_with_the_crf_follows_the_edges(outfit, lookbook, tmp_path):
    truth = np.asarray(Image.open(lookbook / "masks" / "look-0002.png"))
    wrong = {}
    for flags in ((), ("--crf",)):
        outfit("parse", lookbook / "images" / "look-0002.jpg", "--out", "masks", *flags)
        mask = np.asarray(Image.open(tmp_path / "masks" / "look-0002.png"))
        wrong[flags] = ((mask > 0) != (truth > 0)).sum()
    assert wrong["--crf",] < wrong[()]
