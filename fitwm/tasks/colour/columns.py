"""The columns that a checked table of colour trials adds. Angles are radians of the full circle.

error             response - target on [-pi, pi), or NaN on a time-out
target            optional
set_size          whole number
assumed_set_size  present, and true, if the data gave no set size and 1 stands in for it
offset_<k>        optional: non-target k - target; NaN where slot k was not shown
distance_<k>      optional: unsigned spatial angle between non-target k and the target
side_<k>          with locations: 1 or -1, the way round that this distance is measured
cue               optional: neutral, valid or invalid
cued_item         with `cue`: k of the cued non-target on invalid trials, else NaN
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def wrap(angle: ArrayLike) -> NDArray[np.float64]:
    """The same angle on [-pi, pi)."""
    angles = np.asarray(angle, dtype=float)
    turns = np.asarray(angles / (2 * np.pi) + 0.5)
    np.floor(turns, out=turns)
    turns *= -2 * np.pi
    turns += angles
    return turns
