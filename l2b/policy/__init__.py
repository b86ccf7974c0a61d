"""The ratio and the state machine, as pure functions: no Django, no Redis, no clock."""

from l2b.policy.ratio import Measure, two_decimals
from l2b.policy.states import Standing, State, adopt_mode, advance, advance_frozen, relieve, resume
from l2b.policy.terms import Action, Mode, OnMiss, Terms

__all__ = [
    "Action",
    "Measure",
    "Mode",
    "OnMiss",
    "Standing",
    "State",
    "Terms",
    "adopt_mode",
    "advance",
    "advance_frozen",
    "relieve",
    "resume",
    "two_decimals",
]
