"""What the presets take for a search's price and date, on the test supplier's own replies."""

from l2b import presets
from l2b.expressions import compile_expression
from l2b.policy.lifetimes import UNKNOWN_BAND
from l2b.reuse.paces import band_of
from tests.l2b.sandbox.conftest import clients, sandbox  # noqa: F401
from tests.l2b.sandbox.partner import atlas_trip, stay, trip


def test_a_price_differs_between_searches_but_not_with_their_tokens(sandbox, clock):  # noqa: F811
    routes = {route["path"]: route for name in ("atlas", "rest") for route in presets.routes(name)}
    for path, query in {
        "/search.do": atlas_trip,
        "/v1/flights/search": trip,
        "/v1/hotels/search": stay,
    }.items():
        price, departure = (compile_expression(routes[path][name], "json") for name in ("price", "departure"))
        first, other = (sandbox.post(path, query(city)).json() for city in ("HAN", "BKK"))
        clock.advance(5)
        again = sandbox.post(path, query("HAN")).json()
        assert first != again
        assert price.items(first) == price.items(again) != price.items(other)
        assert all(None not in offer for offer in price.items(first))
        assert band_of(departure.search({"body": query("HAN")}), 0) != UNKNOWN_BAND
