from l2b.site.settings.base import *  # noqa: F403, I001
from l2b.site.settings.accounts import *  # noqa: F403
from l2b.site.settings.api import *  # noqa: F403
from l2b.site.settings.audit import *  # noqa: F403
from l2b.site.settings.mail import *  # noqa: F403
from l2b.site.settings.production import *  # noqa: F403
