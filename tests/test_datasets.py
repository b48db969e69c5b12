import io
import json
import shutil

import h5py
import numpy as np
import pycocotools.mask
import pytest
from PIL import Image
from scipy.io import savemat

from retrieval import OutfitError
from retrieval.datasets import open_dataset
from retrieval.datasets.checks import checked
from retrieval.datasets.folders import read_mask
from retrieval.progress import SILENT
from retrieval.taxonomy import CLASSES, IGNORE, map_labels, palette

MASK = np.array([[0, 3], [7, 24]], np.uint8)


def shown(dataset, example):
    return {dataset.labels[n] for n in np.flatnonzero(example.shown(len(dataset.labels)) == 1)}


def test_ccp_is_read_as_published_with_the_shipped_splits(tmp_path):
    for part in ("photos", "annotations/pixel-level", "annotations/image-level"):
        (tmp_path / part).mkdir(parents=True)
    names = np.array([["null", "blazer", "jeans", "ring"]], object)
    savemat(tmp_path / "label_list.mat", {"label_list": names})
    savemat(
        tmp_path / "annotations/pixel-level/0001.mat", {"groundtruth": np.uint8([[0, 1], [2, 3]])}
    )
    for name in ("0002", "9999"):
        savemat(tmp_path / f"annotations/image-level/{name}.mat", {"tags": np.uint8([[2, 3]])})
    for name in ("0001", "0002", "9999"):
        Image.new("RGB", (2, 2)).save(tmp_path / "photos" / f"{name}.jpg")
    dataset = open_dataset(tmp_path)
    masked, tagged, _ = dataset.examples
    assert [example.split for example in dataset.examples] == ["train", "test", ""]
    assert masked.read_mask().tolist() == [
        [0, CLASSES.index("jacket")],
        [CLASSES.index("pants"), IGNORE],
    ]
    assert shown(dataset, tagged) == {"background", "pants"}
    assert dataset.unmapped == ("ring",)


def test_real_data_sets_have_their_published_sizes(data):
    ccp, fashionista = open_dataset(data / "ccp"), open_dataset(data / "fashionista")
    assert [len(ccp.split(name)) for name in ("train", "val", "test")] == [1398, 100, 300]
    assert sum(bool(example.read_mask) for example in ccp.split("test")) == 150
    assert (len(fashionista.labels), len(fashionista.split("test"))) == (56, 229)
    unsure = [e for e in open_dataset(data / "garments").examples if np.isnan(e.tags).sum() == 2]
    assert len(unsure) == 72


def optimised():
    """As a PNG optimiser rewrites a grey mask: with a palette of only the greys in use."""
    greys, places = np.unique(MASK, return_inverse=True)
    image = Image.fromarray(places.reshape(MASK.shape).astype(np.uint8))
    image.putpalette(greys.repeat(3).tolist())
    return image


def indexed():
    image = Image.fromarray(MASK)
    image.putpalette([channel for color in palette(CLASSES) for channel in color])
    return image


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(MASK),
        Image.fromarray(MASK.astype(np.uint16)),
        Image.fromarray(MASK).convert("RGB"),
        optimised(),
        indexed(),
        indexed().convert("RGB"),
        Image.fromarray(np.dstack([MASK, 0 * MASK, 0 * MASK, 0 * MASK + 255])),
    ],
    ids=["grey", "16 bit", "grey as RGB", "optimised", "palette", "colours", "coded"],
)
def test_every_kind_of_mask_reads_alike(image, tmp_path):
    image.save(tmp_path / "mask.png")
    assert read_mask(tmp_path / "mask.png", CLASSES).tolist() == MASK.tolist()


def test_faulty_masks_are_named_before_training(lookbook, tmp_path):
    folder = shutil.copytree(lookbook, tmp_path / "set")
    Image.new("L", (10, 10)).save(folder / "masks" / "look-0000.png")
    Image.new("L", (320, 480), 99).save(folder / "masks" / "look-0002.png")
    with pytest.raises(OutfitError, match=r"look-0000.*10x10.*look-0002.*class 99"):
        checked(open_dataset(folder).split("train"), SILENT)


