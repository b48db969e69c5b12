"""Fitting the CRF's five parameters on validation photos."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from PIL import Image
from scipy.optimize import minimize

from retrieval.datasets import Example
from retrieval.models.config import CrfParameters
from retrieval.parallel import map_in_order
from retrieval.parsing import crf
from retrieval.parsing.heat import Heat
from retrieval.parsing.parser import Parser
from retrieval.photos.reader import read_picture
from retrieval.progress import Progress
from retrieval.taxonomy import IGNORE

_MOST_PHOTOS = 40
_SIDE = crf.SIDE // 2  # four times as quick
_BOUNDS = [(0.3, 40), (0.1, 40), (4, 200), (3, 80), (2, 12)]
_STEP = 0.15  # in the parameters' logarithms; finer differences would measure the lattice's grain
_TRIALS = 78  # thirteen gradients


class _OutOfTrialsError(Exception):
    """SciPy looks at its own limit only between iterations, and so overruns it."""


def fit_crf(parser: Parser, masked: Sequence[Example], progress: Progress) -> CrfParameters:
    """By L-BFGS from the paper's start, for the highest outfit IoU that the marginals expect."""

    def prepared(example: Example) -> tuple[Heat, Image.Image, Image.Image]:
        assert example.read_mask
        picture = read_picture(example.photo, _SIDE)
        return parser.segment(picture).heat, picture.image, Image.fromarray(example.read_mask())

    cases = list(map_in_order(prepared, masked[:_MOST_PHOTOS]))
    tried: dict[CrfParameters, float] = {}
    left = iter(range(_TRIALS))
    with progress.task("Fitting the CRF", _TRIALS, "trials") as task, suppress(_OutOfTrialsError):

        def loss(logarithms: np.ndarray) -> float:
            if next(left, None) is None:
                raise _OutOfTrialsError
            parameters = CrfParameters(*np.exp(logarithms).round(3).tolist())
            scores = map_in_order(
                lambda case: _expected_iou(
                    crf.refined(case[0], case[1], parameters, _SIDE), case[2]
                ),
                cases,
            )
            tried[parameters] = -100 * float(np.mean(list(scores)))
            task.advance()
            return tried[parameters]

        options = {"eps": _STEP, "maxls": 4, "ftol": 1e-4}
        start, bounds = np.log(CrfParameters()), np.log(_BOUNDS)
        minimize(loss, start, method="L-BFGS-B", bounds=bounds, options=options)
    return min(tried, key=tried.__getitem__)


def _expected_iou(heat: Heat, mask: Image.Image) -> float:
    height, width, _ = heat.scores.shape
    truth = np.asarray(mask.resize((width, height), Image.Resampling.NEAREST))
    scored = truth != IGNORE
    truth, shares = truth[scored], np.exp(heat.scores[scored][:, 1:])
    shared = shares[truth[:, None] == heat.classes[1:]].sum()
    return float(shared / max(shares.sum() + np.count_nonzero(truth) - shared, 1))
