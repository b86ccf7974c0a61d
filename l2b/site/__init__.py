"""The standalone site: settings, URLs, the Celery app, private servers and the `l2b` command."""

from l2b.site.celery import app as celery_app

__all__ = ["celery_app"]
