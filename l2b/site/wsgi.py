"""The admin, the portal and the sandbox. Gateway routes need `l2b.site.asgi`."""

from django.core.wsgi import get_wsgi_application

from l2b.site.environment import require_secret_key

application = get_wsgi_application()
require_secret_key()
