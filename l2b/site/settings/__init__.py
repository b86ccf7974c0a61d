"""The standalone site's settings, all from the environment. L2B reads its `L2B_*` variables itself."""

# ruff: noqa: F403
from l2b.site.settings.base import *
from l2b.site.settings.logins import *
from l2b.site.settings.logs import *
from l2b.site.settings.mail import *
from l2b.site.settings.security import *
from l2b.site.settings.stores import *
