"""Views keep their labels in register, and the losses reward the right answer."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter
from torch.nn.functional import avg_pool2d

from retrieval.datasets import Example, open_dataset
from retrieval.datasets.examples import tags_of
from retrieval.datasets.lookbook import draw_figure
from retrieval.parsing.forward_pass import Kind
from retrieval.photos.box import WHOLE, Box
from retrieval.taxonomy import CLASSES, IGNORE
from retrieval.training.augmentation.groups import people_map
from retrieval.training.augmentation.scene import MAIN, Sample, TeacherMaps, box_of
from retrieval.training.augmentation.transforms import dyed
from retrieval.training.augmentation.views import Viewer, ViewMix
from retrieval.training.detection_losses import detection_losses
from retrieval.training.losses import Targets, joint_losses
from retrieval.training.networks.detector import Detections
from retrieval.training.networks.parser import Prediction
from retrieval.training.person_boxes import PersonLabeller, main_and_others
from retrieval.training.teacher import with_targets

FRAMED = ViewMix(0, 0, 0, 0, 0)
BAG, PANTS = CLASSES.index("bag"), CLASSES.index("pants")


def sample_of(wearing):
    figure = draw_figure(4, wearing)
    mask = Image.fromarray(figure.mask)
    people = people_map(mask, None, np.zeros((0, 5)))
    return Sample(figure.image, tags_of(figure.mask, 25), mask, box_of(mask), people=people)


def views(sample, mix, others=None):
    def draw(kind):
        return (others or sample) if kind == Kind.PERSON else None

    viewer = Viewer(CLASSES, (192, 288), 0.62, mix)
    return [viewer.view(sample, draw, np.random.default_rng(seed)) for seed in range(12)]


@pytest.mark.parametrize("change", [{}, {"part": 1}, {"alone": 1}, {"strong": True}])
def test_views_keep_masks_tags_and_the_teachers_maps_in_register(change):
    sample = sample_of({"top": "red", "pants": "blue", "boots": "black", "bag": "green"})
    window = Box(0.1, 0, 0.95, 1)
    bag = np.asarray(window.cut(sample.mask.point(lambda n: 255 * (n == BAG)), (56, 56))) / 255
    scores = np.float32(4 * bag * (np.arange(25) == BAG)[:, None, None])
    teacher = TeacherMaps(np.tile(np.float32(bag), (128, 1, 1)), scores, window)
    errors = Counter()
    for view in views(replace(sample, teacher=teacher), replace(FRAMED, **change)):
        pixels, mask = view.pop("pixels"), view["masks"]
        assert not ((view["tags"] == 1) & (tags_of(mask, 25) == 0)).any()
        if "strong" not in change and (mask == PANTS).sum() > 50:
            red, _, blue = np.median(pixels[1::2, 1::2][mask == PANTS], axis=0)
            assert blue > red + 60
        shown = torch.tensor(mask == BAG).float()[None, None]
        seen = avg_pool2d(shown, 4).expand(1, 128, -1, -1)
        heat = 4 * avg_pool2d(shown, 2) * torch.eye(25)[BAG].view(25, 1, 1)
        prediction = Prediction(heat, torch.zeros(1, 3, 25), torch.zeros(1, 25), seen, seen)
        targets = Targets(**{name: torch.tensor(value)[None] for name, value in view.items()})
        unmoved = targets._replace(placing=torch.eye(2, 3)[None])
        for name, wanted in (("true", targets), ("unmoved", unmoved)):
            for kind, loss in joint_losses(prediction, wanted, distil=True).items():
                errors[name, kind] += loss.item()
    for kind in ("features", "soft labels"):
        assert errors["true", kind] < errors["unmoved", kind] / 3


def test_a_neighbour_is_a_person_to_the_detector_and_background_to_the_parser():
    sample, neighbour = sample_of({"dress": "red"}), sample_of({"top": "green", "pants": "blue"})
    made = views(sample, replace(FRAMED, neighbours=1), neighbour)
    assert sum((view["people"] > MAIN).sum() > 200 for view in made) >= 6
    for view in made:
        assert not view["masks"][view["people"] != MAIN].any()
        assert view["tags"][PANTS] == 0


def test_the_detectors_losses_are_least_for_each_persons_own_box():
    people = torch.zeros(1, 64, 40, dtype=torch.uint8)
    people[0, 8:56, 4:16], people[0, 16:64, 24:36], people[0, :8, 24:] = 1, 2, IGNORE
    left, right = torch.tensor([[0.1, 0.125, 0.4, 0.875], [0.6, 0.25, 0.9, 1]])[..., None, None]
    on_left = torch.arange(10).expand(16, 10) < 5
    logits = 18.0 * (people[:, None, 2::4, 2::4] > 0) - 9  # high on what is ignored, too

    def losses(boxes):
        detections = Detections(logits, boxes[None], torch.zeros(1, 3))
        return detection_losses(detections, people, torch.zeros(1, 1, dtype=torch.long))

    own, swapped = losses(left.where(on_left, right)), losses(right.where(on_left, left))
    for name in ("boxes", "people"):
        assert own[name] < 0.001 < 1 < swapped[name]


def test_garment_boxes_overrule_a_teacher(tmp_path):
    (tmp_path / "images").mkdir()
    draw_figure(0).image.save(tmp_path / "images" / "a.jpg")
    rows = ["a,train,top,0,0,1,0.5", "a,train,skirt,0,0.5,1,1", "a,train,sleeve,0,0,0.2,0.2"]
    (tmp_path / "boxes.csv").write_text("\n".join(["id,split,label,left,top,right,bottom", *rows]))
    (example,) = open_dataset(tmp_path).examples
    scores = np.full((8, 8, 25), -9.0)
    scores[..., [CLASSES.index(name) for name in ("dress", "top", "skirt")]] = -0.1, -3, -4
    outputs = {"scores": scores, "confidences": np.full(25, 0.5), "window": np.array(WHOLE)}
    outputs["features"] = np.zeros((128, 2, 2))
    sample = Sample(Image.new("RGB", (64, 64)), example.tags)
    mask = np.asarray(with_targets(sample, outputs, example, CLASSES, None).mask)
    assert [CLASSES[mask[row, 32]] for row in (8, 56)] == ["top", "skirt"]


def test_the_labelled_person_is_the_main_one_even_if_another_is_larger():
    found = np.array([[0, 0, 0.6, 1, 0.99], [0.7, 0.3, 0.9, 0.9, 0.95]])
    example = Example("a", "train", b"", garment_boxes=(("dress", Box(0.7, 0.4, 0.9, 0.8)),))
    main, others = main_and_others(found, example, None)
    assert (main, others.tolist()) == (Box(0.7, 0.3, 0.9, 0.9), found[:1].tolist())
    assert main_and_others(found, Example("b", "train", b""), None)[0] == Box(0, 0, 0.6, 1)


def test_detr_boxes_a_person_as_their_mask_does(data, hub):
    example = next(e for e in open_dataset(data / "ccp").split("val") if e.read_mask)
    found = PersonLabeller("facebook/detr-resnet-50").boxes(Image.open(example.photo))
    main, _ = main_and_others(found, example, None)
    assert main == pytest.approx(box_of(Image.fromarray(example.read_mask())), abs=0.08)


def test_dye_changes_garments_and_spares_the_skin():
    figure = draw_figure(4, {"top": "red", "shorts": "blue"})
    mask, before = Image.fromarray(figure.mask), np.asarray(figure.image)
    changed = np.any(
        [
            np.asarray(dyed(figure.image, mask, CLASSES, np.random.default_rng(seed))) != before
            for seed in range(6)
        ],
        axis=(0, 3),
    )
    assert changed[figure.mask == CLASSES.index("top")].all()
    skin = Image.fromarray(figure.mask == CLASSES.index("skin")).filter(ImageFilter.MinFilter(3))
    assert not changed[np.asarray(skin)].any()  # but for its edge, which is blended
