"""Rows that are not trials: screens around a trial, loops without a response, and practice."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from fitwm.tables.cells import Codes, Mask, distinct, is_blank, is_numeric, labels_of, plain
from fitwm.tables.options import Condition
from fitwm.tables.sheet import Sheet
from fitwm.tasks.contract import Needs
from fitwm.tasks.reading.order import run_numbers
from fitwm.wording import option

NO_STIMULUS = "not a trial: it shows no stimulus"
SCREEN = "not a trial: a fixation or feedback screen of the trial beside it"
_SCREEN_COLUMNS = r"trial_type|trial_part|task|screen(_name)?|zone_type|event|routine|stimulus"
_PRACTICE_ROWS = r"(?i)(prac|warm.?up)(t|ti[cs]e)?[ _-]?(trials?|blocks?|list|proc|loop|phase)?"
_PRACTICE = rf"{_PRACTICE_ROWS}([^a-z].*)?"


def adopt_psychopy_keys(sheet: Sheet, stimulus: list[str]) -> None:
    """Take the response from the one keyboard component that is answered on trials."""
    if "response" in sheet or not stimulus:
        return
    on_trial = ~_all_blank(sheet, stimulus)
    keyboards = [column for column in sheet.frame if column.endswith(".keys")]
    used = [column for column in keyboards if not is_blank(sheet.text(column))[on_trial].all()]
    # Since 2024, each component is saved again under the name of its loop.
    used = [column for column in used if column.partition(".")[2] not in used]
    if len(used) == 1:
        sheet.frame = sheet.frame.rename(columns={used[0]: "response"})
        sheet.headers["response"] = used[0]
        sheet.notes.append(f"Responses were read from {used[0]}.")
    elif used:
        choices = " or ".join(option("--column", f"response={column}") for column in used)
        sheet.refuse(f"several keyboards are answered on trials. Choose with {choices}.")


def leave_out_fillers(sheet: Sheet, needs: Needs, is_learned: bool) -> None:
    """A row with a stimulus and no response is a time-out, unless it only echoes a trial."""
    exported, answered = _is_export(sheet), ~sheet.blank(needs.answer)
    if needs.stimulus:
        # Outside an export, an answer without a stimulus is damage and is refused later.
        sheet.leave_out(_all_blank(sheet, needs.stimulus) & (exported | ~answered), NO_STIMULUS)
    if exported and not is_learned and not needs.stimulus:
        sheet.leave_out(~answered, NO_STIMULUS)
    if sheet.accepts("screens") or sheet.frame.empty:
        return
    if needs.stimulus:
        _screens(sheet, needs, exported)
    _idle_loops(sheet, needs.answer, is_learned)


def _is_export(sheet: Sheet) -> bool:
    headers = [sheet.header(column) for column in sheet.frame]
    from_psychopy = any(h == "psychopyVersion" or h.endswith((".thisN", ".keys")) for h in headers)
    marks = ({"trial_type", "trial_index"}, {"Event Index", "Zone Type"})  # jsPsych, Gorilla
    return from_psychopy or any(mark <= set(headers) for mark in marks)


def _all_blank(sheet: Sheet, columns: list[str]) -> Mask:
    blank = np.ones(len(sheet.frame), dtype=bool)
    for column in columns:
        if blank.any():
            blank &= sheet.blank(column)
    return blank


def _screens(sheet: Sheet, needs: Needs, exported: bool) -> None:
    """Screens inherit their trial's stimulus, and are never answered or always alike."""
    shown = [pd.factorize(sheet.frame[c])[0] for c in ("participant", *needs.stimulus)]
    run = run_numbers(*shown)
    if run[-1] + 1 == len(run):
        return
    answer, labels = sheet.levels(needs.answer)
    blank = (labels == "").to_numpy()[answer]
    for column, kind in _kinds_of_screen(sheet, run, needs.stimulus[-1]):
        rows = pd.DataFrame({"answer": answer, "blank": blank, "key": shown[-1]}).groupby(kind)
        silent = rows["blank"].transform("all").to_numpy()
        spreads = rows[["answer", "key"]].transform("nunique")
        idle = silent | ((spreads["answer"] == 1) & (spreads["key"] > 1)).to_numpy()
        beside_trial = pd.Series((np.bincount(run, ~idle) > 0)[run]).groupby(kind)
        echoes = idle & beside_trial.transform("all").to_numpy()
        echoes &= np.bincount(kind)[kind] >= np.where(silent & exported, 2, 4)
        if not echoes.any():
            continue
        if exported and (silent[echoes].all() or column is None):
            sheet.leave_out(echoes, SCREEN)
            return _screens(sheet, needs, exported)
        remedy = "Remove them, or add a column that marks them and choose the rest with --where."
        if column:
            values = tuple(sheet.text(column)[echoes].unique())
            condition = Condition(sheet.header(column), "!=", values)
            remedy = f"Leave them out with {option('--where', condition)}."
        fault = "is never a choice on rows that repeat the trial beside them, like feedback screens"
        return sheet.refuse_cells(needs.answer, echoes, fault, remedy, "screens")


