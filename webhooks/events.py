"""What can be announced. An app registers each of its event types with the words for it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import orjson
from django.db import models

from ratelimits.models import Client

Data = Mapping[str, Any]


class Language(models.TextChoices):
    ENGLISH = "en", "English"
    CHINESE = "zh-hans", "简体中文"


class Text(NamedTuple):
    """Some words in every language."""

    english: str
    chinese: str

    def fill(self, **values: Any) -> "Text":
        def filled(language: str) -> str:
            own = {name: in_language(value, language) for name, value in values.items()}
            return in_language(self, language).format(**own)

        return Text(filled(Language.ENGLISH), filled(Language.CHINESE))


def in_language(words: Any, language: str) -> str:
    if isinstance(words, Text):
        return words.chinese if language == Language.CHINESE else words.english
    return str(words)


class Message(NamedTuple):
    """An event as a person reads it. All of it is plain text, which each transport escapes."""

    title: Text
    summary: Text
    facts: Sequence[tuple[Text, Text | str]] = ()
    advice: Sequence[Text] = ()
    link: str = ""
    brief: Text | None = None  # stands for the summary and the facts in a digest


class EventType(NamedTuple):
    name: str
    label: str
    describe: Callable[[Data], Message]
    optional: bool  # a channel may choose not to hear it
    for_clients: bool


class Event(NamedTuple):
    """Something that happened. The client's channels hear it, and ops'."""

    type: str
    data: Data
    client: Client | None = None
    environment: str | None = None  # None for every environment
    to_client: bool = True
    to_ops: bool = True
    once: str = ""  # of the events with one key, only the first is announced


TYPES: dict[str, EventType] = {}


def event_type(
    name: str, label: str, *, optional: bool = True, for_clients: bool = True
) -> Callable[[Callable[[Data], Message]], Callable[[Data], Message]]:
    """Decorates the function that puts such an event's data into words."""

    def register(describe: Callable[[Data], Message]) -> Callable[[Data], Message]:
        TYPES[name] = EventType(name, label, describe, optional, for_clients)
        return describe

    return register


def message_of(body: str) -> Message:
    """A stored notice, put into words."""
    notice = orjson.loads(body)
    return TYPES[notice["type"]].describe(notice["data"])


def choices(*, for_ops: bool) -> list[tuple[str, str]]:
    """What a channel's `events` may hold."""
    return [(t.name, t.label) for t in TYPES.values() if t.optional and (for_ops or t.for_clients)]
