"""Finding everyone: the first pass proposes boxes, and a pass on each confirms and refines it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from retrieval.parsing.cells import box_around
from retrieval.parsing.detection import (
    cells_near,
    decode,
    likely_votes,
    overlap,
    prominence,
    shared_area,
)
from retrieval.parsing.forward_pass import Detection, Forward, ForwardPass, Kind
from retrieval.parsing.framing import MARGIN, frame, grown_where_cut
from retrieval.photos.box import WHOLE, Box
from retrieval.photos.reader import Picture

MOST_PEOPLE = 16
_MOST_PROPOSALS = 2 * MOST_PEOPLE
_PROPOSED, _CONFIRMED = 0.3, 0.5  # scores, which estimate a box's IoU with the true one
_FURTHER = 0.38  # a second person's score, less `_HIDDEN_COST` for lying within another's box
_HIDDEN_COST = 0.25  # cells between two people vote for a box that spans both
_WELL_FRAMED = 0.58  # the person's frame, as a share of the window just parsed
_SMALL_ARTICLE = 0.35  # the same for an article, whose photo is expected to have a margin
_LEAST_HEIGHT = 0.3  # of the photo; or else, against the tallest person,
_LEAST_RELATIVE_HEIGHT = 0.55
_LOOSELY = 0.8  # of that height, for a single cell's vote
_SURER = 0.1  # by this much, a closer pass proposes the same person again
_MOST_GROWTH = 1.5  # of a proposal's area, by its own passes
_DETECTOR_WEIGHT = 0.5  # of its log odds for the kind, beside a large model's own
_GRID = 96
_MOST_SHARED = 0.4  # of a body, with those already found
_MASK_WEIGHT = 0.5
_HALVES = (Box(0, 0, 0.6, 1), Box(0.4, 0, 1, 1))


class PersonFinder:
    """For one photo. Whatever lies outside `bounds` is not looked at."""

    def __init__(self, forward: Forward, picture: Picture, bounds: Box, aspect: float) -> None:
        self._forward, self._picture, self._bounds, self._aspect = forward, picture, bounds, aspect
        self._proposals: list[Detection] = []
        self._seen: dict[ForwardPass, list[Detection]] = {}
        self._taken = np.zeros((_GRID, _GRID), bool)  # the bodies of those found so far

    def find(self, most: int = MOST_PEOPLE, *, thorough: bool = False) -> list[ForwardPass]:
        """Each one's last pass, the most prominent first; or one pass of an article, or of nothing.

        `thorough` spends more passes on a wide photo, for a model whose own pass costs far more.
        """
        bounds = self._bounds
        first = self._pass(bounds if bounds == WHOLE else self._frame(bounds), bounds)
        if first.kind == Kind.ARTICLE:
            return [self._article(first)]
        self._propose(first)
        width, height = self._picture.size
        if width * bounds.width > height * bounds.height and (thorough or len(self._proposals) > 1):
            for half in _HALVES:  # the input is upright, so a wide photo's people are squeezed
                self._propose(self._pass(half.within(bounds), bounds))
        found: dict[Detection, ForwardPass] = {}
        for proposal in self._proposals:  # it grows as passes show further people
            if not (self._sizeable(proposal.box) and _is_further(proposal, list(found))):
                continue
            if sum(_rank(person) > _MOST_GROWTH * _size(proposal) for person in found) >= most:
                continue
            parsed = self._examine(proposal, first, list(found))
            if parsed and parsed.detection:
                found[parsed.detection] = parsed
        people = sorted(found, key=_rank, reverse=True)
        return [found[person] for person in people[:most]] or [self._undetected(first)]

    def _propose(self, parsed: ForwardPass) -> None:
        window = parsed.heat.window
        for seen in self._people_in(parsed):
            rivals = (other for other in self._proposals if other.score + _SURER > seen.score)
            if any(_same_person(seen.box, other.box) for other in rivals):
                continue
            if grown_where_cut(seen.box, window, self._bounds) == seen.box.clipped():
                self._proposals.append(seen)
        del self._proposals[_MOST_PROPOSALS:]

    def _people_in(self, parsed: ForwardPass) -> list[Detection]:
        """Leaving out the crowd in the distance, which would take most of the time."""
        if parsed not in self._seen:
            assert parsed.votes is not None
            window, votes = parsed.heat.window, likely_votes(parsed.votes, _PROPOSED)
            heights = (votes[:, 3] - votes[:, 1]) * window.height
            tallest = heights[votes[:, 4].argmax()] if len(votes) else 0
            near = heights >= _LOOSELY * _least_height(tallest)
            self._seen[parsed] = decode(votes[near], window, _PROPOSED)
        return self._seen[parsed]

    def _sizeable(self, person: Box) -> bool:
        return person.height >= _least_height(max(other.box.height for other in self._proposals))

    def _examine(
        self, person: Detection, parsed: ForwardPass, known: Sequence[Detection]
    ) -> ForwardPass | None:
        """Up to two more passes, until the person is well framed. None if they are nobody new."""
        others = [o.box for o in self._proposals if o is not person and o.score >= _CONFIRMED]
        for _ in range(2):
            grown = grown_where_cut(person.box, parsed.heat.window, self._bounds)
            window = self._frame(grown)
            bounds = self._between(grown, [box for box in others if self._sizeable(box)])
            settled = grown == person.box.clipped() and _is_subject(person, parsed)
            if settled and window.area > _WELL_FRAMED * parsed.heat.window.area:
                break
            parsed = self._pass(window, bounds)
            matches = [s for s in self._people_in(parsed) if overlap(s.box, person.box) > 0.25]
            if not matches or parsed.kind != Kind.PERSON:
                return None
            expected = person.box
            person = max(matches, key=lambda seen: seen.score * overlap(seen.box, expected))
            person = replace(person, bounds=bounds)
        doubtful = person.score < _CONFIRMED or parsed.kind != Kind.PERSON
        if doubtful or any(_same_person(person.box, other.box) for other in known):
            return None
        body = _body(parsed, person.box)
        if not body.any() or not self._claim(body, parsed.heat.window):
            return None
        self._propose(parsed)
        outline = np.array(box_around(body, 0.002).within(parsed.heat.window))
        box = Box(*((1 - _MASK_WEIGHT) * np.array(person.box) + _MASK_WEIGHT * outline).tolist())
        person = replace(person, box=box) if overlap(box, person.box) > 0.6 else person
        bounds = self._bounds if person.bounds == WHOLE else person.bounds
        return replace(parsed, detection=replace(person, bounds=bounds))

    def _claim(self, body: np.ndarray, window: Box) -> bool:
        """Whether the body is not one already found. If so, it now is."""
        rows, columns = (np.array(np.nonzero(body)).T + 0.5).T / np.array(body.shape)[:, None]
        down = ((window.top + rows * window.height) * _GRID).astype(int)
        across = ((window.left + columns * window.width) * _GRID).astype(int)
        if self._taken[down, across].mean() > _MOST_SHARED:
            return False
        self._taken[down, across] = True
        return True

    def _between(self, person: Box, others: Sequence[Box]) -> Box:
        """Bounds that end just past the person's box on each side where a neighbour stands."""
        left, top, right, bottom = self._bounds
        for other in others:
            level = min(person.bottom, other.bottom) - max(person.top, other.top)
            if level > 0.3 * person.height and not _same_person(person, other):
                if other.left < person.left:
                    left = max(left, min(other.right, person.left - MARGIN * person.width))
                if other.right > person.right:
                    right = min(right, max(other.left, person.right + MARGIN * person.width))
        return Box(left, top, right, bottom) if left < right else self._bounds

    def _article(self, parsed: ForwardPass) -> ForwardPass:
        parsed = with_mask_detection(parsed, self._bounds)
        if parsed.detection:
            window = self._frame(parsed.detection.box)
            if window.area < _SMALL_ARTICLE * parsed.heat.window.area:
                closer = with_mask_detection(self._pass(window, self._bounds), self._bounds)
                return closer if closer.kind == Kind.ARTICLE and closer.detection else parsed
        return parsed

    def _undetected(self, first: ForwardPass) -> ForwardPass:
        """A close-up of somebody's clothes has no box to find, but is surely of a person."""
        assert first.kinds is not None
        if first.kinds[Kind.PERSON] > 0.9 and (first.classes > 0).mean() > 0.15:
            return with_mask_detection(first, self._bounds)
        return replace(first, kinds=first.kinds * (np.arange(len(Kind)) != Kind.PERSON))

    def _frame(self, box: Box) -> Box:
        return frame(box, self._picture.size, self._aspect)

    def _pass(self, window: Box, bounds: Box) -> ForwardPass:
        return self._forward(self._picture, window, bounds)


