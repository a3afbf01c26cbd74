"""The particle filter and its ablations, on the model contract.

The claim: a learner entertains only L hypotheses (trees) at a time, and L is working-memory
capacity. More particles find a good rule sooner, and keep rare rules alive for a later switch.

>>> import fitwm
>>> trials = fitwm.simulate("particle_filter", task="shj", n=1, params={"n_particles": 4})
>>> len(trials)
1152
"""

from collections.abc import Callable, Iterator
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.limits import MAX_PARTICLES
from fitwm.models.category import sequence
from fitwm.models.category.particles import forest, table
from fitwm.models.category.particles.filter import Learner, run_filter
from fitwm.models.category.particles.learners import History, Rule
from fitwm.models.category.particles.prior import (
    LEAF_PRIOR_REGIONS,
    TREE_PARAMETERS,
    root_probabilities,
)
from fitwm.models.category.particles.replay import Lineages, draw_lineages, replay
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


def _rule(values: Values, n_trials: int) -> Rule:
    return Rule(*(np.full(n_trials, values[name], f32) for name in Rule._fields))


def _runs(
    problems: list[Problem], values: Values, n_learners: int, rng: np.random.Generator, keep: bool
) -> Iterator[tuple[History, Floats, Rule]]:
    """Run the filter over each problem in turn, keeping its whole history or not."""
    whole, start = _rule(values, sum(len(problem.label) for problem in problems)), 0
    n_particles, sequential = int(values["n_particles"]), values["likelihood"] == "sequential"
    for problem in problems:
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
        )
        end = start + len(problem.label)
        rule, start = Rule(whole.determinism[start:end], whole.lapse[start:end]), end
        history = History.empty(len(problem.label) if keep else 1, n_learners)
        found = run_filter(store, problem, learner, rule, history, sequential, draw_key(rng))
        yield history, found, rule


def response_probabilities(
    problems: list[Problem], values: Values, n_learners: int, rng: np.random.Generator
) -> Floats:
    """See `run_filter`."""
    return np.concatenate([run[1] for run in _runs(problems, values, n_learners, rng, keep=False)])


def _answered(problems: list[Problem]) -> NDArray[np.bool_]:
    return np.concatenate([problem.response for problem in problems]) != ABSENT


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
    version = 2
    min_effort, max_effort = 0.3, 16.0
    steered = True
    # What an ablation holds constant, out of the reach of the user's settings.
    constants: ClassVar[Values] = {}

    def prepare(self, table: pd.DataFrame) -> list[Problem]:
        return sequence.prepare(table)

    def regions(self, table: pd.DataFrame) -> list[dict[str, Bounds]]:
        return LEAF_PRIOR_REGIONS

    def likelihood_kind(self, values: Values) -> LikelihoodKind:
        return values["likelihood"]

    def readout_parameters(self, values: Values) -> frozenset[str]:
        return frozenset(Rule._fields)

    def _plan(self, values: Values, effort: float) -> tuple[Values, int]:
        values = {**values, **self.constants}
        if values["n_moves"] == 0:
            effort *= 2  # a learner that starts without the right tree can never find it
        return values, learners_for(values["n_particles"], effort)

    def run(
        self, data: list[Problem], values: Values, rng: np.random.Generator, effort: float
    ) -> Callable[[Values], Floats]:
        sequential, answered = values["likelihood"] == "sequential", _answered(data)
        runs = _runs(data, *self._plan(values, effort), rng, keep=True)
        drawn = [draw_lineages(*run, sequential, draw_key(rng)) for run in runs]
        lineages = Lineages(*map(np.concatenate, zip(*drawn, strict=True)))
        afresh = np.full(len(answered), not sequential)
        afresh[np.cumsum([len(problem.label) for problem in data[:-1]], dtype=int)] = True
        return lambda now: np.log(replay(lineages, _rule(now, len(answered)), answered, afresh))

    def run_once(
        self, data: list[Problem], values: Values, rng: np.random.Generator, effort: float
    ) -> Floats:
        probability = response_probabilities(data, *self._plan(values, effort), rng)
        return np.where(_answered(data), np.log(probability), 0.0)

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
    by_default = False
    summary = "The filter with weights that accumulate, and no resampling"
    parameters = (N_PARTICLES, *COMMON, N_MOVES)
    constants: ClassVar[Values] = {"resampling": "none"}


class NoRejuvenation(ParticleFilter):
    name = "no_rejuvenation"
    by_default = False
    summary = "The filter with no moves: only the first L hypotheses are ever considered"
    parameters = (N_PARTICLES, *COMMON, RESAMPLING)
    constants: ClassVar[Values] = {"n_moves": 0}
