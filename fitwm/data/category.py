"""Check category-learning trials."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fitwm.data.cells import Floats, as_labels, as_text
from fitwm.data.columns import plain
from fitwm.data.features import read_features
from fitwm.data.problems import read_problems, refuse_unmarked_problems
from fitwm.data.sheet import Sheet, listing

TRUTH = {
    **dict.fromkeys(("1", "yes", "y", "correct", "right"), 1.0),
    **dict.fromkeys(("0", "no", "n", "incorrect", "wrong", "error"), 0.0),
}


def read_category(
    sheet: Sheet, person: np.ndarray, responses: Mapping[Any, Any]
) -> tuple[dict[str, Any], tuple[str, str]]:
    """The checked columns of a sheet that is in order, and the two labels as typed."""
    names, problem = read_problems(sheet, person)
    features = read_features(sheet, problem)
    category = sheet.labels("category")
    answers = _answers(sheet, responses)
    levels, typed = _two_labels(sheet, category, answers)
    codes = {level: float(code) for code, level in enumerate(levels)}
    columns = {"problem": names, **features, "category": _coded(category, codes)}
    if "problem" not in sheet and features and not sheet.problems:
        refuse_unmarked_problems(sheet, person, features, columns["category"])
    if answers is None:
        columns["response"] = _derived_response(sheet, columns["category"])
    else:
        columns["response"] = _coded(answers, codes)
        _refuse_reversed_responses(sheet, columns["response"], columns["category"])
    if not sheet.problems:
        _refuse_far_below_chance(sheet, columns["response"], columns["category"])
    if "instruction" in sheet:
        columns["instruction"] = _instruction(sheet, list(features))
    if "ideal_kp" in sheet:
        ideal = sheet.labels("ideal_kp")
        unknown = ~ideal.isin(["", *levels]).to_numpy()
        sheet.refuse_cells("ideal_kp", unknown, "is no category", f"Use {' or '.join(typed)}.")
        columns["ideal_kp"] = _coded(ideal, codes)
    sheet.frame = sheet.frame.drop(columns="correct", errors="ignore")
    return columns, typed


def _coded(labels: pd.Series, codes: Mapping[str, float]) -> Floats:
    positions, levels = pd.factorize(labels)
    return np.array([codes.get(level, np.nan) for level in levels])[positions]


def _answers(sheet: Sheet, responses: Mapping[Any, Any]) -> pd.Series | None:
    if "response" not in sheet:
        return None
    keys, labels = (
        as_labels(as_text(pd.Series(list(side), dtype=object)))
        for side in (responses.keys(), responses.values())
    )
    return sheet.labels("response").replace(dict(zip(keys, labels, strict=True)))


def _two_labels(
    sheet: Sheet, category: pd.Series, answers: pd.Series | None
) -> tuple[list[str], tuple[str, str]]:
    """The labels in sorted order: as compared, and as first typed."""
    common = list(category[category != ""].value_counts().index)
    if not common:
        sheet.refuse("column `category` is empty. Give the true category of the feedback trials.")
    sheet.refuse_cells(
        "category",
        category.isin(common[2:]).to_numpy(),
        f"has {len(common)} categories ({listing(common)}), but the models learn two",
        "Use the same two labels in every problem, and pass --missing CODE for no feedback.",
    )
    if len(common) == 1:
        sheet.refuse_cells(
            "category",
            (sheet.text("category").str.lower() == "none").to_numpy(),
            "has a word that may be the second category or mean no feedback",
            "Give the category another label, or empty the cells.",
        )
    typed = {level: sheet.text("category")[category == level].iloc[0] for level in common[:2]}
    if answers is not None and len(common) in (1, 2):
        others = list(answers[~answers.isin(["", *common])].value_counts().index)
        if len(common) == len(others) == 1:
            typed[others[0]] = sheet.text("response")[answers == others[0]].iloc[0]
        elif others:
            sheet.refuse_cells(
                "response",
                answers.isin(others).to_numpy(),
                f"has responses ({listing(others)}) that are not categories "
                f"({listing(sorted(typed.values()))})",
                f"Map each with --response {listing(others[:1])}=LABEL, or pass --missing CODE "
                "for a time-out.",
            )
    while len(typed) < 2:
        spare = next(label for label in "ABC" if label.lower() not in typed)
        typed[spare.lower()] = spare
    levels = sorted(typed)
    return levels, (typed[levels[0]], typed[levels[1]])


def _derived_response(sheet: Sheet, category: Floats) -> Floats:
    labels = sheet.labels("correct")
    correct = _coded(labels, TRUTH)
    sheet.refuse_cells(
        "correct",
        np.isnan(correct) & (labels != "").to_numpy(),
        "should be 1 or 0, true or false",
        "Correct them, or pass --missing CODE for a time-out.",
    )
    sheet.refuse_cells(
        "correct",
        ~np.isnan(correct) & sheet.blank("category"),
        "cannot give the response on a trial without a category",
        "Add a `response` column.",
    )
    sheet.notes.append("Responses were derived from the category and whether they were correct.")
    return np.abs(category - (1 - correct))


def _refuse_reversed_responses(sheet: Sheet, response: Floats, category: Floats) -> None:
    """Keys that were counterbalanced show as people whose `correct` says the opposite."""
    if "correct" in sheet:
        correct = _coded(sheet.labels("correct"), TRUTH)
        opposed = pd.Series(np.abs(1 - np.abs(response - category) - correct))
        person = opposed.groupby(sheet.frame["participant"].array)
        sheet.refuse_cells(
            "response",
            ((person.transform("mean") > 0.95) & (person.transform("count") >= 16)).to_numpy(),
            f"says the opposite of `{sheet.headers['correct']}`",
            "Recode the responses to the category labels, with --response CODE=LABEL if all "
            "people had the same keys, or remove that column to derive them.",
        )


def _refuse_far_below_chance(sheet: Sheet, response: Floats, category: Floats) -> None:
    """One person may have confused the keys. If a quarter of all did, the coding is reversed."""
    people = pd.Series(1 - np.abs(response - category)).groupby(sheet.frame["participant"].array)
    accuracy, count = people.mean(), people.count()
    wrong = accuracy.index[accuracy < np.minimum(0.4, 0.5 - 2 / np.sqrt(count))]  # 4 SEs
    if len(wrong) >= len(accuracy) / 4:
        sheet.refuse(
            f"accuracy is far below chance for {listing(wrong)}, as if the responses were coded "
            "the wrong way round. Check --response, or recode each person's keys to the labels."
        )
    elif len(wrong):
        sheet.notes.append(f"Accuracy is far below chance for {listing(wrong)}.")


def _instruction(sheet: Sheet, features: list[str]) -> pd.Series:
    names = [feature.removeprefix("feature_") for feature in features]
    known = {plain(sheet.headers.get(f"feature_{name}", name)): name for name in names}
    known |= {spelling: name for name in names for spelling in (name, f"feature_{name}")}
    labels = sheet.labels("instruction")
    named = labels.map({label: known.get(plain(label)) for label in labels.unique()}).astype("str")
    sheet.refuse_cells(
        "instruction",
        (named.isna() & (labels != "")).to_numpy() & bool(names),
        "does not name a feature",
        f"Use one of {listing(names)}, or leave the cell empty.",
    )
    return named
