import atexit

import django

from l2b.site.environment import require_secret_key
from l2b.site.handler import Handler

django.setup(set_prefix=False)
require_secret_key()
application = Handler()
# Registered last, so that it runs before the counts are flushed.
atexit.register(application.drain)
