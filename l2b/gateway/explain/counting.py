"""What a call would count as, and why not, in words. The gate has decided all of it."""

from collections.abc import Iterator

from django.template.defaultfilters import pluralize

from l2b.bookings.events import Kind
from l2b.formats.messages import Reply
from l2b.gate import payments
from l2b.gate.values import Ending, Findings, Sale
from l2b.gateway.explain import looks, reusing
from l2b.gateway.explain.dry_runs import DryRun
from l2b.gateway.explain.quoting import Quoter, refusal_in_words


def of(run: DryRun, quote: Quoter) -> Iterator[str]:
    if run.refusal:
        yield refusal_in_words(run.refusal)
        yield f"{_quota(run)} Nothing else is counted." if run.is_charged else "Nothing is counted."
        return
    found = run.findings
    if run.reply and found:
        yield _success(run.reply, found)
    yield _quota(run)
    if run.endpoint.is_search:
        yield _search(run)
    yield from looks.of(run, sought, quote) if (sought := run.facts.sought) else _action(run, quote)
    yield from _carriers(run, quote)
    if sought and run.endpoint.is_search:
        yield from reusing.of(run, sought, quote)
    if not (run.reply and found):
        yield "Give the response too, to see what it changes."
        return
    if run.endpoint.learn:
        yield _tokens(run, found, quote)
    if run.endpoint.order:
        yield _order(found, quote)
    if run.endpoint.booking:
        yield _booking(run, Ending(run.reply, findings=found), found, quote)
    if run.endpoint.cancellation:
        yield _cancellation(found, quote)
    if run.endpoint.login:
        yield _login(found)


def _success(reply: Reply, found: Findings) -> str:
    if found.is_reusable:
        return f"The response is a success (HTTP {reply.status})."
    if found.succeeded:
        reason = "its status is 304" if reply.status == 304 else "`success` cannot be read from it"
        return f"The response counts as a success, since {reason}."
    reason = "`success` is false" if 200 <= reply.status < 300 else f"its status is {reply.status}"
    return f"The response is a failure, since {reason}."


def _quota(run: DryRun) -> str:
    if run.endpoint.has_own_bucket:
        return "It spends no quota: the route is not metered, and has a bucket of its own."
    return "It spends one request of the key's bucket and quota."


def _search(run: DryRun) -> str:
    if not run.facts.is_search:
        return "It spends no search allowance, since `search_when` is false."
    if run.findings and not run.findings.succeeded:
        return "It spends no search allowance, since it failed."
    return f"It spends one search of the allowance{_if_it_succeeds(run)}."


def _action(run: DryRun, quote: Quoter) -> Iterator[str]:
    endpoint, subject, found = run.endpoint, run.subject, run.findings
    has_token = any(token for token, _, _ in run.facts.clues)
    counted = [found.carrier] if found and found.carrier else [*subject.suspects] or [subject.carrier]
    if not endpoint.action:
        yield "The route has no action, so the call adds to no carrier's ratio."
    elif found and not found.succeeded:
        yield f"It is noted as a failed {endpoint.action}, which adds to no carrier's ratio."
    elif any(counted):
        each = "each of " if len(counted) > 1 else ""
        yield f"It counts as one {endpoint.action} on {each}{quote.each(counted)}{_if_it_succeeds(run)}."
    elif not found and endpoint.response_carrier:
        yield f"It counts as one {endpoint.action} on the carrier that the response names, if it succeeds."
    else:
        yield (
            f"It counts as one {endpoint.action} with no carrier, which adds to no ratio: "
            "no expression found a code that is in the carrier table."
        )
    if has_token:
        yield "Its token is looked up only on a live call. If L2B remembers it, the token's carrier holds."


