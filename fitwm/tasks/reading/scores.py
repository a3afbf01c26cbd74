"""Each participant's working-memory scores and covariates."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.tables.cells import NONE, is_numeric, labels_of, parse_numbers, plain
from fitwm.tables.columns import Vocabulary, refuse_absent, rename
from fitwm.tables.edits import apply_options, refuse_spreadsheet_errors
from fitwm.tables.levels import Orders, apply_value_labels, level_orders
from fitwm.tables.options import TableOptions, flag_of
from fitwm.tables.sheet import Sheet
from fitwm.tables.sources import Source, Wanted, load_sheet, sheet_of
from fitwm.tasks.contract import PARTICIPANT
from fitwm.tasks.reading import named, participants
from fitwm.tasks.reading.participants import likeness
from fitwm.tasks.reading.privacy import needed_in_both
from fitwm.tasks.reading.selection import person_columns
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Trials, usual_order
from fitwm.typed import split_commas
from fitwm.wording import listing, option

VOCABULARY = Vocabulary(PARTICIPANT)


class Scores(NamedTuple):
    """A checked table of people, its part of a `Reading`, and the headers that options may name."""

    table: pd.DataFrame
    orders: Orders
    named: tuple[str, ...]
    headers: frozenset[str] = frozenset()


def read_scores(source: Source, *, groups_suffice: bool = False, **given: Any) -> pd.DataFrame:
    """One row a person: `participant` as text, numeric columns as floats, the others as text."""
    return _checked(_load(source, _options_for_scores(given)), groups_suffice).table


def with_scores(trials: Trials, source: Source | None, /, **given: Any) -> Trials:
    """The trials with other scores or, without a `source`, with the options applied to their own.

    The scores may hold people without trials: `match_scores` says who they are.
    """
    options = _options_for_scores(given)
    if source is not None:
        return attach_scores(trials, _checked(_load(source, options), groups_suffice=True))
    if not options.given:
        return trials
    if trials.scores is None:
        raise InputError(f"{flag_of(options.given[0])} is about scores, and this fit has none.")
    text = trials.scores.select_dtypes(exclude="number").columns.drop("participant")
    stored = trials.scores.assign(
        **{c: pd.Categorical(trials.scores[c], _known_levels(trials, c), True) for c in text}
    )
    sheet = sheet_of(stored, "the stored scores", replace(options, accept=("codes",)))
    return attach_scores(trials, _checked(sheet, groups_suffice=True))


def _known_levels(trials: Trials, column: str) -> list[Any]:
    return replace(trials, table=trials.table[["participant"]]).levels(column)


def scores_beside(source: Source, options: TableOptions) -> Scores:
    """Scores that share their options with trials, and take those about their own columns."""
    own = TableOptions(accept=options.accept, encoding=options.encoding, shared_with=frozenset())
    stated = options.columns.get("participant", "")
    sheet = _load(source, own, stated)
    headers = set(map(plain, sheet.frame.columns))
    if plain(stated) in headers or set(map(plain, split_commas(stated) or [""])) <= headers:
        own = replace(own, columns={"participant": stated})
    # Names are recoded or ignored to mend the trials, so that they match the scores.
    theirs = {header for header in headers if not VOCABULARY.name(header)} - {plain(stated)}
    own = replace(
        own,
        missing=tuple(entry for entry in options.missing if plain(entry[0] or "") in theirs),
        recode=tuple(entry for entry in options.recode if plain(entry[0]) in theirs),
        levels={column: v for column, v in options.levels.items() if plain(column) in theirs},
        ignore=tuple(column for column in options.ignore if plain(column) in theirs),
        keep=tuple(column for column in options.keep if plain(column) in theirs),
    )
    return _with_shared_codes(sheet, own, options.codes)._replace(headers=frozenset(theirs))


def _with_shared_codes(sheet: Sheet, options: TableOptions, codes: Sequence[str]) -> Scores:
    """A code for every column holds in the scores only where it cannot be a real value."""

    def checked(shared: Sequence[str]) -> Scores:
        missing = (*options.missing, *((None, code) for code in shared))
        own = replace(options, missing=missing)
        fresh = Sheet(sheet.frame.copy(), sheet.source, own, sheet.parts, factors={**sheet.factors})
        return _checked(fresh, groups_suffice=False)

    scores = checked(codes)
    try:
        is_clear = not codes or checked([]).table.equals(scores.table)
    except InputError:
        is_clear = True
    if not is_clear:
        raise InputError(
            "A --missing code also occurs among the scores, where it could be a real value. Name "
            "the column that it belongs to, as in --missing response=CODE."
        )
    return scores


def attach_scores(trials: Trials, scores: Scores) -> Trials:
    """Refuses a group that the trials and the scores both give, and give differently."""
    people = pd.Index(trials.table["participant"].unique(), dtype="str")
    table = scores.table.assign(participant=_spelled_as(scores.table["participant"], people))
    orders = {column: order for column, order in trials.reading.orders if column in trials.table}
    orders = dict(scores.orders) | orders
    named_anywhere = dict.fromkeys([*trials.reading.named, *scores.named])
    reading = replace(trials.reading, orders=tuple(orders.items()), named=tuple(named_anywhere))
    both = replace(trials, scores=table, reading=reading)
    person_columns(both, needed_in_both(both))
    return both


def _options_for_scores(given: dict[str, Any]) -> TableOptions:
    options = TableOptions.of(**given)
    if idle := [name for name in options.given if name in ("keep", "time_outs")]:
        raise InputError(f"{flag_of(idle[0])} is about trials, and only scores are read here.")
    return options


def _load(source: Source, options: TableOptions, participant: str = "") -> Sheet:
    if named.is_named(source):
        return sheet_of(named.load_scores(str(source)), str(source), options)
    stated = options.columns.get("participant", participant)
    names = {plain(name) for name in (stated, *split_commas(stated)) if name}

    def is_name(cell: str) -> bool:
        return bool(VOCABULARY.name(cell)) or plain(cell) in names

    def suffices(headers: Sequence[str]) -> bool:
        known = {task.vocabulary.name(header) for task in TASKS.values() for header in headers}
        has_people = any(map(is_name, [*headers, *options.file_name_fields]))
        return has_people and not known & {"response", "error", "trial"}

    return load_sheet(source, Wanted(is_name, suffices), options)


def _checked(sheet: Sheet, groups_suffice: bool) -> Scores:
    headers = sheet.frame.columns
    for header in headers[headers.duplicated()].unique():
        sheet.refuse(f"there is a duplicate column `{header}`. Remove or rename one.")
    rename(sheet, VOCABULARY, participants.combine_columns(sheet, sheet.options.columns))
    if "participant" not in sheet:
        refuse_absent(sheet, ["`participant`"])
    apply_options(sheet)
    participants.leave_out_totals(sheet)
    participants.read_participants(sheet)
    names = sheet.frame["participant"]
    sheet.refuse_cells(
        "participant",
        (names.duplicated(keep=False) & (names != "")).to_numpy(),
        "names someone twice",
        "Keep one row for each participant.",
    )
    others = [column for column in sheet.frame if _is_wanted(sheet, column)]
    refuse_spreadsheet_errors(sheet, others)
    table = pd.DataFrame({"participant": names, **{name: _column(sheet, name) for name in others}})
    has_score = any(is_numeric(table[name]) and table[name].notna().any() for name in others)
    if not (has_score or groups_suffice):
        sheet.refuse(f"no column holds numeric scores. Columns found: {listing(headers, 40)}.")
    # The rows will take the order of the trials, so the order of first appearance is noted now.
    orders = {c: tuple(usual_order(table[c])) for c in others if not is_numeric(table[c])}
    orders |= dict(level_orders(sheet, {column: table[column] for column in others}))
    sheet.raise_problems()
    return Scores(
        table.reset_index(drop=True),
        tuple(orders.items()),
        tuple(filter(sheet.is_named, others)),
    )


def _is_wanted(sheet: Sheet, column: str) -> bool:
    """Not a name or its number, nor the row numbers that R and pandas write under no header."""
    is_name = VOCABULARY.name(column.removesuffix("_input")) is not None
    unwanted = ("column_1", "unnamed_0", *sheet.options.ignore)
    return not is_name and not any(sheet.is_called(column, name) for name in unwanted)


def _column(sheet: Sheet, name: str) -> pd.Series | np.ndarray:
    """Numbers if most cells are, so that one stray word is refused and loses no score."""
    apply_value_labels(sheet, name)
    if not is_numeric(sheet.frame[name]):
        text, labels = sheet.text(name), sheet.labels(name)
        filled = (labels != "").to_numpy()
        if text[filled].str.endswith("%").all():
            sheet.frame[name] = text.str.removesuffix("%")
        is_word = np.isnan(parse_numbers(sheet.text(name))[0]) & filled
        is_pair = labels[filled].nunique() == 2 and (labels == NONE).any()
        is_factor = is_pair or sheet.factor(name).labels
        if is_word.sum() > filled.sum() / 2 or (is_factor and is_word.any()):
            # Young and young are one group.
            return text.groupby(text.str.lower()).transform("first").where(filled)
        _refuse_none_among_numbers(sheet, name)
    values = sheet.numbers(name)
    sheet.refuse_stray_codes(name, values, is_score=True)
    if not is_numeric(sheet.frame[name]):
        _refuse_thousands_points(sheet, name, values)
    return values


def _refuse_none_among_numbers(sheet: Sheet, name: str) -> None:
    """Python's None is no value, but a typed `none` may be the control group of a dose."""
    if NONE not in labels_of(sheet.options.codes):
        header = sheet.header(name)
        sheet.refuse_cells(
            name,
            (sheet.text(name) == NONE).to_numpy(),
            "has a word among its numbers",
            f"If it is a value, give it one, as in {option('--recode', f'{header}:none=0')}. If it "
            f"means no value, pass {option('--missing', f'{header}=none')}.",
        )


