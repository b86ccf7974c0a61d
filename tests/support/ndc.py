"""Look-alikes of NDC messages, in the two families of versions and in each envelope."""

from lxml import etree

from tests.support.upstream import Reply

SOAP = {"1.1": "http://schemas.xmlsoap.org/soap/envelope/", "1.2": "http://www.w3.org/2003/05/soap-envelope"}


def in_soap(message, version="1.1", header=""):
    return (
        f'<s:Envelope xmlns:s="{SOAP[version]}"><s:Header>{header}</s:Header>'
        f"<s:Body>{message}</s:Body></s:Envelope>"
    )


ENVELOPES = {
    "plain": str,
    "SOAP 1.1": in_soap,
    "SOAP 1.2": lambda message: in_soap(message, "1.2"),
    "twice wrapped": lambda message: in_soap(
        f'<t:Wrap xmlns:t="urn:t"><t:Payload>{message}</t:Payload></t:Wrap>'
    ),
}


class Version17:
    @staticmethod
    def message(name, inside="", attributes=""):
        namespace = "http://www.iata.org/IATA/EDIST/2017.2"
        return f'<{name} xmlns="{namespace}" Version="17.2" {attributes}>{inside}</{name}>'

    def request(self, name, inside="", **options):
        return self.message(f"{name}RQ", f"<Query>{inside}</Query>", **options)

    def response(self, name, inside=""):
        return self.message(f"{name}RS", f"<Success/><Response>{inside}</Response>")

    def failure(self, name):
        return self.message(f"{name}RS", '<Errors><Error Code="325">Expired</Error></Errors>')

    def offer(self, token, owner, tag="Offer", inside=""):
        return f'<{tag} OfferID="{token}" Owner="{owner}">{inside}</{tag}>'

    selected = offer

    def order(self, reference, owner="VJ", inside=""):
        return f'<Order OrderID="{reference}" Owner="{owner}">{inside}</Order>'

    def changing(self, reference):
        return f"<OrderID>{reference}</OrderID>"

    def document(self, kind):
        return f"<TicketDocInfo><TicketDocument><Type>{kind}</Type></TicketDocument></TicketDocInfo>"

    payment = "<Payments><Payment><Type>CC</Type></Payment></Payments>"
    time_limit = '<TimeLimits><PaymentTimeLimit DateTime="2027-03-11T12:00:00"/></TimeLimits>'
    seat = "<OrderServicing><AcceptOffer/></OrderServicing>"


class Version21(Version17):
    @staticmethod
    def message(name, inside="", attributes=""):
        base = "http://www.iata.org/IATA/2015/EASD/00/IATA_OffersAndOrders"
        return f'<m:IATA_{name} xmlns:m="{base}Message" xmlns="{base}CommonTypes">{inside}</m:IATA_{name}>'

    def request(self, name, inside="", **options):
        return self.message(f"{name}RQ", f"<m:Request>{inside}</m:Request>")

    def response(self, name, inside=""):
        return self.message(f"{name}RS", f"<m:Response>{inside}</m:Response>")

    def failure(self, name):
        return self.message(f"{name}RS", "<m:Error><DescText>Expired</DescText></m:Error>")

    def offer(self, token, owner, tag="Offer", inside=""):
        return f"<{tag}><OfferID>{token}</OfferID><OwnerCode>{owner}</OwnerCode>{inside}</{tag}>"

    def selected(self, token, owner):
        return (
            f"<SelectedOffer><OfferRefID>{token}</OfferRefID><OwnerCode>{owner}</OwnerCode></SelectedOffer>"
        )

    def order(self, reference, owner="VJ", inside=""):
        return f"<Order><OrderID>{reference}</OrderID><OwnerCode>{owner}</OwnerCode>{inside}</Order>"

    def changing(self, reference):
        return f"<Order><OrderID>{reference}</OrderID></Order>"

    def document(self, kind):
        return (
            f"<TicketDocInfo><Ticket><TicketDocTypeCode>{kind}</TicketDocTypeCode></Ticket></TicketDocInfo>"
        )

    payment = "<PaymentFunctions><PaymentProcessingDetails/></PaymentFunctions>"
    time_limit = (
        "<OrderItem><PaymentTimeLimitDateTime>2027-03-11T12:00:00Z</PaymentTimeLimitDateTime></OrderItem>"
    )
    seat = "<ChangeOrderChoice><AcceptSelectedQuotedOfferList/></ChangeOrderChoice>"


V17, V21 = Version17(), Version21()


def xml_reply(text, status=200):
    return Reply(text.encode() if isinstance(text, str) else text, status, [("Content-Type", "text/xml")])


def parsed(response):
    return etree.fromstring(response.content)


def text_of(response, name):
    return parsed(response).xpath(f"string(//*[local-name() = '{name}'])")
