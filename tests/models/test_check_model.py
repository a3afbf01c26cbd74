"""`check_model` finds each kind of fault, and passes models that are merely unusual."""

import threading
from dataclasses import replace

import numpy as np
import pytest

import fitwm


class Cauchy(fitwm.ExactModel):
    name, task, summary = "cauchy", "colour", "Wrapped Cauchy errors"
    parameters = (
        fitwm.Parameter("width", "scale", 0.3, (0.05, 3), log=True),
        fitwm.Parameter("pull", "toward a non-target", 0.0, (-1, 1)),
    )

    def prepare(self, table):
        return table["error"].to_numpy(), np.sin(table["offset_1"].fillna(0).to_numpy())

    def log_p(self, data, values):
        rho, gap = np.exp(-values["width"]), data[0] - values["pull"] * data[1]
        density = (1 - rho**2) / (2 * np.pi * (1 + rho**2 - 2 * rho * np.cos(gap)))
        return np.where(np.isnan(gap), 0, np.log(density))

    def simulate(self, data, values, rng):
        error = values["pull"] * data[1] + values["width"] * rng.standard_cauchy(len(data[0]))
        return (error + np.pi) % (2 * np.pi) - np.pi


def changed(base=Cauchy, **body):
    return type("Changed", (base,), body)


def scored(change, base=Cauchy):
    return lambda self, data, values: change(base.log_p(self, data, values), data, values)


def simulated(change, base=Cauchy):
    return lambda self, data, values, rng: base.simulate(self, data, values | change(values), rng)


def spoils_its_data(self, data, values):
    scores = Cauchy.log_p(self, data, values)
    data[1][:] += 0.5
    return scores


PULLING = (Cauchy.parameters[0], replace(Cauchy.parameters[1], default=0.1))
SLOTS, ALCOVE = fitwm.model("fixed_capacity"), fitwm.model("alcove")
FAULTS = {
    r"NaN on trial \d+ \(set_size": {"log_p": scored(lambda s, d, v: s + np.log(d[1] + 0.5))},
    "NaN.*when pull is -1": {"log_p": scored(lambda s, d, v: s + 0 * np.sqrt(v["pull"] + 0.9))},
    r"sums to 0\.0175, and not to 1.*per radian": {
        "log_p": scored(lambda s, d, v: s + np.log(np.pi / 180) * (s != 0))
    },
    "one number for each of 96 trials": {"log_p": scored(lambda s, d, v: s.sum())},
    "time-out.*must have a log-likelihood of 0": {
        "log_p": scored(lambda s, d, v: np.where(s == 0, np.nan, s))
    },
    r"in `<lambda>` \(test_check_model.py, line \d+\) with KeyError: 'kappa'": {
        "log_p": scored(lambda s, d, v: v["kappa"])
    },
    "different models.*mean size": {"simulate": simulated(lambda v: {"width": 1.3 * v["width"]})},
    "different models.*This was with width = .*pull": {
        "simulate": simulated(lambda v: {"pull": 0})
    },
    "must give an error from -pi to pi": {
        "simulate": lambda self, data, values, rng: rng.standard_cauchy(len(data[0]))
    },
    "from the same seed": {
        "simulate": lambda self, d, v, rng: Cauchy.simulate(self, d, v, np.random.default_rng())
    },
    "two different likelihoods": {"log_p": spoils_its_data, "parameters": PULLING},
    "another process": {"lock": threading.Lock()},
    "`independent_trials` must be False": {
        "independent_trials": True,
        "prepare": lambda self, table: (table["error"].to_numpy() * 1, np.arange(len(table))),
        "parameters": PULLING,
    },
    "value of width acts on other trials": {
        "parameters": (replace(Cauchy.parameters[0], per_trial=True), Cauchy.parameters[1]),
        "log_p": lambda self, d, v: Cauchy.log_p(self, d, v | {"width": np.mean(v["width"])}),
    },
    "`batched` must be False": {
        "batched": True,
        "log_p": lambda self, d, v: Cauchy.log_p(self, d, v | {"width": np.mean(v["width"])}),
    },
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(message):
    with pytest.raises(fitwm.InputError, match=message):
        fitwm.check_model(changed(**FAULTS[message]))


def test_a_sound_model_passes_on_the_design_and_on_data():
    fitwm.check_model(Cauchy)
    fitwm.check_model(Cauchy, "data/colour.csv")
    with pytest.raises(fitwm.InputError, match="colour model, and these are change data"):
        fitwm.check_model(Cauchy, "data/change.csv")
    with pytest.raises(fitwm.InputError, match=r"reads delay.*Give `data`"):
        fitwm.check_model(changed(columns=("delay",)))


def test_a_model_may_follow_its_own_last_error():
    class Sticky(Cauchy):
        def prepare(self, table):
            return table["error"].to_numpy(), np.sin(table["error"].shift().fillna(0).to_numpy())

        def simulate(self, data, values, rng):
            errors = [0.0]
            for _ in data[0]:
                errors += [*super().simulate(([0], np.sin(errors[-1])), values, rng)]
            return np.array(errors[1:])

    fitwm.check_model(Sticky)


def test_faults_in_choices_are_named():
    with pytest.raises(fitwm.InputError, match=r"sums to 0\.67, and not to 1"):
        fitwm.check_model(changed(SLOTS, log_p=scored(lambda s, d, v: s - 0.1 * (s != 0), SLOTS)))
    with pytest.raises(fitwm.InputError, match=r"different models\. The responses"):
        simulate = simulated(lambda v: {"attention": 0.6}, SLOTS)
        fitwm.check_model(changed(SLOTS, simulate=simulate))


def test_a_learner_whose_simulator_errs_only_late_is_found():
    def tiring(self, data, values, rng):
        responses = ALCOVE.simulate(self, data, values, rng)
        is_late = (np.arange(len(responses)) > 20) & (rng.random(len(responses)) < 0.3)
        return np.where(is_late, 1.0, responses)

    with pytest.raises(fitwm.InputError, match=r"different models\. Over 96 trials"):
        fitwm.check_model(changed(ALCOVE, simulate=tiring))


def test_a_readout_that_is_ignored_is_found():
    class Frozen(fitwm.SimulatedModel):
        name, task, summary, parameters = "frozen", "colour", "", Cauchy.parameters
        prepare, simulate = Cauchy.prepare, Cauchy.simulate

        def readout_parameters(self, values):
            return frozenset({"width"})

        def run(self, data, values, rng, effort):
            return lambda own: Cauchy.log_p(self, data, values)

    with pytest.raises(fitwm.InputError, match="does not follow a new value of width"):
        fitwm.check_model(Frozen)
