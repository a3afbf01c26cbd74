"""One model fitted to one person: search, profile, final score and flags."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitwm.inference.flags import NOISY_SE, capacity_flags
from fitwm.inference.held_out import cross_validate
from fitwm.inference.ladder_scores import score_ladder
from fitwm.inference.ladder_search import search_ladder
from fitwm.inference.likelihood import PREDICTION, Likelihood
from fitwm.inference.profile import estimate_capacity
from fitwm.inference.scoring import Score
from fitwm.inference.space import Estimates
from fitwm.inference.specification import Specification
from fitwm.models.contract import Floats

N_PREDICTION_RUNS = 24
NO_PROFILE = pd.DataFrame({"capacity": np.empty(0, int), "log_lik": [], "log_lik_se": []})


class PersonFit(NamedTuple):
    summary: dict[str, Any]
    profile: pd.DataFrame
    trials: pd.DataFrame


def fit_person(spec: Specification, table: pd.DataFrame) -> PersonFit:
    likelihood = Likelihood(spec, table)
    scored = likelihood.scored
    if not scored.any():
        raise ValueError("no trial has a response")
    rungs = search_ladder(likelihood)
    scores, best, final = score_ladder(likelihood, rungs)
    estimates = rungs[best].estimates
    if not np.isfinite(final.log_lik):
        raise ValueError("the model gives some responses no probability at all")

    summary = _summary(likelihood, estimates, final, profiled=len(rungs) > 1)
    flags = [
        *spec.task.flags(table),
        *(f"at_bound:{name}" for name in likelihood.at_bound(estimates)),
    ]
    profile = NO_PROFILE
    if spec.capacity and len(rungs) > 1:
        log_lik, se = np.array([(rung.log_lik, rung.se) for rung in scores]).T
        profile = pd.DataFrame({"capacity": spec.ladder, "log_lik": log_lik, "log_lik_se": se})
        capacity = estimate_capacity(spec.ladder, log_lik, se)
        summary |= {f"capacity_{key}": value for key, value in capacity._asdict().items()}
        flags += capacity_flags(spec.capacity.name, spec.ladder[best], capacity, spec.ladder)
    if final.se > NOISY_SE:
        flags.append("noisy")

    trials = {"row": table["row"].to_numpy(), "position": np.arange(len(table))}
    trials["log_p"] = final.log_p
    if spec.folds:
        held_out = cross_validate(likelihood)
        trials["cv_log_p"] = held_out.log_p
        n_held_out = int(np.isfinite(held_out.log_p).sum())
        summary["cv_log_lik"] = float(np.nansum(held_out.log_p)) if n_held_out else np.nan
        summary |= {"cv_log_lik_se": held_out.se, "cv_n_trials": n_held_out}
    trials |= _predictions(likelihood, estimates)
    summary["flags"] = "; ".join(flags)
    columns = {name: values[scored] for name, values in trials.items()}
    return PersonFit(summary, profile, pd.DataFrame(columns, copy=False))


def _summary(
    likelihood: Likelihood, estimates: Estimates, final: Score, profiled: bool
) -> dict[str, Any]:
    pinned, n_trials = likelihood.spec.pinned, int(likelihood.scored.sum())
    n_params = len(likelihood.smooth) + len(likelihood.noisy) + profiled
    known = {**pinned, **estimates}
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
        "aic": 2 * n_params - 2 * final.log_lik,
        "bic": float(n_params * np.log(n_trials) - 2 * final.log_lik),
        **parameters,
        **dict.fromkeys(("capacity_mean", "capacity_low", "capacity_high"), np.nan),
    }


def _predictions(likelihood: Likelihood, estimates: Estimates) -> dict[str, Floats]:
    """Simulated people with these estimates, for plots of the data against the model."""
    model, n_runs = likelihood.model, N_PREDICTION_RUNS
    runs = [likelihood.draw(model.expect, estimates, PREDICTION, run) for run in range(n_runs)]
    simulated = likelihood.draw(model.simulate, estimates, PREDICTION, n_runs)
    return {"expected": np.mean(runs, axis=0), "simulated": simulated}
