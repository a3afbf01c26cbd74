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

    points    displays x items x sides. The items are the target, an invalidly cued item, and then
              the rest in order. The sides are the colour and, if it was asked for, the location.
    cued      which of those is cued, or -1
    starts    where each display's trials begin, and where the last one's end
    trials    their positions in the table
    items     trials x items: their positions among the items of `Recalls`
    mirror    -1 where the trial is the mirror image of its display, else 1
    """

    points: Floats
    cued: int
    starts: Indices
    trials: Indices
    items: Indices
    mirror: Floats


def group_displays(recalls: Recalls, located: bool) -> list[Group]:
    return [_group(recalls, condition, located) for condition in np.unique(recalls.condition)]


def _locations(recalls: Recalls, items: Indices) -> Floats:
    """Where only distances are known, the items take the two sides of the target in turn."""
    distance, side = recalls.distance[items], recalls.side[items]
    rank = np.argsort(np.argsort(distance, axis=1, kind="stable"), axis=1)
    return distance * np.where(side, side, 1 - 2 * (rank % 2))


def _group(recalls: Recalls, condition: int, located: bool) -> Group:
    set_size = recalls.set_size[np.argmax(recalls.condition == condition)]
    items = np.flatnonzero(recalls.condition[recalls.trial] == condition).reshape(-1, set_size)
    offsets = recalls.offset[items]
    mirror = np.where(np.sin(offsets).sum(axis=1) < 0, -1.0, 1.0)
    colours = wrap(offsets * mirror[:, None]).round(_DECIMALS) + 0.0  # + 0.0 turns -0.0 into 0.0
    order = np.lexsort((colours, ~recalls.is_cued[items], ~recalls.is_target[items]))
    points = np.stack([colours, _locations(recalls, items)][: 1 + located], axis=2)
    distinct, display, counts = np.unique(
        np.take_along_axis(points, order[..., None], 1),
        axis=0,
        return_inverse=True,
        return_counts=True,
    )
    by_display = np.argsort(display.ravel(), kind="stable")
    items = np.take_along_axis(items, order, 1)[by_display]
    cued = np.flatnonzero(recalls.is_cued[items[0]] & (set_size > 1))
    return Group(
        points=distinct,
        cued=int(cued[0]) if len(cued) else -1,
        starts=np.r_[0, counts.cumsum()],
        trials=recalls.trial[items[:, 0]],
        items=items,
        mirror=mirror[by_display],
    )
