"""Which garments a pass shows, with one name for the same pixels."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from retrieval.parsing.detection import cells_near
from retrieval.parsing.forward_pass import ForwardPass, Kind
from retrieval.parsing.heat import Heat
from retrieval.taxonomy import MERGED_INTO, NOT_WORN, OUTFIT_CLASSES

_LEAST_EVIDENCE = 0.47
_LEAST_PRESENCE = 0.7  # of the two likeliest classes; a cat or a cup is a little like many
_FEWEST_CELLS = 2
_SAME_PIXELS = 0.28  # a rival's mean probability on a garment's cells
_SOME_OF_ITS_PIXELS = 0.08
_IMPOSSIBLE = -30.0
# Hardly anybody wears both, so they are two names for one garment.
_EXCLUSIVE = (("coat", "jacket"), ("dress", "skirt"), ("pants", "shorts"), ("shorts", "skirt"),
              ("boots", "shoes"))  # fmt: skip


def listed_classes(parsed: ForwardPass, labels: tuple[str, ...]) -> np.ndarray:
    """(classes,) booleans: the garments that the pass shows."""
    if parsed.listed is not None:
        return parsed.listed
    # Without a head for the kind of photo, only the confidences tell that nothing is worn.
    return np.asarray(
        _evident(parsed, labels) & (np.sort(parsed.presence[1:])[-2:].sum() >= _LEAST_PRESENCE)
    )


def named(parsed: ForwardPass, labels: tuple[str, ...]) -> ForwardPass:
    """With its garments listed, and a heat that agrees with the list."""
    if parsed.kind is None:
        return parsed
    listed = np.zeros(len(labels), bool)
    if parsed.kind == Kind.ARTICLE:
        mass = np.exp(parsed.heat.scores).sum(axis=(0, 1)) * parsed.presence
        listed[(mass * _wearable(labels)).argmax()] = True
    elif parsed.kind == Kind.PERSON:
        parsed = _without_surroundings(parsed)
        listed = _without_second_names(parsed, _evident(parsed, labels), labels)
    parsed = replace(parsed, listed=listed)
    heat = _renamed(parsed.heat, parsed, labels)
    classes = parsed.classes if heat is parsed.heat else heat.likeliest()
    shown = np.bincount(classes.ravel(), minlength=len(labels)) > 0
    return replace(parsed, heat=heat, classes=classes, listed=listed & shown)


def agreeing(heat: Heat, parsed: ForwardPass, labels: tuple[str, ...]) -> Heat:
    """Another heat of the same person, made to agree with a pass that is `named`."""
    return heat if parsed.kind is None else _renamed(_inside(heat, parsed), parsed, labels)


def _evident(parsed: ForwardPass, labels: tuple[str, ...]) -> np.ndarray:
    cells = np.bincount(parsed.classes.ravel(), minlength=len(labels))
    # A garment that covers much of the body is there, even when its name is in doubt.
    evidence = parsed.presence + np.minimum(cells / max(int(cells[1:].sum()), 150), 0.25)
    large = cells > 0.3 * cells[1:].sum() if parsed.kind == Kind.PERSON else False
    sure = (evidence >= _LEAST_EVIDENCE) | large
    return np.asarray(_wearable(labels) & (cells >= _FEWEST_CELLS) & sure)


def _without_second_names(
    parsed: ForwardPass, evident: np.ndarray, labels: tuple[str, ...]
) -> np.ndarray:
    listed, (clothing, exclusive) = (
        evident & ~_clothing(labels),
        (_clothing(labels), _pairs(labels)),
    )
    support = np.bincount(parsed.classes.ravel(), minlength=len(labels)) * parsed.presence
    for number in sorted(np.flatnonzero(evident & clothing), key=lambda n: -support[n]):
        rivals = np.exp(parsed.heat.scores[parsed.classes == number]).mean(axis=0) > _SAME_PIXELS
        listed[number] = not ((rivals | exclusive[number]) & listed & clothing).any()
    return np.asarray(listed)


def _renamed(heat: Heat, parsed: ForwardPass, labels: tuple[str, ...]) -> Heat:
    """Each piece of clothing that is not listed joins the listed one that it is most like."""
    listed = parsed.listed
    assert listed is not None
    if parsed.kind != Kind.PERSON:
        shares = np.zeros_like(heat.scores)
        if listed.any():
            body = -np.expm1(heat.scores[..., 0])
            shares[..., listed.argmax()] = (body / (body.max() + 1e-9)).clip(0, 1)
        shares[..., 0] = 1 - shares.sum(axis=-1)
        return replace(heat, scores=np.log(shares + np.exp(_IMPOSSIBLE, dtype=np.float32)))
    classes, scores = parsed.classes if heat is parsed.heat else heat.likeliest(), heat.scores
    clothing = _clothing(labels)
    present = np.bincount(classes.ravel(), minlength=len(labels)) > 0
    for number in np.flatnonzero(present & clothing & ~listed):
        likeness = np.exp(heat.scores[classes == number]).mean(axis=0) + _pairs(labels)[number]
        rival = (likeness * (listed & clothing)).argmax()
        if listed[rival] and likeness[rival] > _SOME_OF_ITS_PIXELS:
            scores = scores.copy() if scores is heat.scores else scores
            scores[..., rival] = np.logaddexp(scores[..., rival], scores[..., number])
            scores[..., number] = _IMPOSSIBLE
    return heat if scores is heat.scores else replace(heat, scores=scores)


def _without_surroundings(parsed: ForwardPass) -> ForwardPass:
    if parsed.detection is None:
        return parsed
    near, classes = cells_near(parsed.detection.box, parsed.heat), np.zeros_like(parsed.classes)
    classes[near] = parsed.classes[near]
    return replace(parsed, heat=_inside(parsed.heat, parsed), classes=classes)


def _inside(heat: Heat, parsed: ForwardPass) -> Heat:
    """Background wherever it lies well outside the person's box."""
    if parsed.detection is None or parsed.kind != Kind.PERSON:
        return heat
    near, scores = cells_near(parsed.detection.box, heat), np.full_like(heat.scores, _IMPOSSIBLE)
    scores[..., 0] = 0
    scores[near] = heat.scores[near]
    return replace(heat, scores=scores)


@lru_cache
def _wearable(labels: tuple[str, ...]) -> np.ndarray:
    return np.array([number > 0 and name not in NOT_WORN for number, name in enumerate(labels)])


@lru_cache
def _clothing(labels: tuple[str, ...]) -> np.ndarray:
    """Accessories are left out: a belt lies on a dress, and is no other name for it."""
    return np.isin([MERGED_INTO.get(name, "") for name in labels], (*OUTFIT_CLASSES, "shoes"))


@lru_cache
def _pairs(labels: tuple[str, ...]) -> np.ndarray:
    """(classes, classes) booleans: which two exclude each other."""
    names = [MERGED_INTO.get(name, name) for name in labels]
    return np.array([[(a, b) in _EXCLUSIVE or (b, a) in _EXCLUSIVE for a in names] for b in names])
