import pytest
from django.core.management import CommandError, call_command

from l2b.gateway.routing import routes
from ratelimits.auth import reencryption
from ratelimits.core import config_cache
from ratelimits.encryption import WrongEncryptionKey, encrypted_fields
from ratelimits.issuing import rotate_key
from ratelimits.models import ApiKey, Client
from tests.support.api import Api, configure, l2b, statuses
from tests.support.signing import SigningApi

NEW = "a-new-key-that-is-long-enough-to-be-one"


@pytest.fixture
def signer(api):
    configure('[[client]]\ncode = "BETA"\nname = "Beta"\nupstream_headers = { a = "s3cr3t" }')
    configure('[[client]]\ncode = "BETA"\nlive_approved = true\nlive = { plan = "standard" }')
    return SigningApi(l2b("key", "ACME", "--env", "live", "--signing").strip())


def stored_secrets():
    return {
        field: list(field.model.objects.order_by("pk").values_list(field.name))
        for field in encrypted_fields()
    }


def test_after_reencryption_the_old_key_can_go(api, signer, settings, monkeypatch):
    monkeypatch.setattr(reencryption, "BATCH_SIZE", 2)
    for n in range(4):
        Client.objects.create(code=f"C{n}", name="C", upstream_headers={"n": str(n)})
    order = {"path": "/order.do", "body": {"sessionId": "VJ-1"}, "headers": {"Idempotency-Key": "k"}}
    original = api.post(**order)
    before = stored_secrets()
    settings.L2B_ENCRYPTION_KEYS = [NEW]
    printed = l2b("reencrypt")
    assert "l2b_ratelimits.Client.upstream_headers: 5 re-encrypted\n" in printed
    assert "l2b_ratelimits.IdempotencyRecord.body: 1 re-encrypted\n" in printed
    assert api.post(**order).content == original.content
    settings.SECRET_KEY = "changed"
    config_cache.poll()
    assert stored_secrets() == before
    assert signer.offers().status_code == 200
    assert "re-encrypted" not in l2b("reencrypt")
    call_command("check", databases=["default"], verbosity=0)


def test_an_old_secret_key_among_the_fallbacks_still_decrypts(signer, settings):
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = NEW, [settings.SECRET_KEY]
    assert Client.objects.get(code="BETA").upstream_headers == {"a": "s3cr3t"}
    assert "signing_secret: 1 re-encrypted" in l2b("reencrypt")


def test_a_changed_secret_key_is_named_by_checks_and_commands_and_loses_nothing(signer, settings):
    before, old, settings.SECRET_KEY = stored_secrets(), settings.SECRET_KEY, NEW
    cure = "add the old value to SECRET_KEY_FALLBACKS"
    with pytest.raises(CommandError, match=cure):
        call_command("migrate", skip_checks=False)
    with pytest.raises(CommandError, match=cure):
        l2b("reencrypt")
    with pytest.raises(CommandError, match=cure):
        l2b("key", "BETA", "--env", "sandbox")
    settings.SECRET_KEY = old
    assert stored_secrets() == before


def test_an_unreadable_secret_stops_neither_others_nor_revocations(api, signer, settings, caplog):
    beta, revoked = Api.for_client("BETA"), Api.for_client("ACME")
    settings.SECRET_KEY = NEW
    ApiKey.objects.filter(pk=revoked.key.pk).revoke()
    config_cache.poll()
    assert statuses([api.offers(), revoked.offers(), signer.offers(), beta.offers()]) == [200, 401, 503, 503]
    assert "An upstream header of BETA (live) was encrypted under a key" in caplog.text


def test_a_worker_that_starts_without_the_key_answers_503_and_logs_why(api, settings, monkeypatch, caplog):
    configure('[[upstream]]\nname = "supplier"\nlive_headers = { a = "s3cr3t" }')
    monkeypatch.delitem(vars(routes), "current")
    monkeypatch.setattr(routes, "_revision", None)
    settings.SECRET_KEY = NEW
    response = api.offers()
    assert (response.status_code, response.json()["code"]) == (503, "service_unavailable")
    assert "SECRET_KEY" not in response.text
    assert "add the old value to SECRET_KEY_FALLBACKS" in caplog.text


@pytest.mark.parametrize("page", ["client/", "client/{pk}/change/"])
def test_an_admin_page_that_needs_an_unreadable_secret_names_the_cure(
    signer, settings, client, admin_user, page
):
    pk, settings.SECRET_KEY = Client.objects.get(code="BETA").pk, NEW
    client.force_login(admin_user)
    response = client.get(f"/admin/l2b_ratelimits/{page.format(pk=pk)}")
    assert (response.status_code, "add the old value to SECRET_KEY_FALLBACKS" in response.text) == (503, True)


def test_what_a_lost_key_encrypted_can_be_discarded(signer, settings):
    settings.SECRET_KEY = NEW
    with pytest.raises(WrongEncryptionKey):
        Client.objects.get(code="BETA")
    assert "Emptied 2 unreadable" in l2b("reencrypt", "--discard-unreadable")
    config_cache.poll()
    assert Client.objects.get(code="BETA").upstream_headers == {}
    assert signer.offers().status_code == 503
    assert SigningApi(rotate_key(ApiKey.objects.get(signing=True)).secret).offers().status_code == 200
