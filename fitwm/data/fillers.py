"""Rows that are not trials, and the habits of PsychoPy and jsPsych exports."""

import numpy as np
import pandas as pd

from fitwm.data.sheet import Sheet

FILLER = "not a trial (instructions, fixation or the like)"


def adopt_psychopy_keys(sheet: Sheet, stimulus_columns: list[str]) -> None:
    """Take the response from the one keyboard component that is answered on trials."""
    keyboards = [column for column in sheet.frame if column.endswith(".keys")]
    if "response" not in sheet and stimulus_columns:
        on_trial = ~_all_blank(sheet, stimulus_columns)
        used = [column for column in keyboards if (~sheet.blank(column) & on_trial).any()]
        if len(used) == 1:
            sheet.frame = sheet.frame.rename(columns={used[0]: "response"})
            sheet.headers["response"] = used[0]
            sheet.notes.append(f"Responses were read from {used[0]}.")


def leave_out_fillers(sheet: Sheet, stimulus_columns: list[str], outcome: str) -> None:
    """A filler has no stimulus. A row with a stimulus and no response is a time-out."""
    answered = ~sheet.blank(outcome)
    from_jspsych = "trial_type" in sheet and "trial_index" in sheet
    from_psychopy = any(
        column == "psychopyVersion" or column.endswith((".thisN", ".keys"))
        for column in [*sheet.frame, *sheet.headers.values()]
    )
    exported = from_jspsych or from_psychopy
    filler = np.zeros(len(answered), dtype=bool)
    if stimulus_columns:
        # Outside an export, an answer without a stimulus is damage and is refused later.
        filler = _all_blank(sheet, stimulus_columns) & (exported | ~answered)
    elif exported:
        filler = ~answered
    if from_jspsych:
        # Fixation and feedback screens inherit their trial's variables but are never answered.
        screens = [
            sheet.text(name) for name in ("trial_type", "task", "trial_part") if name in sheet
        ]
        if "stimulus" in sheet:
            shown = sheet.text("stimulus")
            cross = shown.str.replace("<[^>]*>", "", regex=True) == "+"
            screens.append(shown.where(cross | (shown.groupby(shown).transform("size") >= 5), "-"))
        answers = pd.Series(answered & ~filler, index=sheet.frame.index)
        filler = filler | ~answers.groupby(screens).transform("any").to_numpy()
    sheet.leave_out(filler, FILLER)


def _all_blank(sheet: Sheet, columns: list[str]) -> np.ndarray:
    blank = np.ones(len(sheet.frame), dtype=bool)
    for column in columns:
        if blank.any():
            blank &= sheet.blank(column)
    return blank
