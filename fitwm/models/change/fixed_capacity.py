"""Fixed capacity: k of the N items are held perfectly, and the rest not at all.

The person attends with probability a, and then holds the item that matters with probability
d = min(1, k / N). Without it they say "change" with probability g. So hits are a d + (1 - a d) g.
After a single probe, false alarms are (1 - a d) g. After a whole display, only someone who held
every item knows that none changed: false alarms are g, or (1 - a) g if k > N.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from fitwm.models.change.detector import Detector, Probes
from fitwm.models.contract import Floats
from fitwm.models.parameters import Bounds, Effect, Parameter, Values

_SEARCHED = (0.1, 12.0)


class FixedCapacity(Detector):
    name = "fixed_capacity"
    summary = "K slots, with lapses of attention and guessing"
    citation = "Rouder, Morey, Cowan, Zwilling, Morey & Pratte (2008), PNAS 105, 5975-5979"
    parameters = (
        Parameter(
            "n_slots", "k, the number of items held", 3.0, _SEARCHED,
            limits=(0.0, 1000.0), usual=(1.5, 4.5), scale="log", prior=(3.0, 0.8),
        ),
        Parameter(
            "attention", "Chance of attending to the display", 0.9, (0.0, 1.0),
            usual=(0.8, 0.99), per_trial=True, prior=(0.9, 1.5),
            effect=Effect("set_size", 1.0, ("n_slots",)),
        ),
        Parameter(
            "guess_change", "Chance of guessing that there was a change", 0.5, (0.0, 1.0),
            usual=(0.3, 0.7), per_trial=True, vary_by="p_change", prior=(0.5, 1.2),
        ),
    )  # fmt: skip

    def regions(self, table: pd.DataFrame) -> list[dict[str, Bounds]]:
        """The likelihood has a kink, or for whole displays a step, at each set size."""
        edges = [0.0, *sorted(table["set_size"].unique()), np.inf]
        return [{"n_slots": (low * (1 + 1e-9), high)} for low, high in pairwise(edges)]

    def says_change(self, data: Probes, values: Values) -> Floats:
        slots, attention, guess = values["n_slots"], values["attention"], values["guess_change"]
        held = np.minimum(1, slots / data.set_size)
        knows = attention * np.where(data.whole & ~data.changed, slots > data.set_size, held)
        return knows * data.changed + (1 - knows) * guess