def confirmed(passes: Iterable[ForwardPass], most: int) -> list[ForwardPass]:
    """Of a large model's passes on what a detector found, the first `most` that it agrees with.

    If it agrees with none, the first stands for the photo.
    """
    kept: list[ForwardPass] = []
    rejected: list[ForwardPass] = []
    for parsed in map(_with_detectors_view, passes):
        wrong = parsed.kind == Kind.NOTHING or (kept and parsed.kind == Kind.ARTICLE)
        (rejected if wrong else kept).append(parsed)
        if len(kept) == most:
            break
    return kept or rejected[:1]


def _with_detectors_view(parsed: ForwardPass) -> ForwardPass:
    first = parsed.detector
    if first is None or first.kinds is None:
        return parsed
    if parsed.kinds is None:
        return replace(parsed, kinds=first.kinds, detection=first.detection)
    kinds = parsed.kinds * (first.kinds + 0.01) ** _DETECTOR_WEIGHT
    parsed = replace(parsed, kinds=kinds / kinds.sum())
    bounds = first.detection.bounds if first.detection else WHOLE
    if parsed.kind == Kind.PERSON and first.kind == Kind.PERSON:
        return replace(parsed, detection=first.detection)
    return parsed if parsed.kind == Kind.NOTHING else with_mask_detection(parsed, bounds)


