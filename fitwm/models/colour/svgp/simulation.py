"""What an engine is given and what it returns, for displays of one set size.

Simulations come in blocks of 16, the last axis of every array. All randomness is in `Draws`, so
the engines can be compared draw for draw.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri

from fitwm.models.lanes import N_LANES

Singles = NDArray[np.float32]

# The variance added to each inducing value. It keeps K_zz invertible when points collide.
JITTER = 1e-3
ADAM_DECAYS = (0.9, 0.999)
# Above the rounding error of a gradient, which Adam would otherwise scale up to a full step.
ADAM_EPSILON = 1e-3


class Settings(NamedTuple):
    """The values of the parameters that a simulation depends on.

    `kappas` and `sensory_sds` are for each side of the input: colour and, if one function holds all
    the items, location.
    """

    kappas: tuple[float, ...]
    sensory_sds: tuple[float, ...]
    n_inducing: int
    bump_height: float
    noise_variance: float
    n_samples: int
    encoding_epochs: int
    encoding_rate: float
    encoding_natural_rate: float
    maintenance_steps: int
    n_rehearsed: int
    maintenance_rate: float
    natural_rate: float
    temperature: float
    baseline_relevance: float

    @property
    def alone(self) -> float:
        """The strength that one item would reach from samples without spread."""
        return self.bump_height * self.n_samples / (self.n_samples + self.noise_variance)


class Displays(NamedTuple):
    """points is blocks x items x sides x 16. cued is the item that maintenance favours, or -1."""

    points: Singles
    cued: int


class Draws(NamedTuple):
    """Pools of random numbers, whose rows are used in turn and round again.

    No simulation meets a row twice.

    start      rows x R x 16: each inducing point's first colour or, on two sides, the number of
               the sample that it starts on. A row for each block.
    sensory    rows x sides x samples x 16, standard normal. A row for each block and item.
    phase      rows x 16, uniform on 0-1: where the rehearsed colours lie. For each block and step.
    rehearsal  rows x samples x 16, standard normal. For each block, step and item.
    """

    start: Singles
    sensory: Singles
    phase: Singles
    rehearsal: Singles


class Memory(NamedTuple):
    """In each block, item k's mean function is sum_r coefficients[k, r] kernel(x, inducing[r]).

    `inducing` holds the points' colours. strength[k] is the length of that function, in prior SDs.
    weight[k] is the weight that its data have had: 1/N, moved by each natural-gradient step.
    """

    inducing: Singles
    coefficients: Singles
    strength: Singles
    weight: Singles


def _uniform(rng: np.random.Generator, n_strata: int, *shape: int) -> NDArray[np.float64]:
    """Each set of `n_strata` lanes has one in each stratum (a Latin hypercube).

    Each is still a fair draw, and their mean is far less noisy.
    """
    within = rng.uniform(1e-9, 1, (*shape, N_LANES // n_strata, n_strata))
    strata = rng.permuted(np.broadcast_to(np.arange(n_strata), within.shape), axis=-1)
    return (strata + within).reshape(*shape, N_LANES) / n_strata


def draw(
    rng: np.random.Generator, settings: Settings, set_size: int, n_strata: int, n_rows: int = 256
) -> Draws:
    """Draws for displays of up to `set_size` items, with Z evenly spaced at a random rotation."""
    steps, size = settings.maintenance_steps, settings.n_inducing
    rehearsal_rows = max(n_rows, steps * set_size) if steps else 1
    # Rehearsing at the same colours lets the stratified noise cancel across a block.
    phase = rng.random((rehearsal_rows, 1 if n_strata > 1 else N_LANES)) + np.zeros(N_LANES)
    pools = (
        (_uniform(rng, n_strata, n_rows, 1) + np.arange(size)[:, None]) * (2 * np.pi / size),
        ndtri(_uniform(rng, n_strata, n_rows, len(settings.kappas), settings.n_samples)),
        phase,
        ndtri(_uniform(rng, n_strata, rehearsal_rows, settings.n_rehearsed)),
    )
    return Draws(*(pool.astype(np.float32) for pool in pools))


def deal_points(
    rng: np.random.Generator, settings: Settings, set_size: int, n_strata: int, n_rows: int
) -> tuple[Singles, Singles]:
    """Starts on the samples of items drawn with replacement, and each lane's probability.

    An item's points start on its samples in turn. How many the target gets matters most, so each
    stratum is a stretch of that distribution, which ends at a step if one is near.
    """
    size, n_samples = settings.n_inducing, settings.n_samples
    steps, edges = bdtr(np.arange(size), size, 1 / set_size), np.linspace(0, 1, n_strata + 1)
    if n_strata > 1:
        for step in steps[(steps > 1e-4) & (steps < 1 - 0.5 / n_strata)][::-1]:
            edges[max(round(step * n_strata), 1)] = step
    low, chance = np.tile([edges[:-1], np.diff(edges)], N_LANES // n_strata)
    quantiles = low + chance * rng.random((n_rows, N_LANES))
    others = rng.integers(min(1, set_size - 1), set_size, (n_rows, size, N_LANES))
    point = np.arange(size)[:, None]
    item = np.sort(others * (point >= np.searchsorted(steps, quantiles)[:, None]), axis=1)
    first = np.maximum.accumulate(point * (item != np.roll(item, 1, axis=1)), axis=1)
    samples = item * n_samples + (point - first) % n_samples
    return samples.astype(np.float32), chance.astype(np.float32)