def _carriers(run: DryRun, quote: Quoter) -> Iterator[str]:
    found = run.findings or Findings(succeeded=False)
    if found.new_carriers:
        yield f"The upstream reports {quote.each(found.new_carriers)}, which would join the carrier table."
    named = [code for code in dict.fromkeys(run.facts.unknown_carriers) if code not in found.new_carriers]
    if named:
        yield f"Not in the carrier table: {quote.each(named)}. A code that only a request names never joins."
    if reported := list(dict.fromkeys(found.unknown_carriers)):
        if not run.endpoint.learns_carriers:
            reason = "The upstream's `learns_carriers` is off."
        elif not found.is_reusable:
            reason = "A code joins only from a response that reports success."
        else:
            reason = "It cannot be a carrier's code, or the table is full."
        yield f"Not in the carrier table: {quote.each(reported)}, from the response. {reason}"


def _tokens(run: DryRun, found: Findings, quote: Quoter) -> str:
    if not found.succeeded:
        return "No token is learned from a failure."
    if not found.tokens:
        return "No token is learned: `learn` found none with a carrier that is in the table."
    count, carriers = len(found.tokens), sorted(set(found.tokens.values()))
    learned = f"It teaches {count:,} token{pluralize(count)}, of {quote.each(carriers)}."
    if run.endpoint.is_search:
        return (
            f"{learned} A search's are kept only for carriers on which the client is in WARNING or CONTROL."
        )
    return learned


def _order(found: Findings, quote: Quoter) -> str:
    sale = found.sale or Sale()
    if not (found.succeeded and sale.ordered):
        return f"No order is noted, since {'`order` found no reference' if found.succeeded else 'it failed'}."
    if sale.is_add_on:
        return f"The order {quote(sale.ordered)} is noted as an add-on, so paying for it is no booking."
    return f"The order {quote(sale.ordered)} is noted{_for_travellers(sale)}."


def _booking(run: DryRun, ending: Ending, found: Findings, quote: Quoter) -> str:
    sale = ending.sale
    match payments.outcome_of(sale, found.succeeded, run.facts.reference):
        case Kind.BOOKED if sale.is_add_on and sale.ordered == sale.paid:
            return "No booking is counted, since the order is an add-on."
        case Kind.BOOKED:
            carrier = payments.paid_carrier(ending, run.subject.carrier, payments.named_carrier(run.facts))
            on = quote(carrier) if carrier else "the carrier that L2B has for its order"
            is_new = sale.ordered == sale.paid
            unless = "" if is_new else ", unless that order is an add-on or is booked already"
            return f"The booking {quote(sale.paid)} is counted, on {on}{unless}."
        case Kind.LOST:
            reason = (
                "the response does not say whether money moved"
                if sale.is_inconclusive
                else "it succeeded, but `booking` found no reference"
            )
            return f"The payment's outcome is unknown: {reason}. No booking is counted until it is settled."
        case Kind.ALREADY_BOOKED:
            return (
                "No booking is added, since `already_booked` is true. "
                "It confirms any earlier payment for this order whose outcome is unknown."
            )
    if found.succeeded:
        return "No booking is counted, since `booking_when` is false, as for a held order or an add-on."
    return "No booking is counted, since it failed."


def _cancellation(found: Findings, quote: Quoter) -> str:
    sale = found.sale or Sale()
    if not found.succeeded:
        return "Nothing is cancelled, since it failed."
    if sale.cancelled is None:
        return "Nothing is cancelled, since `cancellation_when` is false."
    if not sale.cancelled:
        return "Nothing is cancelled, since `cancellation` found no reference."
    cancels = f"It cancels the booking{pluralize(sale.cancelled)} {quote.each(sale.cancelled)}"
    if sale.travellers:
        return f"{cancels}{_for_travellers(sale)}. A booking stands while its order has any other."
    return f"{cancels}."


def _login(found: Findings) -> str:
    if found.login:
        return f"It is a login: the token in the response stands for the key for {found.login[1]:,.0f} s."
    return f"No login is recorded, since {'`login` found no token' if found.succeeded else 'it failed'}."


def _if_it_succeeds(run: DryRun) -> str:
    return "" if run.findings else ", if it succeeds"


def _for_travellers(sale: Sale) -> str:
    return f", for {len(sale.travellers)} traveller{pluralize(sale.travellers)}" if sale.travellers else ""
