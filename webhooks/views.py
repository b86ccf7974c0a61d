from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt

from webhooks import channels

PAGE = "webhooks/confirm.html"


@login_not_required
@never_cache
@csrf_exempt  # The token is the proof, and no cookie is involved.
def confirm(request: HttpRequest, token: str) -> HttpResponse:
    """It takes a POST, because mail scanners open every link."""
    try:
        channel = channels.channel_to_confirm(token)
    except ValidationError as error:
        return render(request, PAGE, {"problem": error.message}, status=404)
    if request.method == "POST":
        channels.confirm(channel)
    return render(request, PAGE, {"channel": channel})
