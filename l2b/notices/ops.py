"""Anything else that needs an operator's attention."""

from webhooks import outbox
from webhooks.conf import conf
from webhooks.events import Data, Event, Message, Text, event_type

TYPE = "l2b.attention_needed"


def tell_ops(
    key: str, title: str | Text, text: str | Text, *, path: str = "", environment: str | None = None
) -> None:
    """Announce something to ops' channels, once per key, if the caller's transaction commits.

    `text` says what happened and what to do, and `path` is the page to do it on. Give a `Text` to have
    Chinese channels read Chinese.
    """
    title, text = (words if isinstance(words, Text) else Text(words, words) for words in (title, text))
    data = {
        "key": key,
        "title": title.english,
        "text": text.english,
        "titleZh": title.chinese,
        "textZh": text.chinese,
        "link": conf.link(path),
    }
    outbox.enqueue([Event(TYPE, data, environment=environment, once=f"ops:{key}")])


@event_type(TYPE, "Something needs an operator", for_clients=False)
def describe(data: Data) -> Message:
    return Message(
        Text(data["title"], data["titleZh"]), Text(data["text"], data["textZh"]), link=data["link"]
    )
