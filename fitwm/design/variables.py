"""The variables of formulas: their values on some trials, and those values as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype
from scipy.linalg import helmert

from fitwm.design.formula import KINDS, Node
from fitwm.errors import InputError
from fitwm.limits import MAX_LEVELS
from fitwm.models.contract import Floats
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials
from fitwm.wording import listing

_ARITHMETIC: dict[str, Any] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.float_power},
    **{"log": np.log, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs, "I": np.positive},
}


def evaluate(node: Node, trials: Trials) -> pd.Series:
    """On each trial. Names are those of the trials as `fitwm.read` shows them, or of the scores."""
    table = trials.table
    if node.kind in KINDS:
        return evaluate(node.arguments[0], trials)
    if node.kind == "number":
        return pd.Series(float(node.arguments[0]), table.index)
    if node.kind == "column":
        return _column(node.arguments[0], trials)
    parts = [evaluate(argument, trials) for argument in node.arguments]
    if node.kind == "previous":
        return parts[0].shift().where(_follows_on(trials))
    if not all(map(is_numeric_dtype, parts)):
        raise InputError(f"{node} needs numbers, and is given text.")
    numbers = [part.astype(float) for part in parts]
    if node.kind in ("sin", "cos"):
        return getattr(np, node.kind)(numbers[0] / trials.reading.units_per_radian)
    with np.errstate(all="ignore"):
        values = _ARITHMETIC[node.kind](
            *([0] if node.kind in "+-" and len(parts) < 2 else []), *numbers
        )
    if (undefined := ~np.isfinite(values) & pd.concat(numbers, axis=1).notna().all(axis=1)).any():
        raise InputError(f"{node} has no value in rows {listing(table.loc[undefined, 'row'])}.")
    return values


def _column(name: str, trials: Trials) -> pd.Series:
    task, table, scores = TASKS[trials.task], trials.table, trials.scores
    if name in table and (name in task.conditions or not task.is_checked(name)):
        return table[name]
    is_angle = task.answer_key is None
    outcome = table[task.outcome] * (trials.reading.units_per_radian if is_angle else 1)
    typed = {**table, task.outcome: outcome, **task.to_standard(trials)}
    if name in typed:
        return typed[name]
    if scores is not None and name in scores:
        return table["participant"].map(scores.set_index("participant")[name])
    known = dict.fromkeys([*typed, *(() if scores is None else scores)])
    raise InputError(f"There is no column {name!r}. Found: {listing(known, 40)}.")


def _follows_on(trials: Trials) -> pd.Series:
    """Whether the row above is the trial just before, in the same session and learning problem."""
    table = trials.table
    within = table.filter(["participant", "session", TASKS[trials.task].sequence])
    follows = (within.eq(within.shift()) | (within.isna() & within.shift().isna())).all(axis=1)
    if "trial" in table and is_numeric_dtype(table["trial"]):
        steps = table["trial"].diff().where(follows)
        follows &= ~(steps > steps[steps > 0].min())  # else trials were left out in between
    return follows


@dataclass(frozen=True)
class Variable:
    """How one variable is coded, as learned from a cohort.

    levels   Of a factor, as they first appear, so that their names change no number. Of a
             monotonic variable, in order.
    shown    The levels in the user's order.
    weights  Of a number: its powers, after `centre` is taken off, times these give its columns.
    """

    name: str
    node: Node
    kind: Literal["factor", "monotonic", "number"]
    is_between: bool  # constant within each person
    levels: tuple[Any, ...] = ()
    shown: tuple[Any, ...] = ()
    centre: float = 0.0
    weights: tuple[tuple[float, ...], ...] = ()

    @staticmethod
    def name_of(node: Node) -> str:
        return str(node.arguments[0] if node.kind == "C" else node)

    @classmethod
    def learn(cls, node: Node, trials: Trials, values: pd.Series, bears: Any) -> Variable:
        """`bears` marks the trials that depend on the parameter. Only they have a say."""
        table, name = trials.table, cls.name_of(node)
        known = values[bears].dropna()
        most = known.groupby(table["participant"], sort=False).nunique().max()
        is_between = not most > 1 and not node.is_lagged
        if (
            not is_between
            and not node.is_lagged
            and len(empty := table["row"][bears & values.isna()])
        ):
            raise InputError(f"{name} is empty in rows {listing(empty)}. Give every trial a value.")
        if is_numeric_dtype(values) and not is_bool_dtype(values) and node.kind not in ("C", "mo"):
            people = known.groupby(table["participant"]).first() if is_between else known
            return cls(name, node, "number", is_between)._standardised(people.to_numpy(float))
        if node.kind == "poly":
            raise InputError(f"{node} needs numbers, and is given text.")
        if (n_levels := known.nunique()) > MAX_LEVELS:
            raise InputError(
                f"{name} has {n_levels:,} levels, and the limit is {MAX_LEVELS}. Give numbers a "
                f'slope, as in --formula "PARAMETER ~ {name}", or items a (1 | {name}).'
            )
        by_person = np.argsort(table["participant"][known.index].to_numpy(), kind="stable")
        levels = tuple(pd.unique(known.to_numpy(object)[by_person]))
        shown = _in_order(levels, node, trials)
        if node.kind == "mo":
            return cls(name, node, "monotonic", is_between, shown, shown)
        return cls(name, node, "factor", is_between, levels, shown)

    def _standardised(self, numbers: Floats) -> Variable:
        """Columns with a mean of 0 and an SD of 1; those of a polynomial are also orthogonal."""
        degree = self.node.arguments[1].arguments[0] if self.node.kind == "poly" else 1
        if len(np.unique(numbers)) <= degree or np.ptp(numbers) <= 1e-12 * np.abs(numbers).max():
            raise InputError(f"{self.name} takes too few different values to have a slope.")
        powers = np.vander(numbers - numbers.mean(), degree + 1, increasing=True)
        triangle = np.linalg.qr(powers / np.sqrt(len(numbers)), "r")
        weights = (np.linalg.inv(triangle) * np.sign(np.diag(triangle)))[:, 1:]
        return replace(self, centre=numbers.mean(), weights=tuple(map(tuple, weights.tolist())))

    def uncentred(self) -> Variable:
        """For a formula that lacks the terms which would take up a shift."""
        if self.kind != "number" or self.node.kind == "poly":
            return self
        return replace(self, centre=0.0, weights=((0.0,), self.weights[1]))

    @property
    def size(self) -> int:
        sizes = {"factor": len(self.levels) - 1, "monotonic": min(len(self.levels) - 1, 1)}
        return sizes[self.kind] if self.kind in sizes else len(self.weights) - 1

    @property
    def per_unit(self) -> float:
        """Turns a coefficient into a slope per unit, or per step of a monotonic variable."""
        if self.kind == "monotonic":
            return 1 / (len(self.levels) - 1)
        return 1.0 if self.node.kind == "poly" else self.weights[1][0]

    @cached_property
    def _contrasts(self) -> Floats:
        """Under equal priors on these, every difference between two levels has that same prior."""
        return np.vstack([helmert(len(self.levels)).T / np.sqrt(2), np.zeros(self.size)])

    def codes(self, values: Sequence[Any] | pd.Series) -> np.ndarray:
        """Each value's place among the levels, or -1."""
        place = {level: code for code, level in enumerate(self.levels)}
        codes, distinct = pd.factorize(np.asarray(values, object))
        return np.array([*(place.get(value, -1) for value in distinct), -1])[codes]

    def basis(self, values: Sequence[Any] | pd.Series) -> Floats:
        """Values x columns. An unknown value is given the mean."""
        if self.kind == "number":
            numbers = np.asarray(values, float) - self.centre
            powers = np.vander(numbers, self.size + 1, increasing=True)
            return np.nan_to_num(powers @ np.array(self.weights))
        if self.kind == "factor":
            return self._contrasts[self.codes(values)]
        # For each step between neighbours: whether it has been taken, less how often it is.
        codes, steps = self.codes(values)[:, None], np.arange(1, len(self.levels))
        return ((codes >= steps) - (1 - steps / len(self.levels))) * (codes >= 0)


def _in_order(levels: tuple[Any, ...], node: Node, trials: Trials) -> tuple[Any, ...]:
    if not any(isinstance(level, str) for level in levels):
        return tuple(sorted(levels))
    name, scores = next(node.columns()), trials.scores
    has_order = name in trials.table or (scores is not None and name in scores)
    place = {level: k for k, level in enumerate(trials.levels(name) if has_order else ())}
    return tuple(sorted(levels, key=lambda level: place.get(level, len(place))))
