import os
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from retrieval.datasets.lookbook import draw_figure
from retrieval.errors import UnreadablePhotoError
from retrieval.photos.formats import FORMATS
from retrieval.photos.reader import count_pixels, read_picture
from retrieval.photos.walk import walk_photos
from tests.pictures import difference, saved

FIGURE = draw_figure(3).image


@pytest.mark.parametrize("kind", FORMATS)
def test_a_format_is_known_by_content_not_by_name(kind, tmp_path):
    (tmp_path / "photo.PNG").write_bytes(saved(FIGURE, kind))
    picture = read_picture(tmp_path / "photo.PNG")
    assert picture.size == FIGURE.size
    assert difference(picture.image, FIGURE) < 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", [2, 3, 5, 6, 8])
def test_exif_orientation_is_applied_once(kind, orientation):
    stored = FIGURE.reduce(4)
    exif = stored.getexif()
    exif[0x0112] = orientation
    upright = ImageOps.exif_transpose(stored)
    picture = read_picture(saved(FIGURE.reduce(4), kind, exif=exif.tobytes(), quality=95))
    assert picture.size == upright.size
    assert difference(picture.image, upright) < 5


def test_an_icc_profile_is_converted_to_srgb():
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red : red + 1], profile[blue : blue + 1] = b"b", b"r"  # swaps two primaries
    content = saved(Image.new("RGB", (8, 8), (200, 0, 0)), "PNG", icc_profile=bytes(profile))
    assert difference(read_picture(content).image.getpixel((0, 0)), (0, 0, 200)) < 2


def test_a_damaged_profile_does_not_cost_the_photo():
    assert difference(read_picture(saved(FIGURE, "PNG", icc_profile=b"junk")).image, FIGURE) == 0


def test_cmyk_becomes_rgb():
    assert difference(read_picture(saved(FIGURE.convert("CMYK"), "JPEG")).image, FIGURE) < 4


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bit_grey_is_scaled_not_clipped(kind):
    grey = Image.fromarray(np.full((8, 8), 128 * 257, np.uint16))
    assert read_picture(saved(grey, kind)).image.getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize(("mode", "kind"), [("RGBA", "PNG"), ("LA", "PNG"), ("RGBA", "GIF")])
def test_transparency_falls_on_white(mode, kind):
    assert read_picture(saved(Image.new(mode, (8, 8)), kind)).image.getpixel((0, 0)) == (255,) * 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_reduced_decoding_keeps_the_true_size_and_can_be_refined(kind):
    picture = read_picture(saved(FIGURE.resize((1280, 1920)), kind), short_side=150)
    assert picture.size == (1280, 1920)
    assert picture.image.size == (160, 240)
    assert picture.with_detail(600).size == (640, 960)


@pytest.mark.parametrize("options", [{}, {"lossless": True}, {"xmp": b"<x/>"}])
def test_a_webps_pixels_are_counted_from_its_header(options):
    content = saved(FIGURE, "WEBP", **options)
    assert count_pixels(content[:32], "a.webp", 10**6) == FIGURE.width * FIGURE.height


def huge_png():
    content = bytearray(saved(Image.new("L", (1, 1)), "PNG"))
    content[16:24] = struct.pack(">II", 17_000, 17_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"just words", "not a JPEG"),
        (saved(FIGURE, "JPEG")[:4000], "cut off"),
        (saved(FIGURE, "PNG")[:4000], "cut off"),
        (huge_png(), "250 megapixels"),
    ],
    ids=["empty", "text", "cut jpeg", "cut png", "huge"],
)
def test_a_bad_file_is_named_with_its_reason(content, reason, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(UnreadablePhotoError, match=rf"bad\.jpg: .*{reason}"):
        read_picture(tmp_path / "bad.jpg")


@settings(max_examples=80)
@given(
    st.sampled_from(["JPEG", "PNG", "GIF", "BMP", "WEBP"]),
    st.integers(30, 300),
    st.binary(max_size=6),
)
def test_damage_gives_a_picture_or_a_reason(kind, place, junk):
    content = bytearray(saved(FIGURE.reduce(8), kind))
    content[place : place + len(junk)] = junk
    try:
        assert read_picture(bytes(content), 16).image.mode == "RGB"
    except UnreadablePhotoError as error:
        assert "; " in error.reason


def test_walking_finds_photos_once_and_passes_over_the_rest(tmp_path):
    wanted = [
        "A.JPG",
        "no-extension",
        "sub/A.JPG",
        "sub/écharpe.HeIc",
        os.fsdecode(b"sub/\xff.jpg"),
    ]
    for name in [*wanted, ".hidden.jpg", ".git/a.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(saved(FIGURE, "JPEG"))
    (tmp_path / "notes.txt").write_text("BMW jacket, size 40")
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    (tmp_path / "another-way").symlink_to(tmp_path / "sub")
    (tmp_path / "self").symlink_to(tmp_path / "self")
    assert [os.path.relpath(file.path, tmp_path) for file in walk_photos(tmp_path)] == wanted