def test_splits_survive_a_spreadsheet_that_drops_leading_zeros(tmp_path):
    for part in ("images", "masks"):
        (tmp_path / part).mkdir()
        for name in ("0017", "1000", "05", "5"):
            Image.new("L", (2, 2)).save(tmp_path / part / f"{name}.png")
    (tmp_path / "labels.txt").write_text("background\ncoat")
    (tmp_path / "splits.csv").write_text("id,split\n17,val\n1000,test\n5,train")
    splits = {example.id: example.split for example in open_dataset(tmp_path).examples}
    assert splits == {"0017": "val", "1000": "test", "05": "", "5": "train"}


def png(pixels, kind="PNG", dtype=np.uint8):
    file = io.BytesIO()
    Image.fromarray(np.array(pixels, dtype)).save(file, kind)
    return np.frombuffer(file.getvalue(), np.uint8)


NAMES = np.array(["null", "tights", "shorts"], object)


def superpixels(numbers, labels):
    return {"superpixel_map": numbers, "superpixel_labels": labels, "labels": NAMES}


def write_fashionista(folder, annotation):
    truth = (png([[9, 9]], "JPEG"), annotation)
    truths = np.array([truth] * 12, [("image", object), ("annotation", object)])
    refined = not isinstance(annotation, dict)
    variables = {"truths": truths, "test_index": [1, 3]} | ({"labels": NAMES} if refined else {})
    savemat(folder / ("fashionista-v1.0.mat" if refined else "fashionista_v0.2.mat"), variables)
    (folder / "labels.txt").write_text("\n".join(NAMES))  # as in the paper's repository


@pytest.mark.parametrize(
    "annotation",
    [
        superpixels(png([[1, 2]]), [1.0, 3.0]),
        superpixels(png([[1, 257]], dtype=np.uint16), np.uint8([1] * 256 + [3])),
        superpixels(png([[[1, 0, 0], [1, 1, 0]]]), [1] * 256 + [3]),
        png([[[0, 7, 7], [2, 7, 7]]]),
        png([[0, 2]]),
    ],
    ids=["8-bit superpixels", "16-bit", "coded", "refined in colour", "refined in grey"],
)
def test_fashionista_is_read_from_a_constructed_mat_file(annotation, tmp_path):
    write_fashionista(tmp_path, annotation)
    dataset = open_dataset(tmp_path)
    assert dataset.labels == tuple(NAMES)
    assert [int(e.id) for e in dataset.split("test") + dataset.split("val")] == [1, 3, 12]
    assert checked(dataset.examples, SILENT)[0].read_mask().tolist() == [[0, 2]]


@pytest.mark.parametrize("numbers", [png([[0, 1]]), png([[1, 3]]), png([[1, 2]])[:40]])
def test_a_faulty_superpixel_map_is_named(numbers, tmp_path):
    write_fashionista(tmp_path, superpixels(numbers, [1, 3]))
    with pytest.raises(OutfitError, match=r"v0\.2\.mat, mask 1, cannot be read"):
        checked(open_dataset(tmp_path).examples, SILENT)


def test_two_fashionistas_in_one_folder_are_not_chosen_between(tmp_path):
    write_fashionista(tmp_path, png([[0, 2]]))
    write_fashionista(tmp_path, superpixels(png([[1, 2]]), [1, 3]))
    with pytest.raises(OutfitError, match="several data sets"):
        open_dataset(tmp_path)


REAL_NAMES = {
    "Refined Fashionista": (
        "background skin hair bag belt boots coat dress glasses gloves hat/headband jacket/blazer "
        "necklace pants/jeans scarf/tie shirt/blouse shoes shorts skirt socks sweater/cardigan "
        "tights/leggings top/t-shirt vest watch/bracelet",
        " ".join(CLASSES),
    ),
    "CFPD": (
        "bk t-shirt bag belt blazer blouse coat dress face hair hat jeans legging pants scarf shoe "
        "shorts skin skirt socks stocking sunglass sweater",
        "background top bag belt jacket shirt coat dress skin hair hat pants tights pants scarf "
        "shoes shorts skin skirt socks tights glasses sweater",
    ),
    "ModaNet": (
        "background bag belt boots footwear outer dress sunglasses pants top shorts skirt headwear "
        "scarf/tie",
        "background bag belt boots shoes jacket dress glasses pants top shorts skirt hat scarf",
    ),
}


