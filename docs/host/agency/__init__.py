"""A travel agency's own API, with L2B embedded in it."""

from agency.celery import app as celery_app

__all__ = ["celery_app"]
