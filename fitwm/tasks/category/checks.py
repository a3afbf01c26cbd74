"""Check category-learning trials."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fitwm.limits import MAX_CATEGORIES
from fitwm.tables.cells import Codes, as_text, spread
from fitwm.tables.columns import plain
from fitwm.tables.sheet import Sheet
from fitwm.tasks.category.features import read_features
from fitwm.tasks.category.problems import read_problems, refuse_unsteady_labels
from fitwm.tasks.choices import (
    answers_of,
    coded,
    hits,
    refuse_reversed_keys,
    response_from_correct,
)
from fitwm.wording import listing, option

Labels = tuple[Codes, pd.Series]


def read_category(
    sheet: Sheet, person: Codes, options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    if (other_keys := options.get("other_keys")) not in (None, "missing"):
        sheet.refuse(f"--other-keys must be missing, not {other_keys!r}.")
    names, problem = read_problems(sheet, person)
    features, levels = read_features(sheet, problem)
    category = sheet.levels("category")
    answers = answers_of(sheet, "category", options) if "response" in sheet else None
    typed = _labels(sheet, category, answers, bool(other_keys))
    codes = {level: float(code) for code, level in enumerate(typed)}
    columns = {"problem": names, **features, "category": coded(category, codes)}
    if answers is None:
        columns["response"] = response_from_correct(sheet, "category", columns["category"])
    else:
        columns["response"] = coded(answers, codes)
    if features and not sheet.problems:
        refuse_unsteady_labels(sheet, problem, features, columns["category"], columns["response"])
    refuse_reversed_keys(sheet, person, hits(columns["response"], columns["category"]))
    if "instruction" in sheet:
        columns["instruction"] = _instruction(sheet, list(features))
    if "ideal_kp" in sheet:
        unknown = ~sheet.labels("ideal_kp").isin(["", *typed]).to_numpy()
        remedy = f"Use {' or '.join(typed.values())}."
        sheet.refuse_cells("ideal_kp", unknown, "is no category", remedy)
        columns["ideal_kp"] = coded(sheet.levels("ideal_kp"), codes)
    return columns, {"labels": tuple(typed.values()), "levels": levels}


def _by_frequency(labels: Labels) -> list[str]:
    codes, levels = labels
    order = np.argsort(-np.bincount(codes, minlength=len(levels)), kind="stable")
    return [level for level in levels.iloc[order] if level]


def _rows_with(labels: Labels, wanted: list[str]) -> np.ndarray:
    return labels[1].isin(wanted).to_numpy()[labels[0]]


def _labels(
    sheet: Sheet, category: Labels, answers: Labels | None, lenient: bool
) -> dict[str, str]:
    """The labels in sorted order: as compared, and as first typed."""

    def first_typed(column: str, labels: Labels, label: str) -> str:
        row = int(_rows_with(labels, [label]).argmax())
        return as_text(sheet.frame[column].iloc[row : row + 1]).item()

    common = _by_frequency(category)
    if not common:
        sheet.refuse("column `category` is empty. Give the true category of the feedback trials.")
    sheet.refuse_cells(
        "category",
        _rows_with(category, common[MAX_CATEGORIES:]),
        f"has {len(common)} categories ({listing(common)}), and the limit is {MAX_CATEGORIES}",
        "Use the same labels in every problem, and pass --missing CODE for no feedback.",
    )
    if len(common) == 1:
        sheet.refuse_cells(
            "category",
            (sheet.text("category").str.lower() == "none").to_numpy(),
            "has a word that may be the second category or mean no feedback",
            "If it is a category, pass --recode category:none=B --recode response:none=B. If not, "
            "pass --missing category=none.",
        )
    typed = {level: first_typed("category", category, level) for level in common[:MAX_CATEGORIES]}
    if answers is not None and 0 < len(common) <= MAX_CATEGORIES:
        others = [level for level in _by_frequency(answers) if level not in common]
        stray = _rows_with(answers, others)
        if len(common) == len(others) == 1:
            typed[others[0]] = first_typed("response", answers, others[0])
        elif lenient and others and _rows_with(answers, common).any():
            sheet.notes.append(f"{stray.sum():,} other keys ({listing(others)}) are time-outs.")
        elif others:
            sheet.refuse_cells(
                "response",
                stray,
                f"has responses ({listing(others)}) that are not categories "
                f"({listing(sorted(typed.values()), MAX_CATEGORIES)})",
                f"Map each key with {option('--response', f'{listing(others[:1])}=LABEL')}, or "
                "count stray keys as time-outs with --other-keys missing.",
            )
    while len(typed) < 2:
        spare = next(label for label in "ABC" if label.lower() not in typed)
        typed[spare.lower()] = spare
    return dict(sorted(typed.items()))


def _instruction(sheet: Sheet, features: list[str]) -> pd.Series:
    names = [feature.removeprefix("feature_") for feature in features]
    known = {plain(sheet.headers.get(f"feature_{name}", name)): name for name in names}
    known |= {spelling: name for name in names for spelling in (name, f"feature_{name}")}
    codes, labels = sheet.levels("instruction")
    named = labels.map(lambda label: known.get(plain(label))).astype("str")
    sheet.refuse_cells(
        "instruction",
        (named.isna() & (labels != "")).to_numpy()[codes] & bool(names),
        "does not name a feature",
        f"Use one of {listing(names)}, or pass {option('--ignore', sheet.header('instruction'))}.",
    )
    return spread(codes, named, sheet.frame.index)
