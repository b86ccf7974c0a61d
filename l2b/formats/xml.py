"""From a body's bytes to XML, with no DTD, entity or network."""

import re
import threading
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

from lxml import etree

from l2b.conf import conf
from l2b.formats import documents
from ratelimits.errors import Error, Refusal

DECLARATION = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]{1,40})""")
DOCTYPE = re.compile(rb"(?:\s|\xef\xbb\xbf|<\?.*?\?>|<!--.*?-->)*+<!DOCTYPE", re.DOTALL)
UNPRINTABLE = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
MOST_ATTRIBUTES, LONGEST_NAMESPACE, LONGEST_VALUE = 100, 300, 8192
ATTRIBUTE = rb"""\s++[^\s=<>]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+')"""
CROWDED_TAG = re.compile(rb"<[^\s<>]++(?:%b){%d}" % (ATTRIBUTE, MOST_ATTRIBUTES + 1))
LONG_NAMESPACE = re.compile(
    rb"""xmlns(?::[^\s=:]*+)?\s*+=\s*+(?:"[^"]{%d}|'[^']{%d})""" % ((LONGEST_NAMESPACE + 1,) * 2)
)
LEADING = " \t\r\n\ufeff"
XSI_TYPE = "{http://www.w3.org/2001/XMLSchema-instance}type"


class Document:
    __slots__ = ("_local", "root", "root_tag")

    def __init__(self, root: Any) -> None:
        self.root = root
        self.root_tag: str = root.tag
        self._local: set[str] = set()

    def with_local(self, names: Set[str]) -> Any:
        """Its root, once the elements of these names have lost their namespace."""
        if new := names - self._local:
            self._local |= new
            for element in self.root.iter(*(f"{{*}}{name}" for name in new)):
                element.tag = local_name(element.tag)
        return self.root


def charsets_of(body: bytes, labelled: str) -> list[str]:
    """Some parsers go by the Content-Type, and some by the declaration."""
    declared = found[1].decode().lower() if (found := DECLARATION.match(body)) else ""
    return list(dict.fromkeys(filter(None, [labelled, declared]))) or [""]


def parse_request(text: bytes) -> Document:
    """Raises a `Refusal` for UTF-8 that is past a limit, and a ValueError for what is not XML."""
    root = _on_its_own_thread(lambda: _unwrapped(_parse(_within_limits(text))))
    if _is_deeper_than(conf.max_json_depth)(root):
        raise _too_deep()
    return Document(root)


def parse_response(text: bytes) -> Document | None:
    with suppress(Refusal, ValueError):
        return Document(_on_its_own_thread(lambda: _parse(text)))
    return None


def canonical(document: Document, ignore: Set[str]) -> list[Any]:
    """What is left without prefixes, spacing and the ignored: names, or the ends of dotted paths."""
    endings = {tuple(re.findall(r"[^./@]+", field)) for field in ignore}
    lengths = set(map(len, endings)) - {0}

    def is_kept(path: tuple[str, ...]) -> bool:
        return all(path[-length:] not in endings for length in lengths)

    def of(element: Any, path: tuple[str, ...]) -> list[Any]:
        attributes = [
            (name, value.rpartition(":")[2] if name == XSI_TYPE else value)
            for name, value in element.items()
            if is_kept((*path, local_name(name)))
        ]
        texts = (text.strip() for text in (element.text, *(child.tail for child in element)) if text)
        children = [of(child, own) for child in element if is_kept(own := (*path, local_name(child.tag)))]
        return [element.tag, sorted(attributes), "".join(texts), children]

    return of(document.root, (local_name(document.root_tag),))


def local_name(tag: str) -> str:
    return tag.rpartition("}")[2]


def text_of(element: Any) -> str:
    return ("".join(islice(element.itertext(), 8)) if len(element) else element.text or "")[:LONGEST_VALUE]


def printable(text: str) -> str:
    """XML has no way to write the other characters."""
    return UNPRINTABLE.sub("\ufffd", text)


def nothing() -> Any:
    return etree.Element("_")


def texts_of(body: bytes, charsets: list[str]) -> Iterator[bytes]:
    """The body in UTF-8, once for each way in which it reads."""
    return iter(dict.fromkeys(text for charset in charsets for text in documents.in_utf8(body, charset)))


def _within_limits(text: bytes) -> bytes:
    # Each takes a hundred times its size in memory, and XPath can take the square of their number in time.
    if sum(map(text.count, (b"<", b"=", b"&"))) > conf.max_xml_marks:
        excess = f"over {conf.max_xml_marks} tags, attributes and escapes"
    elif CROWDED_TAG.search(text):
        excess = f"an element with over {MOST_ATTRIBUTES} attributes"
    elif LONG_NAMESPACE.search(text):  # lxml repeats it in the name of every element
        excess = f"a namespace of over {LONGEST_NAMESPACE} bytes"
    else:
        return text
    raise Refusal(Error.REQUEST_TOO_LARGE, f"The XML body has {excess}. Send less.")


def _parse(text: bytes) -> Any:
    if DOCTYPE.match(text):
        raise Refusal(
            Error.INVALID_REQUEST, "The XML body has a DTD. Remove its <!DOCTYPE> and its entities."
        )
    parser = etree.XMLParser(
        encoding="utf-8",
        resolve_entities=False,
        no_network=True,
        collect_ids=False,
        remove_blank_text=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        return etree.fromstring(text.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        if "Excessive depth" in error.msg:
            raise _too_deep() from None
        raise ValueError(error.msg) from None


def _unwrapped(root: Any) -> Any:
    """Some SOAP services take their message as text, in CDATA or escaped. It is read as if it were not.

    Never do this to a response, in which a partner's own text may be echoed.
    """
    for element in list(root.iter()):
        if (text := element.text) and (text := text.lstrip(LEADING)).startswith("<"):
            with suppress(ValueError):
                element.insert(0, _parse(_within_limits(text.encode())))
                element.text = None
    return root


def _on_its_own_thread(parse: Callable[[], Any]) -> Any:
    """lxml keeps each name that a thread has parsed until the thread ends, so a partner could fill memory."""
    outcome: list[Any] = []

    def run() -> None:
        try:
            outcome.append(parse())
        except Exception as error:  # noqa: BLE001
            outcome.append(error)

    thread = threading.Thread(target=run, name="l2b-xml")
    thread.start()
    thread.join()
    if isinstance(outcome[0], Exception):
        raise outcome.pop()
    return outcome[0]


@cache
def _is_deeper_than(limit: int) -> Callable[[Any], Any]:
    return etree.XPath(f"boolean({'/*' * (limit + 1)})")


def _too_deep() -> Refusal:
    return Refusal(
        Error.INVALID_REQUEST, f"The XML body nests more than {conf.max_json_depth} deep. Flatten it."
    )
