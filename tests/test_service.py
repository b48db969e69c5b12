import base64
import io
import shutil
import struct

import pytest
from fastapi.testclient import TestClient
from PIL import Image

from retrieval import OutfitError
from retrieval.search.options import options_of
from retrieval.service import guard, uploads
from retrieval.service.server import create_service
from tests.pictures import saved

LOCAL = "http://127.0.0.1:8000"


@pytest.fixture(scope="module")
def client(looks):
    return TestClient(create_service(looks.folder, fields=["price"]), base_url=LOCAL)


@pytest.fixture
def upload(wardrobe):
    return {"photo": ("me.jpg", (wardrobe / "red-coat.jpg").read_bytes())}


def test_searches_equal_the_librarys(client, upload, looks, wardrobe):
    wanted = [hit.id for hit in looks.search(wardrobe / "red-coat.jpg", 3, without="hat")]
    answer = client.post("/search?k=3&without=hat", files=upload)
    assert [hit["id"] for hit in answer.json()] == wanted
    assert str(wardrobe) not in answer.text
    similar = client.get(f"/photos/{wanted[0]}/similar?k=3&without=hat").json()
    assert [hit["id"] for hit in similar] == wanted
    filtered = client.get(
        "/search", params={"with": ["red coat", "boots"], "where": "price<20"}
    ).json()
    assert [hit["name"] for hit in filtered] == ["red-coat.jpg"]
    assert Image.open(io.BytesIO(client.get(filtered[0]["thumbnail"]).content)).size == (280, 420)


def test_parse_gives_garments_and_a_mask(client, upload):
    parse = client.post("/parse", files=upload).json()
    assert {"name": "coat", "color": "red"}.items() <= parse["garments"][0].items()
    assert parse["people"][0] == {"box": parse["box"], "garments": parse["garments"]}
    mask = Image.open(io.BytesIO(base64.b64decode(parse["mask"].split(",")[1])))
    assert mask.histogram()[parse["labels"].index("coat")] > 5000
    traced = client.post("/parse?crf=true", files=upload).json()
    assert traced["garments"] == parse["garments"]
    assert traced["mask"] != parse["mask"]


def test_bad_requests_get_their_reasons(client, wardrobe):
    assert "not a JPEG" in client.post("/search", files={"photo": b"words"}).json()["detail"]
    assert "jacket" in client.get("/search?with=jaket").json()["detail"]
    assert client.get("/search?wiht=coat").status_code == 422
    assert client.get("/search?k=100000").status_code == 422
    assert client.get("/photos/red-coat.jpg/thumbnail").status_code == 404
    assert client.post("/search", data={"photo": str(wardrobe / "red-coat.jpg")}).status_code == 422


def test_an_oversized_upload_is_refused_declared_or_not(client, monkeypatch):
    monkeypatch.setattr(guard, "UPLOAD_LIMIT", 1000)
    assert client.post("/search", files={"photo": bytes(2000)}).status_code == 413
    start = b'--b\r\nContent-Disposition: form-data; name="photo"; filename="a"\r\n\r\n'
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    assert (
        client.post("/search", content=iter([start, bytes(2000)]), headers=form).status_code == 413
    )


