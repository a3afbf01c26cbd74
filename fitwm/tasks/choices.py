"""What the tasks whose outcome is a choice share: what each key means, and reading `correct`."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fitwm.tables.cells import (
    BLANKS_AND_NONE,
    NONE,
    Codes,
    Floats,
    Mask,
    distinct,
    is_blank,
    labels_of,
    parse_numbers,
    plain,
)
from fitwm.tables.options import Condition, flag_of
from fitwm.tables.sheet import Sheet
from fitwm.typed import pairs
from fitwm.wording import in_prose, listing, option

Labels = tuple[Codes, pd.Series]

CORRECT = "acc|accuracy|iscorrect"
# Codes that mean what is usual only until a user maps their column.
USUAL_CODES = {
    **dict.fromkeys(("1", "yes", "y"), 1.0),
    **dict.fromkeys(("0", "no", "n"), 0.0),
}
TRUTH = {
    **USUAL_CODES,
    **dict.fromkeys(("correct", "right"), 1.0),
    **dict.fromkeys(("incorrect", "wrong", "error"), 0.0),
}
_TRACE_OF_AN_ANSWER = r"(.*_)?(rt|latency|(reaction|response)_?time|keys?|resp|response)(_m?s)?"


def coded(labels: Labels, codes: Mapping[str, float]) -> Floats:
    """Each cell's code, or NaN."""
    return np.array([codes.get(level, np.nan) for level in labels[1]])[labels[0]]


def rows_with(labels: Labels, wanted: Collection[str]) -> Mask:
    return labels[1].isin(wanted).to_numpy()[labels[0]]


def stated_keys(options: Mapping[str, Any]) -> dict[str, str]:
    """What --response says that each key means, both in the spelling of labels."""
    stated = pairs("--response", "f=A", options.get("responses"))
    return dict(zip(labels_of(stated), labels_of(stated.values()), strict=True))


def response_blanks(options: Mapping[str, Any], labels: Collection[str] = ()) -> tuple[str, ...]:
    """`None` and the like are no response, unless they are a key or stand as a label."""
    keys = stated_keys(options)
    meant = {*keys, *(label for label in labels if label not in keys.values())} - {""}
    return tuple(spelling for spelling in BLANKS_AND_NONE if spelling not in meant)


def read_responses(
    sheet: Sheet,
    options: Mapping[str, Any],
    labels: Sequence[str],
    synonyms: Mapping[str, float] = {},
) -> Floats:
    """Each response's position among the labels, or NaN on a time-out.

    Once a key is mapped, the `synonyms` mean nothing, and an unmapped value stands only if it is
    a label that no key gives.
    """
    own = {label: float(code) for code, label in enumerate(labels_of(labels))}
    keys, answers, meanings = stated_keys(options), sheet.levels("response"), {**synonyms, **own}
    _refuse_faulty_keys(sheet, keys, meanings, labels)
    if keys:
        mapped = {key: meanings.get(label, np.nan) for key, label in keys.items()}
        meanings = {label: code for label, code in own.items() if code not in mapped.values()}
        meanings |= mapped
    response = coded(answers, meanings)
    if "response" in sheet.not_recoded:
        recoded = answers[1].iloc[np.unique(answers[0][~_not_recoded(sheet, "response")])]
        doubtful = {*recoded[~np.isnan(parse_numbers(recoded)[0])], *(set(USUAL_CODES) - set(own))}
        unmapped = _not_recoded(sheet, "response") & rows_with(answers, doubtful - set(keys))
        response[unmapped] = np.nan
    stray = np.isnan(response) & ~rows_with(answers, ["", *keys])
    is_choice = len(pd.unique(response[~np.isnan(response)])) > 1
    if stray.any():
        _settle_stray_keys(sheet, answers, stray, labels, is_choice and "other_keys" in options)
    elif not is_choice:
        _refuse_withheld_keys(sheet, rows_with(answers, [""]), labels)
    return response


def _refuse_faulty_keys(
    sheet: Sheet, keys: Mapping[str, str], meanings: Collection[str], labels: Sequence[str]
) -> None:
    if unknown := [label for label in keys.values() if label not in meanings]:
        sheet.refuse(f"--response: {listing(unknown)} is not {in_prose(labels, 'or')}.")
    if both := [code for code in sheet.options.codes if labels_of([code])[0] in keys]:
        column = sheet.header("category") if "category" in sheet else "COL"
        example = option("--missing", f"{column}={both[0]}")
        sheet.refuse(
            f"{both[0]} is both a response key and a --missing code for every column. Name the "
            f"column in which it means no value, as in {example}."
        )


def _settle_stray_keys(
    sheet: Sheet, answers: Labels, stray: Mask, labels: Sequence[str], are_time_outs: bool
) -> None:
    others = list(answers[1].iloc[pd.unique(answers[0][stray])])
    if are_time_outs:
        sheet.notes.append(f"{stray.sum():,} other keys ({listing(others)}) are time-outs.")
        return
    if "n_trials" in sheet:
        counts = option("--column", f"count={sheet.header('response')}")
        remedy = f'If these count the "change" responses of each cell, pass {counts}.'
    else:
        choices = (option("--response", f"{others[0]}={label}") for label in labels[:2])
        remedy = (
            f"Say what each key means, as in {' or '.join(choices)}. If the keys that are left "
            "over are no answers, pass --other-keys missing."
        )
    fault = f"has responses ({listing(others)}) that are not known to be {in_prose(labels, 'or')}"
    sheet.refuse_cells("response", stray, fault, remedy)


