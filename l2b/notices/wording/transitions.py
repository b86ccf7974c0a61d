# ruff: noqa: RUF001
from l2b.evaluation import actions
from l2b.models.dimensions import Reason
from l2b.policy import Action, Mode, OnMiss, State
from webhooks.events import Data, Message, Text, event_type

STATE_CHANGED = "l2b.state_changed"

TITLE = Text(
    "{clientCode} {carrier} {action} ({environment}): {change}",
    "{clientCode} {carrier} {action}（{environment}）：{change}",
)
MOVED = Text("{previousState} → {state}", "{previousState} → {state}")
NOW_ENFORCED = Text("{state}, now enforced", "{state}，已启用管控")
NO_LONGER_ENFORCED = Text("{state}, no longer enforced", "{state}，已停止管控")
BRIEF = Text(
    "Ratio {currentL2b}, limit {limit}, usage {usagePercent}%, over {hours} h to {windowEnd}; "
    "evaluated {evaluatedAt}.",
    "查订比 {currentL2b}，上限 {limit}，使用率 {usagePercent}%，窗口 {hours} 小时，截至 {windowEnd}；"
    "评估于 {evaluatedAt}。",
)
FIGURES = [
    (Text("Ratio", "查订比"), Text("{currentL2b}", "{currentL2b}")),
    (Text("Limit", "上限"), Text("{limit}", "{limit}")),
    (Text("Usage", "使用率"), Text("{usagePercent}%", "{usagePercent}%")),
    (
        Text("Requests", "请求数"),
        Text("{requests} of {allowedRequests} allowed", "{requests}（允许 {allowedRequests}）"),
    ),
    (
        Text("Orders", "订单数"),
        Text("{paidOrders} paid, plus a base of {baseOrders}", "已支付 {paidOrders}，另加基数 {baseOrders}"),
    ),
    (
        Text("Window", "统计窗口"),
        Text("{hours} hours, {windowStart} to {windowEnd}", "{hours} 小时，{windowStart} 至 {windowEnd}"),
    ),
]

WARNED = Text("The look-to-book ratio is near or over its limit.", "查订比已接近或超过上限。")
CONTROLLED = Text("The look-to-book ratio has stayed over its limit.", "查订比持续超过上限。")
RELEASED = Text("The ratio has fallen, but is still being watched.", "查订比已回落，但仍处于预警状态。")
RECOVERED = Text("The look-to-book ratio is back to normal.", "查订比已恢复正常。")
BY_OPS = {
    Reason.RULE_CHANGED: Text("The operator changed the rule.", "运营方调整了规则。"),
    Reason.EXEMPTED: Text("The operator granted an exemption.", "运营方已给予豁免。"),
    Reason.EXEMPTION_ENDED: Text("An exemption has ended.", "豁免已结束。"),
    Reason.CONTROL_OFF: Text("The operator switched control off.", "运营方已关闭管控。"),
    Reason.CONTROL_ON: Text("Control is switched on again.", "管控已重新开启。"),
    Reason.FORCED: Text("The operator set this state.", "运营方手动设置了此状态。"),
    Reason.FORCE_ENDED: Text("The state that the operator set has ended.", "运营方手动设置的状态已结束。"),
    Reason.ORDERS_GRANTED: Text("The operator granted extra orders.", "运营方已追加订单额度。"),
}

ALL_LIVE = Text("Requests go live as usual.", "请求照常实时处理。")
CONTROL_MAY_FOLLOW = Text(
    "Requests go live for now, but sustained excess brings control.",
    "请求目前仍实时处理，但持续超限将触发管控。",
)
ONLY_OBSERVED = Text(
    "The rule is not enforced, so no request is blocked.", "该规则未启用管控，不会拦截请求。"
)
IN_SHADOW = Text("This is a shadow rule, which the client cannot see.", "这是影子规则，客户不可见。")
SALES_PASS = Text(
    "Control blocks no order, payment or cancellation.", "管控不会拦截任何下单、支付或取消请求。"
)
ORDERS_PASS = Text("Control on ORDER blocks no order.", "ORDER 处于管控状态时不会拦截任何订单。")
CACHED_OR_LIVE = Text(
    "A repeated request now gets an earlier result, and only new requests go live.",
    "重复请求现在返回之前的结果，只有新请求会实时处理。",
)
CACHED_OR_REJECTED = Text(
    "Requests no longer go live: each gets an earlier result, or is rejected with code 907.",
    "请求不再实时处理：将返回之前的结果，或以业务码 907 拒绝。",
)

