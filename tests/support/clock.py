import time

from l2b import evaluation
from l2b.counting import slots
from l2b.counting.buffer import call_counts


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
            call_counts.flush()
            self.move_to(slots.as_datetime(slots.containing(time.time()) + slots.SETTLING_SECONDS))
            steps += [step for review in evaluation.evaluate(time.time()) for step in review.steps]
        return steps
