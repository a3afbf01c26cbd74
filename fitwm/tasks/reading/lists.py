"""Trial lists, which have no responses yet."""

from dataclasses import replace

from fitwm.tables.sheet import Sheet
from fitwm.tasks.contract import Task

_ANSWERS = ("response", "correct", "count")
# The checks that would doubt someone who is always right, or two people with the same list.
_ABOUT_RESPONSES = ("duplicates", "screens", "rotated", "unsigned", "non-targets", "rare")


def answer_if_unanswered(sheet: Sheet, task: Task) -> None:
    """Give a list stand-ins for its responses, so that it can be checked as data are."""
    answers = [name for name in (*_ANSWERS, task.outcome) if name in sheet]
    if any(not sheet.blank(name).all() for name in answers) or any(
        column.endswith(".keys") for column in sheet.frame
    ):
        return
    sheet.frame = sheet.frame.drop(columns=answers)
    sheet.options = replace(sheet.options, accept=(*sheet.options.accept, *_ABOUT_RESPONSES))
    if (key := task.answer_key or "target") in sheet:
        right = sheet.frame[key].mask(sheet.blank(key))
        sheet.frame["response"] = right.ffill().bfill()
    else:  # any column that is lacking is named later, and this one need not be
        sheet.frame["response" if task.answer_key else task.outcome] = "0"
