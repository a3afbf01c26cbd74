"""A fit's draws, quantity by quantity: the typical person's, the SD's, and each person's."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitwm.design.design import Design
from fitwm.design.names import Quantity
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.posterior import Posterior
from fitwm.models.contract import Floats
from fitwm.stats.regression.estimates import Estimates, is_chosen


class QuantityDraws(NamedTuple):
    """`mean` and `sd` are on the scale. `people` is draws x `names`, in natural units."""

    quantity: Quantity
    mean: Floats
    sd: Floats
    names: list[str]
    people: Floats


def drawn(
    estimates: Estimates, parameters: Collection[str], participants: Collection[str] | None = None
) -> Iterator[QuantityDraws]:
    """A slope across people is nobody's own."""
    for quantity, people in estimates.quantities.items():
        if is_chosen(quantity, parameters):
            is_own = not any(name in estimates.design.people for name, _ in quantity.slope)
            names = sorted(people if participants is None else people & {*participants})
            names = names if is_own else []
            values = estimates.natural(quantity, estimates.people(quantity, names))
            mean = estimates.mean(quantity)
            sd = np.zeros_like(mean) if estimates.is_derived(quantity) else estimates.sd(quantity)
            yield QuantityDraws(quantity, mean, sd, names, values)


def long_form(
    estimates: Estimates, parameters: Collection[str], participants: Collection[str] | None
) -> pd.DataFrame:
    keys: list[tuple[str | None, str]] = []
    values = []
    for quantity, mean, sd, names, people in drawn(estimates, parameters, participants):
        name = quantity.name()
        keys += [(None, name), *((person, name) for person in names)]
        values += [estimates.natural(quantity, mean), *people.T]
        if sd.any():
            keys.append((None, f"sd({name})"))
            values.append(sd)
    n_chains, n_draws = estimates.posterior.chains.people.shape[:2]
    chain, draw = np.tile(np.indices((n_chains, n_draws)).reshape(2, -1), len(keys)) + 1
    table = pd.DataFrame(keys, columns=["participant", "parameter"], dtype="str")
    table = table.iloc[np.repeat(np.arange(len(keys)), n_chains * n_draws)].reset_index(drop=True)
    return pd.DataFrame({"chain": chain, "draw": draw, **table, "value": np.ravel(values)})


def pointwise_log_likelihood(design: Design, posterior: Posterior) -> tuple[list[str], Floats]:
    """The scored trials, as "participant:row", and their log-likelihoods as draws x trials."""
    layout, units = posterior.layout, [design.coded(unit) for unit in design.units]
    coefficients = posterior.draws.seen(layout.hierarchy).reshape(len(posterior.draws.people), -1)
    columns = layout.to_columns(design, design.units) @ coefficients.T
    by_unit = np.split(columns.T, np.cumsum([len(unit.columns) for unit in units])[:-1], axis=1)
    log_p = [
        Likelihood(unit).log_p(x)[:, unit.scored].astype(np.float32)
        for unit, x in zip(units, by_unit, strict=True)
    ]
    trials = pd.concat(unit.table.loc[unit.scored, ["participant", "row"]] for unit in units)
    return [f"{name}:{row}" for name, row in trials.itertuples(index=False)], np.hstack(log_p)
