import atexit

import django
from django.core.cache import close_caches
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, reset_queries

from l2b.site.environment import require_secret_key
from l2b.site.handler import Handler

django.setup(set_prefix=False)
require_secret_key()
application = Handler()

# Every call would pay for these. No query is logged, a connection goes back to its pool when a request
# finishes, and the cache keeps its own.
request_started.disconnect(reset_queries)
request_started.disconnect(close_old_connections)
request_finished.disconnect(close_caches)

# Registered last, so that it runs before the counts are flushed.
atexit.register(application.drain)
