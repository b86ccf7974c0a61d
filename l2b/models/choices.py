"""The policy's enums, as model choices."""

from l2b.policy import Mode, OnMiss, State

MODES, ON_MISSES, STATES = (
    [(member.value, member.value) for member in members] for members in (Mode, OnMiss, State)
)
