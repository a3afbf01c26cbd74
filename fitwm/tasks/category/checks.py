"""Check category-learning trials."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from fitwm.tables.cells import Codes, plain, spread
from fitwm.tables.sheet import Sheet
from fitwm.tasks.category.columns import chance_level
from fitwm.tasks.category.features import read_features
from fitwm.tasks.category.labels import read_labels, refuse_foreign_responses
from fitwm.tasks.category.problems import read_problems, refuse_unsteady_labels
from fitwm.tasks.choices import (
    coded,
    hits,
    read_responses,
    refuse_reversed_keys,
    response_from_correct,
)
from fitwm.wording import listing, option


def read_category(
    sheet: Sheet, person: Codes, options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    names, problem = read_problems(sheet, person)
    features, levels = read_features(sheet, problem)
    category = sheet.levels("category")
    typed = read_labels(sheet, category, options)
    codes = {level: float(code) for code, level in enumerate(typed)}
    columns = {"problem": names, **features, "category": coded(category, codes)}
    if "response" in sheet:
        columns["response"] = read_responses(sheet, options, list(typed.values()))
    elif len(typed) == 2:
        columns["response"] = response_from_correct(sheet, options, "category", columns["category"])
    else:
        sheet.refuse(
            f"with {len(typed)} categories, `{sheet.header('correct')}` does not say which wrong "
            "one was chosen. Add a `response` column."
        )
        sheet.raise_problems()
    if len(typed) > 2 and not sheet.problems:
        refuse_foreign_responses(sheet, problem, columns["category"], columns["response"])
    if features and not sheet.problems:
        refuse_unsteady_labels(sheet, problem, features, columns["category"], columns["response"])
    chance = chance_level(problem, columns["category"], columns["response"])
    refuse_reversed_keys(sheet, person, hits(columns["response"], columns["category"]), chance)
    if "instruction" in sheet:
        columns["instruction"] = _instruction(sheet, list(features))
    if "ideal_kp" in sheet:
        unknown = ~sheet.labels("ideal_kp").isin(["", *typed]).to_numpy()
        remedy = f"Use {' or '.join(typed.values())}."
        sheet.refuse_cells("ideal_kp", unknown, "is no category", remedy)
        columns["ideal_kp"] = coded(sheet.levels("ideal_kp"), codes)
    return columns, {"labels": tuple(typed.values()), "levels": levels}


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
