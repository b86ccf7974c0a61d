"""Whom a mail server's refusal is about: the recipient, or the operator whose server it is."""

import re

from webhooks.transports.base import Verdict

# RFC 3463's subject and detail, as in 5.1.1.
STATUS = re.compile(r"(?<![\d.])[45]\.(\d\.\d{1,3})(?!\.?\d)")
# The recipient's address or mailbox, or this message's size or content.
ABOUT_THE_LETTER = re.compile(r"1\.(?:[1-46]|10)|[26]\.\d+|3\.4")
SAYS_NOTHING = {"0.0", "1.0"}
# Without such a status, servers use these for their own rules too, and only the words tell.
MAILBOX_CODES = {450, 451, 452, 501, 550, 551, 552, 553}
ABOUT_THE_OPERATOR = re.compile(
    r"relay|rcpthosts|authenticat|authori[sz]|sender|sending|from address|helo|tls", re.IGNORECASE
)
ADDRESS = re.compile(r"\S+@\S+")


def verdict_on(code: int, reply: str) -> Verdict:
    # A partner chooses its address, so a word in that proves nothing.
    words = ADDRESS.sub("", reply)
    if (status := STATUS.search(words)) and status[1] not in SAYS_NOTHING:
        is_about_the_letter = bool(ABOUT_THE_LETTER.fullmatch(status[1]))
    else:
        is_about_the_letter = code in MAILBOX_CODES and not ABOUT_THE_OPERATOR.search(words)
    if not is_about_the_letter:
        return Verdict.OUR_FAULT
    return Verdict.REFUSED if code >= 500 else Verdict.RETRY
