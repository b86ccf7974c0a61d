import pytest
from django.contrib import admin
from django.contrib.auth.models import Group, Permission
from django.core.management.sql import emit_post_migrate_signal
from django.utils import timezone

from l2b.audit.groups import OPS, SUPPORT
from l2b.evaluation import looks
from l2b.models import Carrier, Rule
from l2b.models.audit import AuditEntry
from l2b.models.contracts import AirlineCount
from ratelimits.models import Account, ApiKey
from tests.l2b.test_admin import url


def migrate():
    emit_post_migrate_signal(0, False, "default")


@pytest.fixture
def member_of(client, django_user_model):
    def member_of(name):
        migrate()
        user = django_user_model.objects.create(username=name, is_staff=True)
        user.groups.add(Group.objects.get(name=name))
        client.force_login(user)
        return client

    return member_of


def test_support_sees_every_list_and_changes_nothing(configured, member_of):
    support = member_of(SUPPORT)
    for model in admin.site._registry:
        is_ours = model._meta.app_label.startswith("l2b")
        assert support.get(url(model, "changelist")).status_code == (200 if is_ours else 403), model
        assert support.get(url(model, "add")).status_code == 403, model
    assert support.get(url(Rule, "import")).status_code == 403
    assert support.get(url(Rule, "export", "csv")).status_code == 200


def test_ops_change_configuration_but_neither_the_log_nor_who_is_staff(configured, member_of):
    ops = member_of(OPS)
    assert ops.get(url(Carrier, "import")).status_code == 200
    assert (
        ops.post(url(AuditEntry, "delete", AuditEntry.objects.last().pk), {"post": "yes"}).status_code == 403
    )
    assert ops.get(url(Group, "changelist")).status_code == 403


def test_ops_enter_an_airlines_figures_and_the_log_says_so(configured, member_of):
    entered = {"carrier": Carrier.objects.get(code="VJ").pk, "looks": 5}
    assert member_of(OPS).post(url(AirlineCount, "add"), entered, follow=True).status_code == 200
    assert AuditEntry.objects.latest("pk").who == OPS


def test_migrating_completes_a_group_and_keeps_what_was_added_to_it():
    Group.objects.get_or_create(name=SUPPORT)[0].permissions.set(
        Permission.objects.filter(codename="view_user")
    )
    migrate()
    granted = Group.objects.get(name=SUPPORT).permissions.values_list("codename", flat=True)
    assert {"view_user", "view_rule", "view_accountstatement", "view_channel"} <= set(granted)


def test_ops_delete_a_carrier_that_has_been_evaluated(configured, clock, member_of):
    carrier = Carrier.objects.create(code="ZZ")
    clock.evaluate()
    looks.enter(AirlineCount(carrier=carrier, looks=5))
    carrier.episodes.create(account=Account.objects.first(), warned_at=timezone.now(), looks=1, paid_orders=0)
    assert member_of(OPS).post(url(Carrier, "delete", carrier.pk), {"post": "yes"}).status_code == 302
    assert not Carrier.objects.filter(code="ZZ").exists()


@pytest.mark.parametrize("lookup", ["digest__startswith", "previous_digest__gt"])
def test_support_cannot_spell_out_a_keys_hash_with_filters(member_of, lookup):
    assert member_of(SUPPORT).get(url(ApiKey, "changelist"), {lookup: "a"}).status_code == 400
