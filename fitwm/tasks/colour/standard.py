"""Checked colour trials back in the standard input columns."""

import numpy as np
import pandas as pd

from fitwm.tasks.colour.columns import wrap
from fitwm.tasks.trials import Trials, numbered_columns


def to_standard(trials: Trials) -> pd.DataFrame:
    """It reads as the same trials, given its period."""
    reading, table = trials.reading, trials.table.drop(columns="row")
    if "assumed_set_size" in table:
        table = table.drop(columns=["assumed_set_size", "set_size"])

    def in_unit(angle: pd.Series) -> np.ndarray:
        """Absolute angles run from 0, relative ones are centred on 0."""
        if "target" not in table:
            return np.round(wrap(angle) * reading.units_per_radian, 10)
        turned = (table["target"] + angle + 1e-13) % (2 * np.pi)
        return np.round(turned.to_numpy() * reading.units_per_radian, 10)

    columns = {}
    for name in table.columns:
        slot = name.rpartition("_")[2]
        if name == "target":
            columns[name] = in_unit(0 * table[name])
        elif name == "error":
            columns["response" if "target" in table else "error"] = in_unit(table[name])
        elif name in numbered_columns(table, "offset"):
            columns[f"non_target_{slot}"] = in_unit(table[name])
        elif name in numbered_columns(table, "distance"):
            side = table.get(f"side_{slot}", 1)
            columns[f"non_target_distance_{slot}"] = table[name] * side
        elif name not in numbered_columns(table, "side"):
            columns[name] = table[name]
    return pd.DataFrame(columns, index=table.index)
