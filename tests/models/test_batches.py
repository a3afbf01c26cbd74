"""Values that differ by trial and by draw, in both precisions, for colour and change models."""

import math

import numba
import numpy as np
import pandas as pd
import pytest
from scipy.special import erfc, i0e

from fitwm.models import change, colour
from fitwm.models.batches import finite_log, load, score, store, von_mises_peak, width
from fitwm.models.colour import tabulated
from fitwm.models.contract import ExactModel
from fitwm.models.parameters import defaults
from fitwm.tasks.designs import design

EXACT = [model for model in (*colour.MODELS, *change.MODELS) if isinstance(model, ExactModel)]
each_model = pytest.mark.parametrize("model", EXACT, ids=lambda model: model.name)
N_TRIALS = 30


def table_for(model, rng):
    if model.task == "change":
        table = design("change", rng, n_trials=N_TRIALS)
        table["probe"] = rng.choice(["single", "whole", "central"], N_TRIALS)
        return table.assign(response=rng.choice([0, 1, np.nan], N_TRIALS))
    table = design("colour", rng, set_sizes=(1, 3, 5), n_trials=N_TRIALS, cues=True, locations=True)
    return table.assign(error=np.r_[np.nan, rng.vonmises(0, 2, N_TRIALS - 1)])


def drawn(model, rng, shape):
    axes = {p.name: p.axis for p in model.parameters if p.bounds}
    return {name: a.value(rng.normal(a.mean, a.sd / 2, shape)) for name, a in axes.items()}


@each_model
@pytest.mark.parametrize("n_kinds", [2, N_TRIALS])
def test_each_trial_and_draw_is_scored_at_its_own_values(model, n_kinds, monkeypatch):
    monkeypatch.setattr(tabulated, "_TABLES_AT_ONCE", 1)
    rng, usual = np.random.default_rng(0), defaults(model.parameters)
    table, kind = table_for(model, rng), np.arange(N_TRIALS) % n_kinds
    values = {name: v[:, kind] for name, v in drawn(model, rng, (2, n_kinds)).items()}
    assert all(p.per_trial for p in model.parameters if p.bounds)
    together = model.log_p(model.prepare(table), usual | values)
    for trial in range(N_TRIALS):
        own = {name: value[trial % 2, trial] for name, value in values.items()}
        alone = model.log_p(model.prepare(table.iloc[[trial]]), usual | own)
        assert together[trial % 2, trial] == pytest.approx(alone[0], abs=1e-5)


@each_model
def test_the_simulator_gives_each_trial_its_own_values(model):
    rng, usual = np.random.default_rng(0), defaults(model.parameters)
    table, kind = pd.concat([table_for(model, rng)] * 200), rng.integers(2, size=200 * N_TRIALS)
    data, pairs = model.prepare(table), drawn(model, rng, 2)
    mixed = model.simulate(data, usual | {name: v[kind] for name, v in pairs.items()}, rng)
    outcome = "error" if model.task == "colour" else "response"
    for k in range(2):
        own = usual | {name: pair[k] for name, pair in pairs.items()}
        found, expected = (
            model.log_p(model.prepare(table.assign(**{outcome: drew})), own)[kind == k]
            for drew in (mixed, model.simulate(data, own, rng))
        )
        assert found.mean() == pytest.approx(expected.mean(), abs=0.1 * expected.std())


@pytest.mark.parametrize("model", [m for m in EXACT if not m.is_costly], ids=lambda m: m.name)
@pytest.mark.parametrize("n_draws", [3, 40])
def test_single_precision_keeps_its_layout_and_agrees_with_double(model, n_draws):
    rng, usual = np.random.default_rng(1), defaults(model.parameters)
    data, values = model.prepare(table_for(model, rng)), drawn(model, rng, (n_draws, N_TRIALS))
    single = {name: np.asfortranarray(value, np.float32) for name, value in values.items()}
    found = model.log_p(data, usual | single)
    assert found.dtype == np.float32
    assert found.strides[0] == 4
    assert found == pytest.approx(model.log_p(data, usual | values), abs=2e-5)


@numba.njit
def special(_, values, out):
    for draw in range(0, out.shape[1], width(out)):
        x = load(values[0], 0, draw)
        store(out, 0, draw, von_mises_peak(np.fabs(x)))
        store(out, 1, draw, math.erfc(x))
        store(out, 2, draw, finite_log(math.exp(min(x, 20.0)) + 0.0 * x))


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-6), (np.float64, 2e-10)])
def test_special_functions_against_scipy(dtype, error):
    x = np.r_[np.linspace(-6, 6, 201), np.geomspace(1e-4, 1e6, 200), np.nan].astype(dtype)
    (peak, tail, same), x = score(special, 3, 0, x[:, None]).T, x.astype(float)
    assert peak == pytest.approx(1 / (2 * np.pi * i0e(x)), rel=error, nan_ok=True)
    assert tail == pytest.approx(erfc(x), rel=10 * error, abs=1e-20, nan_ok=True)
    assert same == pytest.approx(np.minimum(x, 20), abs=3 * error, nan_ok=True)
