"""The features of category stimuli."""

import numpy as np
import pandas as pd

from fitwm.limits import MAX_FEATURES, MAX_NOMINAL_VALUES
from fitwm.tables.cells import Floats, blanks_among, distinct, is_blank, is_numeric, parse_numbers
from fitwm.tables.levels import apply_value_labels
from fitwm.tables.sheet import Sheet
from fitwm.tasks.category.columns import feature_columns
from fitwm.tasks.category.labels import refuse_rare
from fitwm.wording import level_name, listing

Named = tuple[str, ...]
type Values = Floats | pd.Series


def read_features(sheet: Sheet, problem: np.ndarray) -> tuple[dict[str, Values], tuple[Named, ...]]:
    """Each feature as numbers or, if nominal, words; and what 0 and 1 stand for.

    `problem` numbers people's problems.
    """
    _split_stimulus_codes(sheet)
    columns = [name for name in feature_columns(sheet.frame) if not sheet.blank(name).all()]
    if len(columns) > MAX_FEATURES:
        sheet.refuse(f"{len(columns)} features are more than the limit of {MAX_FEATURES}.")
        return {}, ()
    if not columns and not sheet.problems:
        sheet.refuse("the feature columns are empty. Give each trial its stimulus.")
    features, levels = {}, []
    for column in columns:
        # A feature that some problem does not use at all is constant there.
        absent = sheet.blank(column)
        sheet.refuse_cells(
            column,
            absent & (np.bincount(problem, ~absent) > 0)[problem] if absent.any() else absent,
            "is empty on some trials",
            "Every trial needs all of its features: fill them in or remove the rows.",
        )
        values, names = _feature(sheet, column)
        features[column] = values if isinstance(values, pd.Series) else np.nan_to_num(values)
        if names:
            levels.append((column, *names))
    return features, tuple(levels)


def _feature(sheet: Sheet, column: str) -> tuple[Values, Named]:
    if (factor := sheet.factor(column)).is_nominal and len(factor.labels) > 2:
        apply_value_labels(sheet, column)
    if not is_numeric(sheet.frame[column]):
        codes, text = distinct(sheet.frame[column])
        counts = np.where(is_blank(text, blanks_among(codes, text)), 0, np.bincount(codes))
        if counts @ np.isnan(parse_numbers(text)[0]) > 0.1 * counts.sum():
            return _named_levels(sheet, column)
    values = sheet.numbers(column, coded=False)
    levels = np.sort(pd.unique(values[~np.isnan(values)]))
    if len(levels) == 2:
        return (values == levels[1]).astype(float), tuple(map(level_name, levels))
    declared = np.isin(values, parse_numbers(pd.Series(sheet.options.codes, dtype="str"))[0])
    if declared.any():
        remedy = "Every trial needs all of its features: fill them in or remove the rows."
        sheet.refuse_cells(column, declared, "has a code for a missing value", remedy)
    else:
        sheet.refuse_stray_codes(column, values)
    return values, ()


def _named_levels(sheet: Sheet, column: str) -> tuple[Values, Named]:
    labels = sheet.labels(column, coded=False)
    levels = labels[labels != ""].value_counts().index
    if len(levels) > 2:
        sheet.refuse_cells(
            column,
            labels.isin(levels[MAX_NOMINAL_VALUES:]).to_numpy(),
            f"has {len(levels)} named values ({listing(levels)}), and the limit is "
            f"{MAX_NOMINAL_VALUES}",
            "Give ordered values as numbers, or split the feature into several.",
        )
        refuse_rare(sheet, column, sheet.levels(column, coded=False), "value")
        return labels.astype("str"), ()
    if len(levels) == 2 and set(levels) != {"0", "1"}:
        sheet.notes.append(f"In {sheet.header(column)}, {min(levels)} is 0 and {max(levels)} is 1.")
    return (labels == max(levels)).to_numpy(dtype=float), tuple(sorted(levels))


def _split_stimulus_codes(sheet: Sheet) -> None:
    """A code such as 010 in one column gives one feature for each digit."""
    named = feature_columns(sheet.frame)
    if len(named) > 1:
        return
    column = named[0] if named else "stimulus"
    _, typed = distinct(sheet.frame[column])
    if named and not (typed.str.fullmatch("[01]+").all() and typed.str.match("0[01]").any()):
        return
    codes = sheet.text(column)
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
        "Or name the features' columns with --column feature_<name>=THEIRS, or their table with "
        "--stimuli FILE.",
    )
    sheet.frame = sheet.frame.drop(columns=column)
    if not (wrong.any() or numbered):
        features = {f"feature_{k}": digit for k, digit in enumerate(digits, 1)}
        sheet.frame = sheet.frame.assign(**features)
        sheet.notes.append(f"The codes in {sheet.header(column)} were read as {width} features.")
