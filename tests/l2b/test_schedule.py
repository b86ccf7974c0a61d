import os
import subprocess
import sys

from l2b.schedule import BEAT_SCHEDULE


def test_a_worker_knows_every_scheduled_task():
    # In a process of its own: here, another test's import could have registered a task.
    script = "from l2b.site.celery import app; app.loader.import_default_modules(); print(*app.tasks)"
    variables = os.environ | {"DJANGO_SETTINGS_MODULE": "l2b.site.settings"}
    known = subprocess.check_output([sys.executable, "-c", script], env=variables, text=True).split()
    assert [entry["task"] for entry in BEAT_SCHEDULE.values() if entry["task"] not in known] == []
