"""The distinct displays among a person's trials. Each is simulated once, however often shown.

The model has no preferred colour, direction or order of items. So two displays are the same if
one is a rotation or a mirror image of the other, with the same item cued.
"""

from typing import NamedTuple

import numpy as np

from fitwm.models.colour.recalls import Indices, Recalls
from fitwm.models.contract import Floats
from fitwm.tasks.colour.columns import wrap

_DECIMALS = 6


class Group(NamedTuple):
    """The trials of one set size and cue, in order of display.

    colours   displays x items: the target, an invalidly cued item, then the rest in order
    cued      which of those is cued, or -1
    starts    where each display's trials begin, and where the last one's end
    trials    their positions in the table
    items     trials x items: their positions among the items of `Recalls`
    mirror    -1 where the trial is the mirror image of its display, else 1
    """

    colours: Floats
    cued: int
    starts: Indices
    trials: Indices
    items: Indices
    mirror: Floats


def group_displays(recalls: Recalls) -> list[Group]:
    return [_group(recalls, condition) for condition in range(len(recalls.set_size))]


def _group(recalls: Recalls, condition: int) -> Group:
    set_size = recalls.set_size[condition]
    items = np.flatnonzero(recalls.item_condition == condition).reshape(-1, set_size)
    offsets = recalls.offset[items]
    mirror = np.where(np.sin(offsets).sum(axis=1) < 0, -1.0, 1.0)
    colours = wrap(offsets * mirror[:, None]).round(_DECIMALS) + 0.0  # + 0.0 turns -0.0 into 0.0
    order = np.lexsort((colours, ~recalls.is_cued[items], ~recalls.is_target[items]))
    distinct, display, counts = np.unique(
        np.take_along_axis(colours, order, 1), axis=0, return_inverse=True, return_counts=True
    )
    by_display = np.argsort(display.ravel(), kind="stable")
    items = np.take_along_axis(items, order, 1)[by_display]
    cued = np.flatnonzero(recalls.is_cued[items[0]] & (set_size > 1))
    return Group(
        colours=distinct,
        cued=int(cued[0]) if len(cued) else -1,
        starts=np.r_[0, counts.cumsum()],
        trials=recalls.trial[items[:, 0]],
        items=items,
        mirror=mirror[by_display],
    )
