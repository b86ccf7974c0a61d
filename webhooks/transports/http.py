"""A POST to an address that a partner chose: checked, bounded in time and size, and never redirected."""

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime
from functools import cached_property, lru_cache
from typing import NamedTuple

from django.utils import timezone
from pyreqwest.client import SyncClient, SyncClientBuilder
from pyreqwest.exceptions import RequestError, RequestTimeoutError
from pyreqwest.http import Url

from ratelimits.core import background
from webhooks import guard
from webhooks.conf import conf
from webhooks.transports.base import Failure

CONTENT_TYPE = "application/json; charset=UTF-8"
MOST_REPLY_BYTES = 64 * 1024
LONGEST_PAUSE_SECONDS = 3600
CONNECT_TIMEOUT = timedelta(seconds=4)
# Shorter than servers' usual keep-alive, so that a notice is not sent down a connection that is closing.
IDLE_TIMEOUT = timedelta(seconds=4)
NEVER_CONNECTED = "client error (Connect)"


class Reply(NamedTuple):
    status: int
    retry_after: str | None
    body: bytes  # its start, if it is long

    @property
    def pause(self) -> timedelta:
        seconds = 0.0
        if self.retry_after:
            with suppress(ValueError, TypeError, OverflowError):
                if self.retry_after.isdecimal():
                    seconds = int(self.retry_after)
                else:
                    seconds = (parsedate_to_datetime(self.retry_after) - timezone.now()).total_seconds()
        return timedelta(seconds=min(max(seconds, 0), LONGEST_PAUSE_SECONDS))


class Receiver:
    """Looks its host up once, and connects only to the very addresses that it checked."""

    def __init__(self, url: str) -> None:
        self.url = Url(url)
        self.host = self.url.host_str or ""

    def post(self, body: bytes, headers: Mapping[str, str], query: Mapping[str, str] | None = None) -> Reply:
        deadline = time.monotonic() + conf.outbound_seconds
        url = self.url.extend_query(query) if query else self.url
        while True:
            client = _client(self.host, self._addresses[0], self.url.port or 0)
            request = client.post(url).headers({"Content-Type": CONTENT_TYPE, **headers}).body_bytes(body)
            request = request.timeout(timedelta(seconds=max(deadline - time.monotonic(), 0.001)))
            try:
                with request.streamed_read_buffer_limit(MOST_REPLY_BYTES).build_streamed() as reply:
                    start = reply.body_reader.read(MOST_REPLY_BYTES)
                    retry_after = None if reply.status == 200 else reply.get_header("Retry-After")
                    return Reply(reply.status, retry_after, bytes(start or b""))
            except RequestError as error:
                causes = [cause["message"] for cause in error.details["causes"] or ()]
                if NEVER_CONNECTED in causes and len(self._addresses) > 1:
                    del self._addresses[0]
                elif isinstance(error, RequestTimeoutError):
                    raise Failure(f"{self.host} did not answer in time.") from None
                else:
                    # Only the last cause is kept: the others may quote the URL.
                    raise Failure(f"The connection to {self.host} failed: {''.join(causes[-1:])}") from None

    @cached_property
    def _addresses(self) -> list[str]:
        try:
            return [str(address) for address in guard.checked_addresses(self.host, conf.outbound_seconds)]
        except guard.InternalAddress as error:
            raise Failure(str(error)) from None
        except OSError:
            raise Failure(f"The name {self.host} could not be found in DNS.") from None


@lru_cache(maxsize=256)
def _client(host: str, address: str, port: int) -> SyncClient:
    builder = SyncClientBuilder().resolve(host, address, port).follow_redirects(False).no_proxy()
    builder = builder.gzip(False).brotli(False).zstd(False).deflate(False).user_agent("l2b")
    return builder.connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(IDLE_TIMEOUT).build()


background.after_fork(_client.cache_clear)
