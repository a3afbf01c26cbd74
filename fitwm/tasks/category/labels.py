"""The categories' labels, and the slips that would pass for one more."""

from difflib import get_close_matches

import numpy as np
import pandas as pd

from fitwm.limits import MAX_CATEGORIES
from fitwm.tables.cells import Codes, as_text
from fitwm.tables.sheet import USUAL_MISSING_CODES, Sheet
from fitwm.wording import listing, option

Labels = tuple[Codes, pd.Series]

RARE = 0.1  # of the second commonest's count
NO_FEEDBACK = ("none", "transfer", "test", "?", "-", *map(str, USUAL_MISSING_CODES))


def _by_frequency(labels: Labels) -> list[str]:
    codes, levels = labels
    order = np.argsort(-np.bincount(codes, minlength=len(levels)), kind="stable")
    return [level for level in levels.iloc[order] if level]


def _rows_with(labels: Labels, wanted: list[str]) -> np.ndarray:
    return labels[1].isin(wanted).to_numpy()[labels[0]]


def read_labels(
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
    if 2 < len(common) <= MAX_CATEGORIES:
        given = set(_by_frequency(answers)) if answers else set()
        unanswered = [label for label in common if label not in given and given <= set(common)]
        # Nobody ever gives a code for "no feedback" as their response.
        codes = [
            c
            for c in unanswered
            if c in NO_FEEDBACK or (len(unanswered) == 1 and len(sheet.frame) > 200)
        ]
        example = option("--missing", f"{sheet.header('category')}={listing(codes[:1])}")
        sheet.refuse_cells(
            "category",
            _rows_with(category, codes),
            f"has a label ({listing(codes)}) that nobody gave as a response",
            f"If it means no feedback, pass {example}.",
            "rare",
        )
        if not codes:
            refuse_rare(sheet, "category", category, "label")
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
        _rows_with(labels, rare),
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
