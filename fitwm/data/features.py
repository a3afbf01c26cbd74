"""The features of category stimuli."""

import numpy as np
import pandas as pd

from fitwm.data.cells import Floats, is_numeric, parse_numbers
from fitwm.data.sheet import Sheet, listing
from fitwm.data.trials import feature_columns
from fitwm.limits import MAX_FEATURES


def read_features(sheet: Sheet, problem: np.ndarray) -> dict[str, Floats]:
    """Each feature as numbers. `problem` numbers each person's problems."""
    _split_stimulus_codes(sheet)
    columns = [name for name in feature_columns(sheet.frame) if not sheet.blank(name).all()]
    if len(columns) > MAX_FEATURES:
        sheet.refuse(f"{len(columns)} features are more than the limit of {MAX_FEATURES}.")
        return {}
    if not columns and not sheet.problems:
        sheet.refuse("the feature columns are empty. Give each trial its stimulus.")
    features = {}
    for column in columns:
        # A feature that some problem does not use at all is constant there.
        absent = sheet.blank(column)
        sheet.refuse_cells(
            column,
            absent & np.isin(problem, problem[~absent]),
            "is empty on some trials",
            "Every trial needs all of its features: fill them in or remove the rows.",
        )
        features[column] = np.nan_to_num(_feature(sheet, column))
    return features


def _feature(sheet: Sheet, column: str) -> Floats:
    if not is_numeric(sheet.frame[column]):
        text = sheet.text(column).mask(sheet.blank(column), "")
        if np.isnan(parse_numbers(text)[0][text != ""]).mean() > 0.1:
            return _named_levels(sheet, column)
    values = sheet.numbers(column, coded=False)
    levels = np.unique(values[~np.isnan(values)])
    if len(levels) == 2:
        return (values == levels[1]).astype(float)
    declared = np.isin(values, parse_numbers(pd.Series(sheet.missing, dtype="str"))[0])
    if declared.any():
        remedy = "Every trial needs all of its features: fill them in or remove the rows."
        sheet.refuse_cells(column, declared, "has a code for a missing value", remedy)
    else:
        sheet.refuse_stray_codes(column, values)
    return values


def _named_levels(sheet: Sheet, column: str) -> Floats:
    labels = sheet.labels(column, coded=False)
    levels = labels[labels != ""].value_counts().index
    sheet.refuse_cells(
        column,
        labels.isin(levels[2:]).to_numpy(),
        f"has more than two named levels ({listing(levels)})",
        "Correct the spelling, or give ordered levels as numbers.",
    )
    if len(levels) == 2 and set(levels) != {"0", "1"}:
        sheet.notes.append(
            f"In {sheet.headers.get(column, column)}, {min(levels)} is 0 and {max(levels)} is 1."
        )
    return (labels == max(levels[:2])).to_numpy(dtype=float)


def _split_stimulus_codes(sheet: Sheet) -> None:
    """A code such as 010 in one column gives one feature for each digit."""
    named = feature_columns(sheet.frame)
    if len(named) > 1:
        return
    column = named[0] if named else "stimulus"
    codes = sheet.text(column)
    if named and not (codes.str.fullmatch("[01]+").all() and codes.str.match("0[01]").any()):
        return
    width = int(codes.str.len().max())
    if codes.str.fullmatch("[01]+").all():
        codes = codes.str.pad(width, fillchar="0")  # spreadsheets drop the leading zeros
    digits = [codes.str[position] for position in range(min(width, MAX_FEATURES + 1))]
    wrong = (~codes.str.fullmatch("[0-9]+") | (codes.str.len() != width)).to_numpy()
    numbered = width == 1 and codes.nunique() > 2  # 1 to 8 are names, not points on a scale
    sheet.refuse_cells(
        column,
        wrong | numbered,
        "should hold codes with one digit for each feature, such as 010",
        "Or give each feature a column: feature_<name>, or --column feature_<name>=THEIRS.",
    )
    sheet.frame = sheet.frame.drop(columns=column)
    if not (wrong.any() or numbered):
        features = {f"feature_{k}": digit for k, digit in enumerate(digits, 1)}
        sheet.frame = sheet.frame.assign(**features)
        sheet.notes.append(f"The codes in {sheet.headers[column]} were read as {width} features.")
