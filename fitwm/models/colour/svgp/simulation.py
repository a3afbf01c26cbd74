"""What an engine is given and what it returns, for displays of one set size.

Simulations come in blocks of 16, the last axis of every array. All randomness is in `Draws`, so
the engines can be compared draw for draw.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from fitwm.models.lanes import N_LANES

Singles = NDArray[np.float32]

# The variance added to each inducing value. It keeps K_zz invertible when points collide.
JITTER = 1e-3
ADAM_DECAYS = (0.9, 0.999)
# Above the rounding error of a gradient, which Adam would otherwise scale up to a full step.
ADAM_EPSILON = 1e-3


class Settings(NamedTuple):
    """The values of the parameters of the same names that a simulation depends on."""

    n_inducing: int
    kernel_kappa: float
    sensory_sd: float
    bump_height: float
    noise_variance: float
    n_samples: int
    encoding_epochs: int
    encoding_rate: float
    maintenance_steps: int
    n_rehearsed: int
    maintenance_rate: float
    natural_rate: float
    temperature: float
    baseline_relevance: float


class Displays(NamedTuple):
    """colours is blocks x items x 16. cued is the item that maintenance favours, or -1."""

    colours: Singles
    cued: int


class Draws(NamedTuple):
    """Pools of random numbers, whose rows are used in turn and round again.

    No simulation meets a row twice, and none depends on R, so all rungs share them.

    rotation   rows x 16, uniform on 0-1: where Z starts. A row for each block.
    sensory    rows x samples x 16, standard normal. A row for each block and item.
    phase      rows x 16, uniform on 0-1: where the rehearsed colours lie. For each block and step.
    rehearsal  rows x samples x 16, standard normal. For each block, step and item.
    """

    rotation: Singles
    sensory: Singles
    phase: Singles
    rehearsal: Singles


class Memory(NamedTuple):
    """In each block, item k's mean function is sum_r coefficients[k, r] kernel(x, inducing[r]).

    strength[k] is the length of the mean of its q(u), in prior standard deviations.
    weight[k] is the weight that its data have had: 1/N, moved by each natural-gradient step.
    """

    inducing: Singles
    coefficients: Singles
    strength: Singles
    weight: Singles


def draw(
    rng: np.random.Generator, settings: Settings, set_size: int, stratified: bool, n_rows: int = 256
) -> Draws:
    """Draws for displays of up to `set_size` items.

    When `stratified`, a block's 16 simulations fall one in each sixteenth of every distribution
    (a Latin hypercube). Each is still a fair draw, and their mean is far less noisy.
    """

    def uniform(*shape: int) -> NDArray[np.float64]:
        within = rng.uniform(1e-9, 1, (*shape, N_LANES))
        if not stratified:
            return within
        strata = np.broadcast_to(np.arange(N_LANES), within.shape)
        return (rng.permuted(strata, axis=-1) + within) / N_LANES

    steps = settings.maintenance_steps
    rehearsal_rows = max(n_rows, steps * set_size) if steps else 1
    # Rehearsing at the same colours lets the stratified noise cancel across a block.
    phase = rng.random((rehearsal_rows, 1 if stratified else N_LANES)) + np.zeros(N_LANES)
    pools = (
        uniform(n_rows),
        ndtri(uniform(n_rows, settings.n_samples)),
        phase,
        ndtri(uniform(rehearsal_rows, settings.n_rehearsed)),
    )
    return Draws(*(pool.astype(np.float32) for pool in pools))
