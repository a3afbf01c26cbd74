"""One model fitted to one person alone: their posterior, maximum, profile and flags."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitwm.design.space import Estimates
from fitwm.design.specification import Specification
from fitwm.inference import maximum, modes
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.maximum import Rung
from fitwm.inference.posterior import Pool, budget_for, interval, start_pool
from fitwm.inference.profile import capacity_flags, estimate_capacity
from fitwm.inference.scoring import Score, score_rungs
from fitwm.inference.smoothing import Smoothed, smooth
from fitwm.models.contract import Floats

N_EXPECTATIONS = 24
NOISY_SE = 1.0
THIN_SHARE = 0.25  # of the effective draws that were aimed for
MOST_MODES = 6
NO_PROFILE = pd.DataFrame({"capacity": np.empty(0, int), "log_lik": [], "log_lik_se": []})


class PersonFit(NamedTuple):
    """`own` has each column's estimate, interval and effective draws. A block has one pool."""

    summary: dict[str, Any]
    profile: pd.DataFrame
    trials: pd.DataFrame
    own: dict[str, list[float]]
    pools: list[Pool]
    blocks: list[Smoothed]


def fit_person(spec: Specification, table: pd.DataFrame) -> PersonFit:
    likelihood = Likelihood(spec, table)
    scored = likelihood.scored
    if not scored.any():
        raise ValueError("no trial has a response")
    pools, rungs = _sample_and_search(likelihood)
    scores, best, final = score_rungs(likelihood, rungs, pools)
    estimates = rungs[best].estimates
    if likelihood.capacities and spec.capacity and not spec.capacity.is_whole:
        estimates = maximum.between_rungs(likelihood, rungs[best]).estimates
        _, _, final = score_rungs(likelihood, [Rung(estimates, 0.0)], pools)
    if not np.isfinite(final.log_lik):
        raise ValueError("the model gives some responses no probability at all")

    summary = _summary(likelihood, estimates, final)
    flags = [*spec.task.flags(table), *(f"at_bound:{c}" for c in likelihood.at_bound(estimates))]
    profile, own, blocks = NO_PROFILE, dict[str, list[float]](), []
    if likelihood.capacities and likelihood.capacities == [spec.capacity and spec.capacity.name]:
        log_lik, se = np.array([(rung.log_lik, rung.se) for rung in scores]).T
        profile = pd.DataFrame({"capacity": spec.ladder, "log_lik": log_lik, "log_lik_se": se})
        capacity = estimate_capacity(spec.ladder, log_lik, se)
        summary |= {f"capacity_{key}": value for key, value in capacity._asdict().items()}
        flags += capacity_flags(likelihood.capacities[0], spec.ladder[best], capacity, spec.ladder)
    for (_, block), pool in zip(likelihood.blocks, pools, strict=False):
        own |= interval(pool, block)
        blocks.append(smooth(pool, block, block.prior))
    flags += ["noisy"] * (final.se > NOISY_SE)
    fewest = THIN_SHARE * budget_for(likelihood).effective / spec.effort
    flags += ["few_draws"] * any(ess < min(fewest, 50) for *_, ess in own.values())
    summary["flags"] = "; ".join(flags)

    trials = {"row": table["row"].to_numpy(), "position": np.arange(len(table))}
    trials |= {"log_p": final.log_p, **_predictions(likelihood, estimates)}
    columns = {name: values[scored] for name, values in trials.items()}
    own = {column: own[column] for column in likelihood.columns}
    return PersonFit(summary, profile, pd.DataFrame(columns, copy=False), own, pools, blocks)


def _sample_and_search(likelihood: Likelihood) -> tuple[list[Pool], list[Rung]]:
    blocks = [block for _, block in likelihood.blocks] if likelihood.columns else []
    if not likelihood.is_exact:
        pools = [start_pool(block, modes.explore(block)) for block in blocks]
        return pools, maximum.simulated_maxima(likelihood, pools)
    rungs = [maximum.exact_maximum(likelihood, case) for case in maximum.rungs_to_try(likelihood)]
    ranked = sorted(rungs, key=lambda rung: -rung.log_lik)
    near = [rung for rung in ranked if rung.log_lik >= ranked[0].log_lik - maximum.WEIGHTLESS]
    peaks = [*(rung.estimates for rung in near), *ranked[0].others][:MOST_MODES]
    pools = [start_pool(block, modes.round_peaks(block, peaks)) for block in blocks]
    return pools, maximum.climbed_from_draws(likelihood, pools, rungs) if pools else rungs


def _summary(likelihood: Likelihood, estimates: Estimates, final: Score) -> dict[str, Any]:
    pinned, n_trials = likelihood.spec.pinned, int(likelihood.scored.sum())
    n_params, known = len(likelihood.columns), {**pinned, **estimates}
    parameters = {
        column: known.get(column, levels.parameter.default) if informed else np.nan
        for levels in likelihood.levels
        for column, informed in zip(levels.columns, levels.informed, strict=True)
    }
    return {
        "likelihood": likelihood.kind,
        "n_trials": n_trials,
        "n_params": n_params,
        "n_shared": len(pinned),
        "log_lik": final.log_lik,
        "log_lik_se": final.se,
        "aic": aic(final.log_lik, n_params),
        "bic": float(bic(final.log_lik, n_params, n_trials)),
        **parameters,
        **dict.fromkeys(("capacity_mean", "capacity_low", "capacity_high"), np.nan),
    }


def aic(log_lik: Any, n_params: Any) -> Any:
    return 2 * n_params - 2 * log_lik


def bic(log_lik: Any, n_params: Any, n_trials: Any) -> Any:
    return n_params * np.log(n_trials) - 2 * log_lik


def _predictions(likelihood: Likelihood, estimates: Estimates) -> dict[str, Floats]:
    model, rng = likelihood.model, likelihood.rng(Stream.PREDICTION)
    runs = [likelihood.draw(model.expect, estimates, rng) for _ in range(N_EXPECTATIONS)]
    return {
        "expected": np.mean(runs, axis=0),
        "simulated": likelihood.draw(model.simulate, estimates, rng),
    }
