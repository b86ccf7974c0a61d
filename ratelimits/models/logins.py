from django.db import models

from ratelimits.models.keys import ApiKey


class Login(models.Model):
    """A token that an upstream gave for a key. Ids rise in the order of commits, for workers to follow."""

    key = models.ForeignKey(ApiKey, models.CASCADE, related_name="logins", db_index=False)
    digest = models.CharField(max_length=64, unique=True)
    key_digest = models.CharField(
        max_length=64, help_text="Of the secret that logged in, with which it dies."
    )
    expires_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["key", "id"], name="l2b_logins_by_key")]

    def __str__(self) -> str:
        return f"A login with {self.key}"
