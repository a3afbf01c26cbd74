"""The familiar second step: point estimates against a score, by regression and correlation.

Each function tests the first column of `predictors`, adjusts for the others, and returns
cells of the table of links.
"""

from typing import Any

import numpy as np
from scipy.stats import norm, rankdata
from statsmodels.regression.linear_model import OLS

from fitwm.models.contract import Floats
from fitwm.stats.regression.questions import is_estimable

Cells = dict[str, Any]


def fisher_interval(r: float, freedom: float, variance_factor: float = 1.0) -> Floats:
    """The 95% interval of a correlation. `freedom` is n - 3, less one for each covariate."""
    reach = norm.ppf(0.975) * np.sqrt(variance_factor / freedom) if freedom > 0 else np.nan
    return np.tanh(np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12)) + np.r_[-reach, reach])


def robust_regression(outcome: Floats, predictors: Floats) -> Cells:
    """Least squares with HC3 standard errors and a t reference."""
    fit = _least_squares(outcome, predictors)
    cells = _slope(fit, predictors) | {"r": _partial_r(fit)}
    leverage = (fit.model.exog * fit.model.pinv_wexog.T).sum(axis=1)
    if leverage.max() > 1 - 1e-9:
        note = "no robust interval, because one person alone decides a coefficient"
        return {"slope": cells["slope"], "r": cells["r"], "note": note}
    robust = fit.get_robustcov_results("HC3", use_t=True)
    return cells | _slope(robust, predictors) | {"p": robust.pvalues[0]}


def pearson(outcome: Floats, predictors: Floats) -> Cells:
    """The (partial) correlation, and the classical slope and interval that go with it."""
    fit = _least_squares(outcome, predictors)
    return _slope(fit, predictors) | _correlation(fit, variance_factor=1.0)


def spearman(outcome: Floats, predictors: Floats) -> Cells:
    """The (partial) correlation of ranks, with the interval of Fieller et al. (1957)."""
    ranks = rankdata(predictors, axis=0)
    if not is_estimable(ranks):
        return {"note": "the score and the covariates put people in the same order"}
    return _correlation(_least_squares(rankdata(outcome), ranks), variance_factor=1.06)


def _least_squares(outcome: Floats, predictors: Floats) -> Any:
    standard = (predictors - predictors.mean(axis=0)) / predictors.std(axis=0)
    return OLS(outcome, np.column_stack([standard, np.ones(len(outcome))]), hasconst=True).fit()


def _slope(fit: Any, predictors: Floats) -> Cells:
    spread = predictors[:, 0].std()
    low, high = fit.conf_int()[0] / spread
    return {"slope": fit.params[0] / spread, "ci_low": low, "ci_high": high}


def _partial_r(fit: Any) -> float:
    explained = fit.params[0] / np.sqrt(fit.normalized_cov_params[0, 0])
    return explained / np.sqrt(explained**2 + fit.ssr)


def _correlation(fit: Any, variance_factor: float) -> Cells:
    cells = {"r": _partial_r(fit), "p": fit.pvalues[0]}
    if fit.df_resid < 2:
        return cells | {"note": "too few people for an interval of r"}
    low, high = fisher_interval(cells["r"], fit.df_resid - 1, variance_factor)
    return cells | {"r_low": low, "r_high": high}
