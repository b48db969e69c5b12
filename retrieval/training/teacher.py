"""Distillation targets: what a teacher parser sees in a photo, corrected by the photo's labels."""

from dataclasses import replace

import numpy as np
from PIL import Image

from retrieval.datasets import Example
from retrieval.parsing.forward_pass import Kind
from retrieval.parsing.framing import frame
from retrieval.parsing.heat import Heat
from retrieval.parsing.parser import Parser
from retrieval.photos.box import Box
from retrieval.photos.reader import Picture
from retrieval.training.augmentation.scene import Sample, TeacherMaps, box_of

Arrays = dict[str, np.ndarray]
_RULED_OUT = np.log(1e-4)
_BOX_MARGIN = 0.015  # of the photo


def teacher_outputs(teacher: Parser, picture: Picture, person: Box | None, kind: Kind) -> Arrays:
    if person:
        parsed = teacher.forward(picture, frame(person, picture.size, teacher.config.frame_aspect))
    else:
        parsed = (
            teacher.forward(picture) if kind == Kind.ARTICLE else teacher.find_people(picture)[0]
        )
    return {
        "scores": parsed.heat.regated(0).scores.astype(np.float16),
        "confidences": parsed.confidences,
        "features": parsed.features.astype(np.float16),
        "window": np.array(parsed.heat.window),
    }


def with_targets(
    sample: Sample, outputs: Arrays, example: Example, labels: tuple[str, ...], person: Box | None
) -> Sample:
    """With a mask if it had none, and soft tags. `person` is a detector's box for the main one."""
    window, confidences = Box(*outputs["window"].tolist()), outputs["confidences"]
    scores = outputs["scores"].astype(np.float32)
    mask = sample.mask or _mask(sample, scores, confidences, window, example, labels, person)
    # People disagree on a third of the tags, so the teacher softens even the known ones.
    trust = 0.9 if sample.kind == Kind.ARTICLE else 0.7 if example.garment_boxes else 0.5
    blended = trust * sample.tags + (1 - trust) * confidences
    if sample.kind == Kind.ARTICLE and (either := np.isnan(sample.tags)).any():
        confidences = confidences / confidences[either].sum()  # it is one of them
    rows, columns, classes = scores.shape
    coarse = scores.reshape(rows // 2, 2, columns // 2, 2, classes).mean((1, 3)).transpose(2, 0, 1)
    return replace(
        sample,
        tags=np.where(np.isnan(sample.tags), confidences, blended),
        mask=mask,
        box=box_of(mask),
        teacher=TeacherMaps(outputs["features"], np.ascontiguousarray(coarse, np.float16), window),
    )


def _mask(
    sample: Sample, scores: np.ndarray, confidences: np.ndarray, window: Box, example: Example,
    labels: tuple[str, ...], person: Box | None,
) -> Image.Image:  # fmt: skip
    """Known tags and boxes overrule the teacher, which makes its masks much better."""
    tags = sample.tags
    known = np.where(tags == 1, 0, np.log(confidences + 1e-12) + _RULED_OUT)
    gated = scores + np.where(np.isnan(tags), np.log(confidences + 1e-12), known)
    if sample.kind == Kind.ARTICLE:  # whatever the teacher takes it for, it is this garment
        number = 1 + np.where(tags == 0, 0, confidences + 1e-6)[1:].argmax()
        gated[..., 1:] = 2 * _RULED_OUT
        gated[..., number] = np.log(np.exp(scores[..., 1:]).sum(axis=-1) + 1e-6)
    for name in {name for name, _ in example.garment_boxes} & set(labels):
        boxes = [box for label, box in example.garment_boxes if label == name]
        inside = _inside(boxes, window, scores.shape)
        gated[..., labels.index(name)] += np.where(inside, 1, _RULED_OUT)
    if person:
        gated[~_inside([person], window, scores.shape), 1:] += _RULED_OUT
    heat = Heat(gated, np.arange(len(labels)), np.zeros(len(labels)), window).regated(0)
    return Image.fromarray(heat.mask(sample.image.size))


def _inside(boxes: list[Box], window: Box, shape: tuple[int, ...]) -> np.ndarray:
    """Which cells of a map over `window` lie in or near any of the boxes."""
    inside, size = np.zeros(shape[:2], bool), (shape[1], shape[0])
    for box in boxes:
        grown = Box(*(np.array(box) + _BOX_MARGIN * np.array([-1, -1, 1, 1])))
        left, top, right, bottom = grown.relative_to(window).clipped().whole_pixels(size)
        inside[top:bottom, left:right] = True
    return inside