def test_a_token_guards_everything_about_the_collection(looks, client):
    guarded = TestClient(create_service(looks.folder, "sesame"))
    assert guarded.get("/search").status_code == 401
    assert guarded.get("/search", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert guarded.get("/search", headers={"Authorization": "Bearer sesame"}).status_code == 200
    assert guarded.get("/metrics").status_code == 401
    assert guarded.get("/health").json() == {"status": "ok"}
    assert client.get("/search", headers={"Host": "shop.example"}).status_code == 403


def test_the_api_is_described_and_changes_nothing(client):
    paths = client.get("/openapi.json").json()["paths"]
    posted = {path for path, verbs in paths.items() if set(verbs) != {"get"}}
    assert posted == {"/search", "/shop", "/parse"}
    described = {parameter["name"] for parameter in paths["/search"]["post"]["parameters"]}
    assert described == {"k", *(option.public for option in options_of("search"))}
    assert "://" not in client.get("/docs").text


def test_form_fields_are_obeyed_like_the_address(client, upload):
    asked = {"k": "2", "where": "price>40", "without": ["hat", "bag"], "text": ""}
    hits = client.post("/search", params=asked, files=upload).json()
    assert [hit["metadata"]["price"] > 40 for hit in hits] == [True, True]
    assert client.post("/search", data=asked, files=upload).json() == hits
    half = {"k": "2", "without": "bag"}
    mixed = client.post("/search?where=price>40&without=hat", data=half, files=upload)
    assert mixed.json() == hits


@pytest.mark.parametrize(
    ("method", "address", "more", "name"),
    [
        ("POST", "/search", {"data": {"kk": "3"}}, "kk"),
        ("POST", "/search?k=2", {"data": {"k": "3"}}, "k"),
        ("POST", "/search?box=1,2", {}, "box"),
        ("POST", "/search?color_weight=nan", {}, "color_weight"),
        ("POST", "/search?photo=a.jpg", {}, "photo"),
        ("POST", "/shop?space=siglip", {}, "space"),
        ("POST", "/parse", {"data": {"k": "3"}}, "k"),
        ("POST", "/parse", {"files": [("photo", b"a"), ("photo", b"b")]}, "photo"),
        ("POST", "/search", {"files": [("photo", b"a"), ("where", b"b")]}, "where"),
        ("GET", "/search?add=skirt", {}, "add"),
        ("GET", "/search", {"json": {"k": 3}}, "body"),
        ("GET", "/facets?k=3", {}, "k"),
        ("GET", "/photos/any?k=3", {}, "k"),
        ("GET", "/photos/any/thumbnail?size=100", {}, "size"),
        ("GET", "/products/any?where=price<3", {}, "where"),
        ("GET", "/health?deep=1", {}, "deep"),
    ],
)
def test_what_a_route_cannot_obey_is_refused_by_name(method, address, more, name, client, upload):
    sent = {"files": upload} | more if method == "POST" else more
    answer = client.request(method, address, **sent)
    assert answer.status_code == 422
    assert answer.json()["detail"][0]["loc"][1] == name


def webp_of_side(side):
    """A few bytes: a lossless WebP of one colour, with another size written into its header."""
    content = bytearray(saved(Image.new("RGB", (1, 1)), "WEBP", lossless=True))
    content[21:25] = struct.pack("<I", (side - 1) | (side - 1) << 14)
    return bytes(content)


def test_too_many_pixels_are_refused_before_any_is_decoded(client, upload, monkeypatch):
    for route in ("/search", "/shop", "/parse"):
        answer = client.post(route, files={"photo": ("huge.webp", webp_of_side(15_800))})
        assert answer.status_code == 413
        assert "huge.webp: it has more than 52 megapixels" in answer.json()["detail"]
    monkeypatch.setattr(uploads, "REQUEST_PIXELS", 1_000_000)
    answer = client.post("/search", files=[("photo", upload["photo"])] * 20)
    assert (answer.status_code, "together" in answer.text) == (413, True)


@pytest.mark.parametrize("damaged", ["people*.parquet", "model.onnx", "manifest.json"])
def test_health_is_503_on_damage(damaged, looks, tmp_path):
    index = shutil.copytree(looks.folder, tmp_path / "index")
    client = TestClient(create_service(index), base_url=LOCAL)
    assert client.get("/health").status_code == 200
    file = max(index.rglob(damaged))
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    answer = client.get("/health")
    assert (answer.status_code, str(tmp_path) in answer.text) == (503, False)
    assert client.get("/metrics").status_code == 200


def test_only_named_origins_may_call_from_a_browser(looks, client):
    service = create_service(looks.folder, "sesame", origins=["https://Shop.example:443/"])
    guarded, header = TestClient(service), "access-control-allow-origin"
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    for origin, allowed in (("https://shop.example", True), ("https://other.example", False)):
        for answer in (
            guarded.options("/shop", headers=asking | {"Origin": origin}),
            guarded.get("/search", headers={"Origin": origin}),
        ):
            assert answer.headers.get(header) == (origin if allowed else None)
    assert header not in client.get("/health", headers={"Origin": "https://shop.example"}).headers
    with pytest.raises(OutfitError, match="not an origin"):
        create_service(looks.folder, origins=["*"])


def test_metrics_count_by_route_and_keep_nothing_that_was_sent(looks):
    client = TestClient(create_service(looks.folder), base_url=LOCAL)
    for address in ("/photos/secret", "/photos/secret2", "/secret"):
        client.get(address)
    text = client.get("/metrics").text
    assert 'outfit_requests_total{method="GET",route="/photos/{photo_id}",status="404"} 2.0' in text
    assert f"outfit_photos {len(looks)}.0" in text
    assert "secret" not in text
