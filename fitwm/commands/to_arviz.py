"""`to_arviz`: a fit's draws, for ArviZ's plots and diagnostics."""

from typing import Any

import numpy as np

from fitwm.commands.arguments import Run, as_result
from fitwm.errors import InputError
from fitwm.stats.variants import choose_variants, with_population


def to_arviz(results: Run, model: str | None = None) -> Any:
    """One model's posterior as an `arviz.InferenceData`; by default the best model's.

    `mean` and `sd` describe the population, on each parameter's scale. `person` has each
    participant's values in natural units, and is NaN where one does not apply to them.
    """
    try:
        import arviz
    except ImportError:
        raise InputError("to_arviz needs ArviZ: pip install 'fitwm[arviz]'.") from None

    variants = choose_variants([as_result(results)], [model] if model else [])
    variant = with_population(variants, "ArviZ needs")[0]
    people = list(dict.fromkeys(member.participant for member in variant.members))
    names, means, sds, values = [], [], [], []
    for hierarchy in variant.hierarchies():
        draws, layout = hierarchy.draws, hierarchy.layout
        n_kept, thin = draws.people.shape[1], draws.coefficients.shape[1] // draws.people.shape[1]
        own = np.full((len(draws.people), n_kept, len(people), len(layout.columns)), np.nan)
        for number, member in enumerate(hierarchy.members):
            for k in hierarchy.places(member, member.columns):
                own[:, :, people.index(member.participant), k] = layout.axes[k].natural(
                    draws.people[:, :, number, k]
                )
        names += layout.columns
        means.append(draws.coefficients[:, ::thin, 0])
        sds.append(draws.sds[:, ::thin])
        values.append(own)
    posterior = {"mean": means, "sd": sds, "person": values}
    return arviz.from_dict(
        posterior={name: np.concatenate(parts, axis=-1) for name, parts in posterior.items()},
        coords={"parameter": names, "participant": people},
        dims={"mean": ["parameter"], "sd": ["parameter"], "person": ["participant", "parameter"]},
    )