def _kinds_of_screen(sheet: Sheet, run: Codes, key: str) -> Iterator[tuple[str | None, Codes]]:
    """Ways to sort rows into kinds: by a column, or by their place if trials take equal numbers."""
    for column in sheet.frame:
        if column != key and re.fullmatch(_SCREEN_COLUMNS, plain(sheet.header(column))):
            codes, text = distinct(sheet.frame[column])
            # Digits such as 010 are a stimulus's features, and no kind of screen.
            is_code = text.str.fullmatch(r"\d+").to_numpy() & (column == "stimulus")
            yield column, np.where(is_code[codes], len(text), codes)
    keyed = ~sheet.blank(key)
    lengths = np.bincount(run[keyed])
    if (period := np.gcd.reduce(lengths, initial=0)) > 1 and np.count_nonzero(lengths) > 2:
        place = np.where(keyed, (np.arange(len(run)) - np.searchsorted(run, run)) % period, 0)
        for column in sheet.frame:
            codes = distinct(sheet.frame[column])[0]
            if codes.max() < 8 and pd.Series(place).groupby(codes).nunique().max() == 1:
                yield column, codes
        yield None, place


def _loops(sheet: Sheet) -> list[str]:
    return [column for column in sheet.frame if sheet.header(column).endswith(".thisN")]


def _idle_loops(sheet: Sheet, answer: str, is_learned: bool) -> None:
    """A PsychoPy loop that takes no response may load pictures, or may be a study phase."""
    answered = ~sheet.blank(answer)
    inside = {loop: ~sheet.blank(loop) for loop in _loops(sheet)}
    hosts = [loop for loop, rows in inside.items() if (rows & answered).any()]
    if not hosts:
        return
    # An outer loop holds the rows of an inner one, and a row of its own besides.
    inner = [
        a
        for a in hosts
        if not any((inside[b] <= inside[a]).all() and (inside[b] < inside[a]).any() for b in hosts)
    ]
    idle = ~np.any([inside[loop] for loop in inner], axis=0) & ~answered
    if not is_learned:
        sheet.leave_out(idle, "not a trial: it is outside the loops that take responses")
    elif idle.any():
        others = [loop for loop, rows in inside.items() if rows[idle].any() and loop not in hosts]
        where = [Condition(sheet.header(loop), "=", ("",)) for loop in others]
        where = where or [Condition(sheet.header(inner[0]), "!=", ("",))]
        remedy = (
            f"If nobody learned from them, pass {' '.join(option('--where', w) for w in where)}."
        )
        fault = "is empty throughout a loop, which may be a study phase or only load the stimuli"
        sheet.refuse_cells(answer, idle, fault, remedy, "screens")


def refuse_practice(sheet: Sheet, own: list[str]) -> None:
    """`own` are columns whose words mean something else, such as names and category labels."""
    for column in [] if sheet.accepts("practice") else sheet.frame.columns.difference(own):
        header = sheet.header(column)
        is_named = re.fullmatch(_PRACTICE, subject := re.sub(r"(?i)^is[_ ]?|\.thisN$", "", header))
        is_loop = header.endswith(".thisN")
        if (is_numeric(sheet.frame[column]) and not is_named) or ("." in header and not is_loop):
            continue
        codes, text = distinct(sheet.frame[column])
        marks = text.str.fullmatch(_PRACTICE)
        if is_named and is_loop:
            marks = text != ""
        elif is_named and len(text) <= 3 and _flags_rows(sheet, subject, codes, text):
            marks = pd.Series(labels_of(text)).isin(["1", "yes", "y"])
        if marks.any() and not marks.all():
            relation, values = ("=", ("",)) if is_loop else ("!=", tuple(text[marks]))
            where = option("--where", Condition(header, relation, values))
            rows = marks.to_numpy()[codes]
            sheet.refuse_cells(
                column, rows, "marks practice", f"Leave them out with {where}.", "practice"
            )
            return


def _flags_rows(sheet: Sheet, subject: str, codes: Codes, text: pd.Series) -> bool:
    """`practice_flag` sets some of a person's rows apart, and `practice_acc` describes a person."""
    if re.fullmatch(_PRACTICE_ROWS, subject):
        return True
    is_flag = set(labels_of(text[~is_blank(text)])) <= {"1", "0", "yes", "no", "y", "n"}
    sittings = [distinct(sheet.frame[c])[0] for c in ("participant", "session") if c in sheet]
    return is_flag and pd.Series(codes).groupby(sittings).nunique().max() > 1
