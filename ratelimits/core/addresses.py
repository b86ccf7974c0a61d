"""The caller's network address."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from ratelimits.conf import conf

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network


def client_address(meta: Mapping[str, Any]) -> str:
    """The socket's peer or, behind trusted proxies, the nearest forwarded address that is not one of them."""
    address: str = meta.get("REMOTE_ADDR", "")
    if conf.trusted_proxies:
        proxies = _proxies(tuple(conf.trusted_proxies))
        hops = [hop for hop in meta.get("HTTP_X_FORWARDED_FOR", "").split(",") if hop.strip()]
        while hops and address in proxies:
            address = str(parse_address(hops.pop()) or "unknown")
    return address


def parse_address(text: str) -> Address | None:
    """Read an address as proxies write it: with or without a port, brackets or an IPv4 mapping."""
    host = text.strip()
    if host.startswith("["):
        host = host[1:].partition("]")[0]
    elif host.count(":") == 1:
        host = host.partition(":")[0]
    try:
        address = ip_address(host.partition("%")[0])
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def parse_network(text: str) -> Network:
    network = ip_network(text.strip(), strict=False)
    # Callers' addresses lose their IPv4 mapping, so a rule that kept it would match nobody.
    if isinstance(network, IPv6Network) and (mapped := network.network_address.ipv4_mapped):
        return IPv4Network((mapped, network.prefixlen - 96))
    return network


class Networks:
    """A list of networks that an address, as text, may be `in`."""

    def __init__(self, networks: Iterable[str]) -> None:
        self.networks = [parse_network(network) for network in networks]

    def __contains__(self, text: str) -> bool:
        return _contains(self, text)


@lru_cache(maxsize=16_384)
def _contains(networks: Networks, text: str) -> bool:
    address = parse_address(text)
    return address is not None and any(address in network for network in networks.networks)


@lru_cache
def _proxies(networks: tuple[str, ...]) -> Networks:
    try:
        return Networks(networks)
    except ValueError as error:
        raise ImproperlyConfigured(f"L2B_TRUSTED_PROXIES takes addresses and networks: {error}.") from None
