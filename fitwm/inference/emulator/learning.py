"""Fitting the emulator to evaluations, and checking it against fresh ones."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from fitwm.design.design import Design
from fitwm.design.layout import Layout
from fitwm.inference.emulator.emulator import Emulated, Emulator, Regressions, gaps
from fitwm.inference.emulator.evaluations import Evaluations, evaluate_afresh, usual_effort
from fitwm.inference.emulator.network import Network, regress
from fitwm.inference.likelihood import MapTasks
from fitwm.models.contract import Floats
from fitwm.wording import in_prose, listing

NEAR = 4.0  # nats below a part's top; deeper values need only be roughly right
DEEPEST = 300.0
LEAST_VARIANCE = 0.01  # of a chunk, since even an exact value is not met exactly
LEAST_REACH = 0.3  # SDs of the higher places
HOPE, N_NEIGHBOURS = 3.0, 16
ALLOWED_MISS = 0.5  # nats, beyond what noise explains
ALLOWED_SHIFT = 0.25  # posterior SDs of the population, likewise


class Check(NamedTuple):
    """For each person: their mean miss with its variance, and whether they were missed by too much.

    `trends` name the inputs that the misses follow, when all the people are taken together.
    """

    miss: Floats
    variance: Floats
    is_missed: np.ndarray
    trends: list[str]

    @property
    def has_passed(self) -> bool:
        return not (self.trends or self.is_missed.any())

    def problems(self, people: Sequence[str]) -> list[str]:
        start, found = "The emulator failed its check against fresh simulations", []
        if self.trends:
            found.append(
                f"{start}: it misjudges {in_prose(self.trends)}, so the population may be off."
            )
        if self.is_missed.any():
            found.append(
                f"{start} for {listing(np.array(people)[self.is_missed])}, "
                "whose estimates may be off."
            )
        return found


class Learning(Emulated):
    """An emulated cohort that can evaluate the real likelihood, and learn from that."""

    def __init__(
        self,
        layout: Layout,
        design: Design,
        seen: Sequence[Evaluations],
        map_tasks: MapTasks,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(layout, design)
        self.seen, self.map_tasks, self.rng, self._round = list(seen), map_tasks, rng, 0
        self._n_rounds = np.ones(self.n_people)
        self._unseen, self._checked = dict[int, Evaluations](), np.zeros(())
        if self.shares_simulations:  # or the search's one simulation would outweigh the later ones
            self.seen = [Evaluations(*(part[::4] for part in own)) for own in seen]
        self._believed = np.empty((len(self.parts), 0))
        inputs, log_lik, *_ = self._stacked()
        higher = log_lik.sum(axis=2) >= np.median(log_lik.sum(axis=2), axis=1, keepdims=True)
        usual = inputs[higher]
        self._centre, self._unit = np.nanmean(usual, axis=0), np.nanstd(usual, axis=0) + 1e-3
        self._network = Network.untrained(len(self.inputs), rng)

    def _evaluate(self, x: Floats, only: Any) -> dict[int, Evaluations]:
        """By unit, at these draws of the cohort, for the people who are marked."""
        self._round, self._n_rounds = self._round + 1, self._n_rounds + only
        wanted, places = self._units_of(only), self.by_unit(x)
        # The noise differs from place to place, so the latest evaluations say most about it.
        efforts = [usual_effort(own.latest(len(x))) for own in self.seen]
        tasks = [(self.units[k], places[k], efforts[k], self._round) for k in wanted]
        return dict(zip(wanted, self.map_tasks(evaluate_afresh, tasks), strict=True))

    def _units_of(self, is_marked: Any) -> list[int]:
        return np.flatnonzero(np.broadcast_to(is_marked, self.n_people)[self.people]).tolist()

    def observe(self, x: Floats, only: Any = True) -> None:
        for k, new in self._evaluate(x, only).items():
            self.seen[k] = self.seen[k].joined(new)

    def learn_from_check(self, only: Any) -> None:
        """The others' evaluations stay unseen, and so can test the next emulator too."""
        for k in self._unseen.keys() & self._units_of(only):
            self.seen[k] = self.seen[k].joined(self._unseen.pop(k))

    def _stacked(self) -> tuple[Floats, Floats, Floats, Floats, np.ndarray]:
        """Parts x places: inputs, chunks, their variances, efforts, and which are not padding."""
        n, parts = max(len(own.x) for own in self.seen), []
        for own, slots in zip(self.seen, self.own_slots, strict=True):
            rows, is_real = np.arange(n) % len(own.x), np.arange(n) < len(own.x)
            x = np.column_stack([own.x, np.zeros(len(own.x))])[:, slots]
            by_part = (array[rows].swapaxes(0, 1) for array in (x, own.log_lik, own.variance))
            alike = (np.tile(array, (len(slots), 1)) for array in (own.effort[rows], is_real))
            parts.append((*by_part, *alike))
        x, log_lik, variance, effort, is_real = map(np.concatenate, zip(*parts, strict=True))
        inputs = np.where((self.slots >= 0)[:, None], self.flattened(x)[0], np.nan)
        return inputs, log_lik, variance, effort[..., None], is_real

    def hopeful(self) -> Learning:
        """As it would be if it were trusted further. Else it would never look where it has not."""
        found = copy(self)
        found.emulator = self.emulator._replace(reach=HOPE * self.emulator.reach)
        return found

    def fit(self, steps: int) -> None:
        values, chunks, variance, effort, is_real = self._stacked()
        inputs = np.nan_to_num((values - self._centre) / self._unit).astype(np.float32)
        noise = _noise_nearby(inputs, variance * effort, is_real) / effort + LEAST_VARIANCE
        chunks = np.maximum(chunks, chunks.max(axis=1, keepdims=True) - DEEPEST)
        totals = believed = chunks.sum(axis=2)
        if self._believed.size:
            believed, old = (
                np.maximum(self.emulator(inputs)[0], totals - 3),
                self._believed.shape[1],
            )
            believed[:, :old] = np.maximum(believed[:, :old], self._believed)
        self._believed = np.where(is_real, believed, -np.inf)
        top = np.quantile(totals, 0.95, axis=1, keepdims=True)
        # A deep value counts more where the emulator ever took it for high, or the error returns.
        depth = 0.8 * (top - believed).clip(0) + 0.2 * (top - totals)
        trust = (is_real / (noise.sum(axis=2) + ((depth - NEAR).clip(0) / NEAR) ** 2))[..., None]
        best = np.take_along_axis(chunks, totals.argmax(axis=1)[:, None, None], axis=1)
        targets, n_used = _targets(chunks - best, noise)
        self._network.train(inputs, targets, trust, steps, self.rng)
        features, usual = self._network.features(inputs)[0], self._network.usual * n_used**0.5
        weights, covariance = regress(features, (totals - top)[..., None], trust, usual)
        weights[:, 0] += top
        seen, shortest = np.ascontiguousarray(inputs.mT), is_real.sum(axis=1).min()
        others = np.ascontiguousarray(np.delete(seen[..., :shortest], np.s_[::8], axis=2))
        reach = np.quantile(gaps(np.ascontiguousarray(inputs[:, :shortest:8]), others), 0.9)
        regressions = Regressions(weights[..., 0], covariance, seen, totals.max(axis=1) + 1)
        self.emulator = Emulator(
            self.parts,
            self.inputs,
            self._centre,
            self._unit,
            np.array(reach + LEAST_REACH),
            self._network,
            regressions,
        )

    def check(self, x: Floats) -> Check:
        """Against fresh evaluations at these draws from the posterior, or unseen earlier ones."""
        if self._unseen:  # they say nothing of someone who has since gone elsewhere
            drift = np.abs(x.mean(axis=0) - self._checked.mean(axis=0))
            self.learn_from_check((drift > self._checked.std(axis=0)).any(axis=1))
        is_new = ~np.isin(np.arange(self.n_people), self.people[list(self._unseen)])
        self._unseen |= self._evaluate(x, is_new)
        x = self._checked = np.where(is_new[:, None], x, self._checked)
        believed, fresh = self(x).T, [self._unseen[k] for k in range(len(self.units))]
        real, noise = np.zeros((2, *believed.shape))
        np.add.at(real, self.people, [own.totals for own in fresh])
        np.add.at(noise, self.people, [own.variance.sum(axis=(1, 2)) for own in fresh])
        misses, noise = real - believed, noise.mean(axis=1)
        mean, scatter = misses.mean(axis=1), misses.var(axis=1, ddof=1)
        # Draws that share a simulation share its error.
        variance = scatter / len(x) + noise * self.shares_simulations
        is_missed = (scatter > ALLOWED_MISS**2 + 3 * noise) | (
            np.abs(mean) > ALLOWED_MISS + 4 * np.sqrt(variance)
        )
        # Small errors add up: t nats an SD in n people move their mean by up to t root n SDs.
        z = x - x.mean(axis=0)
        z /= z.std(axis=0) + 1e-12
        apart = (misses - mean[:, None]).T[..., None]
        each = np.stack([(apart * z).mean(axis=0), (apart * (z**2 - 1)).mean(axis=0) / 2**0.5])
        error = np.sqrt(np.maximum(each.var(axis=1), (scatter / len(x)).mean()))
        is_trend = np.abs(each.sum(axis=1)) / np.sqrt(len(mean)) > ALLOWED_SHIFT + 3 * error
        if self.shares_simulations:  # this one is only one more beside those that it learned from
            mean, variance = mean / self._n_rounds, variance / self._n_rounds
        return Check(mean, variance, is_missed, self._names_of(is_trend.any(axis=0)))

    def _names_of(self, is_marked: np.ndarray) -> list[str]:
        """The parameters that these of a person's coefficients move."""
        moved = self.to_columns @ np.tile(is_marked * 1.0, self.n_people) != 0
        columns = [column for unit in self.units for column in unit.columns]
        return list(
            dict.fromkeys(columns[k].parameter.name.rstrip("#") for k in np.flatnonzero(moved))
        )

    @property
    def shares_simulations(self) -> bool:
        spec = self.units[0].spec
        readouts = getattr(spec.model, "readout_parameters", None)
        return bool(readouts and readouts(spec.values()))


