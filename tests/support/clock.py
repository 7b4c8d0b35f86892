"""A clock that tests move."""

DAY = 86_400


class Clock:
    """Starts at noon UTC on Wednesday, 2026-03-04, and ticks a millisecond at each reading."""

    def __init__(self, now=1_772_625_600.0):
        self.now = now

    def __call__(self):
        self.now += 0.001
        return self.now

    def advance(self, seconds=0, days=0):
        self.now += seconds + days * DAY
