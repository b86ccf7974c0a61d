"""Finding the account that a row names."""

from django.core.exceptions import ValidationError

from ratelimits.models import Account, Environment


class Accounts:
    def __init__(self, *, quote_unknown: bool = True) -> None:
        # In a file of keys, a value in the wrong column may be a secret.
        self._quote_unknown = quote_unknown
        accounts = Account.objects.select_related("client", "plan")
        self._by_name = {(each.client.code.lower(), each.environment): each for each in accounts}

    def named(self, client: str, environment: str) -> Account:
        if account := self._by_name.get((client.lower(), environment.lower())):
            return account
        if not client:
            raise ValidationError("client: It is required.")
        if environment.lower() not in Environment.values:
            raise ValidationError("environment: Write live or sandbox.")
        if (client.lower(), Environment.SANDBOX) in self._by_name:
            raise ValidationError(f"client: {client} has no live plan.")
        named = f"“{client[:64]}”" if self._quote_unknown else "with this code"
        raise ValidationError(f"client: There is no client {named}.")
