import gc
import os
import sys
from contextlib import suppress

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
# On a busy core, the server's threads and the loop would otherwise interrupt each other six times a call.
if sys.platform == "linux":
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
