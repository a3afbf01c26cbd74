"""Rough normals round the posterior's modes, from which the sampler starts."""

import numpy as np

from fitwm.inference.gaussian import Gaussian, moments
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.proposal import tempered
from fitwm.inference.space import Estimates
from fitwm.models.contract import Floats, SimulatedModel

REACH = 2.5  # prior SDs to either side, within which Optuna looks
TRIALS_PER_COLUMN = 6
NEWTON_STEPS = 6


def explore(likelihood: Likelihood) -> list[Gaussian]:
    """For a simulated likelihood: an Optuna study in each of the model's regions."""
    model, prior, rng = likelihood.model, likelihood.prior, likelihood.rng(Stream.MODES)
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
    modes = []
    for box in list(boxes.values()) or [whole]:
        x, heights = _study(
            likelihood, box, TRIALS_PER_COLUMN * (len(box) + 1) // max(len(boxes), 1), rng
        )
        best = moments(x, tempered(heights, 3))
        modes.append(Gaussian(best.mean, best.covariance + prior.covariance / 25))
    return modes


def _study(
    likelihood: Likelihood, box: Floats, n_trials: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    import optuna

    model, prior = likelihood.model, likelihood.prior
    assert isinstance(model, SimulatedModel)
    sides = {str(k): optuna.distributions.FloatDistribution(*side) for k, side in enumerate(box)}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=n_trials // 2, seed=int(rng.integers(2**31))
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.enqueue_trial(dict(zip(sides, np.clip(prior.mean, *box.T).tolist(), strict=True)))
        points, heights = [], []
        # Several trials are asked for at once, so that they can share a simulation.
        for batch in np.array_split(np.arange(n_trials), [n_trials // 2, 3 * n_trials // 4]):
            trials = [study.ask(sides) for _ in batch]
            x = np.array([[trial.params[name] for name in sides] for trial in trials])
            found = likelihood.log_lik(x, rng, model.min_effort) + prior.log_density(x)
            for trial, height in zip(trials, found, strict=True):
                study.tell(trial, max(height, -1e300))
            points.append(x)
            heights.append(found)
    finally:
        optuna.logging.set_verbosity(verbosity)
    return np.concatenate(points), np.concatenate(heights)


def round_peaks(likelihood: Likelihood, peaks: list[Estimates]) -> list[Gaussian]:
    """For an exact likelihood: from each of its peaks to the posterior's, by Newton's method."""
    return [_laplace(likelihood, likelihood.place_of(peak)) for peak in peaks]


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
