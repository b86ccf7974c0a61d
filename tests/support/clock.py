import time

from l2b.counting import buffer, slots
from l2b.evaluation import runs
from l2b.gate import observing
from l2b.reuse import tallies
from ratelimits.core.clock import as_datetime


class Clock:
    def __init__(self, traveller):
        self.traveller = traveller

    def advance(self, seconds):
        self.traveller.shift(seconds)

    def move_to(self, moment):
        self.traveller.move_to(moment)

    def evaluate(self, times=1):
        """Move to the next evaluation and run it. Returns what it did."""
        steps = []
        for _ in range(times):
            buffer.calls.flush()
            observing.searches.flush()
            tallies.answers.flush()
            self.move_to(as_datetime(slots.containing(time.time()) + slots.SETTLING_SECONDS))
            steps += [step for review in runs.evaluate(time.time()) for step in review.steps]
        return steps
