from ratelimits.models import idempotency, logins, requests  # noqa: F401
from ratelimits.models.clients import Account, Client, Environment
from ratelimits.models.keys import ApiKey
from ratelimits.models.plans import Limits, Plan
from ratelimits.models.revisions import Revision
from ratelimits.models.usage import DailyRequests, DailySearches

__all__ = [
    "Account",
    "ApiKey",
    "Client",
    "DailyRequests",
    "DailySearches",
    "Environment",
    "Limits",
    "Plan",
    "Revision",
]
