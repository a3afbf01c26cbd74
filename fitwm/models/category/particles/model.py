"""The particle filter and its ablations, on the model contract.

The claim: a learner entertains only L hypotheses (trees) at a time, and L is working-memory
capacity. More particles find a good rule sooner, and keep rare rules alive for a later switch.

>>> import fitwm
>>> trials = fitwm.simulate("particle_filter", task="shj", n=1, params={"n_particles": 4})
>>> len(trials)
1152
"""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
import pandas as pd

from fitwm.limits import MAX_PARTICLES
from fitwm.models.category import sequence
from fitwm.models.category.particles import forest, table
from fitwm.models.category.particles.filter import Learner, run_filter
from fitwm.models.category.particles.prior import (
    LEAF_PRIOR_REGIONS,
    TREE_PARAMETERS,
    root_probabilities,
)
from fitwm.models.category.particles.resampling import SCHEMES
from fitwm.models.category.response import DETERMINISM, LAPSE
from fitwm.models.category.sequence import ABSENT, Problem
from fitwm.models.contract import Bounds, Floats, LikelihoodKind, Parameter, SimulatedModel, Values
from fitwm.models.kernel_math import draw_key, f32

N_PARTICLES = Parameter(
    "n_particles",
    "L, the number of hypotheses held at once",
    8,
    (1, 100),
    limits=(1, MAX_PARTICLES),
    log=True,
    ladder=(1, 2, 4, 8, 16, 32, 64, 100),
)
RESAMPLING = Parameter("resampling", "how particles are resampled", "multinomial", choices=SCHEMES)
N_MOVES = Parameter("n_moves", "moves per particle and trial", 1, limits=(0, 100))
LIKELIHOOD = Parameter(
    "likelihood",
    "sequential conditions on earlier responses; marginal is a pseudo-likelihood",
    "sequential",
    choices=("sequential", "marginal"),
)
COMMON = (*TREE_PARAMETERS, DETERMINISM, LAPSE, LIKELIHOOD)


def learners_for(n_particles: int, effort: float) -> int:
    """Learners with more particles are more alike, so fewer are needed. Whole vectors of 16."""
    return 16 * max(1, round(effort * 64 / n_particles**0.75))


def response_probabilities(
    problems: list[Problem], values: Values, n_learners: int, rng: np.random.Generator
) -> Floats:
    """Run the filter over each problem in turn; see `run_filter`."""
    ends = np.cumsum([len(problem.label) for problem in problems])
    determinism, lapse = (
        np.split(np.full(ends[-1], values[name], f32), ends[:-1])
        for name in ("determinism", "lapse")
    )
    n_particles = int(values["n_particles"])
    parts = []
    for index, problem in enumerate(problems):
        store = (
            table.build(problem, values)
            if table.suits(problem)
            else forest.build(problem, values, n_particles * n_learners)
        )
        learner = Learner(
            n_particles,
            SCHEMES.index(values["resampling"]),
            int(values["n_moves"]),
            root_probabilities(values, len(problem.binary)),
            determinism[index],
            lapse[index],
        )
        sequential = values["likelihood"] == "sequential"
        parts.append(run_filter(store, problem, learner, n_learners, sequential, draw_key(rng)))
    return np.concatenate(parts)


class ParticleFilter(SimulatedModel):
    name = "particle_filter"
    task = "category"
    summary = "Bayesian classification trees, learned with L particles"
    citation = (
        "Lloyd, K., Sanborn, A. N., Leslie, D., & Lewandowsky, S. (2017). Why does higher working "
        "memory capacity help you learn? Proceedings of the 39th Annual Conference of the "
        "Cognitive Science Society."
    )
    parameters: ClassVar[tuple[Parameter, ...]] = (N_PARTICLES, *COMMON, RESAMPLING, N_MOVES)
    max_effort = 32.0
    # What an ablation holds constant, out of the reach of the user's settings.
    constants: ClassVar[Values] = {}

    def prepare(self, table: pd.DataFrame) -> list[Problem]:
        return sequence.prepare(table)

    def regions(self, table: pd.DataFrame) -> list[dict[str, Bounds]]:
        return LEAF_PRIOR_REGIONS

    def likelihood_kind(self, values: Values) -> LikelihoodKind:
        return values["likelihood"]

    def run(
        self, data: list[Problem], values: Values, rng: np.random.Generator, effort: float
    ) -> Callable[[Values], Floats]:
        values = {**values, **self.constants}
        if not all(map(table.suits, data)):
            effort /= 2  # general trees cost more a run; scoring adds runs where they are needed
        n_learners = learners_for(values["n_particles"], effort)
        probability = response_probabilities(data, values, n_learners, rng)
        answered = np.concatenate([problem.response for problem in data]) != ABSENT
        log_p = np.where(answered, np.log(probability), 0.0)
        return lambda _: log_p

    def expect(self, data: list[Problem], values: Values, rng: np.random.Generator) -> Floats:
        unanswered = [p._replace(response=np.full_like(p.response, ABSENT)) for p in data]
        return response_probabilities(unanswered, {**values, **self.constants}, 1, rng)

    def simulate(self, data: list[Problem], values: Values, rng: np.random.Generator) -> Floats:
        probability = self.expect(data, values, rng)
        return (rng.random(len(probability)) < probability).astype(float)


class SingleParticle(ParticleFilter):
    name = "single_particle"
    summary = "The filter with one hypothesis at a time"
    parameters = (*COMMON, N_MOVES)
    constants: ClassVar[Values] = {"n_particles": 1, "resampling": "none"}


class NoResampling(ParticleFilter):
    name = "no_resampling"
    summary = "The filter with weights that accumulate, and no resampling"
    parameters = (N_PARTICLES, *COMMON, N_MOVES)
    constants: ClassVar[Values] = {"resampling": "none"}


class NoRejuvenation(ParticleFilter):
    name = "no_rejuvenation"
    summary = "The filter with no moves: only the first L hypotheses are ever considered"
    parameters = (N_PARTICLES, *COMMON, RESAMPLING)
    constants: ClassVar[Values] = {"n_moves": 0}
