from collections.abc import Collection
from textwrap import shorten
from urllib.parse import urlsplit

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import MD5, Lower
from pyreqwest.http import Url

from l2b.expressions import compile_expression
from l2b.gate import endpoints
from l2b.gateway.certificates import validate_authority, validate_client_certificate
from l2b.gateway.error_templates import validate_error_template
from l2b.gateway.paths import validate_path, validate_prefix
from l2b.models.route_settings import RouteSettings, check_expressions, expression_field
from ratelimits.encryption import EncryptedJSONField, EncryptedTextField
from ratelimits.models import Environment
from ratelimits.validators import validate_headers

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
ANY_METHOD = "*"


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
    strip_prefix = models.CharField(
        max_length=200,
        blank=True,
        validators=[validate_prefix],
        help_text="The start of its routes' paths that is not forwarded, such as /acme.",
    )
    learns_carriers = models.BooleanField(
        default=True, help_text="A code that it reports joins the carrier table."
    )
    skips_carriers = models.BooleanField(
        default=False, help_text="It leaves out the carriers in X-L2B-Skip-Carriers."
    )
    error_template = models.TextField(
        blank=True,
        validators=[validate_error_template],
        help_text="L2B's refusals in this API's own shape: a Django template of JSON or XML.",
    )
    ca_certificate = models.TextField(
        "CA certificate",
        blank=True,
        validators=[validate_authority],
        help_text="In PEM. It is trusted in place of the system's authorities.",
    )
    client_certificate = EncryptedTextField(
        blank=True,
        validators=[validate_client_certificate],
        help_text="L2B's certificate and private key, in PEM.",
    )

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
    method = models.CharField(max_length=8, choices=[(method, method) for method in (*METHODS, ANY_METHOD)])
    path = models.CharField(
        max_length=500, validators=[validate_path], help_text="May hold {name} segments, and end in /*."
    )
    when = expression_field("Request: true for this operation, where several share the method and the path.")
    upstream = models.ForeignKey(Upstream, models.PROTECT, related_name="routes")
    summary = models.CharField(max_length=200, blank=True, help_text="What it does. Partners see this.")
    method_overrides = ArrayField(
        models.CharField(max_length=8, choices=[(method, method) for method in METHODS]),
        default=list,
        blank=True,
        help_text="The methods for which X-HTTP-Method-Override is passed on.",
    )

    class Meta:
        ordering = ["path", "method", "id"]
        constraints = [
            models.UniqueConstraint(
                "method",
                "path",
                MD5("when"),
                name="l2b_one_route_each",
                violation_error_message="There is a route with this method, path and `when` already.",
            )
        ]

    def __str__(self) -> str:
        operation = self.summary or f"when {shorten(self.when, 60, placeholder='…')}"
        return f"{self.method} {self.path}" + (f" ({operation})" if self.when else "")

    @property
    def prefix(self) -> str:
        """The start of its path that is not forwarded."""
        prefix = self.upstream.strip_prefix
        return prefix if f"{self.path}/".startswith(f"{prefix}/") else ""

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        super().clean_fields(exclude)
        check_expressions(vars(self))

    def as_endpoint(self) -> endpoints.Endpoint:
        settings = {name: getattr(self, name) for name in endpoints.DEFAULTS} | {
            "search": self.search_when or self.search
        }
        endpoint = endpoints.Endpoint(timeout_seconds=self.upstream.timeout_seconds, **settings)
        endpoint.identity = self.upstream.identity
        endpoint.version = getattr(self, "version", "")
        endpoint.learns_carriers = self.upstream.learns_carriers
        if self.upstream.skips_carriers:
            # The test supplier does not.
            endpoint.skips_in = Environment.values if self.upstream.sandbox_url else [Environment.LIVE]
        endpoint.when = compile_expression(self.when, self.format) if self.when else None
        endpoint.method_overrides, endpoint.summary = self.method_overrides, self.summary
        return endpoint
