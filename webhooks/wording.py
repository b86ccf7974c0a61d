# ruff: noqa: RUF001
"""The events that are about channels themselves."""

from django.core import signing
from django.urls import reverse

from webhooks.conf import conf
from webhooks.events import Data, Message, Text, event_type

TEST, CONFIRM, DISABLED = "channel.test", "channel.confirm", "channel.disabled"

CONFIRMATION_DAYS = 7
CONFIRMATION_SALT = "l2b.webhooks.confirm"


@event_type(TEST, "Test", optional=False)
def test(data: Data) -> Message:
    return Message(
        Text("Test notice", "测试通知"),
        Text(
            "This channel works, and will carry {environment} notices. There is nothing to do.",
            "此通知渠道工作正常，将用于接收 {environment} 环境的通知。无需任何操作。",
        ).fill(**data),
    )


@event_type(CONFIRM, "Confirm an address", optional=False)
def confirm(data: Data) -> Message:
    # The token is made only now: whoever added the address can read the stored data.
    token = signing.dumps(data["channelId"], salt=CONFIRMATION_SALT)
    return Message(
        Text("Confirm this address for API notices", "请确认此邮箱以接收 API 通知"),
        Text(
            "Someone asked to send {clientCode}'s {environment} API notices to this address.",
            "有人申请将 {clientCode} 在 {environment} 环境的 API 通知发送到此邮箱。",
        ).fill(**data),
        advice=[
            Text("To agree, open the link within {days} days.", "如同意，请在 {days} 天内打开链接。").fill(
                days=CONFIRMATION_DAYS
            ),
            Text("Otherwise ignore this mail, and no notice is sent.", "否则请忽略此邮件，您不会收到通知。"),
        ],
        link=conf.link(reverse("l2b_webhooks:confirm", args=[token])),
    )


@event_type(DISABLED, "A channel was disabled", optional=False)
def disabled(data: Data) -> Message:
    return Message(
        Text("A notification channel was disabled: {target}", "通知渠道已停用：{target}").fill(**data),
        Text(
            "Notices to this channel could not be delivered, so it gets no more until it is enabled again.",
            "发往该渠道的通知无法送达，重新启用前将不再向其发送通知。",
        ),
        facts=[
            (Text("Owner", "所有者"), data["clientCode"] or Text("Operations", "运营团队")),
            (Text("Channel", "渠道"), "{kind} {target} ({environment})".format(**data)),
            (Text("Last error", "最近的错误"), data["error"]),
        ],
        advice=[
            Text(
                "Repair the receiver, enable the channel, send a test, then resend what failed.",
                "请修复接收端，重新启用渠道并发送测试通知，然后重发失败的通知。",
            )
        ],
    )
