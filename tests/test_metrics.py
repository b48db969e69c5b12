import numpy as np
import pytest

from retrieval.evaluation.metrics import confusion, estimate, parsing_scores, rank
from retrieval.parsing.signature import expected_signature, possible_sets, set_signatures
from retrieval.taxonomy import IGNORE


def test_ndcg_and_exact_follow_the_definition():
    outfits = np.array([[1, 1, 0], [1, 0, 0], [1, 1, 0], [0, 0, 1]])
    ranking = rank(np.array([[0.0], [1.0], [3.0], [2.5]]), outfits)
    assert ranking.nearest[0].tolist() == [1, 3, 2]
    assert ranking.ndcg[0] == pytest.approx((0.5 + 1 / 2) / (1 + 0.5 / np.log2(3)))
    assert ranking.exact[0] == pytest.approx(1 / 3)
    assert np.isnan(ranking.exact[1])


def test_outfit_iou_is_pooled_over_classes_and_averaged_over_photos():
    first = confusion(np.array([0, 1, 1, 2, IGNORE]), np.array([1, 1, 2, 2, 1]), 3)
    second = confusion(np.array([0, 1]), np.array([0, 1]), 3)
    scores = parsing_scores(np.array([first, second]))
    assert scores.outfit_iou == pytest.approx((2 / 5 + 1) / 2)
    assert scores.accuracy == pytest.approx(4 / 6)
    assert scores.class_iou.tolist() == [1 / 2, 2 / 4, 1 / 2]


def test_the_interval_has_the_width_of_the_standard_error():
    result = estimate(np.array([0.0, 1.0, np.nan] * 200))
    assert (result.mean, result.queries) == (0.5, 400)
    assert result.high - result.low == pytest.approx(2 * 1.96 * 0.5 / 20, rel=0.15)


def test_signatures_multiply_to_nearly_the_jaccard_overlap():
    sets = possible_sets(4)[1:]
    shared = sets @ sets.T
    jaccard = shared / (sets.sum(1) + sets.sum(1)[:, None] - shared)
    signatures = set_signatures(sets)
    assert np.abs(signatures @ signatures.T - jaccard).max() < 0.07
    assert np.allclose(expected_signature(sets[40]), signatures[40])
