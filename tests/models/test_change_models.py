"""The models of change detection against the published equations."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fitwm
from fitwm.models.registry import built_in

SLOTS, DETECTION = built_in("fixed_capacity"), built_in("signal_detection")
CHANCE = st.floats(0.01, 0.99)


def rates(model, probe, set_size, **values):
    """Hits and false alarms, which must be 1 less the chances of saying "same"."""
    table = pd.DataFrame({"change": [1, 0, 1, 0], "response": [1, 1, 0, 0], "probe": probe})
    chances = np.exp(model.log_p(model.prepare(table.assign(set_size=set_size)), values))
    assert chances[:2] + chances[2:] == pytest.approx(1)
    return tuple(chances[:2])


@given(st.floats(0.1, 9), st.integers(1, 8), CHANCE, CHANCE)
def test_fixed_capacity_has_the_equations_of_rhodes_et_al(k, n, a, u):
    d, lapse = min(1, k / n), (1 - a) * u
    central, whole = u / (u + (1 - d) * (1 - u)), (1 - d) * u / ((1 - d) * u + 1 - u)
    single = a * d + (1 - a * d) * u, (1 - a * d) * u
    for (probe, guessing), expected in {
        ("single", "informed"): single,
        ("single", "uninformed"): single,
        ("central", "uninformed"): (u if k < n else 1 - (1 - a) * (1 - u), (1 - a * d) * u),
        ("central", "informed"): (a * central + lapse, a * (1 - d) * central + lapse),
        ("whole", "uninformed"): (single[0], u if k < n else lapse),
        ("whole", "informed"): (a * (d + (1 - d) * whole) + lapse, a * whole + lapse),
    }.items():
        values = {"n_slots": k, "attention": a, "guess_change": u, "guessing": guessing}
        assert rates(SLOTS, probe, n, **values) == pytest.approx(expected), (probe, guessing)


@given(st.floats(0.1, 6), st.floats(0, 2), st.floats(-2, 2), CHANCE)
def test_signal_detection_against_scipy(sensitivity, power, criterion, lapse):
    half = sensitivity * 4**-power / 2
    attending, lapsing = stats.norm.sf(criterion, [half, -half]), stats.norm.sf(criterion)
    values = {"sensitivity": sensitivity, "power": power, "criterion": criterion, "lapse": lapse}
    expected = (1 - lapse) * attending + lapse * lapsing
    found = rates(DETECTION, "single", 4, criterion_on="evidence", **values)
    assert found == pytest.approx(expected)


@given(st.floats(0.5, 4), st.floats(-1, 1))
def test_a_criterion_can_be_a_log_likelihood_ratio(sensitivity, criterion):
    values = {"sensitivity": sensitivity, "power": 0.0, "criterion": criterion, "lapse": 0.0}
    found = rates(DETECTION, "single", 4, criterion_on="likelihood_ratio", **values)
    changed, same = stats.norm.logpdf(stats.norm.ppf(found))
    assert changed - same == pytest.approx(criterion, abs=1e-6)


@pytest.mark.slow
def test_informed_guessing_gives_the_published_capacity_for_central_probes(public_data):
    """Rhodes et al. (2018), Experiment 3: 3.71, with an interval from 3.45 to 3.97."""
    results = fitwm.fit("rhodes2018", SLOTS, where="probe=central", jobs=1, progress=False)
    assert 3.45 < results.population.set_index("parameter").loc["n_slots", "median"] < 3.97
