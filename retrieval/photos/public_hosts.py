"""Which network addresses a feed may lead to. A feed is someone else's text."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Where clouds hand out a machine's credentials, besides the link-local range.
_METADATA_SERVICES = {ip_address("100.100.100.200"), ip_address("fd00:ec2::254")}


class ForbiddenHostError(Exception):
    """The message is the reason, with its remedy."""


def checked_addresses(host: str, port: int, allow_private: bool) -> list[str]:
    """The host's IP addresses. Connect to these, since the name may resolve otherwise next time."""
    answers = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    found = list(dict.fromkeys(str(answer[4][0]) for answer in answers))
    for address in (_unwrapped(ip_address(text)) for text in found):
        if address.is_link_local or address.is_multicast or address in _METADATA_SERVICES:
            raise ForbiddenHostError(
                f"{host} is an address that is never fetched; correct the feed"
            )
        if not (allow_private or _is_public(address)):
            raise ForbiddenHostError(
                f"{host} is a private or loopback host; if you trust the feed, add --allow-private"
            )
    return found


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Some IPv6 addresses only stand for an IPv4 address."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    return address.is_global and (address.version == 4 or address in _GLOBAL_UNICAST)
