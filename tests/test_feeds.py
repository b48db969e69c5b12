"""Indexing feeds and buckets, from servers on loopback."""

import shutil
import threading
import uuid
from pathlib import Path

import boto3
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from retrieval import Collection, IndexedPhoto, OutfitError
from retrieval.collection import update_index
from retrieval.photos import buckets, web
from retrieval.testing.cdn import Cdn

NAMES = ["red-coat", "blue-coat", "green-dress", "top-pants"]


class Shop:
    """A feed, the server of its photos, and its index."""

    def __init__(self, cdn, photos, folder):
        self.cdn, self.photos = cdn, photos
        self.feed, self.index = folder / "feed.csv", folder / "index"
        self.write(NAMES)

    def write(self, names, price=20, query="", feed=None):
        rows = [f"{n},{n.title()},{price} EUR,{self.cdn.address}/{n}.jpg{query}" for n in names]
        (feed or self.feed).write_text("\n".join(["id,title,price,image_link", *rows]))

    def sync(self, photos=None, **options):
        named = [self.feed] if photos is None else photos
        return update_index(self.index, named, **{"allow_private": True} | options)

    def names(self):
        return sorted(hit.name.removesuffix(".jpg") for hit in Collection.open(self.index))

    def thumbnails(self):
        return list(self.index.glob("thumbnails/*/*"))


