from portal.models import Membership
from tests.support.api import configure


def test_the_card_needs_a_login(client):
    assert client.get("/portal/").url == "/portal/login/?next=/portal/"


def test_a_member_sees_live_figures_of_their_own_client_only(api, client, django_user_model):
    configure('[[client]]\ncode = "OTHER"\nname = "Other Tours"')
    user = django_user_model.objects.create_user("dev", password="correct horse")
    Membership.objects.create(user=user, client=api.account.client)
    api.search()
    page = client.post("/portal/login/", {"username": "dev", "password": "correct horse"}, follow=True)
    assert "699 remain" in page.text
    assert "Other Tours" not in page.text
