"""Weighted particles for each person, given the population.

They come from a mixture. The person's site follows the population. Their earlier draws follow a
ridge, and reach a second peak. The population itself bounds the weights where both are wrong.
"""

from typing import NamedTuple

import numpy as np

from fitwm.design.hierarchy import Hierarchy
from fitwm.inference.sampler.normal import Normal, dot, draw_t, log_t, times
from fitwm.inference.sampler.sites import Given
from fitwm.inference.sampler.state import Draws, LogLikelihood, either
from fitwm.models.contract import Floats

SHARES = (0.55, 0.35, 0.1)  # from the site, from earlier draws, and from the population
N_EARLIER, KERNEL_WIDTH = 32, 0.8  # the width is in SDs of the site's posterior


class Earlier(NamedTuple):
    """A normal kernel round each of some earlier draws. `whiten` makes it a standard normal."""

    kernel: Normal
    whiten: Floats
    centres: Floats  # people x draws x their coefficients, whitened

    @classmethod
    def of(cls, people: Floats, precision: Floats) -> Earlier:
        kernel = Normal.of(precision := precision / KERNEL_WIDTH**2)
        some, whiten = (
            people[np.linspace(0, len(people) - 1, N_EARLIER).astype(int)],
            kernel.root @ precision,
        )
        return cls(kernel, whiten, some.swapaxes(0, 1) @ whiten.mT)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        centres = self.centres[np.arange(shape[-2]), rng.integers(N_EARLIER, size=shape[:-1])]
        return self.kernel.spread(centres + rng.standard_normal(shape))

    def log_density(self, x: Floats) -> Floats:
        middle = self.centres.mean(axis=1, keepdims=True)
        z = (x.reshape(-1, *x.shape[-2:]).swapaxes(0, 1) @ self.whiten.mT - middle).astype(
            np.float32
        )
        centres = (self.centres - middle).astype(np.float32)
        logs = centres @ z.mT - dot(centres, centres)[..., None] / 2
        logs -= (top := logs.max(axis=1, keepdims=True))
        found = np.log(np.exp(logs.clip(-40)).mean(axis=1)) + top[:, 0] - dot(z, z) / 2
        return (
            found.T.reshape(x.shape[:-1])
            - self.kernel.log_volume
            - x.shape[-1] * np.log(2 * np.pi) / 2
        )


class Particles:
    """Arrays are particles x draws x people, and then perhaps their coefficients."""

    def __init__(self, hierarchy: Hierarchy, draws: Draws, given: Given, earlier: Earlier) -> None:
        self.hierarchy, self.draws, self.given, self.earlier = hierarchy, draws, given, earlier
        self.population = Normal.of(given.population)

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        given, shape = self.given, (n, *self.given.centre.shape)
        kind = np.searchsorted(np.cumsum(SHARES), rng.random(shape[:-1]))
        wide = given.means + self.population.spread(rng.standard_normal(shape))
        near = given.centre + given.normal.spread(draw_t(rng, shape))
        return either(kind == 0, near, either(kind == 1, self.earlier.draw(rng, shape), wide))

    def log_lik(self, function: LogLikelihood, x: Floats) -> Floats:
        shared = self.draws.shared(self.hierarchy)[:, None]
        seen = np.concatenate(
            [x, np.broadcast_to(shared, (*x.shape[:-1], shared.shape[-1]))], axis=-1
        )
        return function(seen.reshape(-1, *seen.shape[2:])).reshape(x.shape[:-1])

    def log_ratios(self, x: Floats) -> Floats:
        """Of the population's density over the mixture's."""
        given, apart = self.given, x - self.given.means
        prior = -dot(apart, times(given.population, apart)) / 2 - self.population.log_volume
        prior -= x.shape[-1] * np.log(2 * np.pi) / 2
        site = (
            log_t(times(given.normal.root, times(given.precision, x - given.centre)))
            - given.normal.log_volume
        )
        near, earlier, wide = (
            own + np.log(share)
            for own, share in zip((site, self.earlier.log_density(x), prior), SHARES, strict=True)
        )
        return prior - np.logaddexp(np.logaddexp(near, earlier), wide)