@pytest.fixture
def shop(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(web, "BACKOFF_SECONDS", 0.001)

    def photo_at(path):
        return file.read_bytes() if (file := photos / path[1:]).is_file() else None

    with Cdn(photo_at).running() as cdn:
        yield Shop(cdn, photos, tmp_path)


def counts(report):
    return report.photos, report.embedded, report.removed, len(report.skipped)


def test_a_feed_is_fetched_once_and_then_works_offline(shop, wardrobe):
    assert counts(shop.sync()) == (4, 4, 0, 0)
    assert len(shop.cdn.downloads()) == 4
    assert counts(shop.sync()) == counts(shop.sync([])) == (4, 0, 0, 0)
    assert not shop.cdn.downloads()

    shop.write(NAMES, price=15)
    shop.sync([], metadata=shop.feed, allow_private=False)
    collection = Collection.open(shutil.move(shop.index, shop.index.with_name("moved")))
    hit = collection.search(wardrobe / "red-coat.jpg")[0]
    assert (hit.path, hit.metadata["price"]) == (f"{shop.cdn.address}/red-coat.jpg", 15)
    assert collection.thumbnail(hit.id).startswith(b"\xff\xd8")
    assert collection.search(IndexedPhoto(hit.id), box=(0, 0, 1, 0.9))
    collection.export(shop.index.with_name("out.parquet"))
    assert not shop.cdn.log


@pytest.mark.parametrize("etags", [True, False])
def test_only_what_changed_is_embedded(etags, shop):
    shop.cdn.etags = etags
    shop.sync()
    shutil.copy(shop.photos / "red-coat.jpg", shop.photos / "blue-coat.jpg")
    shutil.copy(shop.photos / "yellow-dress.jpg", shop.photos / "green-dress.jpg")
    shop.write([*NAMES[:3], "top-skirt"])
    assert counts(shop.sync()) == (4, 2, 1, 0)
    shop.write([*NAMES[:3], "top-skirt"], query="?v=2")
    assert counts(shop.sync())[:2] == (4, 0)
    assert len(shop.thumbnails()) == 3
    fresh = Collection.build(shop.feed, shop.index.with_name("fresh"), allow_private=True)
    assert {hit.path: (hit.id[:16], hit.metadata) for hit in Collection.open(shop.index)} == {
        hit.path: (hit.id[:16], hit.metadata) for hit in fresh
    }


@pytest.mark.parametrize("outage", [500, 404, 403, 200])
def test_an_outage_drops_no_rows(outage, shop):
    shop.sync()
    shop.cdn.outage = outage
    assert shop.sync().unavailable == {shop.cdn.address: 4}
    shop.write(NAMES[1:], query="?v=2")
    assert counts(shop.sync()) == (3, 0, 1, 3)
    assert len(shop.thumbnails()) == 3
    shop.cdn.outage = None
    assert counts(shop.sync()) == (3, 0, 0, 0)
    assert not Collection.open(shop.index).info()["skipped"]


def test_a_dead_link_is_skipped_and_its_row_goes(shop):
    shop.sync()
    (shop.photos / "red-coat.jpg").unlink()
    report = shop.sync()
    assert counts(report) == (3, 0, 1, 1)
    assert "dead (404)" in report.skipped[0].reason
    assert Collection.open(shop.index).info()["skipped"][0]["path"].endswith("/red-coat.jpg")


def test_a_loopback_host_needs_the_option_on_every_run(shop):
    with pytest.raises(OutfitError, match="allow_private"):
        shop.sync(allow_private=False)
    assert not shop.cdn.connections
    shop.sync()
    shop.cdn.downloads()
    assert counts(shop.sync([], allow_private=False)) == (4, 0, 0, 4)
    assert not shop.cdn.log


def test_a_folder_beside_a_feed_fetches_nothing_and_each_can_be_removed(shop, wardrobe):
    shop.sync()
    shop.cdn.downloads()
    assert shop.sync([wardrobe], allow_private=False).photos == 14
    assert not shop.cdn.log
    assert Collection.open(shop.index).remove(shop.feed) == 4
    assert not shop.thumbnails()
    assert shop.sync([], allow_private=False).photos == 10


def test_a_new_export_replaces_the_feed_and_another_shops_does_not(shop):
    shop.sync()
    shop.write(NAMES[1:], feed=(export := shop.feed.with_name("export (1).csv")))
    assert counts(shop.sync([export])) == (3, 0, 1, 0)
    shop.write(["top-skirt"])
    with pytest.raises(OutfitError, match="shares few photos"):
        shop.sync()
    assert shop.names() == sorted(NAMES[1:])
    assert counts(shop.sync(prune=True)) == (1, 1, 3, 0)


def test_a_plain_sync_follows_the_feed_but_keeps_a_later_price_list(shop):
    def prices():
        return {hit.metadata["price"] for hit in Collection.open(shop.index)}

    shop.sync()
    shop.write(NAMES, price=15, feed=(sale := shop.feed.with_name("sale.csv")))
    shop.sync([], metadata=sale, allow_private=False)
    shop.sync([])
    assert prices() == {15}
    shop.write(NAMES[1:], price=30)
    assert (shop.sync([]).photos, prices()) == (3, {30})
    shop.feed.unlink()
    assert counts(shop.sync([])) == (3, 0, 0, 0)


def test_damage_and_lost_thumbnails_are_fetched_again(shop):
    shop.sync()
    shop.thumbnails()[0].unlink()
    assert counts(shop.sync([])) == (4, 1, 0, 0)
    for file in shop.index.rglob("*people*.parquet"):
        file.write_bytes(b"damaged")
    assert counts(shop.sync([])) == (4, 4, 0, 0)


def test_a_move_to_another_model_waits_out_an_outage(shop):
    other = {"model": Path(buckets.__file__).parents[1] / "weights" / "fast-0.1", "reembed": True}
    shop.sync()
    shop.cdn.outage = 503
    with pytest.raises(OutfitError, match="did not give all its photos"):
        shop.sync([], **other)
    assert shop.names() == sorted(NAMES)
    shop.cdn.outage = None
    assert counts(shop.sync([], **other)) == (4, 4, 0, 0)


@pytest.fixture
def bucket(wardrobe, monkeypatch):
    """A client for moto, the bucket's name, and the keys that were downloaded."""
    downloads, s3 = [], DomainDispatcherApplication(create_backend_app)

    def counting(request, respond):
        if request["REQUEST_METHOD"] == "GET" and request["PATH_INFO"].endswith(".jpg"):
            downloads.append(request["PATH_INFO"])
        return s3(request, respond)

    server = make_server("127.0.0.1", 0, counting, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    settings = {"ENDPOINT_URL": f"http://127.0.0.1:{server.port}", "REGION": "us-east-1"}
    for name, value in (settings | {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr(buckets, "RETRIES", 0)
    client, name = (
        boto3.client("s3", "us-east-1", endpoint_url=settings["ENDPOINT_URL"]),
        uuid.uuid4().hex,
    )
    client.create_bucket(Bucket=name)
    keys = ["looks/a.jpg", "looks/été 24/b #1%.jpg", "looks/c.jpg", "looks-old/a.jpg"]
    keys += ["looks/@eaDir/a.jpg", "looks/.hidden/a.jpg", "looks/notes.txt"]
    for key, photo in zip(keys, sorted(wardrobe.iterdir()), strict=False):
        client.put_object(Bucket=name, Key=key, Body=photo.read_bytes())
    yield client, name, downloads
    server.shutdown()
    server.server_close()


def test_a_bucket_is_synced_like_a_folder(bucket, wardrobe, tmp_path, monkeypatch):
    client, name, downloads = bucket
    index, address = tmp_path / "index", f"s3://{name}/looks"
    report = update_index(index, f"{address}/")
    assert (counts(report), list(report.passed_over)) == ((3, 3, 0, 0), [f"{address}/@eaDir"])
    assert counts(update_index(index, [])) == (3, 0, 0, 0)
    assert len(downloads) == 3

    client.copy_object(Bucket=name, Key="looks/renamed.jpg", CopySource=f"{name}/looks/a.jpg")
    client.delete_object(Bucket=name, Key="looks/a.jpg")
    client.put_object(
        Bucket=name, Key="looks/c.jpg", Body=(wardrobe / "top-skirt.jpg").read_bytes()
    )
    assert counts(update_index(index, address)) == (3, 1, 0, 0)
    assert len(downloads) == 5
    collection = Collection.open(index)
    assert collection.search(wardrobe / "top-skirt.jpg")[0].path == f"{address}/c.jpg"
    assert {hit.name for hit in collection} == {"renamed.jpg", "b #1%.jpg", "c.jpg"}
    assert all(collection.thumbnail(hit.id) for hit in collection)

    for mistyped in (f"{address}z", f"s3://{name}z/looks"):
        with pytest.raises(OutfitError, match=mistyped):
            update_index(index, mistyped)
    with Cdn(lambda path: None).running() as broken:
        broken.outage = 503
        monkeypatch.setenv("AWS_ENDPOINT_URL", broken.address)
        assert update_index(index, address).unavailable == {address: 3}
    assert len(collection) == 3


def test_ray_workers_download_each_photo_once(bucket, shop, outfit):
    _, name, downloads = bucket
    outfit("index", f"s3://{name}/looks", shop.feed, "--allow-private", "--ray", "local")
    assert (len(downloads), len(shop.cdn.downloads())) == (3, 4)
    collection = Collection.open(shop.index)
    assert [bool(collection.thumbnail(hit.id)) for hit in collection] == [True] * 7
