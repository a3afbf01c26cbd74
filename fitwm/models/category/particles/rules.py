"""Sampled trees as rules in words. Trees that sort the stimuli alike are the same rule."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitwm.models.category.particles import forest
from fitwm.models.category.sequence import CONTINUOUS, Coding, Problem
from fitwm.tasks.trials import Reading
from fitwm.wording import level_name

Tree = Any  # a label, or (level, low, high)

UNDECIDED = "guess"


class _Rule(NamedTuple):
    answers: bytes  # to each stimulus
    tree: Tree
    levels: tuple[int, ...]


class _Reader:
    def __init__(self, problem: Problem, coding: Coding, reading: Reading) -> None:
        self.problem, self.coding, self.reading = problem, coding, reading
        self.plan = plan = forest.plan(problem)
        self.unit = np.searchsorted(plan.first_level, np.arange(len(plan.levels)), "right") - 1
        self.feature = np.searchsorted(plan.first_unit, self.unit, "right") - 1

    def rule(self, preorder: list[int]) -> _Rule:
        answers = np.empty(len(self.problem.stimuli), np.int8)
        tree = self._pruned(iter(preorder), np.ones(len(answers), bool), answers)
        return _Rule(answers.tobytes(), tree, tuple(_levels(tree)))

    def _pruned(self, nodes: Any, inside: np.ndarray, answers: np.ndarray) -> Tree:
        """Without the splits that change no answer."""
        level = next(nodes)
        if level < 0:
            answers[inside] = -1 - level
            return -1 - level
        is_high = self.plan.units[:, self.unit[level]] >= self.plan.levels[level]
        sides = inside & ~is_high, inside & is_high
        low, high = (self._pruned(nodes, side, answers) for side in sides)
        if low == high or not sides[1].any():
            return low
        return (level, low, high) if sides[0].any() else high

    def words(self, tree: Tree) -> str:
        if not isinstance(tree, tuple):
            return (
                self._label(tree)
                if tree == self.problem.n_labels
                else f"always {self._label(tree)}"
            )
        answers: dict[int, list[str]] = {}
        for path, label in self._paths(tree, ()):
            answers.setdefault(label, []).append(" and ".join(path))
        ordered = sorted(
            answers, key=lambda label: (len(" ".join(answers[label])), self._label(label))
        )
        clauses = [f"{self._label(k)} if {', or if '.join(answers[k])}" for k in ordered[:-1]]
        return f"{'; '.join(clauses)}; otherwise {self._label(ordered[-1])}"

    def _label(self, label: int) -> str:
        is_tie = label == self.problem.n_labels
        return UNDECIDED if is_tie else self.reading.labels[int(self.coding.labels[label])]

    def _paths(self, tree: Tree, path: tuple[str, ...]) -> Any:
        if not isinstance(tree, tuple):
            yield path, tree
            return
        for side in (0, 1):
            yield from self._paths(tree[1 + side], (*path, self._condition(tree[0], side)))

    def _condition(self, level: int, side: int) -> str:
        feature = self.feature[level]
        column, values = self.coding.features[feature], self.coding.values[feature]
        name = column.removeprefix("feature_")
        name = column if name.isdigit() else name
        if self.problem.n_values[feature] == CONTINUOUS:
            cut = values[0] + np.ptp(values) * self.plan.levels[level - 1 : level + 1].mean()
            return f"{name} {'<>'[side]} {cut:.4g}"
        if len(values) > 2:
            value = values[self.unit[level] - self.plan.first_unit[feature]]
            return f"{name} is {'not ' * (not side)}{value}"
        typed = {named[0]: named[1:] for named in self.reading.levels}.get(column)
        return f"{name} is {typed[int(values[side])] if typed else level_name(values[side])}"


def _levels(tree: Tree) -> list[int]:
    return [tree[0], *_levels(tree[1]), *_levels(tree[2])] if isinstance(tree, tuple) else []


def describe_rules(
    problem: Problem, coding: Coding, trails: list[np.ndarray], reading: Reading
) -> pd.DataFrame:
    """For each trial: the share of the trees that use each feature, and their commonest rule."""
    reader, width = _Reader(problem, coding, reading), max(trail.shape[2] for trail in trails)
    trees = np.hstack(
        [np.pad(trail, ((0, 0), (0, 0), (0, width - trail.shape[2]))) for trail in trails]
    )
    rows = np.ascontiguousarray(trees.reshape(-1, width))
    _, first, flat = np.unique(
        rows.view(f"V{rows.strides[0]}"), return_index=True, return_inverse=True
    )
    rules = [reader.rule(rows[k].tolist()) for k in first]
    which: Any = flat.reshape(trees.shape[:2])
    # A rule is named, and its features counted, by the smallest tree that gives its answers.
    simplest = {rule.answers: rule for rule in sorted(rules, key=lambda rule: -len(rule.levels))}
    rules = [simplest[rule.answers] for rule in rules]
    uses = np.zeros((len(rules), len(coding.features)))
    for number, rule in enumerate(rules):
        uses[number, reader.feature[list(rule.levels)]] = 1
    names = [name.replace("feature_", "uses_", 1) for name in coding.features]
    best = [Counter(rules[k].answers for k in drawn).most_common(1)[0] for drawn in which.tolist()]
    return pd.DataFrame(uses[which].mean(axis=1), columns=names).assign(
        rule=[reader.words(simplest[answers].tree) for answers, _ in best],
        p_rule=[count / which.shape[1] for _, count in best],
    )
