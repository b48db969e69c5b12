import numpy as np
import pytest
from PIL import ExifTags, Image

from retrieval.search.look_map import arranged
from tests.fake_parser import nothing, person

DATES = {"anna": "2023:12:02", "bea": "2024:02:09", "couple": "2024:02:09"}


@pytest.fixture
def overview(staged):
    people = {
        "anna": person("red striped shirt", "blue pants", "red bag"),
        "bea": person("white shirt", "black pants", "black coat"),
        "couple": [person("white shirt"), person("blue pants")],
        "cat": nothing(),
    }
    for name, shown in people.items():
        path, exif = staged.photo(name, shown, "photos"), Image.Exif()
        if name in DATES:
            exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = (
                f"{DATES[name]} 10:00:00"
            )
            Image.open(path).copy().save(path, exif=exif.tobytes())
    return staged.index().overview()


def stems(photos):
    return [hit.path.stem for hit in photos]


def test_every_count_opens_as_that_many_photos(overview):
    assert overview.counts("garment") == {"shirt": 3, "pants": 3, "bag": 1, "coat": 1}
    assert overview.counts("color")["red"] == 1
    assert overview.counts("pattern") == {"striped": 1}
    assert stems(overview.photos("outfit", "pants + shirt")) == ["anna"]
    assert stems(overview.photos("bare")) == stems(overview.photos("undated")) == ["cat"]
    for by in ("garment", "color", "pattern", "outfit", "source"):
        counts = overview.counts(by)
        assert counts == {value: len(set(stems(overview.photos(by, value)))) for value in counts}


def test_time_goes_by_capture_date(overview):
    assert overview.periods == {"2023-12": 1, "2024-01": 0, "2024-02": 2}
    assert overview.timeline("color")["white"] == {"2023-12": 0, "2024-01": 0, "2024-02": 2}
    assert stems(overview.photos("color", "blue", "2024")) == ["couple"]


@pytest.mark.parametrize("count", [1, 2, 7, 500])
def test_the_map_places_each_once_and_like_ones_together(count):
    random = np.random.default_rng(0)
    kinds = random.integers(5, size=count)
    vectors = random.normal(size=(5, 40))[kinds] + 0.2 * random.normal(size=(count, 40))
    order = arranged(vectors, min(count, 25))
    assert sorted(order) == list(range(count))
    if count == 500:
        grid = kinds[order].reshape(20, 25)
        assert (grid[1:] == grid[:-1]).mean() > 0.8 and (grid[:, 1:] == grid[:, :-1]).mean() > 0.8
