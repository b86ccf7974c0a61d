"""The policy's enums, as model choices."""

from l2b.policy import Action, Mode, OnMiss, State

ACTIONS, MODES, ON_MISSES, STATES = (
    [(member.value, member.value) for member in members] for members in (Action, Mode, OnMiss, State)
)
