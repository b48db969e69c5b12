"""Finding people, on a network that sees exactly the people whom a test describes."""

import numpy as np
import pytest
from PIL import Image

from retrieval.parsing.detection import overlap
from retrieval.parsing.forward_pass import ForwardPass, Kind
from retrieval.parsing.heat import Heat
from retrieval.parsing.people import MOST_PEOPLE, PersonFinder
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import Picture

SUBJECT, BYSTANDER = Box(0.3, 0.04, 0.7, 0.96), Box(0.78, 0.1, 0.94, 0.5)


class Scene:
    """`scores` is what the whole photo's pass gives each box. A closer pass is sure of any."""

    def __init__(self, scores):
        self.scores, self.passes = scores, 0

    def forward(self, picture, window, bounds):
        self.passes += 1
        framed = max(self.scores, key=lambda box: overlap(box, window))
        classes, votes = np.zeros((64, 40), int), np.zeros((32, 20, 5), np.float32)
        left, top, right, bottom = framed.relative_to(window).clipped().whole_pixels((40, 64))
        classes[top:bottom, left:right] = 1
        for row, (box, score) in enumerate(self.scores.items()):
            if window == WHOLE or box == framed:
                votes[row] = (*box.relative_to(window), score if window == WHOLE else 0.9)
        heat = Heat(np.zeros((64, 40, 2), np.float32), np.arange(2), np.zeros(2), window)
        kinds = np.eye(len(Kind))[Kind.PERSON]
        return ForwardPass(*[None] * 4, heat, classes, None, None, votes=votes, kinds=kinds)

    def find(self, **options):
        picture = Picture.from_image(Image.new("RGB", (400, 640)))
        found = PersonFinder(self.forward, picture, WHOLE, 0.62).find(**options)
        return [max(self.scores, key=lambda box: overlap(box, p.detection.box)) for p in found]


def test_each_further_person_costs_one_pass():
    scene = Scene({BYSTANDER: 0.7, SUBJECT: 0.9})
    assert (scene.find(), scene.passes) == ([SUBJECT, BYSTANDER], 2)


def test_a_query_spends_no_pass_on_a_bystander():
    scene = Scene({SUBJECT: 0.9, BYSTANDER: 0.7})
    assert (scene.find(most=1), scene.passes) == ([SUBJECT], 1)


def test_a_query_takes_the_larger_person_even_if_another_is_surer():
    assert Scene({SUBJECT: 0.6, BYSTANDER: 0.9}).find(most=1) == [SUBJECT]


@pytest.mark.parametrize(("box", "passes"), [(BYSTANDER, 2), (Box(0.5, 0.1, 0.78, 0.6), 1)])
def test_a_doubtful_box_is_examined_unless_it_lies_on_somebody_else(box, passes):
    scene = Scene({SUBJECT: 0.9, box: 0.45})
    assert (len(scene.find()), scene.passes) == (passes, passes)


def test_the_distant_crowd_is_left_out():
    scene = Scene({SUBJECT: 0.9, Box(0.8, 0.1, 0.9, 0.3): 0.9})
    assert (scene.find(), scene.passes) == ([SUBJECT], 1)


def test_a_crowd_stops_at_the_limit():
    places = [(0.02 + x / 5, 0.02 + y / 4) for x in range(5) for y in range(4)]
    scene = Scene({Box(x, y, x + 0.14, y + 0.2): 0.8 - x / 9 - y / 99 for x, y in places})
    assert len(set(scene.find())) == MOST_PEOPLE


def test_a_mask_drawn_class_by_class_equals_the_likeliest_at_full_size():
    random = np.random.default_rng(0)
    scores = np.zeros((30, 20, 6), np.float32)
    scores[..., 0] = 1
    for number, (top, left) in enumerate(random.integers(0, (24, 14), (5, 2)), 1):
        scores[top : top + 7, left : left + 7, number] = random.uniform(3, 6)
    scores -= np.log(np.exp(scores).sum(axis=-1, keepdims=True))
    heat = Heat(scores, np.arange(6), np.zeros(6), WHOLE)
    whole = np.argmax(list(heat.planes((207, 311), np.arange(6))), axis=0)
    assert len(np.unique(whole)) == 6
    assert (heat.mask((207, 311)) != whole).mean() < 0.001
