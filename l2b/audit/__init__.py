"""The audit log, and the ready-made groups of staff.

Triggers write the log, because signals would miss `bulk_create`, `QuerySet.update` and plain SQL.
"""

from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate, pre_save

from l2b.audit import actors, groups, tracked, triggers

connection_created.connect(actors.sign_statements)
post_migrate.connect(triggers.install)
post_migrate.connect(groups.complete)
for model in tracked.installed():
    pre_save.connect(actors.note_unchanged_secrets, model)
