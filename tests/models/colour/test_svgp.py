"""The SVGP as a model: its Monte Carlo estimate, its effects, and what it refuses."""

import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fitwm.design.specification import specify
from fitwm.errors import InputError
from fitwm.inference.likelihood import Likelihood
from fitwm.inference.maximum.smooth_search import SmoothSearch
from fitwm.inference.maximum.space import Space
from fitwm.models.colour import svgp
from fitwm.models.colour.svgp import compiled_engine
from fitwm.models.colour.svgp.model import settings_from
from fitwm.models.colour.svgp.simulation import Displays, deal_points, draw
from fitwm.models.lanes import N_LANES
from fitwm.tasks.colour.design import design
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.trials import Reading, Trials
from tests.inference.toy_models import coded_units
from tests.models.colour.colour_cases import BY_NAME, circle, display, log_p, simulate, values_of

SVGP = BY_NAME["svgp"]


def test_the_likelihood_matches_plain_simulations_of_a_rotated_display():
    """Independent draws, no mirroring, and the recall rule written out in NumPy."""
    values = values_of(SVGP, n_inducing=3, confusion=0.1, distance_falloff=0, lapse=0)
    settings, rotation, grid = settings_from(values, True), 1.234, circle(48)
    offsets = [-0.9, 2.4]
    colours = np.tile((rotation + np.r_[0, offsets])[:, None, None], (200, 1, 1, N_LANES))
    draws = draw(np.random.default_rng(5), settings, 3, n_strata=1)
    memory = compiled_engine.remember(Displays(colours.astype(np.float32), 2), draws, settings)

    kernel = np.exp(
        values["kernel_kappa"] * (np.cos(memory.inducing[..., None] - rotation - grid) - 1)
    )
    mean = np.einsum("bkrs,brsg->bksg", memory.coefficients, kernel)
    strength = memory.strength[..., None]
    gain = values["gain"] * (strength / 4.0) ** values["certainty_power"]
    density = np.exp(gain * mean / strength)
    density /= 2 * np.pi * density.mean(axis=-1, keepdims=True)
    odds = memory.weight * np.array([1, 0.3, 0.3])[:, None]
    expected = np.einsum("bks,bksg->g", odds / odds.sum(axis=1, keepdims=True), density) / 3200

    scores = log_p(SVGP, display(grid, offsets, "invalid"), effort=20, **values)
    assert scores == pytest.approx(np.log(expected), abs=0.06)


@pytest.mark.parametrize("effort", [0.5, 1.0])
@pytest.mark.parametrize("name", ["svgp", "svgp_joint"])
def test_the_tabulated_readout_is_the_rule_on_the_same_simulations(name, effort):
    """Some displays are shown often, so that the halves of a block have unequal work."""
    model, rng, grid = BY_NAME[name], np.random.default_rng(0), circle(2000)
    table = design(rng, set_sizes=(1, 3), n_trials=14, cues=True, locations=True)
    table = table.iloc[rng.integers(len(table), size=25)].assign(error=rng.normal(0, 0.3, 25))
    values = values_of(model, confusion=0.0, lapse=0.0, n_inducing=3)
    data, own = model.prepare(table), {"gain": np.geomspace(0.5, 200, 25), "bias": 0.1}
    own["certainty_power"] = rng.uniform(0, 2, 25)
    found = model.run(data, values, np.random.default_rng(1), effort)(values | own)

    expected, seed = np.zeros(25), np.random.default_rng(1).integers(2**63)
    reference = 8 * values["n_samples"] / (values["n_samples"] + values["noise_variance"])
    for group, _, memory, chance in model._simulations(data, values, seed, effort):
        counts = np.diff(group.starts)
        n_sets = np.rint(np.sqrt(counts)).astype(int)
        shown = np.arange(len(counts)).repeat(n_sets * int(16 * effort))
        for trial, mirror, k in zip(
            group.trials, group.mirror, np.arange(len(counts)).repeat(counts), strict=True
        ):
            block, lane = np.divmod(np.flatnonzero(shown == k), N_LANES)
            x = np.r_[mirror * (table["error"].iloc[trial] - 0.1), grid]
            z, strength = memory.inducing[block, :, lane], memory.strength[block, 0, lane, None]
            kernel = np.exp(values["kernel_kappa"] * (np.cos(z[..., None] - x) - 1))
            mean = np.einsum("sr,srx->sx", memory.coefficients[block, 0, :, lane], kernel)
            strength = strength.clip(1e-6)
            gain = own["gain"][trial] * (strength / reference) ** own["certainty_power"][trial]
            height = np.exp(gain * mean / strength)
            density = height[:, 0] / height[:, 1:].mean(axis=1) / (2 * np.pi)
            expected[trial] += density @ chance[lane] / n_sets[k]
    assert np.exp(found) == pytest.approx(expected, rel=3e-4, abs=1e-20)


