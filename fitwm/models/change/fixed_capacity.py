"""Fixed capacity: k of the N items are held perfectly, and the rest not at all.

The person attends with probability a, and then holds the item that matters with probability
d = min(1, k / N). That settles a single probe either way, a whole display only if it has changed,
and a central probe only if it has not. Someone who holds every item always knows.

The others guess. An uninformed guess is "change" with probability u. An informed one takes u as
the base rate, and allows by Bayes' rule for having found no change, or no match. Without attention
there is nothing to allow for.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from fitwm.compiled import kernel
from fitwm.models.batches import Laid, finite_log, load, score, store, width
from fitwm.models.change.detector import ROUDER, Detector, Probes
from fitwm.models.contract import Floats
from fitwm.models.parameters import Bounds, Effect, Parameter, Values

_SEARCHED = (0.1, 12.0)


class FixedCapacity(Detector):
    name = "fixed_capacity"
    summary = "K slots, with lapses of attention and guessing"
    citation = (
        f"{ROUDER}\n"
        "Pashler, H. (1988). Familiarity and visual change detection. Perception & "
        "Psychophysics, 44, 369-378.\n"
        "Rhodes, S., Cowan, N., Hardman, K. O., & Logie, R. H. (2018). Informed guessing in "
        "change detection. Journal of Experimental Psychology: Learning, Memory, and Cognition, "
        "44, 1023-1035."
    )
    departures = (
        "That paper has a single probe in its place. Any whole displays followed Pashler (1988). "
        "Any central probes, and informed guessing, followed Rhodes et al. (2018)."
    )
    parameters = (
        Parameter(
            "n_slots", "k, the number of items held", 3.0, _SEARCHED,
            limits=(0.0, 1000.0), usual=(1.5, 4.5), per_trial=True, scale="log", prior=(3.0, 0.8),
        ),
        Parameter(
            "attention", "Chance of attending to the display", 0.9, (0.0, 1.0),
            usual=(0.8, 0.99), per_trial=True, prior=(0.9, 1.5),
            effect=Effect("set_size", 1.0, ("n_slots",)), off=1.0,
        ),
        Parameter(
            "guess_change", "Chance of guessing that there was a change", 0.5, (0.0, 1.0),
            usual=(0.3, 0.7), per_trial=True, vary_by="p_change", prior=(0.5, 1.2),
        ),
        Parameter(
            "guessing", "Whether guesses allow for how much is held; no matter for single probes",
            "informed", choices=("informed", "uninformed"),
        ),
    )  # fmt: skip
    version = 2

    def regions(self, table: pd.DataFrame) -> list[dict[str, Bounds]]:
        """The likelihood has a kink, or with uninformed guesses a step, at each set size."""
        edges = [0.0, *sorted(table["set_size"].unique()), np.inf]
        return [{"n_slots": (low + 1e-9, high - 1e-9)} for low, high in pairwise(edges)]

    def log_p(self, data: Probes, values: Values) -> Floats:
        given = data, values["guessing"] == "informed"
        scored = (values[name] for name in ("n_slots", "attention", "guess_change"))
        return score(_log_chance, len(data.changed), given, *scored)


@kernel
def _log_chance(given: tuple[Probes, bool], values: tuple[Laid, ...], out: Laid) -> None:
    (data, is_informed), (all_slots, attentions, base_rates) = given, values
    for trial in range(len(out)):
        size, changed, said_change = (
            data.set_size[trial],
            data.changed[trial],
            data.said_change[trial],
        )
        whole, central = data.whole[trial], data.central[trial]
        needs_all = (whole & (not changed)) | (central & changed)
        for draw in range(0, out.shape[1], width(out)):
            slots, attention = load(all_slots, trial, draw), load(attentions, trial, draw)
            base_rate = load(base_rates, trial, draw)
            held = min(slots / size, 1.0)
            knows = 1.0 - (size > slots) if needs_all else held
            change = base_rate * (1.0 - held) if is_informed & whole else base_rate
            same = (1.0 - base_rate) * (1.0 - held) if is_informed & central else 1.0 - base_rate
            guess = (change if said_change else same) / (change + same + 1e-30)
            attending = knows * (said_change == changed) + (1.0 - knows) * guess
            lapsing = base_rate if said_change else 1.0 - base_rate
            chance = attention * attending + (1.0 - attention) * lapsing
            store(out, trial, draw, finite_log(chance) if data.answered[trial] else 0.0)
