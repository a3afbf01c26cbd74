"""A first proposal round the posterior's modes, from which the sampler starts."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from fitwm.design.space import Estimates
from fitwm.inference.gaussian import Gaussian, moments, normalised
from fitwm.inference.guide import guided
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.proposal import Proposal, tempered
from fitwm.inference.surface import top_of
from fitwm.models.contract import Floats, SimulatedModel

REACH = 3.0  # prior SDs to either side, within which Optuna looks
TRIALS_PER_COLUMN = 8
ROUGH_ROUNDS, ROUGH_EFFORT = 3, 0.3
LEAST_SHARE = 0.15
NEWTON_STEPS = 6


def explore(likelihood: Likelihood) -> Proposal:
    """For a simulated likelihood: an Optuna study in each of its regions, then rough rounds.

    These runs are too noisy to keep.
    """
    model, rng = likelihood.model, likelihood.rng(Stream.MODES)
    assert isinstance(model, SimulatedModel)
    whole = np.array(
        [axis.clipped(axis.mean + REACH * axis.sd * np.r_[-1, 1]) for axis in likelihood.axes]
    )
    boxes = {}
    for region in model.regions(likelihood.table):
        box = whole.copy()
        for k, (column, axis) in enumerate(zip(likelihood.columns, likelihood.axes, strict=True)):
            if column in region:
                box[k] = np.clip(
                    axis.place(np.clip(region[column], axis.low, axis.high)), *whole[k]
                )
        if (box[:, 0] < box[:, 1]).all():
            boxes[box.tobytes()] = box
    regions = list(boxes.values()) or [whole]
    seen = [_climb_in(likelihood, box, len(regions), rng) for box in regions]
    prior = likelihood.prior
    shares = normalised(np.array([top_of(one.log_lik + prior.log_density(one.x)) for one in seen]))
    best = int(shares.argmax())
    seen[best] = _rough_rounds(likelihood, seen[best], prior, rng)
    # A region that seems poor keeps a share, as these runs are rough.
    shares = (shares + LEAST_SHARE) / (1 + LEAST_SHARE * len(seen))
    return reduce(Proposal.joined, (o.proposal.times(s) for o, s in zip(seen, shares, strict=True)))


class _Seen(NamedTuple):
    x: Floats
    log_lik: Floats
    proposal: Proposal


def _climb_in(
    likelihood: Likelihood, box: Floats, n_regions: int, rng: np.random.Generator
) -> _Seen:
    """The prior gives way to the box, so that a peak in its tail is found too."""
    within = Gaussian(box.mean(axis=1), np.diag((np.ptp(box, axis=1) / 3) ** 2))
    x, log_lik = _study(likelihood, box, TRIALS_PER_COLUMN * (len(box) + 1) // n_regions, rng)
    best = moments(x, tempered(log_lik + within.log_density(x), 3))
    proposal = Proposal.of([Gaussian(best.mean, best.covariance + within.covariance / 16)])
    return _rough_rounds(likelihood, _Seen(x, log_lik, proposal), within, rng)


def _rough_rounds(
    likelihood: Likelihood, seen: _Seen, prior: Gaussian, rng: np.random.Generator
) -> _Seen:
    x, log_lik, proposal = seen
    for _ in range(ROUGH_ROUNDS * np.isfinite(log_lik).any()):
        more = proposal.draw(rng, TRIALS_PER_COLUMN * (x.shape[1] + 1))
        x, log_lik = (
            np.r_[x, more],
            np.r_[log_lik, likelihood.log_lik(more, rng, _rough(likelihood))],
        )
        proposal = guided(likelihood, x, log_lik, np.full(len(x), 2.0), prior, proposal, rng)
    return _Seen(x, log_lik, proposal)


def _rough(likelihood: Likelihood) -> float:
    assert isinstance(likelihood.model, SimulatedModel)
    return max(likelihood.model.min_effort, ROUGH_EFFORT)


def _study(
    likelihood: Likelihood, box: Floats, n_trials: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    import optuna

    sides: dict[str, Any] = {
        str(k): optuna.distributions.FloatDistribution(*side) for k, side in enumerate(box)
    }
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=n_trials // 2, seed=int(rng.integers(2**31))
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.enqueue_trial(dict(zip(sides, box.mean(axis=1).tolist(), strict=True)))
        points, heights = [], []
        # Several trials are asked for at once, so that they can share a simulation.
        for batch in np.array_split(np.arange(n_trials), [n_trials // 2, 3 * n_trials // 4]):
            trials = [study.ask(sides) for _ in batch]
            x = np.array([[trial.params[name] for name in sides] for trial in trials])
            found = likelihood.log_lik(x, rng, _rough(likelihood))
            for trial, height in zip(trials, found, strict=True):
                study.tell(trial, max(height, -1e300))
            points.append(x)
            heights.append(found)
    finally:
        optuna.logging.set_verbosity(verbosity)
    return np.concatenate(points), np.concatenate(heights)


def round_peaks(likelihood: Likelihood, peaks: Sequence[Estimates]) -> Proposal:
    """For an exact likelihood: from each of its peaks to the posterior's, by Newton's method."""
    return Proposal.of([_laplace(likelihood, likelihood.place_of(peak)) for peak in peaks])


def _laplace(likelihood: Likelihood, x: Floats) -> Gaussian:
    """The trials' squared slopes stand in for the curvature, which then cannot be negative."""
    prior, rng = likelihood.prior, likelihood.rng(Stream.MODES)
    precision = np.diag(prior.sd**-2.0)
    # A step across most of a rung gives a capacity a slope too.
    steps = np.array([0.5 if axis.ladder else 0.01 * axis.sd for axis in likelihood.axes])
    lengths, curvature = np.array([0, 0.1, 0.4, 1])[:, None], precision
    for _ in range(NEWTON_STEPS):
        log_p = likelihood.log_lik(np.r_[x[None], x + np.diag(steps)], rng, by_trial=True)
        with np.errstate(invalid="ignore"):
            slopes = np.nan_to_num((log_p[1:] - log_p[0]) / steps[:, None], posinf=0, neginf=0)
        curvature = slopes @ slopes.T + precision
        tried = x + lengths * np.linalg.solve(
            curvature, slopes.sum(axis=1) - precision @ (x - prior.mean)
        )
        heights = likelihood.log_lik(tried, rng) + prior.log_density(tried)
        x = tried[heights.argmax()]
        if not heights.max() > heights[0] + 0.2:
            break
    return Gaussian(x, 1.5 * np.linalg.inv(curvature))