def _refuse_thousands_points(sheet: Sheet, name: str, values: np.ndarray) -> None:
    """Beside 980, the 1.234 of a German spreadsheet is a thousand."""
    text = sheet.text(name)
    grouped = text.str.fullmatch(r"[1-9]\d?\.\d{3}").to_numpy()
    others = values[~grouped & ~np.isnan(values)]
    if len(others) and others.min() >= 100:
        sheet.refuse_cells(
            name,
            grouped & (values < 100),
            "has a point that may mark decimals or thousands",
            "Write these numbers without a thousands mark.",
        )


def match_scores(scores: pd.DataFrame, names: Iterable[str]) -> tuple[pd.DataFrame, list[str]]:
    """The scores of those participants who have some, in their order, and who is unmatched."""
    people = pd.Index(list(dict.fromkeys(names)), dtype="str")
    scores = scores.assign(participant=_spelled_as(scores["participant"], people))
    scored = pd.Index(scores["participant"], dtype="str")
    unscored, unknown = people[~people.isin(scored)], scored[~scored.isin(people)]
    notes = []
    if len(unscored):
        notes.append(f"No scores for {len(unscored)} of {len(people)} people: {listing(unscored)}.")
    if len(unknown):
        notes.append(f"Scores that match no participant: {listing(unknown)}.")
    alike = {likeness(name): name for name in unknown}
    if pairs := [f"{n} and {alike[likeness(n)]}" for n in unscored if likeness(n) in alike]:
        notes.append(
            f"Are these the same people: {listing(pairs)}? Names are matched as typed, and "
            "spreadsheets drop leading zeros. Spell them alike in both files."
        )
    matched = scores.iloc[scored.get_indexer(people[people.isin(scored)])]
    return matched.reset_index(drop=True), notes


def _spelled_as(names: pd.Series, people: pd.Index) -> pd.Series:
    """A numeric column with a gap is saved as 3.0, which is still person 3."""
    whole = {re.sub(r"^(\d+)\.0+$", r"\1", person): person for person in people}
    spelled = names.str.replace(r"^(\d+)\.0+$", r"\1", regex=True).map(whole)
    changed = names.where(names.isin(people) | spelled.isna(), spelled).astype("str")
    return changed if changed.is_unique else names
