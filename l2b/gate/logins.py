"""Making the token in a login's response stand for the caller's key."""

import logging
from functools import partial

from django.db import Error as DatabaseError

from l2b.counting.buffer import Outcome
from l2b.formats.messages import Reply
from l2b.gate.needs import Database, Redis, Steps
from l2b.gate.values import Call, Ending
from ratelimits.auth import logins
from ratelimits.auth.keyring import announcement
from ratelimits.core.database import promptly
from ratelimits.core.database_health import database_unavailable
from ratelimits.errors import Refusal

logger = logging.getLogger("l2b.gate")


def honour_login(call: Call, ending: Ending) -> Steps[Ending]:
    """The partner is not given a token that would not work, or that would pass it off as another."""
    if not (ending.findings and ending.findings.login):
        return ending
    token, seconds = ending.findings.login
    try:
        yield Database(partial(promptly, partial(logins.record, call.caller, token, seconds)))
        yield Database(logins.known.catch_up_or_refuse)
    except Refusal as refusal:
        return Ending(Reply.refusing(refusal), Outcome.FAILED)
    except DatabaseError as error:
        logger.error("PostgreSQL failed, so a login is refused: %s", error)
        return Ending(Reply.refusing(database_unavailable()), Outcome.FAILED)
    yield Redis({"mark": announcement()})
    return ending
