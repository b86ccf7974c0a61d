"""What the forms that can be tried on history share."""

from django import forms

from l2b.evaluation.trials import PERIOD_DAYS

MOST_ROWS_SHOWN = 50


class PeriodForm(forms.Form):
    days = forms.TypedChoiceField(
        choices={days: f"the last {days} days" if days > 1 else "the last day" for days in PERIOD_DAYS},
        coerce=int,
        initial=7,
        widget=forms.Select({"aria-label": "Period to replay"}),
    )
