"""Photos as phones, editors, photo managers and Python programs hand them over."""

import io
import os
import struct
from datetime import datetime

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from retrieval.datasets.lookbook import draw_figure
from retrieval.errors import UnreadablePhotoError
from retrieval.photos import walk
from retrieval.photos.reader import photo_hash, read_picture
from retrieval.photos.thumbnails import forget_thumbnails, thumbnail
from retrieval.photos.walk import WalkNotes, walk_photos
from tests.pictures import difference, saved

FIGURE = draw_figure(3).image
SMALL = FIGURE.reduce(4)


def turned(orientation, image=SMALL):
    copy = image.copy()
    copy.getexif()[ExifTags.Base.Orientation] = orientation
    return ImageOps.exif_transpose(copy)


def with_orientation(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes()


def test_images_arrays_and_open_files_give_the_files_picture(tmp_path):
    path = tmp_path / "a.png"
    SMALL.save(path, exif=with_orientation(6))
    pixels, written = np.asarray(turned(6)), io.BytesIO()
    written.write(path.read_bytes())  # which leaves it at its end
    with path.open("rb") as file, Image.open(path) as image:
        arrays = [pixels, pixels / 255, pixels.astype(float), pixels.astype(np.uint16) * 257]
        for photo in [file, file, written, bytearray(path.read_bytes()), image, *arrays]:
            picture = read_picture(photo, 20)
            assert picture.size == turned(6).size
            assert difference(picture.with_detail(999), pixels) == 0
        assert difference(image, SMALL) == 0
        assert "exif" in image.info


@pytest.mark.parametrize(
    "array", [np.zeros((3, 9, 9)), np.zeros((0, 9, 3), np.uint8), np.full((9, 9, 3), np.nan)]
)
def test_an_array_that_is_no_photo_is_described(array):
    with pytest.raises(UnreadablePhotoError, match=r"the array: .*\(height, width, 3\)"):
        read_picture(array)


@pytest.mark.parametrize("kind", ["JPEG", "HEIF", "PNG", "WEBP", "TIFF", "AVIF"])
def test_the_capture_date_is_read(kind):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:05:17 09:30:01"
    content = saved(SMALL, kind, exif=exif.tobytes())
    assert read_picture(content).taken == datetime(2024, 5, 17, 9, 30, 1)
    assert read_picture(saved(SMALL, kind)).taken is None
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "0000:00:00 00:00:00"
    assert read_picture(saved(SMALL, kind, exif=exif.tobytes())).taken is None


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_not_its_pixels(options):
    content = saved(FIGURE, "JPEG", exif=with_orientation(6), **options)
    for side in (None, 100):
        whole = read_picture(content, side).image
        assert difference(read_picture(content[:-2], side).image, whole) == 0
    restart = content.rfind(b"\xff\xd3") if "restart_marker_rows" in options else 3000
    for end in (len(content) // 2, len(content) - 200, restart):
        with pytest.raises(UnreadablePhotoError, match="cut off"):
            read_picture(content[:end])


def test_a_png_may_hold_megabytes_of_xmp():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "<rdf:li>history</rdf:li>" * 200_000, zip=True)
    assert difference(read_picture(saved(SMALL, "PNG", pnginfo=text)).image, SMALL) == 0


def in_bt2020(image, transfer):
    """The signal from 0 to 1 that shows an sRGB image with its white at 203 nits."""
    srgb = np.asarray(image) / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    primaries = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    nits = 203 * linear @ np.transpose(primaries) + 1e-6
    if transfer == 16:
        power = (nits / 10_000) ** (2610 / 16384)
        return ((3424 + 2413 * 32 * power) / (4096 + 2392 * 32 * power)) ** (2523 / 32)
    scene = nits / 1000 * (nits @ [0.2627, 0.678, 0.0593] / 1000)[..., None] ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
@pytest.mark.parametrize("kind", ["HEIF", "AVIF"])
def test_hdr_looks_like_the_sdr_photo(kind, transfer):
    signal = in_bt2020(SMALL, transfer)
    if kind == "HEIF":
        deep, file = (signal * 65535).astype(np.uint16).tobytes(), io.BytesIO()
        pillow_heif.from_bytes("RGB;16", SMALL.size, deep).save(
            file, quality=95, chroma=444, color_primaries=9, transfer_characteristics=transfer
        )
        content = file.getvalue()
    else:
        coded = Image.fromarray((signal * 255 + 0.5).astype(np.uint8))
        content = saved(coded, kind, quality=100, subsampling="4:4:4")
        place = content.index(b"nclx") + 4
        content = content[:place] + struct.pack(">HH", 9, transfer) + content[place + 4 :]
    assert difference(Image.open(io.BytesIO(content)), SMALL) > 20
    assert difference(read_picture(content).image, SMALL) < 4


def test_an_avifs_crop_is_applied_before_its_rotation():
    width, height = SMALL.size
    aperture = struct.pack(">8i", 40, 1, 60, 1, 2 * 10 + 40 - width, 2, 2 * 20 + 60 - height, 2)
    # The encoder cannot crop, so a colour profile of the same length is renamed.
    content = saved(SMALL, "AVIF", quality=100, icc_profile=b"x" * 28, exif=with_orientation(6))
    content = bytearray(content.replace(b"colrprof" + b"x" * 28, b"clap" + aperture))
    listed = content.index(b"ipma") + 15
    for place in range(listed, listed + content[listed - 1]):
        content[place] |= 0x80  # essential
    picture = read_picture(content)
    assert picture.size == (60, 40)
    assert difference(picture.image, turned(6, SMALL.crop((10, 20, 50, 80)))) < 4


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_heics_thumbnail_is_used_where_it_is_enough(orientation):
    content = saved(FIGURE, "HEIF", thumbnails=[60, 210], exif=with_orientation(orientation))
    upright = turned(orientation, FIGURE)
    picture = read_picture(content, 100)
    assert (picture.size, max(picture.image.size)) == (upright.size, 210)
    assert difference(picture.image, upright.resize(picture.image.size)) < 6
    assert picture.with_detail(300).size == upright.size


@pytest.mark.parametrize("kind", ["JPEG", "HEIF", "TIFF"])
@pytest.mark.parametrize("sidecar", ["a.xmp", "a.photo.xmp"])
def test_a_sidecars_rotation_replaces_the_files_own(kind, sidecar, tmp_path):
    path = tmp_path / "a.photo"
    path.write_bytes(saved(SMALL, kind, exif=with_orientation(6), quality=95))
    before, listed = read_picture(path), next(walk_photos(path))
    (tmp_path / sidecar).write_text('<rdf:Description tiff:Orientation="6"/>')
    assert read_picture(path).sha256 == photo_hash(path) == before.sha256
    (tmp_path / sidecar).write_text("<tiff:Orientation>3</tiff:Orientation>")
    picture = read_picture(path)
    assert picture.size == SMALL.size
    assert difference(picture.image, turned(3)) < 5
    assert picture.sha256 == photo_hash(path) != before.sha256
    assert next(walk_photos(path)) != listed


def test_a_raw_files_sidecar_does_not_turn_its_export(tmp_path):
    SMALL.save(tmp_path / "a.jpg")
    (tmp_path / "a.NEF").touch()
    (tmp_path / "a.xmp").write_text('<rdf:Description tiff:Orientation="6"/>')
    assert read_picture(tmp_path / "a.jpg").size == SMALL.size


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.jxl", b"\xff\x0a" + bytes(40), "JPEG XL"),
        ("a.psd", b"8BPS" + bytes(40), "Photoshop"),
        ("a.CR3", b"\0\0\0\x18ftypcrx " + bytes(40), "camera RAW"),
        ("a.nef", saved(SMALL, "TIFF"), "camera RAW"),
        ("renamed.tif", saved(SMALL, "TIFF", tiffinfo={50706: b"\1\4\0\0"}), "camera RAW"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_formats_that_are_not_read_are_found_and_named(name, content, kind, tmp_path):
    (tmp_path / name).write_bytes(content)
    (found,) = walk_photos(tmp_path)
    with pytest.raises(UnreadablePhotoError, match=f"{name}: it is a {kind} file"):
        read_picture(found.path)


def test_other_programs_copies_are_passed_over_unless_named(tmp_path):
    wanted = ["P.photoslibrary/originals/0", "recycled", "resources"]
    copies = ["#recycle", "@eaDir", "P.photoslibrary/resources", "X Previews.lrdata"]
    for folder in [*wanted, *copies]:
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.jpg").touch()
    notes = WalkNotes()
    found = [file.path for file in walk_photos(tmp_path, notes=notes)]
    assert found == [str(tmp_path / folder / "a.jpg") for folder in wanted]
    assert sorted(notes.passed_over) == [str(tmp_path / folder) for folder in copies]
    assert len(list(walk_photos(tmp_path / "@eaDir"))) == 1


def test_a_dangling_link_on_windows_costs_no_other_photo(tmp_path, monkeypatch):
    class Windows:
        name = "nt"

        def __getattr__(self, name):
            return getattr(os, name)

    monkeypatch.setattr(walk, "os", Windows())
    (tmp_path / "usb").symlink_to(tmp_path / "away")
    (tmp_path / "a.jpg").touch()
    assert [file.path for file in walk_photos(tmp_path)] == [str(tmp_path / "a.jpg")]


def test_a_thumbnail_leaves_the_cache_with_its_photo(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTFIT_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "a.jpg"
    SMALL.save(path)
    digest = photo_hash(path)
    for leave in (lambda: forget_thumbnails([digest]), lambda: thumbnail(tmp_path / "b", digest)):
        content = thumbnail(path, digest)
        assert [file.read_bytes() for file in tmp_path.glob("cache/*/*")] == [content]
        leave()
        assert not list(tmp_path.glob("cache/*/*"))
