"""DingTalk's custom robots."""

import base64
import hashlib
import hmac
import re
import time
from collections.abc import Sequence
from datetime import timedelta

import orjson

from webhooks import targets
from webhooks.events import Message, Text, in_language
from webhooks.transports.base import DIGEST, WHAT_TO_DO, Due, Failure, Parcel, Transport, Verdict
from webhooks.transports.http import Receiver

MOST_BYTES = 20_000
LONGEST_LINE = 1000
SILENCE = timedelta(minutes=10)

TOO_FAST = {"410100", "130101", "90030", "660026"}
MISCONFIGURED = "310000"
GONE = {"400101", "400102", "400106", "400013", "300005"}
# 300001 is given for a bad parameter as well as for an unknown token.
REFUSED = {"40035", "43004", "300001", "400105", "460101", "430101", "430102", "430103", "430104"}

# DingTalk shows a backslash escape as typed, so markup in a name becomes its full-width twin.
# An underscore inside a word, as in GET_OFFERS, is not markup.
MARKUP = re.compile(r"[\\`*\[\]<>#~@&]|(?<![^\W_])_|_(?![^\W_])")
FULL_WIDTH = 0xFEE0


def signature(secret: str, milliseconds: int) -> str:
    digest = hmac.digest(secret.encode(), f"{milliseconds}\n{secret}".encode(), "sha256")
    return base64.b64encode(digest).decode()


def escape(text: str) -> str:
    return MARKUP.sub(lambda match: chr(ord(match[0]) + FULL_WIDTH), " ".join(text.split())[:LONGEST_LINE])


def _link(message: Message) -> str:
    return message.link and f"[{message.link}]({message.link})"


class DingTalk(Transport):
    # More than 20 messages in a minute silence a robot. A turn sends one, so a burst becomes a digest.
    spacing = timedelta(seconds=3.5)

    def pack(self, deliveries: Sequence[Due]) -> Sequence[Parcel]:
        count = len(deliveries)
        while count > 1 and len(self._body(deliveries[:count])) > MOST_BYTES:
            count = count * 3 // 4
        return [deliveries[:count]]

    def send(self, parcel: Parcel) -> None:
        now = time.time_ns() // 1_000_000
        secret = self.channel.secret
        query = {"timestamp": str(now), "sign": signature(secret, now)} if secret else None
        reply = Receiver(self.channel.target).post(self._body(parcel), {}, query)
        if reply.status != 200:
            raise Failure(f"HTTP {reply.status}.", pause=reply.pause)
        try:
            answer = orjson.loads(reply.body)
            code = str(answer["errcode"])
        except (ValueError, KeyError, TypeError):
            raise Failure("The answer is not a DingTalk robot's. Check the URL.") from None
        if code != "0":
            raise self._failure(code, str(answer.get("errmsg", "")))

    def _failure(self, code: str, explanation: str) -> Failure:
        words = f"DingTalk error {code}: {explanation}"
        for credential in filter(None, (targets.access_token(self.channel.target), self.channel.secret)):
            words = words.replace(credential, "(hidden)")
        if code in TOO_FAST:
            return Failure(words, pause=SILENCE)
        if code == MISCONFIGURED:
            return Failure(f"Check the robot's secret, keyword and allowed IPs. {words}", Verdict.REFUSED)
        if code in GONE:
            return Failure(words, Verdict.GONE)
        return Failure(words, Verdict.REFUSED if code in REFUSED else Verdict.RETRY)

    def _body(self, parcel: Parcel) -> bytes:
        messages = [delivery.message for delivery in parcel]
        if len(messages) == 1:
            title, blocks = messages[0].title, self._in_full(messages[0])
        else:
            title, blocks = DIGEST.fill(count=len(messages)), self._in_brief(messages)
        if advice := dict.fromkeys(line for message in messages for line in message.advice):
            blocks += [f"**{self._say(WHAT_TO_DO)}**", "\n".join(f"- {self._say(line)}" for line in advice)]
        # The keyword must arrive exactly as the robot knows it.
        text = "\n\n".join(filter(None, [f"### {self._say(title)}", *blocks, self.channel.keyword]))
        # DingTalk drops a repeated msgUuid: right for a retry, but not when someone asks for it again.
        identity = ",".join(f"{delivery.notification_id}.{delivery.resends}" for delivery in parcel)
        return orjson.dumps(
            {
                "msgtype": "markdown",
                "markdown": {"title": f"{self.channel.keyword} {self._say(title)}".strip(), "text": text},
                "msgUuid": hashlib.sha256(identity.encode()).hexdigest()[:32],
            }
        )

    def _in_full(self, message: Message) -> list[str]:
        facts = "\n".join(f"- {self._say(name)}: {self._say(value)}" for name, value in message.facts)
        return [self._say(message.summary), facts, _link(message)]

    def _in_brief(self, messages: Sequence[Message]) -> list[str]:
        lines = (f"- **{self._say(m.title)}** {self._say(m.brief or m.summary)} {_link(m)}" for m in messages)
        return ["\n".join(line.rstrip() for line in lines)]

    def _say(self, words: Text | str) -> str:
        return escape(in_language(words, self.channel.language))
