"""Hypotheses and draws, against the table of effects, quadrature and the draws themselves."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

import fitwm
from fitwm import InputError
from fitwm.cli import build_app
from fitwm.commands.console import table_text
from tests.inference import quadrature
from tests.stats.known_means import ERROR, PRIOR_SD, fit_means

RNG = np.random.default_rng(2)
LEVEL = 0.2 + 0.2 * stats.zscore(RNG.normal(size=16))
MEANS = LEVEL[:, None] + np.outer(0.05 + 0.13 * stats.zscore(RNG.normal(size=16)), [-0.5, 0.5])


@pytest.fixture(scope="module")
def cued():
    return fit_means(MEANS, "bias ~ cue", {"cue": ["no, none", "valid"]})


@pytest.fixture(scope="module")
def population(cued):
    table = fitwm.draws(cued)
    table = table[table["participant"].isna()]
    return table.pivot(index=["chain", "draw"], columns="parameter", values="value")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Of a built-in model, whose kappa is on the log scale."""
    trials = fitwm.simulate("mixture2", task="colour", n=6, n_trials=60, set_sizes=[2, 4], seed=1)
    path = tmp_path_factory.mktemp("fit")
    fitwm.fit(trials, "mixture2", out=path, effort=0.2, jobs=1, progress=False)
    return path


def weigh(results, text):
    return fitwm.hypothesis(results, text).iloc[0]


def test_a_difference_is_the_contrast_in_the_table_of_effects(cued, population):
    contrast = fitwm.effects(cued).set_index(["parameter", "kind"]).loc["bias"].loc["contrast"]
    equal = weigh(cued, 'bias[valid] = bias["no, none"]')
    shared = ["estimate", "low", "high", "bf10"]
    assert list(equal[shared]) == pytest.approx(list(contrast[shared]))
    assert equal["probability"] == pytest.approx(1 / (1 + equal["bf10"]))
    larger = weigh(cued, 'bias[cue=valid] > bias["no, none"]')
    share = (population["bias[valid]"] > population['bias["no, none"]']).mean()
    assert list(larger[["probability", "bf10"]]) == pytest.approx([share, share / (1 - share)])


def test_a_value_away_from_the_priors_centre_agrees_with_quadrature(cued):
    _, _, weights, centres, covariances = quadrature.hierarchy(LEVEL, ERROR / 2**0.5, PRIOR_SD)
    each, prior = stats.norm(centres[:, 0], covariances[:, 0, 0] ** 0.5), stats.norm(0, PRIOR_SD)
    factor, above = prior.pdf(0.25) / (weights @ each.pdf(0.25)), weights @ each.sf(0.25)
    assert weigh(cued, "bias = 0.25")["bf10"] == pytest.approx(factor, rel=0.15)
    assert weigh(cued, "ratio = exp(0.5)")["bf10"] == pytest.approx(factor, rel=0.35)
    odds = above / (1 - above) / (prior.sf(0.25) / prior.cdf(0.25))
    for text in "bias > 0.25", "0.5 < 2 * bias", "log(ratio) > 0.5":
        assert weigh(cued, text)["bf10"] == pytest.approx(odds, rel=0.3)


@given(st.floats(-0.5, 1))
def test_opposite_hypotheses_have_opposite_evidence(cued, value):
    above, below = fitwm.hypothesis(cued, f"bias > {value}", f"bias < {value}").itertuples()
    assert above.probability + below.probability == pytest.approx(1)
    assert above.bf10 * below.bf10 == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kappa > 1", "kappa was not fitted. Choose from: bias, ratio"),
        ("bias[invalid] > 0", r"no bias\[invalid\]"),
        ("bias:delay > 0", "bias:delay was not fitted"),
        ("bias", "cannot be read"),
        ("0 < bias < 1", "cannot be read"),
        ("1 > 0", "cannot be read"),
        ("bias > exp", "cannot be read"),
        ("bias > print(1)", "print was not fitted"),
        ("bias.real > 0", "cannot be read"),
        ("bias - bias = 0", "model itself settles"),
        ("log(-abs(bias)) > 0", "no value"),
        ("bias = 3", "bounds of bias"),
    ],
)
def test_what_cannot_be_weighed_is_refused(cued, text, message):
    with pytest.raises(InputError, match=message):
        fitwm.hypothesis(cued, text)


