import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "l2b.site.settings")

app = Celery("l2b")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
