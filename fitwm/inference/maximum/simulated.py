"""The best place at each rung, where the likelihood is simulated and so noisy.

An Optuna study looks through each region. Then a smooth surface is laid through all the
evaluations, and more are made round its tops, in turns.
"""

from functools import partial
from typing import Any

import numpy as np

from fitwm.inference.emulator.evaluations import Evaluations, evaluate, usual_effort
from fitwm.inference.gaussian import Gaussian, moments, normalised, resampled
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.maximum.smooth_search import SmoothSearch
from fitwm.inference.maximum.space import (
    WEIGHTLESS,
    Box,
    Space,
    Top,
    at_rungs,
    capacities,
    cases_to_try,
)
from fitwm.inference.maximum.surface import Surface
from fitwm.inference.proposal import tempered
from fitwm.models.contract import Floats

REACH = 2.5  # prior SDs to either side, within which Optuna looks
STUDY_TRIALS, ROUNDS, ROUND_POINTS = 10, 22, 2.0  # trials and points are for each column, and one
LEAST_SHARE = 0.08  # of a hopeless rung, beside the best one
OTHERS, FAR = 0.4, 0.35  # shares of a round
ROUGH = 0.7  # of the usual effort, by the last round
CANDIDATES = 12  # for each point


class SimulatedSearch:
    """A point is a place in the unit cube, followed by the log capacities."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.rng = likelihood, likelihood.rng(Stream.SEARCH)
        self.is_capacity = capacities(likelihood.columns)
        self.space, self.cases = (
            Space(likelihood.columns, ~self.is_capacity),
            cases_to_try(likelihood.columns),
        )
        self.seen: Evaluations | None = None
        self.surface: Surface | None = None

    def points(self, x: Floats) -> Floats:
        return np.hstack([self.space.points(x), x[:, self.is_capacity]])

    def x(self, points: Floats) -> Floats:
        rest = np.zeros(points.shape)
        rest[:, self.is_capacity] = points[:, len(self.space) :]
        return self.space.x(points[:, : len(self.space)], rest)

    def _evaluate(self, x: Floats, effort: float = 0.0) -> Floats:
        """By default, as roughly as the model allows."""
        new = evaluate(self.likelihood, at_rungs(self.likelihood.columns, x), self.rng, effort)
        self.seen = new if self.seen is None else self.seen.joined(new)
        return new.totals

    def tops(self) -> list[Top]:
        likelihood, size = self.likelihood, len(self.likelihood.columns)
        if not size:
            self._evaluate(np.empty((4, 0)))
            return [Top(np.empty(0), 0.0)]
        boxes, (mean, _), sd = self._boxes(), likelihood.prior, likelihood.prior.sd
        n_trials, n_rounds = (
            int(np.ceil(n * likelihood.spec.effort**0.5)) for n in (STUDY_TRIALS, ROUNDS)
        )
        for box in boxes:
            self._study(box, max(n_trials * (size + 1) // len(boxes), 2 * size + 2))
        for number in range(n_rounds):
            # Where the likelihood is flat, the first rounds keep to what the prior allows.
            leaning = partial(_leaning, mean, sd, max(1 - 4 * number / n_rounds, 0))
            x = self._round(leaning, number % 3 != 1, 1.3 - 0.8 * number / n_rounds)
            self._evaluate(x, usual_effort(self.seen) * ROUGH * (number + 1) / n_rounds)
        # A hopeless rung has had few evaluations, so every rung also tries the best place of all.
        points = self._fit_surface(True)
        assert self.surface
        best = points[[self.surface(points).argmax()]]
        self._evaluate(self.x(self._best_at(best)), usual_effort(self.seen))
        # The last tops have not been tried, so they must win by more than the surface's own error.
        points = self._fit_surface(False)
        tops = self._best_at(np.vstack([points, self._climbed(points)]), caution=1.0)
        return self._polished(
            [Top(*top) for top in zip(self.x(tops), self.surface(tops), strict=True)]
        )

    def _boxes(self) -> list[Box]:
        """On the columns' own scales."""
        likelihood, whole = self.likelihood, Space(self.likelihood.columns)
        reach = likelihood.prior.mean + REACH * likelihood.prior.sd * np.c_[[-1, 1]]
        low, high = whole.points(reach)
        regions = whole.boxes(likelihood.model.regions(likelihood.coded.table))
        inside = [np.clip(box, low, high) for box in regions]
        return [Box(*whole.x(box, reach)) for box in inside if (box[0] < box[1]).all()] or [
            Box(*reach)
        ]

    def _study(self, box: Box, n_trials: int) -> None:
        import optuna

        sides: dict[str, Any] = {
            str(k): optuna.distributions.FloatDistribution(*side)
            for k, side in enumerate(zip(*box, strict=True))
        }
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            seed = int(self.rng.integers(2**31))
            sampler = optuna.samplers.TPESampler(n_startup_trials=n_trials // 2, seed=seed)
            study = optuna.create_study(direction="maximize", sampler=sampler)
            usual = np.clip(self.likelihood.prior.mean, *box)
            study.enqueue_trial(dict(zip(sides, usual.tolist(), strict=True)))
            for batch in np.array_split(np.arange(n_trials), [n_trials // 2, 3 * n_trials // 4]):
                trials = [study.ask(sides) for _ in batch]
                x = np.array([[trial.params[name] for name in sides] for trial in trials])
                for trial, height in zip(trials, self._evaluate(x), strict=True):
                    study.tell(trial, height)
        finally:
            optuna.logging.set_verbosity(verbosity)

    def _fit_surface(self, keeps_metric: bool) -> Floats:
        seen = self.seen
        assert seen is not None
        points = self.points(seen.x[:, self.likelihood.free])
        metric = self.surface.metric if self.surface and keeps_metric else None
        self.surface = Surface(points, seen.totals, usual_variances(seen), metric)
        return points

    def _round(self, leaning: Any, keeps_metric: bool, width: float) -> Floats:
        """Many points are scattered round some starts, and the most promising are chosen.

        Most start at a rung's top. Others start at any high place, which keeps a second peak alive.
        Some go far along one side, or a parameter that began badly would never be tried again.
        """
        points, rng, size = self._fit_surface(keeps_metric), self.rng, len(self.space)
        assert self.surface
        n, tops = int(ROUND_POINTS * (points.shape[1] + 1)), self._climbed(points)
        weights = tempered(self.surface(points) / 2 + leaning(self.x(points)), 2 * size + 4)
        spread = moments(points, weights).covariance + 1e-4 * np.eye(points.shape[1])
        starts = tops[resampled(self._shares(tops), n, rng.random())]
        is_other, is_far = rng.random((2, n, 1)) < np.c_[[OTHERS, FAR]][..., None] * width
        starts = np.where(is_other, points[rng.choice(len(points), n, p=weights)], starts)
        sides = is_far & (rng.integers(max(size, 1), size=(n, 1)) == np.arange(size))
        starts, sides = starts.repeat(CANDIDATES, axis=0), sides.repeat(CANDIDATES, axis=0)
        steps = Gaussian(0 * starts[0], spread).draw(rng, len(starts))
        steps *= width * rng.uniform(0.2, 1.3, (len(starts), 1))
        anywhere = self.space.points(self.likelihood.prior.draw(rng, n)).repeat(CANDIDATES, axis=0)
        starts[:, :size] = np.where(sides, anywhere, (starts + steps)[:, :size].clip(0, 1))
        x = self.x(starts)
        promise = self.surface(starts, caution=-1.0) + leaning(x) + rng.gumbel(size=len(x))
        return x[promise.reshape(n, -1).argmax(axis=1) + CANDIDATES * np.arange(n)]

    def _shares(self, tops: Floats) -> Floats:
        """Every rung that may yet be near the best gets some, so that a ridge is followed.

        The prior spares the high rungs, which cost the most and differ the least.
        """
        assert self.surface
        hopes, prior = self.surface(tops, caution=-2.0), self.likelihood.prior
        usual = _leaning(
            prior.mean[self.is_capacity], prior.sd[self.is_capacity], 1, tops[:, len(self.space) :]
        )
        return normalised(
            np.log(1 / (1 + ((hopes.max() - hopes) / WEIGHTLESS) ** 4) + LEAST_SHARE) + usual
        )

    def _best_at(self, points: Floats, caution: float = 0.0) -> Floats:
        """For each case, the best of these places. Several capacities add the likeliest cases."""
        assert self.surface
        size, cases = len(self.space), self.cases
        if cases.shape[1] > 1:
            best = points[np.argsort(-self.surface(points))[:4], size:]
            cases = np.unique(np.vstack([cases, best]), axis=0)
        moved = [np.hstack([points[:, :size], np.tile(case, (len(points), 1))]) for case in cases]
        return np.array([own[self.surface(own, caution).argmax()] for own in moved])

    def _climbed(self, points: Floats) -> Floats:
        assert self.surface
        starts = self._best_at(points[np.argsort(-self.surface(points))[:48]])
        return self.surface.climb(starts, len(self.space)) if len(self.space) else starts

    def _polished(self, tops: list[Top]) -> list[Top]:
        """What is read out of one simulation is smooth, and can be climbed directly."""
        likelihood, columns = self.likelihood, self.likelihood.columns
        if not likelihood.reuses_simulations:
            return tops
        space, highest = self.space, max(top.log_lik for top in tops)

        log_p = partial(likelihood.log_p, rng=self.rng)

        def polished(top: Top) -> Top:
            search = SmoothSearch(likelihood, space, at_rungs(columns, top.x), log_p)
            search.precision = search.precision._replace(tolerance=0.05)
            return search.top(search.climb(space.points(top.x), space.cube))

        return [polished(top) if top.log_lik > highest - 2 * WEIGHTLESS else top for top in tops]

    def log_lik(self, x: Floats) -> Floats:
        """As the surface has it, marked down where that is unsure."""
        assert self.surface
        return self.surface(self.points(at_rungs(self.likelihood.columns, x)), caution=0.5)


def usual_variances(seen: Evaluations) -> Floats:
    """One pair of runs says little of its own noise, so each leans on the usual."""
    own = seen.variance.sum(axis=(1, 2))
    return (own + seen.noise / seen.effort) / 2


def _leaning(mean: Floats, sd: Floats, power: float, x: Floats) -> Floats:
    return -power * (((x - mean) / sd).clip(-REACH, REACH) ** 2).sum(axis=1) / 2
