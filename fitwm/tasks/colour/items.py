"""Displays that are logged whole, with the target's position among the items."""

import numpy as np
import pandas as pd

from fitwm.tables.sheet import Sheet
from fitwm.tasks.trials import numbered_columns


def split_items(sheet: Sheet) -> None:
    """Make `target` and `non_target_k` of `item_k`, and likewise their places and `cued_item`."""
    items = numbered_columns(sheet.frame, "item")
    if "target_item" not in sheet or not items or numbered_columns(sheet.frame, "non_target"):
        return
    position = sheet.numbers("target_item")
    size = sheet.numbers("set_size", coded=False) if "set_size" in sheet else len(items)
    known = np.isin(position, np.arange(1, len(items) + 1)) & ~(position > size)
    sheet.refuse_cells(
        "target_item",
        ~known & ~sheet.blank(items[0]),
        f"should count the items shown from 1, up to {len(items)}",
        "Correct the cells.",
    )
    target = np.where(known, position, 1).astype(int) - 1
    for stem, own, others in (
        ("item", "target", "non_target"),
        ("item_location", "target_location", "non_target_location"),
    ):
        if not (columns := numbered_columns(sheet.frame, stem)):
            continue
        if len(columns) != len(items):
            sheet.refuse(f"there are {len(items)} items but {len(columns)} of their locations.")
            continue
        values = np.array([sheet.numbers(column, angles=True) for column in columns])
        trial = np.arange(len(target))
        made = {own: np.where(known, values[target, trial], np.nan)}
        made |= {f"{others}_{k}": values[k - (k <= target), trial] for k in range(1, len(items))}
        sheet.frame = sheet.frame.assign(**made)
    if "cued_item" in sheet:
        cued = sheet.numbers("cued_item")
        slot = np.where(cued == position, np.nan, cued - (cued > position))
        sheet.frame["cued_item"] = pd.Series(slot, sheet.frame.index)
