"""Signal detection: every item is held, with noise that grows with the set size.

Sensitivity is d' = `sensitivity` x N^-power. The person says "change" if the evidence passes a
criterion, so hits are Phi(d'/2 - c) and false alarms Phi(-d'/2 - c). On a lapse they answer as
they would with no evidence at all.
"""

import numpy as np
from scipy.special import ndtr

from fitwm.models.change.detector import Detector, Probes
from fitwm.models.contract import Floats
from fitwm.models.parameters import Effect, Parameter, Values


class SignalDetection(Detector):
    name = "signal_detection"
    summary = "Equal-variance signal detection, with d' a power of set size"
    citation = "Rouder, Morey, Cowan, Zwilling, Morey & Pratte (2008), PNAS 105, 5975-5979"
    parameters = (
        Parameter(
            "sensitivity", "d' at set size 1", 5.0, (0.05, 100.0), log=True,
            usual=(3.5, 8.0), prior=(5.0, 1.0),
        ),
        Parameter(
            "power", "d' falls as set size to the minus this power", 0.7, (0.0, 4.0),
            limits=(-4.0, 8.0), usual=(0.5, 1.0), prior=(0.7, 0.6),
            affects=lambda table: table["set_size"].nunique() > 1,
            effect=Effect("set_size", 0.0, ("sensitivity",)),
        ),
        Parameter(
            "criterion", "c: above 0, a bias toward saying same", 0.0, (-4.0, 4.0),
            limits=(-100.0, 100.0), usual=(-0.5, 0.5), per_trial=True, vary_by="p_change",
            prior=(0.0, 0.8),
        ),
        Parameter(
            "lapse", "Chance of not attending to the display", 0.02, (0.0, 1.0),
            log=True, offset=0.02, usual=(0.0, 0.1), per_trial=True, prior=(0.03, 1.5),
        ),
    )  # fmt: skip

    def says_change(self, data: Probes, values: Values) -> Floats:
        separation = values["sensitivity"] * data.set_size ** -np.asarray(values["power"], float)
        seen = ndtr((data.changed - 0.5) * separation - values["criterion"])
        return seen + values["lapse"] * (ndtr(-np.asarray(values["criterion"])) - seen)
