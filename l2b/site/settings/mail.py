"""Mail."""

from urllib.parse import unquote, urlsplit

from l2b.site.settings.base import env

EMAIL_BACKEND = "webhooks.no_mail.EmailBackend"
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = SERVER_EMAIL = env.str("EMAIL_FROM", default="L2B <l2b@localhost>")

if _url := env.str("EMAIL_URL", default=""):
    globals().update({name: value for name, value in env.email_url_config(_url).items() if value})
    # django-environ drops the leading slash, which would make the folder relative.
    EMAIL_FILE_PATH = unquote(urlsplit(_url).path)
