"""Tables and calls that the colour tests share."""

import numpy as np
import pandas as pd

from fitwm.models.colour import MODELS
from fitwm.models.contract import ExactModel
from fitwm.models.parameters import defaults

BY_NAME = {model.name: model for model in MODELS}


def values_of(model, **changes):
    return defaults(model.parameters) | changes


def log_p(model, table, seed=0, effort=1.0, **changes):
    data, values = model.prepare(table), values_of(model, **changes)
    if isinstance(model, ExactModel):
        return model.log_p(data, values)
    return model.run(data, values, np.random.default_rng(seed), effort)(values)


def simulate(model, table, seed=0, **changes):
    values = values_of(model, **changes)
    return model.simulate(model.prepare(table), values, np.random.default_rng(seed))


def display(errors, offsets=(), cue=None):
    """One display, shown once for each error. An invalid cue points to the last non-target."""
    table = pd.DataFrame({"error": np.asarray(errors, float), "set_size": len(offsets) + 1})
    for slot, offset in enumerate(offsets, 1):
        table[f"offset_{slot}"], table[f"distance_{slot}"] = offset, 0.4 * slot
    if cue:
        table["cue"], table["cued_item"] = cue, len(offsets) if cue == "invalid" else np.nan
    return table


def circle(n_points):
    return (np.arange(n_points) + 0.5) * 2 * np.pi / n_points - np.pi
