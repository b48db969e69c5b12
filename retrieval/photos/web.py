"""Fetching photos over HTTP(S), with care for the server and without trust in the address."""

import random
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from urllib.parse import urljoin

import certifi
import urllib3
from urllib3.exceptions import ConnectTimeoutError, HTTPError, InvalidHeader, SSLError
from urllib3.util import Url, parse_url

from retrieval.errors import UnreadablePhotoError
from retrieval.photos.fetched import DeadLinkError, Fetched, check_length, spooled
from retrieval.photos.public_hosts import ForbiddenHostError, checked_addresses
from retrieval.photos.walk import PhotoFile

DOWNLOAD_LIMIT = 100_000_000
TIMEOUT_SECONDS = 15.0  # to connect, and between two bytes
BACKOFF_SECONDS = 0.5  # before the second attempt; it doubles each time
_SLOWEST_BYTES_A_SECOND = 10_000
_ATTEMPTS, _ATTEMPTS_IF_ASKED_TO_WAIT = 3, 8
_LONGEST_WAIT_SECONDS = 120
_MOST_REDIRECTS = 8
_RESOLVE_SECONDS = 60
# After so many photos in a row have failed, a host's are tried only once, and then not at all.
_FAILURES_WITHOUT_RETRY, _FAILURES_TO_GIVE_UP = 16, 64
_PORTS = {"http": 80, "https": 443}
_TRY_LATER = "run the command again later"


class _TemporaryError(Exception):
    def __init__(self, cause: str, asked_to_wait: bool = False) -> None:
        super().__init__(cause)
        self.asked_to_wait = asked_to_wait


@dataclass
class _Host:
    slots: threading.Semaphore
    addresses: list[str] = field(default_factory=list)
    resolved_at: float = 0
    paused_until: float = 0
    failures: int = 0  # photos in a row


