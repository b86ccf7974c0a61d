# ruff: noqa: RUF001
from decimal import Decimal

from l2b.models.carriers import CarrierRatio
from l2b.notices.wording.transitions import CUT_WASTE, RAMP_UP
from l2b.policy import two_decimals
from webhooks.events import Data, Message, Text, event_type

SHEDDING = "l2b.search_shedding"

REACHED = Text(
    "{carrier} has reached {threshold}% of its contracted limit", "{carrier} 已达到合同上限的 {threshold}%"
)
SEE_WHO = Text(
    "See which clients cause the excess, before the airline acts.", "请在航司采取措施前查看超额来自哪些客户。"
)
BEYOND_CONTROL = Text(
    "Shedding cannot hold {carrier} inside its contract", "限流无法使 {carrier} 保持在合同上限之内"
)
WHY_BEYOND_CONTROL = Text(
    "The excess is already counted, or comes from calls that are never shed: those of exempt, new or booking "
    "clients, and all but searches. Only orders or time will mend it, so consider telling the airline.",
    "超额已经发生，或来自不会被限流的请求：已豁免、新接入或转化达标的客户，以及搜索以外的请求。"
    "只有新订单或时间才能消除超额，建议与航司沟通。",
)
FIGURES = Text(
    "{period}, all live clients together made {looks} looks and {orders} paid orders on {carrier}: "
    "{ratio} per order, against a limit of {limit}. "
    "At this pace the period ends at {forecast}% of the limit.{fee} {advice}",
    "{period}，全部正式环境客户在 {carrier} 上共查询 {looks} 次、支付 {orders} 笔订单：每笔订单 {ratio} 次，"
    "合同上限为 {limit}。按当前速度，本周期结束时将达到上限的 {forecast}%。{fee}{advice}",
)
THIS_MONTH, LAST_DAYS = Text("This month", "本月"), Text("In {days} day(s)", "{days} 天内")
FEE = Text(" The fee so far is {fee} {currency}.", "目前的超额费用为 {fee} {currency}。")


def figures(ratio: CarrierRatio, advice: Text) -> Text:
    carrier, standing = ratio.carrier, ratio.standing
    fee = standing.fee and FEE.fill(fee=f"{standing.fee:,.2f}", currency=carrier.contract_currency)
    return FIGURES.fill(
        period=THIS_MONTH if carrier.is_monthly else LAST_DAYS.fill(days=carrier.contract_days),
        carrier=carrier.code,
        looks=f"{standing.looks:,}",
        orders=f"{standing.orders:,}",
        ratio=two_decimals(standing.ratio),
        limit=two_decimals(standing.limit or Decimal()),
        forecast=two_decimals(ratio.forecast.usage_percent or Decimal()),
        fee=fee or "",
        advice=advice,
    )


@event_type(SHEDDING, "Searches start or stop being shed for an airline's contract")
def describe(data: Data) -> Message:
    if data["state"] == "ENDED":
        return Message(
            Text(
                "{clientCode} {carrier}: searches are no longer shed",
                "{clientCode} {carrier}：搜索不再被限流",
            ).fill(**data),
            Text(
                "Searches that reach {carrier} go live as usual.", "涉及 {carrier} 的搜索照常实时处理。"
            ).fill(**data),
            advice=[RAMP_UP],
        )
    return Message(
        Text("{clientCode} {carrier}: searches will be shed", "{clientCode} {carrier}：搜索即将被限流").fill(
            **data
        ),
        Text(
            "{carrier} allows {limit} looks for each paid order. In 30 days {clientCode} made {requests} "
            "looks and {paidOrders} paid orders there. From the next evaluation, some searches that would "
            "reach {carrier} get an earlier result or code 907, with x-l2b-reason: contract. No other call "
            "is affected.",
            "{carrier} 允许每笔已支付订单查询 {limit} 次。最近 30 天，{clientCode} 在该航司查询 "
            "{requests} 次、支付 {paidOrders} 笔订单。从下一次评估起，部分涉及 {carrier} 的搜索"
            "将返回之前的结果或业务码 907，并带有 x-l2b-reason: contract。其他请求不受影响。",
        ).fill(**data),
        advice=[
            Text(
                "It ends with {ordersNeeded} more paid order(s), or sooner if you search less and there "
                "is room.",
                "再支付 {ordersNeeded} 笔订单即可解除；若减少搜索且仍有余量，可更早解除。",
            ).fill(**data),
            Text(
                "Name the airlines that you want, so that other searches are not held up.",
                "请在搜索中指定所需航司，以免其他搜索受到影响。",
            ),
            *CUT_WASTE,
        ],
    )
