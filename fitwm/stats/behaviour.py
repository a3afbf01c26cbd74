"""The same summaries of behaviour for people and for the models that were fitted to them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fitwm.data.trials import OUTCOME
from fitwm.fitting.results import Results
from fitwm.stats.common_trials import locate
from fitwm.stats.context import context_sensitivity

PEOPLE = "people"
MOST_BLOCKS = 25
MOST_CURVES = 12
ERROR_BINS = 25  # odd, so that one bin is centred on no error


def outcomes(results: Results, column: str) -> Iterator[tuple[str, np.ndarray]]:
    """The people's outcome on each trial of the data, then each model's `column` of predictions.

    A model has NaN wherever it scored no trial, such as on a time-out.
    """
    table = results.data.table
    yield PEOPLE, table[OUTCOME[results.data.task]].to_numpy(float)
    positions, predicted = locate(results.trials, table), results.trials[column].to_numpy(float)
    for label, rows in results.trials.groupby("label", sort=False).indices.items():
        values = np.full(len(table), np.nan)
        values[positions[rows]] = predicted[rows]
        yield f"{label} (model)" if label == PEOPLE else label, values


def sensitivity_of_fits(results: Results, *, context: str | None = None) -> pd.DataFrame:
    """`context_sensitivity` of the people, and of each model's mean response probabilities."""
    tests = {
        source: context_sensitivity(results.data.table.assign(response=values), context=context)
        for source, values in outcomes(results, "expected")
    }
    return pd.concat(tests, names=["source"]).reset_index(level=0).reset_index(drop=True)


def learning_curves(results: Results, *, pad: bool = True) -> pd.DataFrame:
    """The mean error rate and its standard error over people, by source, problem and block.

    With `pad`, a problem that stopped at a criterion counts as free of errors from there on, for
    the people and for every model alike. Without it, a block holds only those who did it.
    """
    table = results.data.table
    taught = table["category"].notna().to_numpy()
    blocks = _blocks(table[taught])
    keys = [blocks[name] for name in ("problem", "participant", "block")]
    curves, stopped = {}, None
    for source, values in outcomes(results, "expected"):
        errors = (table["category"] - values)[taught].abs()
        wide = (
            errors.groupby(keys, sort=False).mean().unstack("block", sort=False).sort_index(axis=1)
        )
        if stopped is None:
            stopped = _after_criterion(wide) & pad
        padding = stopped.mul(wide.notna().any(axis=1), axis=0)
        people = wide.mask(padding, 0).groupby("problem", sort=False)
        measures = {"n": people.count(), "error": people.mean(), "error_se": people.sem()}
        curves[source] = pd.DataFrame({name: part.stack() for name, part in measures.items()})
    return pd.concat(curves, names=["source"]).query("n > 0").reset_index()


def mean_errors(results: Results) -> pd.DataFrame:
    """The mean absolute error in the user's unit, with its standard error over people."""
    table, scale = results.data.table, results.data.reading.units_per_radian
    conditions = _colour_conditions(table)
    means = {
        source: pd.Series(np.abs(values) * scale, table.index)
        .groupby([table[name] for name in ("participant", *conditions)])
        .mean()
        .groupby(conditions)
        .agg(n="count", error="mean", error_se="sem")
        for source, values in outcomes(results, "expected")
    }
    return pd.concat(means, names=["source"]).reset_index()


def error_distributions(results: Results) -> pd.DataFrame:
    """The density of errors per user's unit, pooled over people, by source and condition."""
    table, scale = results.data.table, results.data.reading.units_per_radian
    conditions = _colour_conditions(table)
    edges = np.linspace(-np.pi, np.pi, ERROR_BINS + 1)
    middles = (edges[:-1] + edges[1:]) / 2 * scale
    parts = []
    for source, values in outcomes(results, "simulated"):
        for levels, errors in table[conditions].assign(error=values).dropna().groupby(conditions):
            density = np.histogram(errors["error"], edges, density=True)[0] / scale
            named = dict(zip(conditions, levels, strict=True))
            parts.append(
                pd.DataFrame({"source": source, **named, "error": middles, "density": density})
            )
    columns = ["source", *conditions, "error", "density"]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)


def _colour_conditions(table: pd.DataFrame) -> list[str]:
    return ["set_size", *(["cue"] if "cue" in table and table["cue"].nunique() > 1 else [])]


def _blocks(taught: pd.DataFrame) -> pd.DataFrame:
    """Each trial's curve and block: the data's own blocks, or else equal runs of trials."""
    learner = [taught["participant"], taught["problem"]]
    problem = taught["problem"]
    if "type" in taught and taught.groupby(learner)["type"].nunique(dropna=False).eq(1).all():
        kinds = taught["type"].astype(str).str.removesuffix(".0")
        if (
            kinds.notna().all()
            and problem.groupby([taught["participant"], kinds]).nunique().eq(1).all()
        ):
            problem = "Type " + kinds
    if problem.nunique() > MOST_CURVES:
        problem = pd.Series("all", taught.index)
    block = pd.Series(0, taught.index)
    if "block" in taught:
        numbers = taught.groupby(
            [c for c in ("session", "block") if c in taught], dropna=False
        ).ngroup()
        block = numbers.ne(numbers.groupby(learner).shift()).groupby(learner).cumsum()
    if not 1 < block.max() <= 2 * MOST_BLOCKS:
        place = taught.groupby(learner).cumcount()
        block = place // np.maximum(8, np.ceil((place.max() + 1) / MOST_BLOCKS)) + 1
    return pd.DataFrame(
        {"problem": problem, "participant": taught["participant"], "block": block.astype(int)}
    )


def _after_criterion(errors: pd.DataFrame) -> pd.DataFrame:
    """Marks the blocks that someone was spared: others had them, and their last was faultless."""
    ended = errors.bfill(axis=1).isna()
    others_went_on = (~ended).groupby("problem", sort=False).transform("any")
    return ended & others_went_on & errors.ffill(axis=1).eq(0)
