"""Logging who may do what in the admin.

These are Django's tables, and hold partners too, so they get signals and no triggers.
"""

from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.db.models import Model
from django.db.models.signals import m2m_changed, pre_delete, pre_save

from l2b.audit import entries

FLAGS = ("is_active", "is_staff", "is_superuser")
ACTIONS = {"post_add": "granted", "post_remove": "withdrew", "pre_clear": "withdrew"}


def models() -> list[type[Model]]:
    return [get_user_model(), Group]


def watch() -> None:
    """A host project's users are its own business, so it calls this only if it wants to."""
    for model in models():
        pre_delete.connect(_note_deletion, model)
        for field in model._meta.many_to_many:
            m2m_changed.connect(_note_grants, field.remote_field.through)
        if model is not Group:
            pre_save.connect(_note_flags, model)


def _note_flags(sender: type[Model], instance: Model, update_fields: Any, **signal: Any) -> None:
    if update_fields is not None and update_fields.isdisjoint(FLAGS):
        return
    stored = sender._default_manager.filter(pk=instance.pk).values(*FLAGS).first() or {}
    if not (stored.get("is_staff") or _is_watched(instance)):
        return
    new = {flag: getattr(instance, flag) for flag in FLAGS if getattr(instance, flag) != stored.get(flag)}
    if new:
        old = {flag: stored[flag] for flag in new if stored}
        # What they were given before they were staff has not been logged.
        held = _grants(instance) if stored and new.get("is_staff") else {}
        entries.note(sender, "changed" if stored else "created", str(instance), new | held, old)


def _note_grants(
    sender: type[Model], instance: Model, action: str, reverse: bool, model: Any, pk_set: Any, **signal: Any
) -> None:
    if action not in ACTIONS:
        return
    holder = model if reverse else type(instance)
    field = next(each for each in holder._meta.many_to_many if each.remote_field.through is sender)
    everything = {field.name if reverse else field.related_query_name(): instance}
    others = list(model.objects.filter(**everything if pk_set is None else {"pk__in": pk_set}))
    for who, what in [(other, [instance]) for other in others] if reverse else [(instance, others)]:
        if what and _is_watched(who):
            entries.note(holder, ACTIONS[action], str(who), {field.name: sorted(map(str, what))})


def _note_deletion(sender: type[Model], instance: Model, **signal: Any) -> None:
    if _is_watched(instance):
        entries.note(sender, "deleted", str(instance), {}, _grants(instance))


def _is_watched(holder: Any) -> bool:
    return isinstance(holder, Group) or holder.is_staff


def _grants(holder: Model) -> dict[str, list[str]]:
    names = (field.name for field in holder._meta.many_to_many)
    return {name: sorted(map(str, getattr(holder, name).all())) for name in names}
