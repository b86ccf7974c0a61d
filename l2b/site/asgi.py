import gc
import sys

import django

from l2b.site.environment import require_secret_key

django.setup(set_prefix=False)
require_secret_key()

from l2b.gateway.asgi import Gateway  # noqa: E402  # it needs the models
from l2b.site.handler import Handler  # noqa: E402

application = Gateway(Handler())

# Calls make many short-lived objects and next to no cycles, and the collector would walk them all the time.
gc.freeze()
gc.set_threshold(20_000)
# The event loop waits this long for its turn, each time, while a thread reads a large body.
sys.setswitchinterval(0.001)
