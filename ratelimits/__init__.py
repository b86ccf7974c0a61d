"""Who is calling, and how much they may."""

import django_stubs_ext

# Lets annotations such as ModelAdmin[Client] be evaluated at run time.
django_stubs_ext.monkeypatch()