CUT_WASTE = [
    Text(
        "Look for duplicate requests, useless polling and blind retries.",
        "请排查重复请求、无效轮询和盲目重试。",
    ),
    Text("Reuse offers and sessions that are still valid.", "请复用仍然有效的报价和会话。"),
]
WHILE_CONTROLLED = [
    Text(
        "Check the body and x-l2b-state, not only the HTTP status. A DEGRADED price or seat may be stale.",
        "请检查响应体和 x-l2b-state，而不只是 HTTP 状态码。DEGRADED 返回的价格或座位可能已过期。",
    ),
    Text("Retry a 907 only a few times, with backoff.", "遇到 907 时请退避重试，并限制重试次数。"),
    Text("New orders release control only at later evaluations.", "新订单要到之后的评估才会解除管控。"),
]
RAMP_UP = Text("Raise traffic gradually, and keep deduplicating.", "请逐步恢复流量，并继续对请求去重。")
TRUST_HEADERS = Text(
    "The x-l2b response headers, not this notice, give the current state. “unknown” does not mean healthy.",
    "当前状态以 x-l2b 响应头为准，而非本通知。unknown 不代表正常。",
)


@event_type(STATE_CHANGED, "A look-to-book state changes")
def describe(data: Data) -> Message:
    has_rule = data["limit"] is not None
    values = {**data, "hours": (data["windowMinutes"] or 0) // 60}
    summary = _together(_cause(data), _effect(data))
    facts: list[tuple[Text, Text | str]] = [
        (Text("Carrier", "航司"), data["carrier"]),
        (Text("Action", "接口"), data["action"]),
        (Text("State", "状态"), data["state"]),
    ]
    if has_rule:
        facts += [(name, value.fill(**values)) for name, value in FIGURES]
    facts.append((Text("Evaluated", "评估时间"), data["evaluatedAt"]))
    brief = _together(summary, BRIEF.fill(**values)) if has_rule else None
    title = TITLE.fill(**data, change=_change(data).fill(**data))
    return Message(title, summary, facts, [*_advice(data), TRUST_HEADERS], brief=brief)


def _together(first: Text, second: Text) -> Text:
    return Text(f"{first.english} {second.english}", first.chinese + second.chinese)


def _change(data: Data) -> Text:
    if data["previousState"] != data["state"]:
        return MOVED
    return NOW_ENFORCED if data["enforced"] else NO_LONGER_ENFORCED


def _cause(data: Data) -> Text:
    if data["reason"] in BY_OPS:
        return BY_OPS[data["reason"]]
    if data["state"] == State.WARNING:
        return RELEASED if data["previousState"] == State.CONTROL else WARNED
    return CONTROLLED if data["state"] == State.CONTROL else RECOVERED


def _effect(data: Data) -> Text:
    if data["mode"] == Mode.SHADOW:
        return IN_SHADOW
    if data["state"] == State.NORMAL:
        return ALL_LIVE
    if not data["enforced"]:
        return ONLY_OBSERVED
    if data["action"] == Action.ORDER:
        return ORDERS_PASS
    if actions.is_never_controlled(data["action"]):
        return SALES_PASS
    if data["state"] == State.WARNING:
        return CONTROL_MAY_FOLLOW
    return CACHED_OR_LIVE if data["onMiss"] == OnMiss.LIVE else CACHED_OR_REJECTED


def _advice(data: Data) -> list[Text]:
    if _effect(data) in (CACHED_OR_LIVE, CACHED_OR_REJECTED):
        return CUT_WASTE + WHILE_CONTROLLED
    if data["state"] == State.NORMAL:
        return [RAMP_UP]
    return [*CUT_WASTE, RAMP_UP] if data["previousState"] == State.CONTROL else CUT_WASTE
