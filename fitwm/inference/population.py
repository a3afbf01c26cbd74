"""A cohort's posterior: on the model itself, or on an emulator that is checked as it learns."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from fitwm.design.design import Design
from fitwm.design.layout import Layout
from fitwm.inference.cohort import Cohort, Exact, Joined
from fitwm.inference.emulator.emulator import Emulated, Emulator
from fitwm.inference.emulator.evaluations import Evaluations, evaluate_afresh, usual_effort
from fitwm.inference.emulator.learning import Check, Learning
from fitwm.inference.likelihood import MapTasks, Stream
from fitwm.inference.posterior import Posterior
from fitwm.inference.sampler.chains import Chains, Sample, chains_for
from fitwm.inference.sampler.state import Draws
from fitwm.models.contract import ExactModel, Floats

ROUNDS, MOST_CHECKS = 2, 8
EARLY = 1 / 8  # of the most sweeps
FEW_PEOPLE = 40
FEW_MISSED = 0.2  # of the people
DRAWS_A_ROUND, STEPS_A_ROUND = 32, 300


class Source(NamedTuple):
    """One task's part in a population. Each unit has rough draws of its columns to start from.

    A finished fit brings its `emulator`, if it had one. A new one brings what it has `seen`.
    """

    design: Design
    starts: Sequence[Floats]
    emulator: Emulator | None = None
    seen: Sequence[Evaluations] | None = None


class Sampled(NamedTuple):
    """`cohorts` and `checks` are by source. One that learned no emulator has no check."""

    posterior: Posterior
    chains: Chains
    cohorts: list[Cohort]
    checks: list[Check | None]


def in_turn(function: Callable[..., Any], tasks: list[tuple[Any, ...]]) -> list[Any]:
    return [function(*arguments) for arguments in tasks]


def sample_population(
    layout: Layout, sources: Sequence[Source], map_tasks: MapTasks = in_turn
) -> Sampled:
    spec = sources[0].design.spec
    rng = np.random.default_rng([spec.seed, Stream.POPULATION])
    cohorts = [_cohort(layout, source, map_tasks, rng) for source in sources]
    chains = Chains(layout.hierarchy, Joined(cohorts), _start(layout, sources, cohorts), rng)
    checks: list[Check | None] = [None] * len(cohorts)
    learning = {k: cohort for k, cohort in enumerate(cohorts) if isinstance(cohort, Learning)}
    if not learning:
        chains.warm_up()
        sample = chains.sample(spec.effort)
    else:
        sample, found = _sample_while_learning(chains, cohorts, spec.effort)
        checks = [dict(zip(learning, found, strict=True)).get(k) for k in range(len(cohorts))]
    if isinstance(spec.model, ExactModel) and checks[0] and not checks[0].has_passed:
        # The emulator was only a short cut, so the chains go on with the model itself.
        cohorts[0], checks[0] = Exact(layout, sources[0].design), None
        chains.use(Joined(cohorts))
        chains.warm_up(20)
        sample = chains.sample(spec.effort)
    problems = [
        text for check in checks if check for text in check.problems(list(layout.people.index))
    ]
    if not sample.has_converged:
        problems.append(
            f"The population's chains did not converge (R-hat {sample.r_hat:.2f}, {sample.ess:.0f} "
            "effective draws). Raise --effort, or fix a parameter that the trials say little about."
        )
    return Sampled(Posterior(layout, sample.draws, tuple(problems)), chains, cohorts, checks)


def _cohort(
    layout: Layout, source: Source, map_tasks: MapTasks, rng: np.random.Generator
) -> Cohort:
    design, starts, emulator, seen = source
    if emulator:
        return Emulated(layout, design, emulator)
    if seen is None and isinstance(design.spec.model, ExactModel):
        return Exact(layout, design)
    if seen is None:
        wider = (x + (x - x.mean(axis=0)) * rng.random((len(x), 1)) for x in starts)
        units = map(design.coded, design.units)
        seen = map_tasks(
            evaluate_afresh,
            [(u, x, usual_effort(None), 0) for u, x in zip(units, wider, strict=True)],
        )
    cohort = Learning(layout, design, seen, map_tasks, rng)
    cohort.fit(2 * STEPS_A_ROUND)
    return cohort


def _start(layout: Layout, sources: Sequence[Source], cohorts: Sequence[Cohort]) -> Floats:
    """For each chain, the coefficients that come nearest to one draw of every unit."""
    n_chains = chains_for(len(layout.people))
    matrix = sparse.vstack([cohort.to_columns for cohort in cohorts])
    wanted = np.hstack(
        [x[np.linspace(0, len(x) - 1, n_chains).astype(int)] for s in sources for x in s.starts]
    )
    normal = matrix.T @ matrix + 1e-6 * sparse.eye_array(matrix.shape[1])
    return (
        splu(normal.tocsc()).solve(matrix.T @ wanted.T).T.reshape(n_chains, len(layout.people), -1)
    )


def _sample_while_learning(
    chains: Chains, every: Sequence[Cohort], effort: float
) -> tuple[Sample, list[Check]]:
    """Evaluate widely round the posterior and learn, in turns. Where a check fails, spend more."""
    n_people, cohorts = chains.hierarchy.n_people, [c for c in every if isinstance(c, Learning)]
    n = int(DRAWS_A_ROUND * max(effort, 0.5))

    def learn(steps: int, widely: Any = True) -> None:
        """`widely` marks the people to evaluate at new places first."""
        # A few people teach the network less, and cost less, so each of them gets more.
        n_marked = np.broadcast_to(widely, n_people).sum()
        hopes = Joined([c.hopeful() if isinstance(c, Learning) else c for c in every])
        n_places = int(n * np.clip(FEW_PEOPLE / max(n_marked, 1), 1, 4))
        x = chains.explore(n_places, hopes) if n_marked else None
        for cohort in cohorts:
            if x is not None:
                cohort.observe(x, widely)
            cohort.fit(steps)
        chains.use(chains.log_lik)

    def check(draws: Draws) -> list[Check]:
        draws = draws.merged()
        x = draws.take(np.linspace(0, len(draws.people) - 1, n).astype(int)).seen(chains.hierarchy)
        return [cohort.check(x) for cohort in cohorts]

    for _ in range(math.ceil(ROUNDS * min(effort, 1))):
        chains.warm_up(10, 20)
        learn(STEPS_A_ROUND)
    # Chains are slow on a poor emulator, so a long run waits until a short one has passed.
    is_promising = False
    for number in range(MOST_CHECKS, -1, -1):
        if is_promising or not number:
            chains.warm_up(20, 30)
            # Chains that disagree may have found an invented peak, so they are checked early too.
            for patience in EARLY, 1:
                checks = check((sample := chains.sample(effort, patience)).draws)
                has_passed = all(one.has_passed for one in checks)
                if sample.has_converged or not has_passed:
                    break
            if has_passed or not number:
                break
        else:
            checks = check(chains.warm_up(15, 30))
        is_missed = np.any([one.is_missed | bool(one.trends) for one in checks], axis=0)
        # Mending a few people hardly moves the posterior, so the rest need no new check.
        is_settled, is_promising = is_promising, bool(is_missed.mean() < FEW_MISSED)
        for cohort in cohorts:
            cohort.learn_from_check(is_missed if is_settled and is_promising else True)
        learn(3 * STEPS_A_ROUND, is_missed)
    return sample, checks
