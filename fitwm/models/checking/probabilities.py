"""Checks that the likelihood is a distribution, and the one that the simulator draws from.

Each check yields the faults that it finds.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import chdtrc, stdtr

from fitwm.models.checking.specimen import Specimen, spread
from fitwm.models.contract import Floats

FALSE_ALARMS = 1e-5  # of each statistical test
_SLACK = 0.01  # of a sum over the wheel
_N_RUNS = 4  # of a simulated likelihood, whose spread is allowed for
_N_ANGLES, _N_BINS = 360, 8
_ANGLES = (np.arange(_N_ANGLES) + 0.5) * 2 * np.pi / _N_ANGLES - np.pi
_DISAGREE = "The simulator and the likelihood describe different models."


def it_is_the_simulators_distribution(case: Specimen) -> Iterator[str]:
    if case.task.answer_key is None:
        yield from _angles(case)
    else:
        yield from list(_patterns(case)) or _long_run(case)


def _angles(case: Specimen) -> Iterator[str]:
    table = spread(case.table, 12)
    if _reads_other_outcomes(case, table):
        outcomes = np.tile(table[case.task.outcome], (_N_ANGLES, 1))
        outcomes[:, -1] = _ANGLES
        last = np.exp(_scores(case, table, outcomes))[..., -1].sum(axis=1) * 2 * np.pi / _N_ANGLES
        yield from _sums_to_one(last, f"The density of {case.describe(table, len(table) - 1)}")
        table = table[:1]
    mass = np.exp(_scores(case, table, np.tile(_ANGLES[:, None], len(table)))) * 2 * np.pi
    mass = np.moveaxis(mass, 2, 0) / _N_ANGLES  # trials x runs x angles
    for row, own in enumerate(mass):
        for fault in _sums_to_one(own.sum(axis=1), f"The density of {case.describe(table, row)}"):
            yield f"{fault} It must be per radian, over errors from -pi to pi."
            return

    drawn = _draws(case, table, 400)
    cells = ((drawn + np.pi) * _N_ANGLES / (2 * np.pi)).astype(int).clip(0, _N_ANGLES - 1)
    counts, chances = np.zeros((len(table), _N_BINS)), np.zeros((*mass.shape[:2], _N_BINS))
    for row, own in enumerate(mass):  # in bins that should be about equally full
        share = own.sum(axis=0) / own.sum()
        bins = (_N_BINS * (share.cumsum() - share / 2)).astype(int).clip(0, _N_BINS - 1)
        counts[row] = np.bincount(bins[cells[:, row]], minlength=_N_BINS)
        chances[row] = own @ np.eye(_N_BINS)[bins]
    p = min(
        _fit(counts, len(drawn) * chances.swapaxes(0, 1)),
        _fit(counts.sum(axis=0, keepdims=True), len(drawn) * chances.sum(axis=0)[:, None]),
    )
    if p < FALSE_ALARMS:
        density = mass.mean(axis=1)
        row = int(np.abs(counts / len(drawn) - chances.mean(axis=1)).sum(axis=1).argmax())
        yield (
            f"{_DISAGREE} On {case.describe(table, row)}, simulated errors have a mean of "
            f"{drawn[:, row].mean():.2f} radians and a mean size of "
            f"{np.abs(drawn[:, row]).mean():.2f}. The likelihood has {density[row] @ _ANGLES:.2f} "
            f"and {density[row] @ np.abs(_ANGLES):.2f}."
        )


def _patterns(case: Specimen) -> Iterator[str]:
    """Every way to answer four trials: two with different right answers, and the same again."""
    table, key = case.table, case.table[case.task.answer_key]
    if column := case.task.sequence:
        key = key[table[column] == table[column].iloc[0]]
    table = table.loc[[key.fillna(np.inf).idxmin(), key.fillna(-1).idxmax()] * 2]
    table = table.reset_index(drop=True)[: 4 if case.n_options < 4 else 2]
    n_options = case.n_options
    patterns = np.array(list(product(range(n_options), repeat=len(table))), float)
    scores = _scores(case, table, patterns)
    chances = np.exp(scores.sum(axis=2))
    if faults := list(_sums_to_one(chances.sum(axis=1), "The probability of the responses")):
        yield f"{faults[0]} That is over every way to answer {len(table)} trials."
        return
    if case.model.likelihood_kind(case.values) == "marginal":
        return
    drawn = _draws(case, table, 500) @ n_options ** np.arange(len(table))[::-1]
    counts = np.bincount(drawn.astype(int), minlength=len(patterns))
    if _fit(counts[None].astype(float), len(drawn) * chances[:, None]) < FALSE_ALARMS:
        worst = np.abs(counts / len(drawn) - chances.mean(axis=0)).argmax()
        yield (
            f"{_DISAGREE} The responses {patterns[worst].astype(int).tolist()} were simulated "
            f"{counts[worst] / len(drawn):.0%} of the time, and the likelihood gives them "
            f"{chances[:, worst].mean():.0%}."
        )


def _long_run(case: Specimen) -> Iterator[str]:
    """With two options, each response's likelihood tells what the other's was."""
    if case.n_options != 2:
        return
    table, drawn = case.table, _draws(case, case.table, 40)
    chances = np.exp([case.log_p(case.answered(one), seed=k) for k, one in enumerate(drawn)])
    key = table[case.task.answer_key].to_numpy()
    for what, wanted in {"right": key, "the one coded 1": np.ones(len(key))}.items():
        known = ~np.isnan(wanted)
        seen = (drawn == wanted)[:, known]
        expected = np.where(seen, chances[:, known], 1 - chances[:, known])
        gaps = (seen - expected).mean(axis=1)
        spread_of_one = np.sqrt(
            max(gaps.var(ddof=1), (expected * (1 - expected)).mean() / len(key))
        )
        t = gaps.mean() * np.sqrt(len(gaps)) / (spread_of_one + 1e-12)
        if 2 * stdtr(len(gaps) - 1, -abs(t)) < FALSE_ALARMS:
            yield (
                f"{_DISAGREE} Over {known.sum()} trials, {seen.mean():.0%} of simulated responses "
                f"are {what}, where the likelihood expects {expected.mean():.0%}."
            )
            return


def _can_stack(case: Specimen) -> bool:
    return case.model.independent_trials and not case.task.sequence


def _stacked(table: pd.DataFrame, n: int) -> pd.DataFrame:
    return table.iloc[np.tile(np.arange(len(table)), n)].reset_index(drop=True)


def _scores(case: Specimen, table: pd.DataFrame, outcomes: Floats) -> Floats:
    """Runs x rows of outcomes x trials."""
    if _can_stack(case):
        tables = [case.answered(outcomes.ravel(), _stacked(table, len(outcomes)))]
    else:
        tables = [case.answered(row, table) for row in outcomes]
    seeds = range(1 if case.is_exact else _N_RUNS)
    found = [[case.log_p(one, seed=seed) for one in tables] for seed in seeds]
    return np.reshape(found, (-1, *outcomes.shape))


def _draws(case: Specimen, table: pd.DataFrame, n: int) -> Floats:
    if _can_stack(case):
        return case.simulate(_stacked(table, n), 1).reshape(n, -1)
    return case.simulate(table, n)


def _reads_other_outcomes(case: Specimen, table: pd.DataFrame) -> bool:
    outcomes = table[case.task.outcome].to_numpy()
    others = case.answered(np.r_[0.9 * outcomes[:-1] + 0.3, outcomes[-1]], table)
    return not _can_stack(case) and not np.isclose(case.log_p(others)[-1], case.log_p(table)[-1])


def _sums_to_one(totals: Floats, what: str) -> Iterator[str]:
    """`totals` has one for each run."""
    if not abs(totals.mean() - 1) <= _SLACK + 5 * totals.std():
        yield f"{what} sums to {totals.mean():.3g}, and not to 1."


def _fit(counts: Floats, runs: Floats) -> float:
    """The p-value of rows of counts, given each run's expected ones. Rare cells count less."""
    noise = runs.var(axis=0, ddof=1) if len(runs) > 1 else 0.0
    expected = runs.mean(axis=0)
    expected *= counts.sum(axis=1, keepdims=True) / expected.sum(axis=1, keepdims=True)
    misfit = ((counts - expected) ** 2 / (np.maximum(expected, 5) + noise)).sum()
    return float(chdtrc(max((expected >= 1).sum() - len(counts), 1), misfit))
