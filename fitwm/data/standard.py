"""Checked trials back in the standard input columns."""

import numpy as np
import pandas as pd

from fitwm.data.trials import Reading, Trials, numbered_columns, wrap


def to_standard(trials: Trials) -> pd.DataFrame:
    """A table in the user's labels and unit that reads as the same trials (given its period)."""
    table = trials.table.drop(columns="row", errors="ignore")
    if trials.task == "colour":
        return _colour(table, trials.reading)
    labels = dict(enumerate(trials.reading.labels))
    for name in ("category", "response", "ideal_kp"):
        if name in table:
            table[name] = table[name].map(labels).astype("str")
    return table


def _colour(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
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
            columns[f"non_target_distance_{slot}"] = table[name]
        else:
            columns[name] = table[name]
    return pd.DataFrame(columns, index=table.index)
