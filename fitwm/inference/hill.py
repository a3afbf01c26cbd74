"""One hill of a simulated likelihood at one rung, and what has been learned of its top.

The noisy parameters are searched by a cloud of simulations, and the smooth ones on each of them.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from fitwm.inference.likelihood import SEARCH, Curve, Likelihood
from fitwm.inference.noisy_search import Cloud, explore
from fitwm.inference.smooth_search import ROUGH, SINGLE, Peak, Precision, SmoothSearch
from fitwm.inference.space import Box, Estimates, Space
from fitwm.models.contract import Floats, SimulatedModel

# For steered models, in the unit cube. Near its ends lie plateaus that a climb would not leave.
STEERING_RANGE = (0.1, 0.7)
REACH = 0.2  # how far one simulation is trusted
SIMULATE_AGAIN = 5.0  # after a climb of this many nats
MAX_SIMULATIONS = 3
HOPELESS = 4.0  # a restart is given up this many nats below the hill that it is to rival


class Hill:
    def __init__(
        self, likelihood: Likelihood, capacity: Estimates, cloud: Cloud, smooth: Floats
    ) -> None:
        assert isinstance(likelihood.model, SimulatedModel)
        self.likelihood, self.model, self.capacity = likelihood, likelihood.model, capacity
        self.cloud, self.smooth = cloud, smooth
        self._seen: list[Peak] = []

    @property
    def height(self) -> float:
        return self.cloud.height

    def at(self, capacity: Estimates) -> "Hill":
        """The same hill at another rung. Until it is climbed, it keeps this height."""
        cloud = Cloud(self.cloud.centre, self.cloud.shape, self.height)
        return Hill(self.likelihood, capacity, cloud, self.smooth)

    def log_lik(self, point: Floats, effort: float) -> float:
        """At these noisy parameters, and the best smooth ones."""
        estimates = {**self.capacity, **self.likelihood.noisy.estimates(point)}
        space = self.likelihood.smooth.given(estimates)
        if self.model.steered and len(space):
            peak = self._steer(estimates, space, effort)
        else:
            curve = self.likelihood.curve(estimates, (SEARCH,), effort)
            peak = self._search(curve, space, SINGLE).climb(self.smooth, space.cube)
        self._seen.append(peak)
        return peak.log_lik

    def _search(self, curve: Curve, space: Space, precision: Precision) -> SmoothSearch:
        return SmoothSearch(curve, space, precision, self.likelihood.kind == "sequential")

    def _steer(self, estimates: Estimates, space: Space, effort: float) -> Peak:
        smooth = self.smooth
        for _ in range(MAX_SIMULATIONS):
            start = smooth.clip(*STEERING_RANGE)
            curve = self.likelihood.curve(
                {**estimates, **space.estimates(start)}, (SEARCH,), effort
            )
            before = curve(space.estimates(smooth)).sum()
            low, high = np.minimum(start, smooth) - REACH, np.maximum(start, smooth) + REACH
            trusted = Box(low.clip(0, 1), high.clip(0, 1))
            log_lik, smooth = self._search(curve, space, ROUGH).climb(start, trusted)
            if log_lik - before < SIMULATE_AGAIN:
                break
        return Peak(log_lik, smooth)

    def restarted(self, place: float) -> "Hill | None":
        """Another hill in the smooth parameters, if a climb from this place heads for one."""
        other = self.at(self.capacity)
        other.smooth = np.full_like(self.smooth, place)
        if np.abs(other.smooth - self.smooth).max() < REACH:
            return None
        for _ in range(2):
            other.cloud.height = other.log_lik(self.cloud.centre, 1.0)
            other.smooth = other._seen.pop().point
            returned = np.abs(other.smooth - self.smooth).max() < REACH / 2
            if returned or other.height < self.height - HOPELESS:
                return None
        return other

    def explore(self, first_guess: Floats, box: Box, rng: np.random.Generator) -> None:
        """Start from the best point of a cheap look round the box."""
        effort = self.model.min_effort
        self.cloud.centre = explore(lambda x: self.log_lik(x, effort), first_guess, box, rng)
        self.cloud.height, self.smooth = max(self._seen, key=lambda peak: peak.log_lik)
        self._seen = []

    def climb(
        self,
        effort: float,
        rng: np.random.Generator,
        enough: Callable[[float, float], bool],
        max_rounds: int,
    ) -> None:
        """See `Cloud.climb`."""

        def after_round(height: float, gain: float) -> bool:
            # Averaging steadies the smooth parameters; the poorer simulations count for less.
            log_liks, points = zip(*self._seen, strict=True)
            self.smooth, self._seen = softmax(np.array(log_liks) / 2) @ np.array(points), []
            return enough(height, gain)

        self.cloud.climb(lambda point: self.log_lik(point, effort), rng, after_round, max_rounds)

    def estimates(self) -> dict[str, float]:
        noisy, space = self.likelihood.noisy, self.likelihood.smooth
        if len(noisy) and len(space) and not self.model.steered:
            self.log_lik(self.cloud.centre, 1.0)
            self.smooth = self._seen.pop().point
        found = {**self.capacity, **noisy.estimates(self.cloud.centre)}
        return found | space.given(found).estimates(self.smooth)
