import base64
import io

import pytest
from fastapi.testclient import TestClient
from PIL import Image

from retrieval.service import guard
from retrieval.service.server import create_service


@pytest.fixture
def client(looks):
    return TestClient(create_service(looks), base_url="http://127.0.0.1:8000")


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
    guarded = TestClient(create_service(looks, "sesame"))
    assert guarded.get("/search").status_code == 401
    assert guarded.get("/search", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert guarded.get("/search", headers={"Authorization": "Bearer sesame"}).status_code == 200
    assert guarded.get("/health").json() == {"status": "ok"}
    assert client.get("/search", headers={"Host": "shop.example"}).status_code == 403


def test_the_api_is_described_and_changes_nothing(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert {path for path, verbs in paths.items() if set(verbs) != {"get"}} == {"/search", "/parse"}
    assert "://" not in client.get("/docs").text
