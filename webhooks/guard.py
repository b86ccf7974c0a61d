"""Partners choose where notices go, so nothing is sent into the operator's own network."""

import socket
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from django.core.exceptions import ImproperlyConfigured

from ratelimits.core.addresses import Address, Network, parse_network
from webhooks.conf import conf

GLOBAL_UNICAST = ip_network("2000::/3")
NAT64 = ip_network("64:ff9b::/96")
# What some Python versions call global: protocol assignments, 6to4, and Azure's host services.
NOT_PUBLIC = [ip_network(text) for text in ("192.0.0.0/24", "192.88.99.0/24", "2002::/16", "168.63.129.16")]


class InternalAddress(Exception):
    def __init__(self, host: str) -> None:
        super().__init__(
            f"{host} is an internal address. Use a public one, "
            "or have the operator list its network in L2B_OUTBOUND_ALLOW."
        )


def is_permitted(address: Address, allowed: Iterable[Network]) -> bool:
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in NAT64):
        address = IPv4Address(address.packed[-4:])
    if any(address in network for network in allowed):
        return True
    if isinstance(address, IPv6Address) and address not in GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in n for n in NOT_PUBLIC)


def checked_addresses(host: str, seconds: float) -> list[Address]:
    """Where the host is now. Raises InternalAddress, or OSError if DNS does not say in time."""
    try:
        addresses = [ip_address(host.strip("[]"))]
    except ValueError:
        addresses = _look_up(host, seconds)
    allowed = allowed_networks()
    if not all(is_permitted(address, allowed) for address in addresses):
        raise InternalAddress(host)
    return addresses


def allowed_networks() -> list[Network]:
    try:
        return [parse_network(text) for text in conf.outbound_allow if text]
    except ValueError as error:
        raise ImproperlyConfigured(f"L2B_OUTBOUND_ALLOW is not valid: {error}.") from None


def _look_up(host: str, seconds: float) -> list[Address]:
    # The system's resolver takes no timeout, so it gets a thread that can be left behind.
    answer = Future[list[Address]]()

    def ask() -> None:
        try:
            found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
            answer.set_result(list(dict.fromkeys(ip_address(place[0]) for *_, place in found)))
        except (OSError, UnicodeError) as error:
            answer.set_exception(OSError(error))

    threading.Thread(target=ask, name="l2b-dns", daemon=True).start()
    return answer.result(seconds)