class WebClient:
    """Threads share one. It uses no proxy, cookies or credentials."""

    def __init__(self, connections_per_host: int, allow_private: bool) -> None:
        self._connections, self._allow_private = connections_per_host, allow_private
        self._pools = urllib3.PoolManager(32, maxsize=connections_per_host, retries=False)
        self._tls = urllib3.util.create_urllib3_context()
        self._tls.load_default_certs()
        self._tls.load_verify_locations(certifi.where())  # Python on macOS has no roots of its own
        self._agent = f"outfit-search/{version('outfit-search')}"
        self._hosts: dict[tuple[str | None, int | None], _Host] = {}
        self._closed = threading.Event()

    def close(self) -> None:
        """Also ends the waiting and reading of other threads."""
        self._closed.set()
        self._pools.clear()

    def fetch(self, file: PhotoFile) -> Fetched:
        """With `file.version` from an earlier fetch, the request is conditional."""
        host = self._host(_parsed(file.path, file.path))
        if host.failures >= _FAILURES_TO_GIVE_UP:
            raise UnreadablePhotoError(file.path, f"its server keeps failing; {_TRY_LATER}")
        attempt = 0
        while True:
            try:
                fetched = self._follow_redirects(file)
            except _TemporaryError as error:
                attempt += 1
                allowed = _ATTEMPTS_IF_ASKED_TO_WAIT if error.asked_to_wait else _ATTEMPTS
                if attempt >= allowed or host.failures >= _FAILURES_WITHOUT_RETRY:
                    host.failures += 1
                    raise UnreadablePhotoError(file.path, f"{error}; {_TRY_LATER}") from None
                backoff = BACKOFF_SECONDS * min(2 ** (attempt - 1), 8)
                self._wait(file.path, backoff * random.uniform(0.5, 1))
            else:
                host.failures = 0
                return fetched

    def _follow_redirects(self, file: PhotoFile) -> Fetched:
        url = _parsed(file.path, file.path)
        for _ in range(_MOST_REDIRECTS + 1):
            with (host := self._host(url)).slots:
                while (pause := host.paused_until - time.monotonic()) > 0:
                    self._wait(file.path, pause)
                try:
                    answer = self._ask(host, url, file)
                except ForbiddenHostError as error:
                    raise UnreadablePhotoError(file.path, str(error)) from None
                except SSLError as error:
                    raise _TemporaryError(f"the secure connection failed ({error})") from None
                except (HTTPError, TimeoutError) as error:
                    raise _TemporaryError(_cause(error)) from None
            if isinstance(answer, Fetched):
                return answer
            url = _parsed(answer, file.path, base=url.url)
        raise UnreadablePhotoError(file.path, "it redirects too often; correct the feed")

    def _ask(self, host: _Host, url: Url, file: PhotoFile) -> Fetched | str:
        """The photo, or where to ask next."""
        # Validators belong to the address that gave them, to which a redirect may no longer lead.
        place = "" if url == parse_url(file.path) else f"{url.netloc}{url.path}"
        etag, modified, earlier_place = (file.version or "\n\n").split("\n", 2)
        conditions = {"If-None-Match": etag, "If-Modified-Since": modified}
        conditions = {k: v for k, v in conditions.items() if v and place == earlier_place}
        response = self._request(host, url, conditions)
        try:
            if response.status == 304 and conditions:
                response.drain_conn()
                return Fetched(file, None)
            if target := response.get_redirect_location():
                return target
            if response.status != 200:
                raise _refusal(response, host, file.path)
            check_length(response.length_remaining or 0, file.path, DOWNLOAD_LIMIT)
            body = spooled(self._chunks(response, file.path), file.path, DOWNLOAD_LIMIT)
        finally:
            response.close()  # the connection too, unless the reply was read to its end
            response.release_conn()
        validators = (
            " ".join(response.headers.get(n, "").split()) for n in ("ETag", "Last-Modified")
        )
        return Fetched(PhotoFile(file.path, body.tell(), 0, "\n".join([*validators, place])), body)

    def _request(
        self, host: _Host, url: Url, conditions: dict[str, str]
    ) -> urllib3.BaseHTTPResponse:
        assert url.host and url.scheme and url.netloc
        port = url.port or _PORTS[url.scheme]
        if not host.addresses or time.monotonic() - host.resolved_at > _RESOLVE_SECONDS:
            try:
                host.addresses = checked_addresses(url.host, port, self._allow_private)
            except socket.gaierror, UnicodeError:
                raise _TemporaryError(f"the host {url.host} was not found") from None
            host.resolved_at = time.monotonic()
        headers = {"Host": url.netloc, "User-Agent": self._agent, "Accept": "image/*, */*;q=0.1"}
        tls = {"server_hostname": url.host.strip("[]"), "ssl_context": self._tls}
        for address in (addresses := host.addresses):
            pool = self._pools.connection_from_host(
                address, port, url.scheme, tls if url.scheme == "https" else None
            )
            with suppress(ConnectTimeoutError):  # also raised when the connection is refused
                response = pool.urlopen(
                    "GET", url.request_uri, headers=headers | conditions, redirect=False,
                    timeout=TIMEOUT_SECONDS, preload_content=False,
                )  # fmt: skip
                host.addresses = sorted(addresses, key=address.__ne__)  # the one that works first
                return response
        raise _TemporaryError(f"{url.host} cannot be reached")

    def _chunks(self, response: urllib3.BaseHTTPResponse, address: str) -> Iterator[bytes]:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while chunk := response.read1(1 << 18, decode_content=True):
            deadline += len(chunk) / _SLOWEST_BYTES_A_SECOND
            if time.monotonic() > deadline or self._closed.is_set():
                raise TimeoutError(address)
            yield chunk

    def _host(self, url: Url) -> _Host:
        if (key := (url.host, url.port)) not in self._hosts:
            self._hosts.setdefault(key, _Host(threading.Semaphore(self._connections)))
        return self._hosts[key]

    def _wait(self, address: str, seconds: float) -> None:
        if seconds > _LONGEST_WAIT_SECONDS or self._closed.wait(seconds):
            reason = f"its server asks for a pause of {seconds:,.0f} s; {_TRY_LATER}"
            raise UnreadablePhotoError(address, reason)


def _parsed(text: str, address: str, base: str = "") -> Url:
    with suppress(ValueError):
        url = parse_url(urljoin(base, text))
        if url.scheme in _PORTS and url.host:
            return url
    subject = "it redirects to what" if base else "it"
    raise UnreadablePhotoError(address, f"{subject} is not an http(s) address; correct the feed")


def _refusal(response: urllib3.BaseHTTPResponse, host: _Host, address: str) -> Exception:
    status, cause = response.status, f"the server answered {response.status}"
    if status in (404, 410):
        return DeadLinkError(address, f"the link is dead ({status}); correct the feed")
    if status < 500 and status not in (408, 425, 429):
        return UnreadablePhotoError(address, f"{cause}; check that the address is public")
    pause = None
    with suppress(InvalidHeader, ValueError, OverflowError):
        pause = urllib3.Retry().get_retry_after(response)
    if pause is None and status == 429:
        pause = 2 * BACKOFF_SECONDS
    if pause is not None:  # for all of the host's photos, not only this one
        host.paused_until = max(host.paused_until, time.monotonic() + pause)
    return _TemporaryError(cause, asked_to_wait=status == 429)


def _cause(error: Exception) -> str:
    slow = isinstance(error, TimeoutError | urllib3.exceptions.TimeoutError)
    return "the server timed out" if slow else "the reply was cut short"