def test_stratified_draws_are_fair_and_shared_between_rungs():
    settings = settings_from(values_of(SVGP), True)
    few, many = (
        draw(np.random.default_rng(0), settings._replace(n_inducing=size), 8, n_strata=N_LANES)
        for size in (2, 12)
    )
    assert all(map(np.array_equal, few[1:], many[1:], strict=False))
    assert (np.sort(few.start[:, 0] / np.pi * N_LANES).astype(int) == np.arange(N_LANES)).all()
    assert few.sensory[..., 0].mean() == pytest.approx(0, abs=0.08)
    assert few.sensory[..., 0].std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("n_strata", [8, 16])
@pytest.mark.parametrize(("size", "set_size"), [(2, 1), (3, 8), (10, 4), (22, 2), (22, 6)])
def test_the_joint_models_lanes_deal_a_binomial_number_of_points(size, set_size, n_strata):
    settings = settings_from(values_of(BY_NAME["svgp_joint"], n_inducing=size), False)
    samples, chance = deal_points(np.random.default_rng(0), settings, set_size, n_strata, 4000)
    assert chance[:n_strata].sum() == pytest.approx(1)
    items = samples.astype(int) // settings.n_samples
    for item, tolerance in (0, 0.003), (set_size - 1, 0.01):
        counts = (items == item).sum(axis=1)
        shares = np.bincount(counts.ravel(), np.tile(chance, 4000), size + 1) / (
            4000 * chance.sum()
        )
        assert shares == pytest.approx(
            stats.binom.pmf(range(size + 1), size, 1 / set_size), abs=tolerance
        )


@pytest.mark.parametrize("locations", [False, True])
def test_in_the_joint_model_capacity_matters_far_beyond_six_points(locations):
    table = design(np.random.default_rng(0), set_sizes=6, n_trials=6000, locations=locations)
    errors = [
        np.abs(simulate(BY_NAME["svgp_joint"], table, n_inducing=size)).mean()
        for size in (3, 6, 13)
    ]
    assert np.diff(errors).max() < -0.1


def test_partial_steps_on_q_make_error_depend_on_the_epochs():
    table = design(np.random.default_rng(0), set_sizes=2, n_trials=1500)
    values = {"n_inducing": 22, "encoding_natural_rate": 0.1}
    short, long = (
        np.abs(simulate(BY_NAME["svgp_joint"], table, encoding_epochs=n, **values)).mean()
        for n in (1, 20)
    )
    assert short > 1.3 * long


def test_equal_displays_are_simulated_once():
    table = pd.concat([display([0.1], o) for o in ([1, 2], [2, 1], [-1, -2], [1, -2], [], [])])
    assert [len(group.points) for group in SVGP.prepare(table).groups] == [1, 2]


@pytest.mark.parametrize("name", sorted(SVGP.readout_parameters({})))
def test_the_readout_is_smooth_enough_for_finite_differences(name):
    table = design(np.random.default_rng(0), n_trials=200, locations=True)
    table["error"], values = simulate(SVGP, table), values_of(SVGP)
    readout = SVGP.run(SVGP.prepare(table), values, np.random.default_rng(1), 1.0)

    def slope(step):
        up, down = (readout(values | {name: values[name] * (1 + s)}).sum() for s in (step, -step))
        return (up - down) / (2 * step)

    assert slope(3e-4) == pytest.approx(slope(1e-2), abs=0.1)