def test_draws_give_back_the_fits_own_tables(cued, population):
    table = fitwm.draws(cued)
    assert list(table) == ["label", "chain", "draw", "participant", "parameter", "value"]
    assert not table.drop(columns="value").duplicated().any()
    stated = cued.population.set_index("parameter").loc["bias[valid]"]
    means = population[["bias[valid]", "sd(bias[valid])"]].mean()
    assert list(means) == pytest.approx([stated["mean"], stated["sd"]])
    own = cued.parameters.set_index(["participant", "parameter"])["estimate"]
    means = table.groupby(["participant", "parameter"])["value"].mean()
    np.testing.assert_allclose(means[own.index], own, atol=1e-5)
    np.testing.assert_allclose(population["ratio[valid]"], np.exp(2 * population["bias[valid]"]))


def test_arviz_gets_the_same_draws_chain_by_chain(cued, population):
    pytest.importorskip("arviz")
    posterior = fitwm.to_arviz(cued).posterior.sel(parameter="bias[valid]")
    np.testing.assert_allclose(posterior["mean"], population["bias[valid]"].unstack())
    own = fitwm.draws(cued, parameter="bias[valid]", participants="003").dropna()
    np.testing.assert_allclose(np.ravel(posterior["person"].sel(participant="003")), own["value"])


def test_arviz_gets_each_trials_log_likelihood_at_each_draw(cued):
    pytest.importorskip("arviz")
    draws, trials = fitwm.to_arviz(cued), cued.data.table
    assert draws.log_likelihood["response"].sizes["trial"] == len(trials)
    for trial in trials.iloc[[0, 29, -1]].itertuples():
        cell = "bias[valid]" if trial.cue == "valid" else 'bias["no, none"]'
        bias = draws.posterior["person"].sel(participant=trial.participant, parameter=cell)
        found = draws.log_likelihood["response"].sel(trial=f"{trial.participant}:{trial.row}")
        np.testing.assert_allclose(found, -(((trial.error - bias) / ERROR) ** 2) / 8, atol=1e-4)
    assert not hasattr(fitwm.to_arviz(cued, log_likelihood=False), "log_likelihood")


def test_one_factors_main_effect_is_not_printed_beside_its_contrast(cued):
    text = table_text(fitwm.effects(cued, parameter="bias"))
    assert text.count("cue: valid - no, none") == 1


@pytest.mark.slow
def test_the_commands_export_and_a_lone_number_is_in_natural_units(folder, tmp_path):
    texts = ["kappa[2] > 10", "kappa[2] > kappa[4]", "p_guess[4] > 0.1", "guess_rate[4] > 0.1"]
    for command, *rest in [("hypothesis", *texts), ("draws",), ("effects",)]:
        export = ["--export", str(tmp_path / f"{command}.csv")]
        assert (
            CliRunner().invoke(build_app(), [command, str(folder), *rest, *export]).exit_code == 0
        )
    weighed, draws, effects = (
        pd.read_csv(tmp_path / f"{name}.csv") for name in ("hypothesis", "draws", "effects")
    )
    draws = draws[draws["participant"].isna()].groupby("parameter")["value"].apply(np.array)
    assert list(weighed["scale"]) == ["natural", "log", "natural", "natural"]
    assert weighed["probability"][0] == pytest.approx((draws["kappa[2]"] > 10).mean(), abs=0.02)
    assert weighed["estimate"][1] == pytest.approx(
        np.log(draws["kappa[2]"] / draws["kappa[4]"]).mean()
    )
    assert weighed["estimate"][2] == pytest.approx(weighed["estimate"][3])
    resultant = stats.vonmises(draws["kappa[2]"][0]).expect(np.cos)
    assert draws["circular_sd[2]"][0] == pytest.approx(np.sqrt(-2 * np.log(resultant)))
    guesses = effects.query("parameter == 'guess_rate' and kind == 'mean'")["estimate"]
    stated = fitwm.load(folder).population.query("parameter.str.startswith('guess')")["median"]
    assert list(guesses) == pytest.approx(list(stated))
    assert CliRunner().invoke(build_app(), ["hypothesis", str(folder), "kappa"]).exit_code == 2
