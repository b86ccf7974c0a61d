"""A team's first hour with the host project. Run in that project's shell, on an empty database."""

import io
import time

from agency import celery_app
from django.contrib import admin
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.urls import reverse

from l2b.evaluation import reuse
from l2b.policy.lifetimes import Terms
from l2b.reuse import tallies

assert not connection.introspection.table_names()
call_command("check", fail_level="WARNING")
call_command("migrate", verbosity=0)
call_command("l2b", "apply", "l2b.toml")
call_command("l2b", "key", "ACME", "--env", "live", stdout=(key := io.StringIO()))
partner = Client(headers={"Host": "localhost", "Authorization": f"Bearer {key.getvalue().strip()}"})
fare = partner.get("/fares/VJ")
assert partner.get("/v1/usage").json()["quota"]["used"] == 1

call_command("l2b", "evaluate")
celery_app.loader.import_default_modules()
for entry in celery_app.conf.beat_schedule.values():
    celery_app.tasks[entry["task"]]()

observed = tallies.Route("GET /fares/{carrier}", True, Terms(900, 0.02, False))
tallies.answers.add((tallies.Subject(observed, 1, "SGN-HAN", 0, frozenset(["VJ"])), tallies.Tally()))
tallies.answers.flush()
reuse.review(time.time())
call_command("l2b", "purge", "--route", "/fares/{carrier}", stdout=io.StringIO())

ops = Client(headers={"Host": "localhost"})
ops.force_login(User.objects.create_superuser("ops"))
assert ops.get("/admin/").status_code == 200
assert "To switch a marked view on" in ops.get(reverse("admin:l2b_reusedroute_changelist")).text
for model in admin.site._registry:
    name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
    assert ops.get(reverse(f"{name}_changelist"), follow=True).status_code == 200, model
    assert ops.get(reverse(f"{name}_add"), follow=True).status_code in (200, 403), model
    if row := model._default_manager.first():
        assert ops.get(reverse(f"{name}_change", args=[row.pk]), follow=True).status_code == 200, model

print(fare["x-l2b-state"])
