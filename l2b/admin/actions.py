from typing import Any

from django import forms

from l2b.evaluation import actions


class ChoosesAction:
    """For a ModelForm: its action is one of the site's, since a mistyped one would cover nothing."""

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if field := self.fields.get("action"):
            names = dict.fromkeys(filter(None, [*actions.names(), self.instance.action]))
            field.widget = forms.Select(choices=[("", "---------"), *((name, name) for name in names)])
