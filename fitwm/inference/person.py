"""One model fitted to one person alone: their maximum, profile, posterior and flags."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from fitwm.design.coded import Coded, Indices
from fitwm.design.names import is_slope, parameter_of
from fitwm.inference.emulator.evaluations import Evaluations, evaluate, usual_effort
from fitwm.inference.gaussian import effective_size, normalised, resampled
from fitwm.inference.importance import N_KEPT, Importance, PersonPosterior, aim_for, round_peaks
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.maximum import exact
from fitwm.inference.maximum.profile import capacity_flags, estimate_capacity
from fitwm.inference.maximum.scoring import Score, score_at, score_rungs
from fitwm.inference.maximum.simulated import SimulatedSearch
from fitwm.inference.maximum.space import WEIGHTLESS, Space, Top, capacities
from fitwm.inference.posterior import ENDS
from fitwm.inference.proposal import Proposal, fit_proposal
from fitwm.models.contract import ExactModel, Floats

N_EXPECTATIONS = 24
NOISY_SE = 1.0
FEWEST_DRAWS = 25
MOST_MODES = 6
UNINFORMED = "uninformed:"  # begins a flag
NO_PROFILE = pd.DataFrame({"capacity": np.empty(0, int), "log_lik": [], "log_lik_se": []})

Parts = list[tuple[Indices, Importance]]  # each with its columns


class PersonFit(NamedTuple):
    """own    Each quantity's estimate, interval and effective draws, from these trials alone.
    alone  That posterior. If it was not sampled, its draws are rough and it has no evidence.
    seen   Evaluations of a likelihood that is simulated or costly, for an emulator to learn from.
    """

    summary: dict[str, Any]
    profile: pd.DataFrame
    trials: pd.DataFrame
    own: dict[str, list[float]]
    alone: PersonPosterior | None
    seen: Evaluations | None


def fit_person(coded: Coded, pinned: Mapping[str, float], is_alone: bool) -> PersonFit:
    """A simulated model's posterior is costly, and is sampled only if the person `is_alone`."""
    likelihood, spec, table = Likelihood(coded, pinned), coded.spec, coded.table
    if not coded.scored.any():
        raise ValueError("no trial has a response")
    tops, parts, seen = (
        _exact(likelihood) if likelihood.is_exact else _simulated(likelihood, is_alone)
    )
    noise = 0.0 if seen is None else seen.noise
    scores, best, final = score_rungs(likelihood, tops, noise)
    x, is_capacity = tops[best].x, capacities(likelihood.columns)
    if likelihood.is_exact and is_capacity.any() and spec.capacity and not spec.capacity.is_whole:
        x = exact.between_rungs(likelihood, tops[best]).x
        final = score_at(likelihood, x, Stream.FINAL, noise)
    if not np.isfinite(final.log_lik):
        raise ValueError("the model gives some responses no probability at all")

    summary, profile = _summary(likelihood, x, final), NO_PROFILE
    flags = [
        *spec.task.flags(table[coded.is_own]),
        *(f"at_bound:{name}" for name in _at_bound(likelihood, x)),
    ]
    if spec.capacity and [likelihood.columns[k].name for k in np.flatnonzero(is_capacity)] == [
        spec.capacity.name
    ]:
        log_lik, se = np.array([(rung.log_lik, rung.se) for rung in scores]).T
        profile = pd.DataFrame({"capacity": spec.ladder, "log_lik": log_lik, "log_lik_se": se})
        capacity = estimate_capacity(spec.ladder, log_lik, se)
        summary |= {f"capacity_{key}": value for key, value in capacity._asdict().items()}
        flags += capacity_flags(spec.capacity.name, spec.ladder[best], capacity, spec.ladder)
    own, alone = _posterior(likelihood, parts, final, noise)
    if not (likelihood.is_exact or is_alone):
        own, alone = {}, alone._replace(log_evidence=np.nan) if parts else alone
    flags += [UNINFORMED + name for name in _uninformed(likelihood)] if likelihood.is_exact else []
    if final.se > NOISY_SE:
        flags.append("noisy")
    if any(ess < FEWEST_DRAWS for *_, ess in own.values()):
        flags.append("few_draws")
    summary["flags"] = "; ".join(flags)
    return PersonFit(summary, profile, _trials(likelihood, x, final), own, alone, seen)


