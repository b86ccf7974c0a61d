import django

from l2b.site.environment import require_secret_key
from l2b.site.handler import Handler

django.setup(set_prefix=False)
require_secret_key()
application = Handler()
