from collections.abc import Collection
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Lower
from pyreqwest.http import Url

from l2b.gate import endpoints
from l2b.gateway.paths import validate_path
from l2b.models.route_settings import RouteSettings
from ratelimits.encryption import EncryptedJSONField
from ratelimits.validators import validate_headers

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")


def validate_base_url(url: str) -> None:
    # Django's validator refuses names such as http://supplier:9000, which upstreams often have.
    if not (url.lower().startswith(("http://", "https://")) and Url.is_valid(url)) or set(url) & set("?# "):
        raise ValidationError("Enter an http or https URL with no query, such as https://api.example.com.")
    if "@" in urlsplit(url).netloc:
        raise ValidationError("Put credentials in the upstream's headers, where they are stored encrypted.")


class Upstream(models.Model):
    class Identity(models.TextChoices):
        HEADER = "header", "header: it trusts X-L2B-Client"
        FORWARD = "forward", "forward: the partner's own credentials pass through"
        PER_CLIENT = "per_client", "per_client: it gets each client's upstream headers"

    name = models.CharField(max_length=64, unique=True)
    live_url = models.CharField("live URL", max_length=500, validators=[validate_base_url])
    sandbox_url = models.CharField("sandbox URL", max_length=500, blank=True, validators=[validate_base_url])
    identity = models.CharField(max_length=16, choices=Identity, help_text="How it knows who is calling.")
    timeout_seconds = models.FloatField(
        default=endpoints.DEFAULT_TIMEOUT_SECONDS,
        validators=[MinValueValidator(0.01), MaxValueValidator(3600)],
    )
    live_headers = EncryptedJSONField(default=dict, blank=True, validators=[validate_headers])
    sandbox_headers = EncryptedJSONField(default=dict, blank=True, validators=[validate_headers])

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="l2b_upstream_name_in_any_case")]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        is_same_place = self.sandbox_url and self.sandbox_url.rstrip("/") == self.live_url.rstrip("/")
        if (
            is_same_place
            and self.identity == self.Identity.HEADER
            and self.live_headers == self.sandbox_headers
        ):
            message = (
                "Sandbox keys would reach live inventory. Give another URL, or sandbox_headers of its own."
            )
            raise ValidationError({"sandbox_url": message})


class Route(RouteSettings):
    method = models.CharField(max_length=8, choices=[(method, method) for method in METHODS])
    path = models.CharField(max_length=500, validators=[validate_path], help_text="May hold {name} segments.")
    upstream = models.ForeignKey(Upstream, models.PROTECT, related_name="routes")

    class Meta:
        ordering = ["path", "method"]
        constraints = [models.UniqueConstraint(fields=["method", "path"], name="l2b_one_route_each")]

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        super().clean_fields(exclude)
        endpoints.check_request_expressions(vars(self))

    def clean(self) -> None:
        for name in ("already_booked", "unknown_outcome"):
            if getattr(self, name) and not self.booking:
                raise ValidationError({name: "It is about a booking, so the route needs `booking` too."})
        if self.search_when and not self.search:
            raise ValidationError({"search_when": "It applies only to a search route."})

    def as_endpoint(self) -> endpoints.Endpoint:
        settings = {name: getattr(self, name) for name in endpoints.DEFAULTS} | {
            "search": self.search_when or self.search
        }
        endpoint = endpoints.Endpoint(timeout_seconds=self.upstream.timeout_seconds, **settings)
        endpoint.shares_account = self.upstream.identity == Upstream.Identity.HEADER
        return endpoint