def _exact(likelihood: Likelihood) -> tuple[list[Top], Parts, Evaluations | None]:
    model, rungs = likelihood.model, exact.exact_peaks(likelihood)
    assert isinstance(model, ExactModel)
    tops = [peaks[0] for peaks in rungs]
    if not likelihood.columns:
        return tops, [], None
    ranked = sorted(rungs, key=lambda peaks: -peaks[0].log_lik)
    near = [peaks[0] for peaks in ranked if peaks[0].log_lik >= ranked[0][0].log_lik - WEIGHTLESS]
    modes, parts = np.array([top.x for top in [*near, *ranked[0][1:]][:MOST_MODES]]), []
    best = np.empty(((model.starts_for(likelihood.coded.table) + 3) // 4, modes.shape[1]))
    for columns, block in likelihood.blocks():
        first, rng = round_peaks(block, list(modes[:, columns])), block.rng(Stream.POSTERIOR)
        part = Importance(block.log_lik, block.prior, first, aim_for(block), rng).fill()
        best[:, columns] = part.x[np.argsort(-part.log_lik)[: len(best)]]
        parts.append((columns, part))
    seen, rng = None, likelihood.rng(Stream.EMULATOR)
    if model.is_costly or not likelihood.is_batched:
        seen = evaluate(likelihood, _drawn(parts, N_KEPT // 2, rng, power=0.4), rng, 1.0)
    return exact.climbed_from(likelihood, best, tops), parts, seen


def _simulated(
    likelihood: Likelihood, is_alone: bool
) -> tuple[list[Top], Parts, Evaluations | None]:
    search, prior, rng = (
        SimulatedSearch(likelihood),
        likelihood.prior,
        likelihood.rng(Stream.POSTERIOR),
    )
    tops = search.tops()
    if not likelihood.columns:
        return tops, [], search.seen
    # The surface only says where to draw. It enters no weight.
    best = np.clip(
        max(tops, key=lambda top: top.log_lik).x,
        prior.mean - 2 * prior.sd,
        prior.mean + 2 * prior.sd,
    )
    first = Proposal.of([prior, prior._replace(mean=best, covariance=prior.covariance / 16)])
    part = Importance(search.log_lik, prior, first, 200 if is_alone else 40, rng).fill()
    if is_alone:
        effort, first = usual_effort(search.seen), fit_proposal(part.x, 0.7 * part.log_weights())

        def log_lik(x: Floats) -> Floats:
            return likelihood.log_p(x, rng, effort).sum(axis=1)

        part = Importance(log_lik, prior, first, aim_for(likelihood), rng).fill()
    return tops, [(np.arange(len(prior.mean)), part)], search.seen


def _drawn(parts: Parts, n: int, rng: np.random.Generator, power: float = 1.0) -> Floats:
    x = np.empty((n, sum(len(columns) for columns, _ in parts)))
    for columns, part in parts:
        weights = normalised(power * part.log_weights())
        x[:, columns] = part.x[rng.permutation(resampled(weights, n, rng.random()))]
    return x


def _posterior(
    likelihood: Likelihood, parts: Parts, final: Score, noise: float
) -> tuple[dict[str, list[float]], PersonPosterior]:
    coded, rng = likelihood.coded, likelihood.rng(Stream.POSTERIOR, 1)
    x, names = likelihood.whole(_drawn(parts, 10 * N_KEPT, rng)), [c.name for c in coded.columns]
    if not parts:  # with nothing free, the evidence is the likelihood
        log_evidence, variance, own = final.log_lik, final.se**2, {}
    else:
        logs = [part.log_weights() for _, part in parts]
        sizes = [effective_size(normalised(own)) for own in logs]
        log_evidence = sum(float(logsumexp(own)) for own in logs)
        variance = sum(max(1 / ess - 1 / len(own), 0) for ess, own in zip(sizes, logs, strict=True))
        variance += noise / 2 if likelihood.reuses_simulations else 0
        is_free = coded.report(likelihood.whole(likelihood.prior.draw(rng, 2)))
        varying = {name: draws for name, draws in coded.report(x).items() if np.ptp(is_free[name])}
        own = {name: [*found, min(sizes)] for name, found in summaries(coded, varying.items())}
    # A shared value that was fitted to these very trials has not been paid for.
    log_evidence = np.nan if likelihood.pinned else log_evidence
    return own, PersonPosterior(names, x[:N_KEPT], log_evidence, variance)


def summaries(
    coded: Coded, quantities: Iterable[tuple[str, Floats]]
) -> Iterable[tuple[str, list[float]]]:
    """Each one's estimate and interval: in natural units, but a slope's on its own scale."""
    axes = coded.spec.axes
    for name, draws in quantities:
        axis, ends = axes[parameter_of(name)], np.quantile(draws, ENDS)
        found = (
            (draws.mean(), *ends)
            if is_slope(name)
            else axis.summary(axis.clipped(draws).mean(), *ends)
        )
        yield name, list(map(float, found))


def _at_bound(likelihood: Likelihood, x: Floats) -> list[str]:
    """The columns within 1% of the searched range from either end."""
    columns = likelihood.coded.columns
    space = Space(columns, ~capacities(columns))
    is_near = np.abs(space.points(likelihood.whole(x[None])[0]) - 0.5) > 0.49
    return list(dict.fromkeys(columns[k].name.partition("#")[0] for k in space.moving[is_near]))


def _uninformed(likelihood: Likelihood) -> list[str]:
    """The columns that change no trial's likelihood, anywhere in the bulk of the prior."""
    prior, size = likelihood.prior, len(likelihood.columns)
    x, others = (
        prior.mean + prior.sd * likelihood.rng(Stream.STARTS, k).uniform(-1.25, 1.25, (12, size))
        for k in (1, 2)
    )
    left = np.arange(size)
    for here, there in zip(x, others, strict=True):
        log_p = likelihood.log_p(
            np.vstack([here, np.where(np.eye(size, dtype=bool)[left], there, here)])
        )
        if not len(left := left[np.isclose(log_p[1:], log_p[0], rtol=0, atol=1e-7).all(axis=1)]):
            break
    return [name for k in left if "#" not in (name := likelihood.columns[k].name)]


def _summary(likelihood: Likelihood, x: Floats, final: Score) -> dict[str, Any]:
    coded, spec, axes = likelihood.coded, likelihood.spec, likelihood.spec.axes
    n_trials, n_params = int(coded.scored.sum()), len(likelihood.columns)
    found = dict.fromkeys(coded.unused, np.nan) | {
        name: (value if is_slope(name) else axes[parameter_of(name)].value(value)).item()
        for name, value in coded.report(likelihood.whole(x[None])).items()
    }
    for parameter in (p for p in spec.parameters if p.bounds and not p.is_free):
        bears = coded.scored & (parameter.affects(coded.table) if parameter.affects else True)
        found[parameter.name] = parameter.default if np.any(bears) else np.nan
    order = [parameter.name for parameter in spec.parameters]
    return {
        "likelihood": likelihood.kind,
        "n_trials": n_trials,
        "n_params": n_params,
        "n_shared": len(coded.columns) - n_params,
        "log_lik": final.log_lik,
        "log_lik_se": final.se,
        "aic": aic(final.log_lik, n_params),
        "bic": float(bic(final.log_lik, n_params, n_trials)),
        **dict(sorted(found.items(), key=lambda item: order.index(parameter_of(item[0])))),
        **dict.fromkeys(("capacity_mean", "capacity_low", "capacity_high"), np.nan),
    }


def aic(log_lik: Any, n_params: Any) -> Any:
    return 2 * n_params - 2 * log_lik


def bic(log_lik: Any, n_params: Any, n_trials: Any) -> Any:
    return n_params * np.log(n_trials) - 2 * log_lik


def _trials(likelihood: Likelihood, x: Floats, final: Score) -> pd.DataFrame:
    model, rng, scored = likelihood.model, likelihood.rng(Stream.PREDICTION), likelihood.scored
    columns = {
        "position": np.cumsum(likelihood.coded.is_own) - 1,
        "log_p": final.log_p,
        "expected": likelihood.draw(model.expect, np.tile(x, (N_EXPECTATIONS, 1)), rng).mean(
            axis=0
        ),
        "simulated": likelihood.draw(model.simulate, x[None], rng)[0],
    }
    return pd.DataFrame({name: values[scored] for name, values in columns.items()}, copy=False)
