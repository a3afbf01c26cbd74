"""Signal detection: every item is held, with noise that grows with the set size.

Sensitivity is d' = `sensitivity` x N^-power. The person says "change" if the evidence passes a
criterion, so hits are Phi(d'/2 - c) and false alarms Phi(-d'/2 - c). On a lapse they answer as
they would with no evidence at all, with Phi(-`criterion`).

c is the `criterion` or, if that is a log likelihood ratio as in the paper, `criterion` / d'. The
power law and the lapse are ours.
"""

import math

from fitwm.compiled import kernel, step
from fitwm.models.batches import Laid, Real, finite_log, load, score, store, width
from fitwm.models.change.detector import ROUDER, Detector, Probes
from fitwm.models.contract import Floats
from fitwm.models.parameters import Effect, Parameter, Values


class SignalDetection(Detector):
    name = "signal_detection"
    summary = "Equal-variance signal detection, with d' a power of set size"
    citation = ROUDER
    departures = (
        "The power law and the lapse are ours. The paper has a free d' at each set size, and sets "
        "its criterion on the likelihood ratio. Every kind of probe had the same equations."
    )
    parameters = (
        Parameter(
            "sensitivity", "d' at set size 1", 5.0, (0.05, 100.0), log=True,
            usual=(3.5, 8.0), per_trial=True, prior=(5.0, 1.0),
        ),
        Parameter(
            "power", "d' falls as set size to the minus this power", 0.7, (0.0, 4.0),
            limits=(-4.0, 8.0), usual=(0.5, 1.0), per_trial=True, prior=(0.7, 0.6),
            affects=lambda table: table["set_size"].nunique() > 1,
            effect=Effect("set_size", 0.0, ("sensitivity",)), off=0.0,
        ),
        Parameter(
            "criterion", "c: above 0, a bias toward saying same", 0.0, (-4.0, 4.0),
            limits=(-100.0, 100.0), usual=(-0.5, 0.5), per_trial=True, vary_by="p_change",
            prior=(0.0, 0.8), off=0.0,
        ),
        Parameter(
            "lapse", "Chance of not attending to the display", 0.02, (0.0, 1.0),
            log=True, offset=0.02, usual=(0.0, 0.1), per_trial=True, prior=(0.03, 1.5), off=0.0,
        ),
        Parameter(
            "criterion_on", "What the criterion holds constant as d' changes", "evidence",
            choices=("evidence", "likelihood_ratio"),
        ),
    )  # fmt: skip

    def log_p(self, data: Probes, values: Values) -> Floats:
        scored = (values[name] for name in ("sensitivity", "power", "criterion", "lapse"))
        given = data, values["criterion_on"] == "likelihood_ratio"
        return score(_log_chance, len(data.changed), given, *scored)


@step
def _normal_cdf(z: Real) -> Real:
    return 0.5 * math.erfc(-math.sqrt(0.5) * z)


@kernel
def _log_chance(given: tuple[Probes, bool], values: tuple[Laid, ...], out: Laid) -> None:
    (data, is_ratio), (sensitivities, powers, criteria, lapses) = given, values
    for trial in range(len(out)):
        side, sign = data.changed[trial] - 0.5, 2.0 * data.said_change[trial] - 1.0
        for draw in range(0, out.shape[1], width(out)):
            criterion, lapse = load(criteria, trial, draw), load(lapses, trial, draw)
            decline = math.exp(-load(powers, trial, draw) * data.log_set_size[trial])
            d_prime = load(sensitivities, trial, draw) * decline
            cut = criterion / d_prime if is_ratio else criterion
            attending = _normal_cdf(sign * (side * d_prime - cut))
            chance = (1.0 - lapse) * attending + lapse * _normal_cdf(-sign * criterion)
            store(out, trial, draw, finite_log(chance) if data.answered[trial] else 0.0)