@pytest.mark.parametrize(("names", "classes"), REAL_NAMES.values(), ids=REAL_NAMES)
def test_the_real_label_names_all_map(names, classes):
    assert [CLASSES[n] for n in map_labels(names.split(), CLASSES)] == classes.split()


def test_a_name_goes_to_the_nearest_label_and_to_a_finer_one_only_if_asked():
    onto = ("bk", "pants/jeans", "tights", "leggings", "sneakers", "heels")
    names = ("null", "jeans", "legging", "stocking", "heels", "shoes", "apron")
    assert map_labels(names, onto) == [0, 1, 3, 2, 5, None, None]
    assert map_labels(names, onto, finer=True) == [0, 1, 3, 2, 5, 4, None]


def test_cfpd_is_read_from_a_constructed_mat_file(tmp_path):
    with h5py.File(tmp_path / "fashon_parsing_data.mat", "w") as file:
        names = [
            file.create_dataset(n, data=np.uint16([[ord(c)] for c in n])) for n in ("bk", "T-shirt")
        ]
        file["all_category_name"] = np.array([[name.ref for name in names]], h5py.ref_dtype)
        record = file.create_group("record")
        record["img_name"] = np.uint16([[ord(c)] for c in "7.jpg"])
        record["segmentation"] = np.uint16([[0, 1, 1]]).T
        record["category_label"] = np.float64([[2, 1]])
        file["fashion_dataset"] = np.array([[record.ref]] * 2682, h5py.ref_dtype)
    dataset = open_dataset(tmp_path)
    assert dataset.labels == ("bk", "t-shirt")
    assert [len(dataset.split(name)) for name in ("train", "test", "val")] == [2092, 536, 54]
    assert dataset.examples[0].photo == tmp_path / "image" / "7.jpg"
    assert dataset.examples[0].read_mask().tolist() == [[1, 0, 0]]


@pytest.fixture
def coco(tmp_path):
    (tmp_path / "train").mkdir()
    Image.new("RGB", (10, 8)).save(tmp_path / "train" / "a.jpg")
    belt = np.zeros((8, 10), np.uint8, order="F")
    belt[3, 2:6] = 1
    packed = pycocotools.mask.encode(belt)
    shapes = {
        7: packed | {"counts": packed["counts"].decode()},
        0: [[2, 1, 6, 1, 6, 7, 2, 7], [0, 0]],
        23: {"size": [8, 10], "counts": [78, 2]},
        31: [[2, 1, 4, 1, 4, 3, 2, 3]],
    }
    content = {
        "images": [{"id": 5, "file_name": "a.jpg", "width": 10, "height": 8}],
        "categories": [
            {"id": 0, "name": "Shirt, blouse"},
            {"id": 7, "name": "belt"},
            {"id": 23, "name": "shoe"},
            {"id": 31, "name": "sleeve", "supercategory": "garment parts"},
        ],
        "annotations": [
            {"image_id": 5, "category_id": number, "segmentation": shape}
            for number, shape in shapes.items()
        ],
    }
    path = tmp_path / "instances_attributes_val2020.json"
    path.write_text(json.dumps(content))
    return path


def test_coco_polygons_and_run_lengths_become_one_mask(coco):
    (coco.parent / "labels.txt").write_text("shirt\nbelt")
    dataset = open_dataset(coco.parent)
    assert dataset.unmapped == ("sleeve",)
    assert dataset.labels == ("background", "shirt", "belt", "shoe")
    wanted = np.zeros((8, 10), np.uint8)
    wanted[1:7, 2:6], wanted[3, 2:6], wanted[6:, 9] = 1, 2, 3
    np.testing.assert_array_equal(dataset.split("val")[0].read_mask(), wanted)
    assert dataset.relabelled(CLASSES).examples[0].read_mask()[7, 9] == CLASSES.index("shoes")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"category_id": 7', '"category_id": 8', "has the class 8"),
        ("a.jpg", "b.jpg", "names b.jpg, but 0 photos"),
        ('"width": 10', '"width": 12', "a.jpg has a segmentation that cannot be drawn"),
        ('"segmentation"', '"bbox"', "not in COCO's format"),
    ],
)
def test_a_faulty_coco_file_is_named_before_training(coco, old, new, message):
    coco.write_text(coco.read_text().replace(old, new))
    with pytest.raises(OutfitError, match=message):
        checked(open_dataset(coco.parent).examples, SILENT)
