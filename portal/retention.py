"""Removing the portal's old rows, whenever L2B has removed its own."""

from datetime import timedelta
from typing import Any

from celery import Task
from celery.signals import task_success
from django.apps import apps
from django.utils import timezone

from l2b import retention, tasks
from portal.models import Invitation


def prune(sender: "Task[Any, Any]", **signal: Any) -> None:
    if sender.name != tasks.prune.name:
        return
    now = timezone.now()
    Invitation.objects.filter(expires_at__lte=now).delete()
    if apps.is_installed("axes"):  # It clears failed attempts itself, but keeps a row for every login.
        before = now - timedelta(days=retention.conf.history_days)
        apps.get_model("axes", "AccessLog").objects.filter(attempt_time__lt=before).delete()


task_success.connect(prune)
