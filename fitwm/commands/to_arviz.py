"""`to_arviz`: a fit's draws, for ArviZ's plots and diagnostics."""

from typing import Any

import numpy as np

from fitwm.commands.arguments import Run, as_result, with_own_models
from fitwm.errors import InputError
from fitwm.stats.regression.draws import drawn
from fitwm.stats.regression.estimates import Estimates
from fitwm.stats.variants import choose_variants, with_model


def to_arviz(results: Run, model: str | None = None) -> Any:
    """One model's posterior, by default the best's: a `DataTree`, or `InferenceData` in ArviZ 0.x.

    `mean` and `sd` describe the population, on each parameter's scale. `person` has each
    participant's values in natural units, and is NaN where one does not apply to them.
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
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**groups, **labels)
    return arviz.from_dict(groups, **labels)