def test_error_grows_with_set_size_and_falls_with_capacity():
    table = design(np.random.default_rng(0), set_sizes=(1, 3, 6), n_trials=1200)
    few, many = (
        pd.Series(abs(simulate(SVGP, table, n_inducing=size))).groupby(table["set_size"]).mean()
        for size in (2, 6)
    )
    assert few.is_monotonic_increasing and many.is_monotonic_increasing
    assert (few[[3, 6]] > many[[3, 6]]).all()


def test_only_adaptive_weights_respond_to_a_cue():
    def at_target(name, cue):
        table = display([0.0], [1.5, -1.5, 3], cue)
        return log_p(BY_NAME[name], table, effort=30, confusion=0.06)[0]

    cues = "valid", "neutral", "invalid"
    valid, neutral, invalid = (at_target("svgp", cue) for cue in cues)
    assert valid - 0.02 > neutral > invalid + 0.02
    equal = [at_target("svgp_equal_weights", cue) for cue in cues]
    assert equal == pytest.approx([neutral] * 3, abs=0.02)


def test_maintenance_follows_the_cue_column_unless_told():
    plain, cued = (display([0.2], [1.0], cue) for cue in (None, "neutral"))
    assert log_p(SVGP, plain) == log_p(SVGP, cued, maintenance="off")
    assert log_p(SVGP, cued) == log_p(SVGP, plain, maintenance="on") != log_p(SVGP, plain)


@pytest.mark.parametrize("true", [1, 2, 3])
def test_the_likelihood_peaks_at_the_true_capacity(true):
    table = design(np.random.default_rng(true))
    table["error"] = simulate(SVGP, table, n_inducing=true)
    profile = {size: log_p(SVGP, table, 1, n_inducing=size).sum() for size in (1, 2, 3, 5)}
    assert max(profile, key=profile.get) == true


@pytest.mark.slow
def test_beats_sdm_on_bays_with_five_parameters(public_data):
    """The readout is fitted on one simulation, and scored on another."""
    trials, rng, total = read_trials("bays2009"), np.random.default_rng(0), 0.0
    for coded in coded_units("svgp", trials, ladder=(3, 4)):
        assert len(coded.columns) == 5
        likelihood = Likelihood(coded, {"n_inducing": np.log(4)})
        space, log_p = Space(likelihood.columns), partial(likelihood.log_p, rng=rng)
        search = SmoothSearch(likelihood, space, likelihood.prior.mean, log_p)
        best = search.top(search.climb(space.default, space.cube))
        total += likelihood.runs(best.x[None], rng, 2.0, 1).sum()
    assert total > -5377


def test_an_invalid_cue_must_name_its_item():
    table = display([0.1], [1.0], "invalid").assign(cued_item=np.nan)
    assert "cued_item" in SVGP.refusal(table)


def test_locations_must_be_given_on_every_trial_or_on_none():
    assert "or none" in SVGP.refusal(display([0.1, 0.2], [1.0]).assign(distance_1=[0.5, np.nan]))


def test_too_many_simulations_are_refused_before_they_start():
    table = design(np.random.default_rng(0), n_trials=2000).assign(error=0.0)
    with pytest.raises(InputError, match="GB"):
        log_p(SVGP, table, effort=64, n_inducing=256)


def test_the_torch_engine_says_what_to_install(monkeypatch):
    trials = Trials("colour", display([0.1]), Reading("a table"))
    monkeypatch.delattr(svgp, "torch_engine", raising=False)
    monkeypatch.delitem(sys.modules, f"{svgp.__name__}.torch_engine", raising=False)
    monkeypatch.setitem(sys.modules, "gpytorch", None)
    with pytest.raises(InputError, match=r"fitwm\[torch\]"):
        specify("svgp", trials, params={"engine": "torch"})
