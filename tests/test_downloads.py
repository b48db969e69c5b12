"""Fetching, from servers on loopback. Every other host exists only in a mocked resolver."""

import socket
import ssl
import time

import pytest
import trustme
import urllib3

from retrieval.photos import web
from retrieval.photos.downloads import Downloader
from retrieval.photos.public_hosts import ForbiddenHostError, checked_addresses
from retrieval.photos.skipping import DeadLink, Skipped
from retrieval.photos.walk import PhotoFile
from retrieval.testing.cdn import Cdn

CONTENT = b"a photo" * 1000
PUBLIC = "8.8.8.8"  # never connected to: see `network`


@pytest.fixture
def cdn():
    with Cdn(lambda path: CONTENT if path.endswith(".jpg") else None).running() as server:
        yield server


@pytest.fixture(autouse=True)
def network(monkeypatch):
    """Names resolve by this table. PUBLIC leads to loopback, and no other address anywhere."""
    names = {"cdn.example": [PUBLIC], "127.0.0.1": ["127.0.0.1"]}
    connected = []

    def resolve(host, port, *_, **__):
        if host not in names:
            raise socket.gaierror
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (ip, port)) for ip in names[host]]

    def connect(address, timeout, **_):
        connected.append(address[0])
        if address[0] not in (PUBLIC, "127.0.0.1"):
            raise ConnectionRefusedError
        connection = socket.socket()
        connection.settimeout(timeout)
        try:
            connection.connect(("127.0.0.1", address[1]))
        except OSError:
            connection.close()
            raise
        return connection

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(urllib3.util.connection, "create_connection", connect)
    monkeypatch.setattr(web, "BACKOFF_SECONDS", 0.01)
    return names, connected


def fetch_all(addresses, version="", allow_private=True):
    return list(
        Downloader(allow_private, 12).stream(PhotoFile(a, 0, 0, version) for a in addresses)
    )


def fetch(address, version="", allow_private=True):
    (result,) = fetch_all([address], version, allow_private)
    return result


def answer(status, body=b"", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda exchange: exchange.reply(status, body, named)


def test_photos_come_over_few_connections_and_only_when_changed(cdn):
    cdn.latency = 0.02
    results = fetch_all(f"{cdn.address}/{n} é.jpg?v=1" for n in range(60))
    assert [result.content() for result in results] == [CONTENT] * 60
    assert 1 < cdn.most_at_once <= cdn.connections <= 12
    assert "/0%20%C3%A9.jpg?v=1" in cdn.downloads()
    again = fetch_all([result.file.path for result in results], results[0].file.version)
    assert [result.body for result in again] == [None] * 60
    assert cdn.connections <= 24


def test_errors_cut_replies_and_silence_are_tried_again(cdn, monkeypatch):
    monkeypatch.setattr(web, "TIMEOUT_SECONDS", 1)
    cdn.scripts = {
        "/error.jpg": [answer(500), answer(502)],
        "/cut.jpg": [answer(200, CONTENT[:10], Content_Length=str(len(CONTENT)))],
        "/silent.jpg": [lambda exchange: time.sleep(3)],
        "/moved": [answer(301, Location="again")],
        "/again": [answer(307, Location=f"{cdn.address}/a.jpg")],
    }
    results = fetch_all(cdn.address + path for path in cdn.scripts if path != "/again")
    assert [result.content() for result in results] == [CONTENT] * 4


def test_retry_after_pauses_the_whole_host(cdn):
    cdn.scripts = {"/a.jpg": [answer(429, Retry_After="1")]}
    files = [PhotoFile(f"{cdn.address}/{name}.jpg", 0, 0) for name in "abc"]
    results = Downloader(True, connections=1).stream(files)
    assert [result.content() for result in results] == [CONTENT] * 3
    refused = next(served.time for served in cdn.log if served.status == 429)
    assert min(served.time for served in cdn.log if served.time > refused) >= refused + 1


def test_a_redirect_that_changes_its_target_gets_no_stale_validator(cdn):
    cdn.scripts = {"/latest": [answer(302, Location=f"/{name}.jpg") for name in "aab"]}
    version = fetch(f"{cdn.address}/latest").file.version
    assert fetch(f"{cdn.address}/latest", version).body is None
    assert fetch(f"{cdn.address}/latest", version).content() == CONTENT


def drip(exchange):
    exchange.reply(200, b"", {"Content-Length": "1000"})
    for _ in range(1000):
        exchange.wfile.write(b"x")
        time.sleep(0.05)


def endless(exchange):
    exchange.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
    while True:
        exchange.wfile.write(CONTENT)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (answer(404), "the link is dead (404)"),
        (answer(403), "answered 403"),
        (answer(503), "answered 503"),
        (answer(429, Retry_After="3600"), "a pause of 3,600 s"),
        (answer(302, Location="/a"), "redirects too often"),
        (answer(302, Location="file:///photos/a.jpg"), "not an http(s) address"),
        (answer(200, Content_Length="2000000"), "larger than 1 MB"),
        (endless, "larger than 1 MB"),
        (drip, "timed out"),
    ],
)
def test_a_failure_has_its_reason(reply, reason, cdn, monkeypatch):
    monkeypatch.setattr(web, "DOWNLOAD_LIMIT", 1_000_000)
    monkeypatch.setattr(web, "TIMEOUT_SECONDS", 0.2 if reply is drip else 30)
    cdn.scripts = {"/a": [reply] * 20}
    error = fetch(f"{cdn.address}/a")
    assert reason in error.reason
    assert isinstance(error, DeadLink) == ("dead" in reason)


