"""What reading XML costs beside lxml, and what many routes cost beside one. It needs wrk and nginx."""

import argparse
import statistics

from front import front
from gateway import rate
from harness import CORES, interleaved, on_core, table
from lxml import etree

ROUTES = 1000
SHAPES = {"Literal": "/a/b{}/c", "With a parameter": "/p/{{id}}/c{}", "Wildcard": "/w/b{}/*"}
ENVELOPE = '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>{}</s:Body></s:Envelope>'
NAMESPACE = 'xmlns="http://www.iata.org/IATA/EDIST/2017.2"'
LEG = "<Leg><Departure><AirportCode>SGN</AirportCode><Date>2027-04-01</Date></Departure></Leg>"
TAX = '<Tax><Amount Code="USD">{0}.50</Amount><TaxCode>T{0}</TaxCode><Text>On each passenger</Text></Tax>'
SHOPPING = ENVELOPE.format(f"<AirShoppingRQ {NAMESPACE}><CoreQuery>{LEG * 8}</CoreQuery></AirShoppingRQ>")


def offers(size):
    taxes = "".join(map(TAX.format, range(20)))
    offer = f'<Offer OfferID="O%d" Owner="VJ"><OfferItem><Taxes>{taxes}</Taxes></OfferItem></Offer>'
    body = "".join(offer % number for number in range(size // len(offer)))
    return ENVELOPE.format(
        f"<AirShoppingRS {NAMESPACE}><Success/><OffersGroup>{body}</OffersGroup></AirShoppingRS>"
    ).encode()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with front() as site:
        from l2b import presets
        from l2b.transfer import config

        config.apply(presets.document("ndc", f"http://127.0.0.1:{site.supplier}", "header", "/ndc"))
        paths = ["/unread", *(shape.format(number) for shape in SHAPES.values() for number in range(ROUTES))]
        config.apply({"route": [{"method": "POST", "path": path, "upstream": "atlas"} for path in paths]})
        key, script, (port, _) = site.key("ACME"), site.folder / "call.lua", site.web()
        script.write_text(f"wrk.method = 'POST'\nwrk.body = [[{SHOPPING}]]")

        def microseconds(*targets):
            urls = [f"http://127.0.0.1:{port}{target}" for target in targets]
            rates = [[rate(script, url, key, 16, 2, "text/xml") for url in urls] for _ in range(rounds + 1)]
            return [1e6 / statistics.median(each) for each in zip(*rates[1:], strict=True)]

        def reading(name, size, is_gzipped):
            reply, file = offers(size), f"{size}-{is_gzipped}"
            site.reply(file, reply, is_gzipped)
            unread, read = microseconds(f"/unread?reply={file}", f"/ndc/v17?reply={file}")
            with on_core(CORES[0]):
                lxml = interleaved({"": lambda: etree.fromstring(reply)}, rounds=rounds, calls=50)[""]
            return (
                name,
                *(f"{each:,.0f} µs" for each in (unread, read, lxml)),
                f"{(read - unread) / lxml:.2f}",
            )

        replies = [
            ("1 MB", 10**6, False),
            ("1 MB, gzipped", 10**6, True),
            ("5 MB, gzipped", 5 * 10**6, True),
            ("20 kB, gzipped", 20_000, True),
        ]
        header = ["Reply", "Forwarded", "Read by the ndc preset", "lxml alone", "The difference, beside lxml"]
        table("An NDC search", header, (reading(*each) for each in replies))

        def matching(name, shape):
            paths = (
                shape.format(number).replace("{id}", "1").replace("*", "c") for number in (0, ROUTES - 1)
            )
            first, last = microseconds(*(f"{path}?reply=none" for path in paths))
            return name, f"{first:,.0f} µs", f"{last:,.0f} µs", f"{last / first:.2f}"

        site.reply("none", b"{}")
        table(
            f"{ROUTES:,} routes of each kind",
            ["Kind", "First", "Last", "Ratio"],
            (matching(*each) for each in SHAPES.items()),
        )


if __name__ == "__main__":
    main()
