"""Problems that end at a criterion: applying such a rule, and finding the one that a study used."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fitwm.errors import InputError, require_count
from fitwm.limits import MAX_TRIALS_PER_PROBLEM
from fitwm.tables.cells import Floats
from fitwm.tasks.choices import hits

SHORTEST_STREAK = 4
AGREEMENT = 0.9  # a few problems end for other reasons


class StoppingRule(NamedTuple):
    """Every `step` trials, stop if the last `streak` were right. Stop at `longest` anyway."""

    streak: int
    step: int
    longest: int

    def ends(self, errors: Floats) -> np.ndarray:
        """For each row of trial-by-trial errors, the number of trials that it gets."""
        n_trials = errors.shape[1]
        faults = np.cumsum(np.pad(errors != 0, ((0, 0), (1, 0))), axis=1)
        checks = np.arange(-(-self.streak // self.step) * self.step, n_trials + 1, self.step)
        met = faults[:, checks] == faults[:, checks - self.streak]
        return np.where(met, checks, n_trials).min(axis=1, initial=n_trials)

    def ended(self, problem: pd.DataFrame) -> bool:
        """Whether these trials stopped early by this rule."""
        errors = 1 - hits(problem["response"], problem["category"])
        return self.streak <= len(errors) < self.longest and not (errors[-self.streak :] != 0).any()

    def pad(self, errors: Floats) -> Floats:
        """No errors after the stop, as published curves count it."""
        return np.where(np.arange(errors.shape[1]) < self.ends(errors)[:, None], errors, 0.0)


def infer_stopping_rule(table: pd.DataFrame) -> StoppingRule | None:
    """The rule that accounts for where nearly all problems ended, if some ended early."""
    if table["category"].isna().any():
        return None
    errors = 1 - hits(table["response"], table["category"])
    problems = [errors[rows] for rows in table.groupby(["participant", "problem"]).indices.values()]
    longest = max(map(len, problems))
    short = [errors for errors in problems if len(errors) < longest]
    if not short:
        return None
    step = int(np.gcd.reduce([len(errors) for errors in short]))
    final_runs = [int(np.argmax(np.r_[errors[::-1], 1] != 0)) for errors in short]
    streak = int(np.quantile(final_runs, 1 - AGREEMENT, method="lower"))
    rules = [
        StoppingRule(n, step, longest)
        for n in range(streak, SHORTEST_STREAK - 1, -1)[: 2 * step + 8]
    ]
    agreement = [
        np.mean(
            [
                rule.ends(e[None])[0] == len(e)
                and (len(e) == longest or not e[-rule.streak :].any())
                for e in problems[:400]
            ]
        )
        for rule in rules
    ]
    return rules[int(np.argmax(agreement))] if rules and max(agreement) >= AGREEMENT else None


def stop_at_criterion(table: pd.DataFrame, perfect_blocks: int) -> pd.DataFrame:
    """End each problem once `perfect_blocks` blocks in a row were answered without an error."""
    require_count("The criterion", perfect_blocks, most=MAX_TRIALS_PER_PROBLEM)
    if "block" not in table:
        raise InputError("A stopping criterion counts blocks, so it needs a `block` column.")
    keys = [name for name in ("participant", "problem") if name in table]
    correct = (table["response"] == table["category"]).to_numpy()
    blocks = table["block"].to_numpy()
    keep = np.ones(len(table), dtype=bool)
    for rows in table.groupby(keys, sort=False).indices.values():
        streak = 0
        for block in np.split(rows, np.flatnonzero(blocks[rows][1:] != blocks[rows][:-1]) + 1):
            if streak < perfect_blocks:
                streak = streak + 1 if correct[block].all() else 0
            else:
                keep[block] = False
    return table[keep].reset_index(drop=True)