def test_a_server_that_is_down_is_soon_left_alone(cdn):
    cdn.outage = 503
    results = fetch_all(f"{cdn.address}/{n}.jpg" for n in range(1000))
    assert all(isinstance(result, Skipped) for result in results)
    assert len(results) == 1000
    assert len(cdn.log) < 300


@pytest.mark.parametrize(
    "address",
    [
        *"127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 0.0.0.0 240.0.0.1".split(),
        *"::1 :: fc00::1 fec0::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::".split(),
    ],
)
def test_a_name_with_any_private_address_is_refused_unless_allowed(address, network):
    names, connected = network
    names["shop.example"] = [PUBLIC, address]
    assert "--allow-private" in fetch("http://shop.example/a.jpg", allow_private=False).reason
    assert not connected
    assert checked_addresses("shop.example", 80, True) == [PUBLIC, address]


@pytest.mark.parametrize("address", ["169.254.0.1", "fe80::1", "::ffff:169.254.0.1", "224.0.0.1"])
def test_link_local_addresses_are_never_allowed(address, network):
    network[0]["shop.example"] = [address]
    with pytest.raises(ForbiddenHostError, match="never fetched"):
        checked_addresses("shop.example", 80, True)


def test_the_guard_holds_after_a_redirect_and_connects_to_what_it_checked(cdn, network):
    public = f"http://cdn.example:{cdn.server_port}"
    cdn.scripts = {"/in": [answer(302, Location=f"{cdn.address}/secret.jpg")]}
    assert "private or loopback" in fetch(f"{public}/in", allow_private=False).reason
    assert fetch(f"{public}/a.jpg", allow_private=False).content() == CONTENT
    assert cdn.downloads() == ["/a.jpg"]
    assert set(network[1]) == {PUBLIC}  # by number, so that the name is not resolved again


def test_only_http_is_fetched(tmp_path):
    (tmp_path / "a.jpg").write_bytes(CONTENT)
    addresses = [(tmp_path / "a.jpg").as_uri(), str(tmp_path / "a.jpg"), "http://", "http://[x"]
    assert all("not an http(s) address" in error.reason for error in fetch_all(addresses))


def test_a_hosts_next_address_is_tried(cdn, network):
    network[0]["cdn.example"] = ["::1", "127.0.0.1"]
    assert fetch(f"http://cdn.example:{cdn.server_port}/a.jpg").content() == CONTENT


def test_https_checks_the_certificate_against_the_name(network, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("cdn.example").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "roots.pem")
    network[0]["other.example"] = [PUBLIC]
    with Cdn(lambda path: CONTENT).running(tls) as cdn:
        right, wrong = (f"https://{name}.example:{cdn.server_port}/a" for name in ("cdn", "other"))
        assert "secure connection failed" in fetch(right).reason
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots.pem"))
        assert fetch(right).content() == CONTENT
        assert "secure connection failed" in fetch(wrong).reason
