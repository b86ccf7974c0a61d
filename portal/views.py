import time

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from l2b import usage
from ratelimits.models import Account


@login_required(login_url="l2b_portal:login")
def home(request: HttpRequest) -> HttpResponse:
    accounts = Account.objects.filter(client__memberships__user=request.user.pk).select_related(
        "client", "plan"
    )
    cards = [
        {
            "account": account,
            "searches": usage.Usage.of(account.pk, account.limits, time.time()).searches,
            "dimensions": list(usage.dimensions(account.pk)),
        }
        for account in accounts.order_by("environment", "client__code")
    ]
    return render(request, "portal/home.html", {"cards": cards})
