"""The particle filter and its ablations, on the model contract.

The claim: a learner entertains only L hypotheses (trees) at a time, and L is working-memory
capacity. More particles find a good rule sooner, and keep rare rules alive for a later switch.

>>> import fitwm
>>> trials = fitwm.simulate("particle_filter", task="shj", n=1, params={"n_particles": 4})
>>> len(trials)
1152
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from fitwm.kernel_math import draw_key, f32
from fitwm.limits import MAX_PARTICLES
from fitwm.models.category.learners import (
    LIKELIHOOD,
    SEQUENTIAL,
    HiddenLearner,
    Learners,
    Prepared,
    lineages,
    new_learners,
    take_determinism,
)
from fitwm.models.category.particles import forest, steps, table
from fitwm.models.category.particles.filter import Beliefs, Settings, Trail, run_filter
from fitwm.models.category.particles.prior import (
    LEAF_PRIOR_REGIONS,
    TREE_PARAMETERS,
    root_probabilities,
    split_probability,
)
from fitwm.models.category.particles.rules import describe_rules
from fitwm.models.category.resampling import SCHEMES
from fitwm.models.category.response import DETERMINISM, LAPSE, REPETITION
from fitwm.models.category.sequence import Problem
from fitwm.models.parameters import Bounds, Parameter, Values, defaults
from fitwm.tasks.trials import Reading

Plan = table.Plan | forest.Plan

N_LINES = 8  # followed back from each run, to say what rule a person held
_NO_TRAIL = Trail.of(np.empty((0, 0), np.uint32))

N_PARTICLES = Parameter(
    "n_particles",
    "L, the number of hypotheses held at once",
    8,
    (1, 100),
    limits=(1, MAX_PARTICLES),
    log=True,
    ladder=(1, 2, 4, 8, 16, 32, 64, 100),
    is_dense=True,
    prior=(4.0, 1.5),
)
RESAMPLING = Parameter("resampling", "how particles are resampled", "multinomial", choices=SCHEMES)
N_MOVES = Parameter(
    "n_moves", "mean number of moves per particle and trial", 1.0, (0.02, 4.0),
    free=False, limits=(0.0, 100.0), usual=(0.3, 2.0), log=True, prior=(1.0, 1.2),
)  # fmt: skip
FORGETTING = Parameter(
    "forgetting", "share of every leaf's counts that is lost on each trial", 0.0, (0.0, 0.9),
    free=False, limits=(0.0, 0.99), usual=(0.02, 0.2), log=True, offset=0.01, prior=(0.05, 1.5),
    off=0.0,
)  # fmt: skip
COMMON = (*TREE_PARAMETERS, DETERMINISM, LAPSE, LIKELIHOOD)
HABITS = (FORGETTING, replace(REPETITION, free=False))
MOVES = (steps.ERROR_MOVES, steps.PROBE_MOVES)


class ParticleFilter(HiddenLearner):
    name = "particle_filter"
    summary = "Bayesian classification trees, learned with L particles"
    citation = (
        "Lloyd, K., Sanborn, A. N., Leslie, D., & Lewandowsky, S. (2017). Why does higher working "
        "memory capacity help you learn? Proceedings of the 39th Annual Conference of the "
        "Cognitive Science Society."
    )
    departures = "The paper matches probabilities and has no likelihood; both of these are ours."
    parameters: ClassVar[tuple[Parameter, ...]] = (
        N_PARTICLES,
        *COMMON,
        RESAMPLING,
        N_MOVES,
        *HABITS,
        *MOVES,
        steps.EXCEPTIONS,
    )
    version = 3
    has_strategies = True
    prior = staticmethod(split_probability)
    moves = staticmethod(steps.moves)
    readout = staticmethod(steps.readout)
    steps = ("prior", "moves", "readout")
    safe_to_override = HiddenLearner.safe_to_override.union(steps)

    def regions(self, table: pd.DataFrame) -> list[dict[str, Bounds]]:
        return LEAF_PRIOR_REGIONS

    def n_learners(self, values: Values, effort: float) -> int:
        """Learners who seldom move stay apart for longer, so it takes more to meet the person."""
        rate = np.clip(np.mean(values["n_moves"]), 0.05, 4)
        return super().n_learners(values, effort / rate**0.3)

    def plan(self, problem: Problem) -> Plan:
        return table.plan(problem) if table.suits(problem) else forest.plan(problem)

    def learn(
        self,
        problem: Problem,
        plan: Plan,
        values: Values,
        learners: Learners,
        key: np.uint64,
        trail: Trail = _NO_TRAIL,
    ) -> None:
        settings = Settings(
            int(values["n_particles"]),
            SCHEMES.index(values["resampling"]),
            steps.move_table(self.moves, problem, values),
            root_probabilities(values, len(problem.n_values)),
        )
        split = steps.split_table(self.prior, values)
        n_trees = settings.n_particles * len(learners.weight)
        store = (
            table.build(problem, plan, values, split)
            if isinstance(plan, table.Plan)
            else forest.build(problem, plan, values, split, n_trees)
        )
        # Without exceptions our readout changes nothing, and the kernel need not stop for it.
        is_plain = self.readout is steps.readout and not values["exceptions"]
        beliefs = Beliefs(
            np.empty((problem.n_labels, n_trees), f32),
            np.empty_like(learners.support),
            np.empty(0, f32) if is_plain else take_determinism(learners),
        )
        pauses = run_filter(store, problem, settings, learners, beliefs, trail, key)
        if is_plain:
            next(pauses, None)
        else:
            steps.read_out(self.readout, pauses, beliefs, problem, values)

    def strategies(
        self, data: Prepared, draws: Sequence[Values], rng: np.random.Generator, reading: Reading
    ) -> pd.DataFrame:
        """Each run is made twice on one key: to find who explains the person, and to watch them."""
        trails: list[list[np.ndarray]] = [[] for _ in data.plans]
        for draw in draws:
            for (problem, plan, own), found in zip(self.problems(data, draw), trails, strict=True):
                key, n = draw_key(rng), self.n_learners(own, 1.0)
                first = new_learners(problem, own, n, SEQUENTIAL, n_rows=len(problem.label))
                self.learn(problem, plan, own, first, key)
                trail = Trail.of(lineages(first, N_LINES, rng))
                self.learn(
                    problem, plan, own, new_learners(problem, own, n, SEQUENTIAL), key, trail
                )
                found.append(trail.trees[..., : np.count_nonzero(trail.trees, axis=2).max()].copy())
        parts = zip(data.trials.problems, data.trials.codings, trails, strict=True)
        rules = pd.concat([describe_rules(*part, reading) for part in parts], ignore_index=True)
        uses = [name.replace("feature_", "uses_", 1) for name in data.trials.features]
        return rules.reindex(columns=[*uses, "rule", "p_rule"]).fillna(0)


class ForgetfulFilter(ParticleFilter):
    name = "forgetful_filter"
    summary = "The particle filter with fading memory, and a habit of repeating responses"
    departures = (
        "We added the response rule, the likelihood, forgetting, and a tendency to repeat the last "
        "response to a stimulus."
    )
    # With the rate of moves held, L would absorb people's differences in it. Errors that look like
    # lapses are explained by the other parameters, so the lapse is held.
    parameters = (
        N_PARTICLES,
        *TREE_PARAMETERS,
        DETERMINISM,
        replace(LAPSE, free=False, default=0.01),
        LIKELIHOOD,
        RESAMPLING,
        replace(N_MOVES, free=True),
        *(replace(habit, free=True, default=0.05) for habit in HABITS),
        *MOVES,
        steps.EXCEPTIONS,
    )
    variant_of = ParticleFilter.name


class SingleParticle(ParticleFilter):
    name = "single_particle"
    summary = "The filter with one hypothesis at a time"
    parameters = (*COMMON, N_MOVES, *HABITS, *MOVES, steps.EXCEPTIONS)
    constants: ClassVar[Values] = {"n_particles": 1, "resampling": "none"}


class NoResampling(ParticleFilter):
    name = "no_resampling"
    by_default = False
    summary = "The filter with weights that accumulate, and no resampling"
    parameters = (N_PARTICLES, *COMMON, N_MOVES, *HABITS, *MOVES, steps.EXCEPTIONS)
    constants: ClassVar[Values] = {"resampling": "none"}


class NoRejuvenation(ParticleFilter):
    name = "no_rejuvenation"
    by_default = False
    summary = "The filter with no moves: only the first L hypotheses are ever considered"
    parameters = (N_PARTICLES, *COMMON, RESAMPLING, *HABITS, steps.EXCEPTIONS)
    constants: ClassVar[Values] = {"n_moves": 0, **defaults(MOVES)}
