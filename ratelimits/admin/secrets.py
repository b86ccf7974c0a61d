"""Secrets in admin forms: they can be replaced, but are never shown."""

from typing import Any, ClassVar

from django import forms
from django.http import HttpRequest

from ratelimits.encryption import EncryptedJSONField, EncryptedTextField


class WriteOnly(forms.Textarea):
    """It shows only what was just typed, so that a mistake elsewhere in the form does not lose that."""

    typed: str | None = None

    def __init__(self, placeholder: str) -> None:
        super().__init__({"rows": 2, "cols": 60, "placeholder": placeholder})

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        self.typed = data.get(name)
        return self.typed

    def format_value(self, value: Any) -> str | None:
        return self.typed


class Secret(forms.Field):
    placeholder: str

    def __init__(self, **kwargs: Any) -> None:
        # Django would otherwise put the stored value in a hidden input.
        kwargs.update(widget=WriteOnly(self.placeholder), show_hidden_initial=False)
        super().__init__(**kwargs)

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(data)


class HeadersField(Secret, forms.JSONField):
    placeholder = "Hidden. Type JSON to replace it, {} to clear it."


class SecretTextField(Secret, forms.CharField):
    placeholder = "Hidden. Paste to replace it, - to clear it."


class KeepsSecretsForm(forms.ModelForm[Any]):
    def clean(self) -> dict[str, Any] | None:
        for name, field in self.fields.items():
            if isinstance(field, HeadersField) and self.cleaned_data.get(name, {}) is None:
                self.cleaned_data[name] = getattr(self.instance, name)
            elif isinstance(field, SecretTextField) and self.cleaned_data.get(name) in ("", "-"):
                self.cleaned_data[name] = "" if self.cleaned_data[name] else getattr(self.instance, name)
        return super().clean()


class HidesSecrets:
    """For a ModelAdmin or inline whose model has encrypted fields."""

    form: Any = KeepsSecretsForm
    formfield_overrides: ClassVar[Any] = {
        EncryptedJSONField: {"form_class": HeadersField},
        EncryptedTextField: {"form_class": SecretTextField},
    }

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        admin: Any = self
        fieldsets = super().get_fieldsets(request, obj)  # type: ignore[misc]
        if obj is None or admin.has_change_permission(request, obj):
            return fieldsets
        # A view-only page prints values without their widgets.
        secret = {
            field.name
            for field in admin.opts.fields
            if isinstance(field, EncryptedJSONField | EncryptedTextField)
        }
        return [
            (title, options | {"fields": [name for name in options["fields"] if name not in secret]})
            for title, options in fieldsets
        ]
