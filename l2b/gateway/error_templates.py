"""L2B's refusals in an API's own shape, from a Django template that gives JSON or XML."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any
from xml.sax.saxutils import escape

from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.template import Context, Engine, Library

from l2b.expressions import REQUEST, Expression, compile_expression, validate_expression
from l2b.formats import documents, xml
from l2b.formats.messages import Request
from l2b.formats.requests import RequestBody
from l2b.gate.readings import Reader
from ratelimits.errors import Error, Refusal

SOAP_VERSIONS = {
    b"http://schemas.xmlsoap.org/soap/envelope/": "1.1",
    b"http://www.w3.org/2003/05/soap-envelope": "1.2",
}
# The first tag, where it is an envelope. A body that is refused may not parse.
ENVELOPE = re.compile(rb"(?:[^<]|<[?!])*+<(?:[\w.-]+:)?Envelope\s[^>]*")
XML_ESCAPES = {'"': "&quot;", "'": "&apos;"}
LONGEST_VALUE = 1000
NO_NAME = "\0"

register = Library()


@register.simple_tag(takes_context=True)
def find(context: Context, expression: str) -> str:
    """What a request expression finds, or nothing."""
    found: str = context["find"](expression)
    return found


class ErrorTemplate:
    def __init__(self, source: str) -> None:
        self._template = Engine(
            builtins=[__name__], loaders=[], debug=True, string_if_invalid=NO_NAME
        ).from_string(source)
        self.is_xml = re.sub(r"\{%.*?%}|\{#.*?#}", "", source).lstrip().startswith("<")
        self.format = "xml" if self.is_xml else "json"
        self.reads_body = self.is_xml or bool(re.search(r"\{%\s*find\s", source))

    def render(self, refusal: Refusal, request: Request, body: RequestBody, request_id: str) -> HttpResponse:
        soap = _soap_version(request, body) if self.is_xml else ""
        text = self.fill(
            refusal,
            request_id,
            soap,
            _root_of(body) if self.is_xml else "",
            lambda source: self._find(source, request, body),
        )
        xml_type = "application/soap+xml" if soap == "1.2" else "text/xml" if soap else "application/xml"
        kind = f"{xml_type}; charset=utf-8" if self.is_xml else "application/json"
        return HttpResponse(text, kind, status=refusal.http_status)

    def fill(
        self, refusal: Refusal, request_id: str, soap: str, root: str, finder: Callable[[str], Any]
    ) -> str:
        texts = {
            "code": refusal.error.code,
            "message": refusal.message,
            "request_id": request_id,
            "soap": soap,
            "root": xml.local_name(root),
            "namespace": root.rpartition("}")[0][1:],
        }
        context = {name: self._escaped(text) for name, text in texts.items()} | {
            "status": refusal.error.status,
            "http_status": refusal.http_status,
            "retry_after": refusal.retry_after or 0,
            "find": lambda source: self._escaped(documents.as_text(finder(source))),
        }
        return self._template.render(Context(context, autoescape=False, use_l10n=False)).strip()

    def _escaped(self, text: str) -> str:
        text = text[:LONGEST_VALUE]
        return escape(xml.printable(text), XML_ESCAPES) if self.is_xml else json.dumps(text)[1:-1]

    def _find(self, source: str, request: Request, body: RequestBody) -> Any:
        expression, reader = _compiled(source, self.format)
        with suppress(Refusal):
            return expression.search(reader.read(request, body)[0])
        return None


def validate_error_template(source: str) -> None:
    """It is tried on each refusal, with and without SOAP."""
    try:
        template = ErrorTemplate(source)
        for error in Error:
            for soap, root in (("", ""), ("", "{urn:a}SearchRQ"), ("1.1", "Envelope"), ("1.2", "Envelope")):
                refusal = Refusal(error, 'Some "text".')
                _check(
                    template.fill(refusal, "1", soap, root, lambda each: _validate(each, template)), template
                )
    except ValidationError:
        raise
    except Exception as error:  # noqa: BLE001  A tag or a filter may raise anything.
        line = getattr(error, "template_debug", {}).get("line", 1)
        raise ValidationError(f"Line {line}: {error}") from None


def _validate(source: str, template: ErrorTemplate) -> str:
    validate_expression(source, template.format, REQUEST)
    return "found"


def _check(text: str, template: ErrorTemplate) -> None:
    if NO_NAME in text:
        names = "code, status, http_status, message, request_id, retry_after, soap, root and namespace"
        raise ValidationError(f"It uses a variable that there is not. The variables are {names}.")
    try:
        (xml.parse_request if template.is_xml else documents.parse)(text.encode())
    except (ValueError, Refusal) as error:
        problem = getattr(error, "message", error)
        raise ValidationError(f"It must give JSON or XML, but gives “{text[:200]}”: {problem}") from None


@lru_cache(maxsize=256)
def _compiled(source: str, body_format: str) -> tuple[Expression, Reader]:
    expression = compile_expression(source, body_format)
    return expression, Reader(body_format, [expression], checks_body=False)


def _soap_version(request: Request, body: RequestBody) -> str:
    if envelope := ENVELOPE.match(body.raw[:4096].replace(b"\0", b"")):
        for namespace, version in SOAP_VERSIONS.items():
            if namespace in envelope[0]:
                return version
    if "application/soap+xml" in request.meta.get("CONTENT_TYPE", "").lower():
        return "1.2"
    return "1.1" if "HTTP_SOAPACTION" in request.meta else ""


def _root_of(body: RequestBody) -> str:
    """The root element's tag, with its namespace."""
    with suppress(Refusal, IndexError):
        return body.xml()[0].root_tag
    return ""
