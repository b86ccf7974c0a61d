import os
import secrets
import tempfile

# Tests empty their servers, so they must never reach the ones that the shell points at.
for name in list(os.environ):
    if name.startswith(("L2B_", "DATABASE_", "REDIS_", "EMAIL_", "CELERY_")):
        del os.environ[name]
os.environ["L2B_DATA"] = f"{tempfile.gettempdir()}/l2b-tests-{secrets.token_hex(8)}"
os.environ["SECRET_KEY"] = secrets.token_urlsafe(50)

from l2b.site.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