def with_mask_detection(parsed: ForwardPass, bounds: Box) -> ForwardPass:
    """With a box around all that is not background, if there is any."""
    if not (shown := parsed.classes > 0).any():
        return parsed
    return replace(
        parsed, detection=Detection(box_around(shown).within(parsed.heat.window), bounds)
    )


def _size(person: Detection) -> float:
    return float(prominence(np.array(person.box)))


def _rank(person: Detection) -> float:
    return _size(person) * person.score


def _least_height(tallest: float) -> float:
    return min(_LEAST_HEIGHT, _LEAST_RELATIVE_HEIGHT * tallest)


def _is_further(proposal: Detection, known: Sequence[Detection]) -> bool:
    """Whether it is worth a pass. A window of its own makes almost any box look like a person."""
    box = proposal.box
    if not known or any(_same_person(box, person.box) for person in known):
        return not known
    hidden = max(shared_area(box, person.box) for person in known) / (box.area + 1e-9)
    return proposal.score - _HIDDEN_COST * hidden >= _FURTHER


def _is_subject(person: Detection, parsed: ForwardPass) -> bool:
    """Whether the pass's mask is of this person: the network parses whoever its window frames."""
    return bool(_body(parsed, person.box).sum() > 0.8 * np.count_nonzero(parsed.classes))


def _body(parsed: ForwardPass, person: Box) -> np.ndarray:
    """(h, w) booleans: what is not background, in or near the box."""
    body, near = np.zeros(parsed.classes.shape, bool), cells_near(person, parsed.heat)
    body[near] = parsed.classes[near] > 0
    return body


def _same_person(one: Box, other: Box) -> bool:
    """The same box, or nearly a part of it, as a torso is of a body."""
    inside = shared_area(one, other) / (min(one.area, other.area) + 1e-9)
    return overlap(one, other) > (0.3 if inside > 0.9 else 0.55)
