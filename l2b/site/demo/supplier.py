"""A small Atlas-style supplier on loopback, which stands in for the demo's live one."""

import secrets
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import orjson

FLIGHTS = {"VJ": ("VJ120", 58), "5J": ("5J752", 74), "AK": ("AK701", 41)}
HUBS = {"SGN": ["VJ"], "MNL": ["5J"], "KUL": ["AK"]}  # from any other city, all fly
# By destination, the seconds that a fare lasts. Others never change.
FARE_SECONDS = {"CEB": 20, "DVO": 120}


def answer(path: str, request: dict[str, Any]) -> dict[str, Any]:
    """It keeps no state: each token starts with its carrier's code."""
    if path == "/search.do":
        flying, wanted = HUBS.get(request.get("fromCity", ""), FLIGHTS), request.get("airlines") or FLIGHTS
        rise = _rise(request)
        return {"routings": [_routing(carrier, rise) for carrier in flying if carrier in wanted]}
    if path == "/getOffers.do":
        carrier = request["outboundSegments"][0]["carrier"]
        journey = {"segments": _routing(carrier)["fromSegments"]}
        return {"data": [{"offer": {"offerID": _token(carrier), "outboundJourney": journey}}]}
    if path == "/verify.do":
        carrier = request["routingIdentifier"][:2]
        return {"sessionId": _token(carrier), "routing": _routing(carrier)}
    if path == "/order.do":
        carrier = (request.get("sessionId") or request["offerId"])[:2]
        return {"orderNo": _token(carrier), "routing": _routing(carrier)}
    return {"orderNo": request["orderNo"], "airlines": [request["orderNo"][:2]]}


def _rise(search: dict[str, Any]) -> int:
    """Each day's fare moves at moments of its own."""
    if not (seconds := FARE_SECONDS.get(search.get("toCity", ""))):
        return 0
    offset = zlib.crc32(str(search.get("fromDate")).encode())
    return int((time.time() + offset) // seconds) % 30


def _routing(carrier: str, rise: int = 0) -> dict[str, Any]:
    flight, price = FLIGHTS[carrier]
    segments = [{"carrier": carrier, "flightNumber": flight}]
    return {"routingIdentifier": _token(carrier), "adultPrice": price + rise, "fromSegments": segments}


def _token(carrier: str) -> str:
    return carrier + secrets.token_hex(5).upper()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            request = orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = {"status": 0, "msg": "success"} | answer(self.path.partition("?")[0], request)
        except (LookupError, TypeError, ValueError, AttributeError):
            reply = {"status": 901, "msg": "A field is missing, or names a carrier other than VJ, 5J and AK."}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(orjson.dumps(reply))

    def log_message(self, *args: Any) -> None:
        pass


class Supplier:
    def __init__(self) -> None:
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def start(self) -> None:
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()
