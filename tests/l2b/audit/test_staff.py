import pytest
from django.contrib.auth.models import Group, Permission, User

from tests.l2b.test_admin import url

VIEW_RULE = "Look-to-book | rule | Can view rule"


@pytest.fixture
def night(configured):
    return Group.objects.create(name="Night")


def test_promoting_a_user_in_the_admin_is_logged(night, admin_client, logged):
    user = User.objects.create_user("sam")
    logged()
    form = {"username": "sam", "is_active": "on", "is_staff": "on", "groups": night.pk}
    admin_client.post(
        url(User, "change", user.pk), form | {"date_joined_0": "2027-01-01", "date_joined_1": "0:00"}
    )
    assert logged("who", "action", "subject", "new") == [
        ("admin", "changed", "sam", {"is_staff": True, "groups": [], "user_permissions": []}),
        ("admin", "granted", "sam", {"groups": ["Night"]}),
    ]


def test_grants_are_logged_from_either_side_and_when_cleared(night, logged):
    user, view = User.objects.create_user("sam", is_staff=True), Permission.objects.get(codename="view_rule")
    night.permissions.add(view)
    night.user_set.add(user)
    night.user_set.clear()
    user.user_permissions.add(view)
    view.user_set.remove(user)
    night.permissions.clear()
    user.delete()
    assert logged("action", "subject", "new") == [
        ("created", "sam", {"is_active": True, "is_staff": True, "is_superuser": False}),
        ("granted", "Night", {"permissions": [VIEW_RULE]}),
        ("granted", "sam", {"groups": ["Night"]}),
        ("withdrew", "sam", {"groups": ["Night"]}),
        ("granted", "sam", {"user_permissions": [VIEW_RULE]}),
        ("withdrew", "sam", {"user_permissions": [VIEW_RULE]}),
        ("withdrew", "Night", {"permissions": [VIEW_RULE]}),
        ("deleted", "sam", {}),
    ]


def test_other_users_are_logged_only_as_they_become_or_stop_being_staff(night, logged, client):
    user = User.objects.create_user("sam")
    user.groups.add(night)
    assert logged() == []
    for user.is_staff in True, True, False:
        user.save()
        client.force_login(user)
    assert logged("old", "new") == [
        ({"is_staff": False}, {"is_staff": True, "groups": ["Night"], "user_permissions": []}),
        ({"is_staff": True}, {"is_staff": False}),
    ]