def _refuse_withheld_keys(sheet: Sheet, blank: Mask, labels: Sequence[str]) -> None:
    """In a go/no-go task, pressing nothing is one of the answers."""
    withheld = blank & is_blank(sheet.text("response"), [NONE])
    if withheld.sum() >= max(8, len(withheld) / 5):
        choices = " or ".join(option("--response", f"None={label}") for label in labels[:2])
        missing = option("--missing", f"{sheet.header('response')}=None")
        remedy = f"If it is an answer, pass {choices}. If it is a time-out, pass {missing}."
        sheet.refuse_cells("response", withheld, "has only one answer beside None", remedy)


def _not_recoded(sheet: Sheet, column: str) -> Mask:
    return sheet.not_recoded[column].loc[sheet.frame.index].to_numpy()


def refuse_unmapped_codes(sheet: Sheet, column: str, labels: Sequence[str]) -> None:
    """In a column that the user recodes, a 1 or a yes no longer means what it usually does."""
    if column in sheet.not_recoded:
        values = sheet.levels(column)
        rows = _not_recoded(sheet, column) & rows_with(values, USUAL_CODES)
        code = values[1].iloc[values[0][rows.argmax()]]
        choices = (option("--recode", f"{sheet.header(column)}:{code}={label}") for label in labels)
        remedy = f"Say what each one means, as in {' or '.join(choices)}."
        sheet.refuse_cells(column, rows, "has codes that --recode leaves open", remedy)


def response_from_correct(
    sheet: Sheet, options: Mapping[str, Any], key: str, right: Floats
) -> Floats:
    """Of two options coded 0 and 1, the one that was chosen."""
    refuse_key_options(sheet, options)
    refuse_unmapped_codes(sheet, "correct", ("correct", "wrong"))
    marks = sheet.levels("correct")
    correct = coded(marks, TRUTH)
    sheet.refuse_cells(
        "correct",
        np.isnan(correct) & ~rows_with(marks, [""]),
        "should be 1 or 0, true or false",
        "Correct them, or pass --missing CODE for a time-out.",
    )
    sheet.refuse_cells(
        "correct",
        ~np.isnan(correct) & sheet.blank(key),
        f"cannot give the response on a trial without a {key}",
        "Add a `response` column.",
    )
    _refuse_time_outs_as_errors(sheet, correct)
    sheet.notes.append(f"Responses were derived from `{key}` and whether they were correct.")
    return np.abs(right - (1 - correct))


def refuse_key_options(sheet: Sheet, options: Mapping[str, Any]) -> None:
    for name in ("responses", "other_keys"):
        if name in options:
            sheet.refuse(f"{flag_of(name)} is about a `response` column, and there is none.")


def _refuse_time_outs_as_errors(sheet: Sheet, correct: Floats) -> None:
    """Programs score a time-out as wrong, which would be read as the opposite answer."""
    for column in sheet.frame:
        if not re.fullmatch(_TRACE_OF_AN_ANSWER, plain(header := sheet.header(column))):
            continue
        codes, text = distinct(sheet.frame[column])
        signs = {Condition(header, "=", ("",)): is_blank(text)}
        if not re.search("key|resp(onse)?$", plain(header)):  # a time, and so never 0 or below
            signs[Condition(header, "<=", ("0",))] = parse_numbers(text)[0] <= 0
        for condition, is_sign in signs.items():
            unanswered = is_sign[codes]
            if (correct == 1).any() and not (correct[unanswered] == 1).any():
                sheet.refuse_cells(
                    "correct",
                    unanswered & (correct == 0),
                    f"counts an error where `{header}` shows no answer",
                    f"If these are time-outs, pass {option('--time-outs', condition)}.",
                    "time-outs",
                )


def hits(response: Any, right: Any) -> Floats:
    """1 where the two agree and 0 where they differ; NaN where either is missing."""
    return 1 - np.sign(np.abs(np.asarray(response, float) - np.asarray(right, float)))


def refuse_reversed_keys(sheet: Sheet, person: Codes, correct: Floats, chance: Any = 0.5) -> None:
    """`correct` is whether each response, as read, was right."""
    if "correct" in sheet and "response" in sheet:
        ignore = option("--ignore", sheet.header("response"))
        opposed = np.abs(correct - coded(sheet.levels("correct"), TRUTH))
        share, count = _mean_and_count(person, opposed)
        sheet.refuse_cells(
            "response",
            ((share > 0.95) & (count >= 16))[person],
            f"says the opposite of `{sheet.header('correct')}`",
            "If everyone had the same keys, swap them with --response CODE=LABEL. If keys were "
            f"counterbalanced, derive the responses with {ignore}.",
            "reversed",
        )
    if sheet.problems:
        return
    # One person may have confused the keys. If a quarter of all did, the coding is reversed.
    lead, count = _mean_and_count(person, (correct - chance) / np.sqrt(chance * (1 - chance)))
    wrong = lead < -np.maximum(0.2, 4 / np.sqrt(np.maximum(count, 1)))
    names = sheet.frame["participant"].iloc[np.searchsorted(person, np.flatnonzero(wrong))]
    if wrong.mean() >= 1 / 4:
        sheet.refuse(
            f"accuracy is far below chance for {listing(names)}, as if the responses were coded "
            "the wrong way round. Check --response, or recode each person's keys.",
            "reversed",
        )
    if wrong.any():
        sheet.notes.append(f"Accuracy is far below chance for {listing(names)}.")


def _mean_and_count(person: Codes, values: Floats) -> tuple[Floats, Floats]:
    count = np.bincount(person, ~np.isnan(values))
    return np.bincount(person, np.nan_to_num(values)) / np.maximum(count, 1), count
