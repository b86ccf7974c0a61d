# ruff: noqa: RUF001
from webhooks.events import Data, Message, Text, event_type

QUOTA = "l2b.quota_threshold"
ALLOWANCE = "l2b.search_allowance_threshold"

NOT_ENFORCED = Text(
    "This limit is only being observed, so nothing is refused.", "该限额目前仅作观察，不会拒绝请求。"
)
ASK_FOR_MORE = Text(
    "If you need more, ask for a higher limit. Retrying through refusals does not help.",
    "如需更多额度，请申请提高上限。被拒绝后反复重试没有帮助。",
)


@event_type(QUOTA, "A daily quota reaches 80% or 100%")
def quota(data: Data) -> Message:
    effect = Text(
        "Once it is spent, the key's calls get 429 api_quota_exceeded until {resetsAt}.",
        "配额用完后，该密钥的请求将收到 429 api_quota_exceeded，直至 {resetsAt}。",
    ).fill(**data)
    return Message(
        Text(
            "{clientCode} ({environment}) has used {thresholdPercent}% of a daily quota",
            "{clientCode}（{environment}）的每日配额已用 {thresholdPercent}%",
        ).fill(**data),
        Text(
            "Key {keyId} has made {used} of its {limit} calls for {day} (UTC). {effect}",
            "密钥 {keyId} 在 {day}（UTC）已调用 {used} 次，配额为 {limit} 次。{effect}",
        ).fill(**data, effect=effect if data["enforced"] else NOT_ENFORCED),
        advice=[
            Text(
                "Look for duplicate calls, useless polling and blind retries.",
                "请排查重复请求、无效轮询和盲目重试。",
            ),
            ASK_FOR_MORE,
        ],
    )


@event_type(ALLOWANCE, "The search allowance reaches 80% or 100%")
def allowance(data: Data) -> Message:
    effect = Text(
        "Once it is spent, searches get 429 look_to_book_exceeded.",
        "额度用完后，搜索将收到 429 look_to_book_exceeded。",
    )
    return Message(
        Text(
            "{clientCode} ({environment}) has used {thresholdPercent}% of its search allowance",
            "{clientCode}（{environment}）的搜索额度已用 {thresholdPercent}%",
        ).fill(**data),
        Text(
            "It has made {used} of {allowance} searches in {windowDays} day(s). {effect}",
            "最近 {windowDays} 天已搜索 {used} 次，额度为 {allowance} 次。{effect}",
        ).fill(**data, effect=effect if data["enforced"] else NOT_ENFORCED),
        advice=[
            Text(
                "Each booking adds {cap} searches at once, and the oldest day drops out at midnight UTC.",
                "每笔预订立即增加 {cap} 次搜索；最早一天的用量在 UTC 零点移出窗口。",
            ).fill(**data),
            Text(
                "Reuse results that are still valid instead of searching again.",
                "请复用仍然有效的结果，避免重复搜索。",
            ),
            ASK_FOR_MORE,
        ],
    )
