"""Learning which options pay on this target."""

import random
from collections import defaultdict

# An option that has not been tried counts as this many tries at the usual payoff.
_PRIOR_TRIES = 6
_LEAST_USUAL = 0.04
_LEAST, _MOST = 0.55, 6.0


class Payoffs:
    """Thompson sampling, relative to the mean of all options. None is ever given up, as a weakness may be rare."""

    def __init__(self) -> None:
        self._tries: dict[object, float] = defaultdict(float)
        self._gains: dict[object, float] = defaultdict(float)

    def add(self, option: object, gain: float, tries: int = 1) -> None:
        self._tries[option] += tries
        self._gains[option] += gain

    def factor(self, option: object, rng: random.Random) -> float:
        """By how much to multiply an option's weight."""
        usual = max(_LEAST_USUAL, sum(self._gains.values()) / max(1.0, sum(self._tries.values())))
        gains = self._gains.get(option, 0.0) + _PRIOR_TRIES * usual
        # Less noise than the posterior has, since the caller draws by weight as well.
        rate = rng.gammavariate(gains + 4, gains / (gains + 4)) / (
            self._tries.get(option, 0.0) + _PRIOR_TRIES
        )
        return min(_MOST, max(_LEAST, (rate / usual) ** 0.75))
