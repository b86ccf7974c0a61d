import html
import re

from django.contrib.auth import get_user_model
from django.test import Client as Http
from django.urls import reverse
from django.utils.html import strip_tags

from portal.models import Membership
from ratelimits.models import Client

PASSWORD = "correct horse battery"


class Person:
    """A member of a client, logged in to the portal."""

    def __init__(self, email, client="ACME", role="owner"):
        self.user = get_user_model().objects.create_user(email, email, PASSWORD)
        self.client = Client.objects.get(code=client)
        self.membership = Membership.objects.create(user=self.user, client=self.client, role=role)
        self.http = Http()
        self.http.force_login(self.user)

    def url(self, name, *args, environment="live"):
        return reverse(f"l2b_portal:{name}", args=[self.client.code, environment, *args])

    def get(self, name, *args, environment="live", **query):
        return self.http.get(self.url(name, *args, environment=environment), query)

    def read(self, name, *args, **options):
        response = self.get(name, *args, **options)
        assert response.status_code == 200
        return words(response)

    def post(self, name, /, *args, environment="live", **data):
        return self.http.post(self.url(name, *args, environment=environment), data, follow=True)


def words(response):
    """What a person reads on the page."""
    text = re.sub(r"</(dt|th|td|b)>", r"\g<0> ", response.text)
    return " ".join(html.unescape(strip_tags(text)).split())


def secret_in(response):
    return html.unescape(re.search(r'id="secret">([^<]+)<', response.text)[1])


def csv_lines(response):
    return response.getvalue().decode("utf-8-sig").splitlines()
