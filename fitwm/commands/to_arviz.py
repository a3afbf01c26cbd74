"""`to_arviz`: a fit's draws, for ArviZ's plots and diagnostics."""

import warnings
from typing import Any

import numpy as np

from fitwm.commands.arguments import Run, as_result, with_own_models
from fitwm.errors import InputError
from fitwm.models.contract import ExactModel
from fitwm.stats.regression.draws import drawn, pointwise_log_likelihood
from fitwm.stats.regression.estimates import Estimates
from fitwm.stats.variants import Variant, choose_variants, with_model

MOST_VALUES = 2**28  # of the pointwise log-likelihood, unless it is asked for: a gigabyte


def to_arviz(results: Run, model: str | None = None, *, log_likelihood: bool | None = None) -> Any:
    """One model's posterior, by default the best's: a `DataTree`, or `InferenceData` in ArviZ 0.x.

    `mean` and `sd` describe the population, on each parameter's scale. `person` has each
    participant's values in natural units, and is NaN where one does not apply to them.

    log_likelihood  Whether to add each answered trial's, at every draw. By default it is added if
                    the model is exact, its trials are independent, and it takes under a gigabyte.
    """
    try:
        import arviz
    except ImportError:
        raise InputError("to_arviz needs ArviZ: pip install 'fitwm[arviz]'.") from None

    variant = with_model(
        choose_variants(*with_own_models([as_result(results)], model)), "ArviZ needs"
    )[0]
    posterior, people = variant.posterior, variant.design.people.index
    parts = list(drawn(Estimates(variant.design, posterior), list(variant.design.population)))
    person = np.full((len(parts[0].mean), len(people), len(parts)), np.nan)
    for k, part in enumerate(parts):
        person[:, people.get_indexer(part.names), k] = part.people
    arrays = {
        "mean": np.column_stack([part.mean for part in parts]),
        "sd": np.column_stack([part.sd for part in parts]),
        "person": person,
    }
    groups = {"posterior": {name: posterior.by_chain(values) for name, values in arrays.items()}}
    labels: dict[str, Any] = {
        "coords": {"parameter": [part.quantity.name() for part in parts], "participant": [*people]},
        "dims": {
            "mean": ["parameter"],
            "sd": ["parameter"],
            "person": ["participant", "parameter"],
        },
    }
    reason = _why_not_pointwise(variant)
    if log_likelihood and reason:
        raise InputError(f"{variant.label} has no pointwise log-likelihood: {reason}.")
    if log_likelihood is None and not reason:
        log_likelihood = len(person) * len(variant.trials) <= MOST_VALUES
        if not log_likelihood:
            warnings.warn(
                "The log-likelihood is large: add it with log_likelihood=True.", stacklevel=2
            )
    if log_likelihood:
        trials, log_p = pointwise_log_likelihood(variant.design, posterior)
        groups["log_likelihood"] = {"response": posterior.by_chain(log_p)}
        labels["coords"]["trial"], labels["dims"]["response"] = trials, ["trial"]
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**groups, **labels)
    return arviz.from_dict(groups, **labels)


def _why_not_pointwise(variant: Variant) -> str:
    spec = variant.design.spec
    if spec.task.sequence:
        return "a learner's trials are not independent"
    if not isinstance(spec.model, ExactModel):
        return "its likelihood is simulated"
    return "" if spec.model.independent_trials else "it does not declare independent_trials = True"
