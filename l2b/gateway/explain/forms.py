from django import forms

from l2b.formats.messages import Reply
from l2b.gateway.explain.messages import SavedRequest, read_request, read_response

# A browser would otherwise keep the text, or send it away to have its spelling checked.
TEXT_AREA = forms.Textarea({"rows": 12, "autocomplete": "off", "spellcheck": "false"})


class ExplainForm(forms.Form):
    request = forms.CharField(
        widget=TEXT_AREA,
        strip=False,
        help_text="A line such as POST /search.do, any headers, a blank line, and the body.",
    )
    response = forms.CharField(
        widget=TEXT_AREA,
        strip=False,
        required=False,
        help_text="Optional. As curl -i prints it, or a bare body, which is taken for a 200.",
    )

    def clean_request(self) -> SavedRequest:
        return read_request(self.cleaned_data["request"].encode())

    def clean_response(self) -> Reply | None:
        text = self.cleaned_data["response"]
        return read_response(text.encode()) if text.strip() else None
