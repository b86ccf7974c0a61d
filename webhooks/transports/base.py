from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import timedelta
from enum import Enum, auto
from typing import NamedTuple

from webhooks.events import Message, Text, message_of
from webhooks.models import Channel


class Due(NamedTuple):
    """What sending needs of a delivery. Model instances would take a tenth of a burst's time to make."""

    id: int
    notification_id: str
    body: str
    tries: int
    resends: int

    @property
    def message(self) -> Message:
        return message_of(self.body)


# The deliveries that travel as one message.
Parcel = Sequence[Due]

DIGEST = Text("{count} notices", "{count} 条通知")
WHAT_TO_DO = Text("What to do", "处理建议")


class Verdict(Enum):
    RETRY = auto()
    OUR_FAULT = auto()  # retry, and never disable the channel for it
    REFUSED = auto()  # this message will never be taken
    GONE = auto()  # no message will


class Failure(Exception):
    """Its words are shown to the channel's owner, so they hold no credential."""

    def __init__(self, words: str, verdict: Verdict = Verdict.RETRY, pause: timedelta = timedelta(0)) -> None:
        super().__init__(words)
        self.verdict = verdict
        self.pause = pause  # how long the receiver asks to be left alone


class Transport(ABC):
    """Sends to one channel for one turn."""

    # The least time between two turns.
    spacing = timedelta(0)
    most_per_turn = 250

    def __init__(self, channel: Channel) -> None:
        self.channel = channel

    def pack(self, deliveries: Sequence[Due]) -> Sequence[Parcel]:
        """The messages of this turn. What they leave out stays due."""
        return [[delivery] for delivery in deliveries]

    @abstractmethod
    def send(self, parcel: Parcel) -> None:
        """Raises Failure."""

    def close(self) -> None:  # noqa: B027
        pass
