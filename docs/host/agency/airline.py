import json
from urllib.request import Request, urlopen

from django.conf import settings


def call(path, **body):
    request = Request(settings.AIRLINE_URL + path, json.dumps(body).encode())
    with urlopen(request, timeout=120) as response:
        return json.load(response)
