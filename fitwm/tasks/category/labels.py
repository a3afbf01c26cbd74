"""The categories' labels, and the slips that would pass for one more."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from fitwm.limits import MAX_CATEGORIES
from fitwm.tables.cells import NONE, Codes, Mask, as_text, distinct, is_blank, is_numeric, labels_of
from fitwm.tables.sheet import USUAL_MISSING_CODES, Sheet
from fitwm.tasks.choices import Labels, rows_with, stated_keys
from fitwm.wording import listing, option

RARE = 0.1  # of the second commonest's count
NO_FEEDBACK = (NONE, "transfer", "test", "?", "-", *map(str, USUAL_MISSING_CODES))


def _by_frequency(labels: Labels) -> list[str]:
    codes, levels = labels
    order = np.argsort(-np.bincount(codes, minlength=len(levels)), kind="stable")
    return [level for level in levels.iloc[order] if level]


def read_labels(sheet: Sheet, category: Labels, options: Mapping[str, Any]) -> dict[str, str]:
    """The labels in sorted order: as compared, and as first typed."""
    common, given = _by_frequency(category), list[str]()
    if "response" in sheet:
        keys = stated_keys(options)
        given = [keys.get(key, key) for key in _by_frequency(sheet.levels("response"))]
        _refuse_unclear_none(sheet, category, keys)
    if not common:
        sheet.refuse("column `category` is empty. Give the true category of the feedback trials.")
    sheet.refuse_cells(
        "category",
        rows_with(category, common[MAX_CATEGORIES:]),
        f"has {len(common)} categories ({listing(common)}), and the limit is {MAX_CATEGORIES}",
        "Use the same labels in every problem, and pass --missing CODE for no feedback.",
    )
    if not common or len(common) > MAX_CATEGORIES:
        sheet.raise_problems()
    if len(common) > 2:
        _refuse_slips(sheet, category, set(given))
    first = {label: int(rows_with(category, [label]).argmax()) for label in common}
    typed = dict(
        zip(first, as_text(sheet.frame["category"].iloc[list(first.values())]), strict=True)
    )
    # Where only one category is ever taught, the responses may name the other.
    if len(common) == len(others := set(given) - set(common)) == 1:
        other = others.pop()
        typed[other] = next((t for t in sheet.text("response") if t.lower() == other), other)
    while len(typed) < 2:
        spare = next(label for label in "ABC" if label.lower() not in typed)
        typed[spare.lower()] = spare
    return dict(sorted(typed.items()))


def _refuse_slips(sheet: Sheet, category: Labels, given: set[str]) -> None:
    """Nobody ever gives a code for "no feedback" as their response."""
    common = _by_frequency(category)
    unanswered = [label for label in common if label not in given and given <= set(common)]
    is_lone = len(unanswered) == 1 and len(sheet.frame) > 200
    if codes := [label for label in unanswered if label in NO_FEEDBACK or is_lone]:
        example = option("--missing", f"{sheet.header('category')}={codes[0]}")
        sheet.refuse_cells(
            "category",
            rows_with(category, codes),
            f"has a label ({listing(codes)}) that nobody gave as a response",
            f"If it means no feedback, pass {example}.",
            "rare",
        )
    else:
        refuse_rare(sheet, "category", category, "label")


def _refuse_unclear_none(sheet: Sheet, category: Labels, keys: Mapping[str, str]) -> None:
    """Programs write None for no feedback and for a time-out, and people name a category so."""
    if not (taught := _says_none(sheet, "category")).any() or NONE in keys.values():
        return
    chosen, is_label = _says_none(sheet, "response"), NONE in set(category[1])
    is_often_chosen = chosen[taught].mean() >= RARE
    labels, answers = sheet.header("category"), sheet.header("response")
    if_blank = f"If it means no feedback, pass {option('--missing', f'{labels}=None')}."
    if is_label and len(spellings := sheet.text("response")[chosen].unique()) > 1:
        changes = [f"{answers}:{s}={'' if s == 'None' else s}" for s in spellings]
        recode = " ".join(option("--recode", change) for change in changes)
        fault = "spells a category in two ways, of which one may be a time-out"
        remedy = f"If None is the time-out, pass {recode}."
        sheet.refuse_cells("response", chosen, fault, remedy, "rare")
    elif is_label and chosen.any() and not is_often_chosen and len(_by_frequency(category)) > 2:
        fault = "has a label that is hardly ever the response"
        sheet.refuse_cells("category", taught, fault, if_blank, "rare")
    elif not is_label and is_often_chosen:
        recode = " ".join(option("--recode", f"{c}:None=other") for c in (labels, answers))
        fault = "has a word among its numbers that is also given as the response"
        sheet.refuse_cells(
            "category", taught, fault, f"If it is a category, pass {recode}. {if_blank}"
        )


def _says_none(sheet: Sheet, column: str) -> Mask:
    if is_numeric(sheet.frame[column]) or NONE in labels_of(sheet.options.codes):
        return np.zeros(len(sheet.frame), dtype=bool)
    codes, text = distinct(sheet.frame[column])
    return is_blank(text, [NONE])[codes]


def refuse_rare(sheet: Sheet, column: str, labels: Labels, noun: str) -> None:
    """A third word is likely a slip if rare in every problem, or uncommon and like another."""
    problem = sheet.levels("problem")[0] if "problem" in sheet else np.zeros(len(labels[0]), int)
    common = _by_frequency(labels)
    counts = pd.crosstab(problem, labels[1].to_numpy()[labels[0]])[common]
    second = np.sort(counts, axis=1)[:, -2]
    is_rare, totals = counts.lt(np.maximum(RARE * second, 1), axis=0).all(), counts.sum()

    def is_misspelt(word: str) -> bool:
        usual = totals.index[totals >= 3 * totals[word]]
        return len(word) > 3 and bool(get_close_matches(word, usual, cutoff=0.8))

    rare = [word for word in common[2:] if is_rare[word] or is_misspelt(word)]
    sheet.refuse_cells(
        column,
        rows_with(labels, rare),
        f"has a rare {noun} ({listing(rare)}) beside {listing(w for w in common if w not in rare)}",
        "Correct the spelling, or pass "
        f"{option('--recode', f'{sheet.header(column)}:{listing(rare[:1])}=RIGHT')}.",
        "rare",
    )


def refuse_foreign_responses(
    sheet: Sheet, problem: Codes, category: np.ndarray, response: np.ndarray
) -> None:
    """Problems may differ in their labels, and a response must be one of its own problem's."""
    taught = np.zeros((problem.max() + 1, MAX_CATEGORIES + 1), bool)
    label, answer = (
        np.nan_to_num(codes, nan=MAX_CATEGORIES).astype(int) for codes in (category, response)
    )
    taught[problem, label] = True
    # With few trials, a label that the problem has may not have come up.
    if "problem" in sheet:
        _, named = np.unique(
            sheet.labels("problem").to_numpy(str)[np.diff(problem, prepend=-1) > 0],
            return_inverse=True,
        )
        taught = pd.DataFrame(taught).groupby(named).transform("any").to_numpy()
        is_foreign = (
            ~taught[problem, answer]
            & (answer < MAX_CATEGORIES)
            & (taught[:, :-1].sum(axis=1) > 1)[problem]
        )
        sheet.refuse_cells(
            "response",
            is_foreign,
            "has a response that is not one of its problem's categories",
            "Correct it, or empty the cell to make it a time-out.",
        )