def _noise_nearby(inputs: Floats, variances: Floats, is_real: np.ndarray) -> Floats:
    """Each place's variances, as its neighbours show them.

    Its own would not do. Two runs that disagree get a larger correction, so to trust them less
    would make the emulator too low wherever the noise is great.
    """
    found = np.zeros(variances.shape)
    for part in np.flatnonzero(variances.any(axis=(1, 2))):
        places, own = inputs[part, is_real[part]], variances[part, is_real[part]]
        others = list(range(2, min(N_NEIGHBOURS + 2, len(places) + 1)))
        nearest = KDTree(places).query(places, others)[1]
        found[part, is_real[part]] = own[nearest].mean(axis=1)
    return found


def _targets(chunks: Floats, noise: Floats) -> tuple[Floats, float]:
    """Each chunk on the scale of its part's noise, and how many chunks a part usually has.

    A part with few chunks repeats them, since empty ones would teach the network to learn less.
    """
    is_used = chunks.any(axis=1, keepdims=True)
    n_used = is_used.sum(axis=2, keepdims=True).clip(1)
    share = (noise / noise.sum(axis=2, keepdims=True)).mean(axis=1, keepdims=True)
    first = np.argsort(~is_used, axis=2, kind="stable")
    pick = np.take_along_axis(first, np.arange(chunks.shape[2]) % n_used, axis=2)
    return np.take_along_axis(chunks / share**0.5, pick, axis=2), float(n_used.mean())
