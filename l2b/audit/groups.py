"""Ready-made groups of staff. Every `migrate` adds the permissions of new models, and removes nothing."""

from typing import Any

from django.apps import AppConfig
from django.apps import apps as installed_apps
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group, Permission
from django.db import connections

SUPPORT = "L2B support"
OPS = "L2B ops"
APP_LABELS = {"l2b", "l2b_gateway", "l2b_portal", "l2b_ratelimits", "l2b_sandbox", "l2b_webhooks"}
Grant = Group.permissions.through


def complete(sender: AppConfig, using: str, **kwargs: Any) -> None:
    if sender.label not in APP_LABELS:
        return
    if Group._meta.db_table not in connections[using].introspection.table_names():
        return
    # Django's own receiver does this too, but perhaps after this one.
    create_permissions(sender, verbosity=0, using=using, apps=kwargs.get("apps", installed_apps))
    permissions = Permission.objects.using(using).filter(content_type__app_label=sender.label)
    for name, granted in ((SUPPORT, permissions.filter(codename__startswith="view_")), (OPS, permissions)):
        group, _ = Group.objects.using(using).get_or_create(name=name)
        # With no signal, because the audit log's table may not exist yet.
        Grant.objects.using(using).bulk_create(
            [Grant(group=group, permission=each) for each in granted], ignore_conflicts=True
        )
