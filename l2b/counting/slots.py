"""Evaluation slots: aligned to the clock, and named by the second they end on."""

import math

from l2b.conf import conf

# Workers flush their counts within a second, so an evaluation starts this long after its slot ends.
SETTLING_SECONDS = 1


def containing(timestamp: float) -> int:
    return math.ceil(timestamp / conf.evaluation_seconds) * conf.evaluation_seconds


def latest_complete(timestamp: float) -> int:
    return int(timestamp // conf.evaluation_seconds) * conf.evaluation_seconds


def seconds_to_next_evaluation(timestamp: float) -> float:
    return conf.evaluation_seconds - (timestamp - SETTLING_SECONDS) % conf.evaluation_seconds


def decision_lifetime() -> int:
    """Seconds after which an evaluation is too old to act on."""
    return 3 * conf.evaluation_seconds + 60
